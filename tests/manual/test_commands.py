"""The manual's shell blocks run as they are written, in a home folder that holds a miniature of each download."""

import os
import re
import shutil
import sys

import pandas as pd
import pytest
from ruamel.yaml import YAML
from support.layouts import write_ddsm, write_inbreast, write_manifest, write_mias
from support.manual import PAGES, blocks
from support.studies import CASCADE_ONLY, REPOSITORY, SCRIPTS, StudyFolder, stages_run


def write_batch(folder, *patients):
    """A table that lists only these of one clinic's three patients."""
    write_manifest(folder, 3, "labels", seed=9)
    table = pd.read_csv(folder / "manifest.csv", dtype=str)
    table[table["patient"].astype(int).isin(patients)].to_csv(folder / "manifest.csv", index=False)


def write_colleagues_scores(path):
    table = pd.read_csv(path.with_name("other-clinic") / "manifest.csv").drop_duplicates("path")
    table.assign(score=range(len(table)))[["path", "score"]].to_csv(path, index=False)


DOWNLOADS = {
    "~/downloads/INbreast": write_inbreast,
    "~/downloads/mini-MIAS": write_mias,
    "~/downloads/DDSM": write_ddsm,
    "~/other-clinic": lambda folder: write_manifest(folder, 2, seed=7),
    "~/clinic/2024": lambda folder: write_batch(folder, 1),
    "~/clinic/2025": lambda folder: write_batch(folder, 2),
    "~/clinic/all": lambda folder: write_batch(folder, 2, 3),
    "~/colleague.csv": write_colleagues_scores,
    "~/hospital": lambda folder: write_manifest(folder, 4, "labels", seed=7),
    "~/scans": lambda folder: write_manifest(folder, 1, "labels", seed=8),
}
BRIEF = CASCADE_ONLY | {"curriculum": {"effort": 1e-5}, "dense": {"preset": "quick", "effort": 0.05}}
NOT_HERE = re.compile(
    # These need a network, or are this test's own caller.
    r"^(make|hf download) "
    # These need servers or hours; tests/cluster, tests/pipeline and tests/benchmark run them at a smaller size.
    r"|^(dask|torchrun|mammocad (ablate|benchmark))\b|mlflow server|s3://|postgresql|tune\.dense\.trials|\[cluster\]",
    re.MULTILINE,
)
LEFT_OUT = re.compile(r"^(pip install|.*mlflow models serve) .*\n", re.MULTILINE)
"""test_stored_study.py installs, and test_server.py serves."""
SCRIPTS_OF_PAGES = {
    f"{page.stem}-{number}": script
    for page in PAGES
    for number, block in enumerate(blocks(page, "sh"), 1)
    if not NOT_HERE.search(block) and (script := LEFT_OUT.sub("", block))
}


@pytest.mark.parametrize("name", SCRIPTS_OF_PAGES)
def test_a_block_runs(name, request, tmp_path, empty_database):
    script = SCRIPTS_OF_PAGES[name]
    for download, write in DOWNLOADS.items():
        if download in script:
            write(tmp_path / download[2:])
    if new := re.match(r"mammocad init (?:~/)?(\S+)", script):
        (tmp_path / new[1]).mkdir()
        YAML().dump(BRIEF, tmp_path / new[1] / "params.yaml")
        shutil.copyfile(empty_database, tmp_path / new[1] / "mlflow.db")
        start = StudyFolder(tmp_path)
    elif "mammocad import" in script:
        start = StudyFolder.create(tmp_path / "study", BRIEF)
    else:
        start = with_scans(request.getfixturevalue("study_copy"))
    if "mammocad rollback" in script:
        start.set("evaluate.operating_fpi", 1)
        start.set("models", ["cascade"])
        start.run("dvc", "repro")
    (tmp_path / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.org\n")

    path = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"
    log = start.run("bash", "-euc", script.replace(" && ", "\n"), HOME=str(tmp_path), PATH=path)

    if "dvc pull" in script:
        assert stages_run(log) == {"fingerprint", "register"}
        assert len(StudyFolder(tmp_path / "second-study").champions()) == 3
    elif re.search("^dvc (repro|exp run)", script, re.MULTILINE):
        assert "is champion" in log
    elif "mammocad score" in script:
        assert re.search(r"\.dcm: score 0\.\d", log) and (start.root / "results/breasts.csv").exists()
    elif "--replace" in script:
        assert re.findall(r"(\d+) dropped", log)[-2:] == ["0", "4"]
    elif "mammocad inspect" in script:
        assert "inbreast added" in log and "clinic-b added" in log
    else:
        assert "breast_auc" in log


def with_scans(study):
    (study.root / "scans").mkdir()
    for name in ("scans/a.dcm", "extra.dcm", "../scan.dcm", "../a.dcm", "../b.dcm"):
        shutil.copyfile(min((study.root / "data/phantom/images").iterdir()), study.root / name)
    return study


def test_the_python_example_runs(phantom_study, tmp_path):
    with_scans(phantom_study.copy_to(tmp_path / "my-study"))
    (example,) = (block for block in blocks(REPOSITORY / "docs/serving.md", "python") if "mammocad.api" in block)
    assert "mass" in StudyFolder(tmp_path).run(sys.executable, "-c", example)
