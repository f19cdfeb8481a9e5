from collections import Counter
from dataclasses import replace

from mammocad.datasets import store
from mammocad.datasets.importing import image_checks
from mammocad.datasets.importing.adding import import_dataset
from mammocad.experiments.params import Params
from mammocad.imaging.store import prepare_samples
from mammocad.models.cascade.candidates.cache import build_candidates
from mammocad.training.patches.table import build_patch_table


def test_adding_ten_images_reprocesses_ten(phantom_study, tmp_path, monkeypatch):
    [phantoms], params, data = store.load_datasets(phantom_study.root / "data"), Params(), tmp_path / "data"
    work, summary = Counter(), image_checks._summarise
    monkeypatch.setattr(image_checks, "_summarise", lambda *given: work.update(["decoded"]) or summary(*given))

    def count(task, done, total):
        work[task] = done

    for images in (4, 14):
        work.clear()
        source = replace(phantoms, cases=phantoms.cases[:images], root=tmp_path / "source")
        with store.staging(source.root) as stage:
            for case in source.cases:
                (stage / case.path).write_bytes((phantoms.root / case.path).read_bytes())
            store.commit(source, stage)
        cases = import_dataset(source.root, data).dataset.cases
        samples = prepare_samples(cases, data, tmp_path / "prepared", params.prepare, count)
        build_candidates(samples, params.section("candidates"), tmp_path / "candidates", count)
        build_patch_table(samples, params.section("patches"), tmp_path / "patches", count)

    assert len(samples) == 14
    assert list(work.values()) == [10, 10, 10, 10]
