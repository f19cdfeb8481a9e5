"""The record alone: what two clones write, and what their merge says."""

import random
from dataclasses import replace

import pytest

from mammocad.core.errors import UserError
from mammocad.registry.entry import Entry, Event, Version, now
from mammocad.registry.record.file import Record


def registered(record, name):
    entry = record.entry
    number = max(record.numbers.values(), default=0) + 1
    version = Version("cascade", number, name, {"content_hash": name, "note": "SECRET"}, {}, {"set": {"images": 4.0}})
    entry = replace(entry, versions=entry.versions | {number: version}, aliases=entry.aliases | {"challenger": number})
    return record.with_entry(entry, is_whole=True)


def made_champion(record, name, action="promoted"):
    entry, number = record.entry, record.numbers[name]
    events = entry.recorded | {len(entry.recorded) + 1: Event(action, number, now())}
    entry = replace(entry, aliases=entry.aliases | {"champion": number}, recorded=events)
    return record.with_entry(entry, is_whole=True)


def merged(*records, seed=0):
    rows = [row for record in records for row in record.rows]
    return replace(records[0], rows=tuple(random.Random(seed).sample(rows, len(rows))))


def history(record):
    return [(event.action, record.entry.versions[event.version].id) for event in record.entry.history]


@pytest.fixture
def start(tmp_path):
    return made_champion(registered(Record.read(tmp_path, "cascade"), "base"), "base", "first")


def test_a_merge_reads_the_same_in_any_order_and_keeps_the_first_promotion(start):
    anna = made_champion(registered(start, "a"), "a")
    ben = made_champion(registered(made_champion(registered(start, "b"), "b"), "b2"), "b2")
    both = merged(anna, ben)

    assert all(merged(anna, ben, seed=seed).entry == both.entry for seed in range(20))
    assert both.numbers == {"base": 1, "a": 2, "b": 3, "b2": 4}
    assert history(both) == [("first", "base"), ("promoted", "a"), ("superseded", "b"), ("superseded", "b2")]
    assert both.entry.aliased("champion").id == "a"
    assert both.with_entry(both.entry, is_whole=True).rows == both.rows
    later = made_champion(registered(both, "c"), "c")
    assert (later.numbers["c"], later.entry.aliases["champion"]) == (5, 5)
    assert not [row for row in later.rows if b"SECRET" in row]


def test_a_clone_that_began_without_the_record_does_not_bring_its_own_champion(start, tmp_path):
    alone = made_champion(registered(Record.read(tmp_path, "cascade"), "rejected"), "rejected", "first")
    assert merged(start, alone).entry.aliased("champion").id == "base"


def test_deleted_versions_keep_their_numbers_and_their_place_in_the_history(tmp_path):
    kept = Version("cascade", 3, "kept", {}, {}, {})
    events = {1: Event("first", 1, now()), 2: Event("promoted", 3, now())}
    record = Record.read(tmp_path, "cascade").with_entry(
        Entry("cascade", {3: kept}, {"champion": 3}, events), is_whole=True
    )
    assert (list(record.entry.versions), record.entry.recorded) == ([3], events)

    record = registered(record, "dropped")
    without = replace(record.entry, versions={3: record.entry.versions[3]}, aliases={"champion": 3})
    assert registered(record.with_entry(without, is_whole=True), "next").entry.versions.keys() == {3, 5}


def test_conflict_marks_and_windows_line_ends_are_read_and_damage_is_named(start, tmp_path):
    start.write()
    start.path.write_bytes(b"\r\n".join([b"<<<<<<< HEAD", *start.rows, b"=======", *start.rows, b">>>>>>> other"]))
    assert Record.read(tmp_path, "cascade").entry == start.entry
    start.path.write_bytes(start.rows[0][:20])
    with pytest.raises(UserError, match=r"cascade\.jsonl: damaged"):
        _ = Record.read(tmp_path, "cascade").entry
