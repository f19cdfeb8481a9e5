import shutil

from support import outcomes as made_up
from support.registry import SmallStudy, cli, json_lines, mlflow_on_loopback, nudged


def test_the_whole_loop_works_through_a_tracking_server(tmp_path, trained, empty_database, monkeypatch):
    (tmp_path / "server").mkdir()
    shutil.copy(empty_database, tmp_path / "server" / "team.db")
    study, outcomes = SmallStudy.make(tmp_path / "study", trained.weights), made_up.study(12)
    monkeypatch.chdir(study.root)
    command = "server --backend-store-uri sqlite:///team.db --workers 1"

    with mlflow_on_loopback(command, tmp_path / "server", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false") as (_, url):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        first, second = study.register(outcomes), study.register(nudged(outcomes, 1))
        assert not study.register(nudged(outcomes, 1)).is_new
        answering = []
        for step in ("promote", "rollback"):
            assert cli(step).exit_code == 0
            answering.append(
                json_lines(cli("score", "--model", "cascade", trained.files[0], "--json").stdout)[0]["model"]
            )

    assert answering == [f"cascade-{version.content_hash[:8]}" for version in (second, first)]
    assert not (study.root / "mlflow.db").exists()
