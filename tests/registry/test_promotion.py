import subprocess

from support import outcomes as made_up
from support.registry import MAMMOCAD, cli, nudged

GOOD = made_up.study(30, skill=3)
POOR = made_up.study(30, skill=0)


def history(study, model="cascade"):
    return [(event.action, event.version) for event in study.entry(model).history]


def test_force_needs_a_reason_and_records_it(study):
    study.register(GOOD)
    study.register(POOR)
    reason = "the labels of 'set' were wrong"

    assert cli("promote").exit_code == 1
    assert cli("promote", "--force", "--reason", " ").exit_code == 2
    assert study.champion() == 1
    assert cli("promote", "--force", "--reason", reason).exit_code == 0

    assert history(study) == [("first", 1), ("forced", 2)]
    assert f"forced ({reason}) despite regression" in cli("versions").stdout


def test_rollback_walks_back_through_the_champions(study):
    for step in range(3):
        study.register(nudged(GOOD, step))
    for arguments in (["promote"], ["promote", "cascade", "--version", "2"]):
        assert cli(*arguments).exit_code == 0

    walked = [(cli("rollback").exit_code, study.champion()) for _ in range(3)]
    assert walked == [(0, 3), (0, 1), (2, 1)]

    assert not study.register(nudged(GOOD, 2)).is_champion
    assert (cli("promote").exit_code, cli("rollback").exit_code, study.champion()) == (0, 0, 1)
    assert [version for _, version in history(study)] == [1, 3, 2, 3, 1, 3, 1]


def test_a_bare_rollback_undoes_only_the_latest_promotion(study):
    for model in ("dense", "cascade"):
        study.register(GOOD, model=model)
        study.register(nudged(GOOD, 1), model=model)
        cli("promote", model)
    cli("rollback")
    assert (study.champion("cascade"), study.champion("dense")) == (1, 2)


def test_an_alias_moved_in_mlflow_enters_the_history(study):
    study.register(GOOD)
    study.register(POOR)
    study.store.client.set_registered_model_alias("mammocad-cascade", "champion", "2")
    cli("rollback")
    assert history(study) == [("first", 1), ("outside", 2), ("rolled back", 1)]


def test_two_promotions_at_once_leave_one_champion_and_a_true_history(study):
    for step in range(3):
        study.register(nudged(GOOD, step))

    racing = [subprocess.Popen([*MAMMOCAD, "promote", "cascade", "--version", number]) for number in "23"]

    assert [process.wait() for process in racing] == [0, 0]
    _, (_, earlier), (_, later) = history(study)
    assert {earlier, later} == {2, 3} and study.champion() == later
    assert study.entry().versions[later].tags["verdict"].endswith(f"the champion, version {earlier}")
