"""The stage that hashes each stage's code, since an installed study has no source files for DVC to depend on."""

from mammocad.core.errors import UserError
from mammocad.core.fingerprint import PACKAGE, code_fingerprint
from mammocad.core.model import MODEL_NAMES
from mammocad.core.storage import atomic, digest, file_digest
from mammocad.experiments.families import family_fingerprint
from mammocad.pipeline.study import Study


def stage_fingerprints() -> dict[str, str]:
    plain = ("split", "prepare", "candidates", "patches", "evaluate", "report")
    fingerprints = {stage: code_fingerprint(f"pipeline.{stage}") for stage in plain}
    templates = sorted((PACKAGE / "reporting" / "templates").glob("*.*"))
    fingerprints["report"] = digest(fingerprints["report"], *map(file_digest, templates))
    for stage in ("tune", "train"):
        fingerprints |= {f"{stage}-{model}": family_fingerprint(model, f"pipeline.{stage}") for model in MODEL_NAMES}
    return fingerprints


def run(study: Study) -> None:
    """This stage runs first, so a fault in params.yaml or a lack of data stops the pipeline here."""
    _ = study.params
    if not any(study.data.glob("[!.]*")):
        raise UserError(f"{study.data} holds no data; run `mammocad import PATH`, `mammocad demo` or `dvc pull`")
    for stage, fingerprint in stage_fingerprints().items():
        with atomic(study.fingerprint_file(stage)) as partial:
            partial.write_text(f"{fingerprint}\n")
