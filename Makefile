PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

export PATH := $(CURDIR)/$(BIN):$(PATH)
export DVC_NO_ANALYTICS := 1
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: run setup test study-files constraints

run: setup
	@if [ -z "$$(ls data 2>/dev/null)" ]; then $(BIN)/mammocad demo; fi
	$(BIN)/dvc repro

# A checksum, not a date: a checkout or a copy changes dates without changing what must be installed.
setup:
	@wanted="$$( (pwd; cat pyproject.toml constraints.txt) | cksum)"; \
	if [ "$$wanted" != "$$(cat $(INSTALLED) 2>/dev/null)" ]; then \
		set -ex; \
		[ -x $(BIN)/python ] || $(PYTHON) -m venv .venv; \
		$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'; \
		echo "$$wanted" > $(INSTALLED); \
	fi

test: setup
	.ci/packages
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2

# Rewrites dvc.yaml, MLproject, params.yaml and data.dvc from the package. It resets params.yaml and needs phantom data.
study-files: setup
	rm -f params.yaml
	$(BIN)/mammocad init .
	$(BIN)/mammocad demo

# Pins what .venv holds. Torch chooses its own GPU libraries, which differ between platforms.
constraints:
	$(BIN)/python -m pip list --format freeze --exclude-editable \
		| grep -viE '^(nvidia-|cuda-|triton=|pip=|setuptools=)' | sed 's/+.*//' > constraints.txt
