"""The journal alone: what two clones write, and what their merge says."""

import random
from dataclasses import replace

import pytest

from mammocad.core.errors import UserError
from mammocad.registry.journal.file import Journal
from mammocad.registry.registered_model import ChampionChange, RegisteredModel, Version, now


def with_version(journal, name):
    registered = journal.registered
    number = max(journal.numbers.values(), default=0) + 1
    version = Version("cascade", number, name, {"content_hash": name, "note": "SECRET"}, {}, {"set": {"images": 4.0}})
    registered = replace(
        registered,
        versions=registered.versions | {number: version},
        aliases=registered.aliases | {"challenger": number},
    )
    return journal.with_registered(registered, is_whole=True)


def made_champion(journal, name, action="promoted"):
    registered, number = journal.registered, journal.numbers[name]
    events = registered.recorded | {len(registered.recorded) + 1: ChampionChange(action, number, now())}
    registered = replace(registered, aliases=registered.aliases | {"champion": number}, recorded=events)
    return journal.with_registered(registered, is_whole=True)


def merged(*journals, seed=0):
    rows = [row for journal in journals for row in journal.lines]
    return replace(journals[0], lines=tuple(random.Random(seed).sample(rows, len(rows))))


def history(journal):
    return [(event.action, journal.registered.versions[event.version].id) for event in journal.registered.history]


@pytest.fixture
def start(tmp_path):
    return made_champion(with_version(Journal.read(tmp_path, "cascade"), "base"), "base", "first")


def test_a_merge_reads_the_same_in_any_order_and_keeps_the_first_promotion(start):
    anna = made_champion(with_version(start, "a"), "a")
    ben = made_champion(with_version(made_champion(with_version(start, "b"), "b"), "b2"), "b2")
    both = merged(anna, ben)

    assert all(merged(anna, ben, seed=seed).registered == both.registered for seed in range(20))
    assert both.numbers == {"base": 1, "a": 2, "b": 3, "b2": 4}
    assert history(both) == [("first", "base"), ("promoted", "a"), ("superseded", "b"), ("superseded", "b2")]
    assert both.registered.aliased("champion").id == "a"
    assert both.with_registered(both.registered, is_whole=True).lines == both.lines
    later = made_champion(with_version(both, "c"), "c")
    assert (later.numbers["c"], later.registered.aliases["champion"]) == (5, 5)
    assert not [row for row in later.lines if b"SECRET" in row]


def test_a_clone_that_began_without_the_record_does_not_bring_its_own_champion(start, tmp_path):
    alone = made_champion(with_version(Journal.read(tmp_path, "cascade"), "rejected"), "rejected", "first")
    assert merged(start, alone).registered.aliased("champion").id == "base"


def test_deleted_versions_keep_their_numbers_and_their_place_in_the_history(tmp_path):
    kept = Version("cascade", 3, "kept", {}, {}, {})
    events = {1: ChampionChange("first", 1, now()), 2: ChampionChange("promoted", 3, now())}
    journal = Journal.read(tmp_path, "cascade").with_registered(
        RegisteredModel("cascade", {3: kept}, {"champion": 3}, events), is_whole=True
    )
    assert (list(journal.registered.versions), journal.registered.recorded) == ([3], events)

    journal = with_version(journal, "dropped")
    without = replace(journal.registered, versions={3: journal.registered.versions[3]}, aliases={"champion": 3})
    assert with_version(journal.with_registered(without, is_whole=True), "next").registered.versions.keys() == {3, 5}


def test_conflict_marks_and_windows_line_ends_are_read_and_damage_is_named(start, tmp_path):
    start.write()
    start.path.write_bytes(b"\r\n".join([b"<<<<<<< HEAD", *start.lines, b"=======", *start.lines, b">>>>>>> other"]))
    assert Journal.read(tmp_path, "cascade").registered == start.registered
    start.path.write_bytes(start.lines[0][:20])
    with pytest.raises(UserError, match=r"cascade\.jsonl: damaged"):
        _ = Journal.read(tmp_path, "cascade").registered
