from mammocad.core.study_folder import study_root


def test_the_nearest_study_comes_before_a_stray_store_and_that_before_the_start(tmp_path):
    start = tmp_path / "notes/drafts"
    start.mkdir(parents=True)
    assert study_root(start) == start
    (tmp_path / "notes/mlflow.db").touch()
    assert study_root(start) == tmp_path / "notes"
    (tmp_path / "params.yaml").touch()
    (tmp_path / "dvc.yaml").touch()
    assert study_root(start) == tmp_path
