"""Entries are written many at a time, and each line is exactly what a verifier signs again."""

import io
import json
import time
from decimal import Decimal

import pytest

from agent_adapter.audit import AuditEntry, FileAuditStore, read_entries, verify, verify_records

KEY = "k" * 32


def entry(number):
    return AuditEntry("custom.step", time.time(), data={"number": number})


@pytest.fixture
def disk(monkeypatch):
    """Counts the writes to a log's files, and cuts them short while `is_full`."""

    class Disk(io.FileIO):
        writes, is_full = 0, False

        def write(self, data):
            Disk.writes += 1
            if Disk.is_full:
                super().write(data[: len(data) // 2])
                raise OSError("No space left on device")
            return super().write(data)

    monkeypatch.setattr(io, "FileIO", Disk)
    return Disk


def numbers(folder):
    return [record["data"]["number"] for record in read_entries(folder, KEY)]


def test_a_batch_is_one_write(tmp_path, disk):
    store = FileAuditStore(tmp_path, key=KEY)
    store.write(entry(0))
    disk.writes = 0
    with store.batch():
        for number in range(1, 200):
            store.write(entry(number))
    assert disk.writes == 1
    store.close()
    assert numbers(tmp_path) == list(range(200))


def test_a_batch_that_the_disk_refuses_is_written_once_there_is_room(tmp_path, disk):
    store = FileAuditStore(tmp_path, key=KEY)
    store.write(entry(0))
    disk.is_full = True
    with pytest.raises(OSError, match="No space"), store.batch():
        store.write(entry(1))
        store.write(entry(2))
    with pytest.raises(OSError, match="No space"):
        store.write(entry("not kept"))
    disk.is_full = False
    store.write(entry(3))
    store.close()
    assert numbers(tmp_path) == [0, 1, 2, 3]


def test_a_batch_fills_one_segment_after_another(tmp_path):
    store = FileAuditStore(tmp_path, key=KEY, max_bytes=20_000, fsync=False)
    with store.batch():
        for number in range(1200):
            store.write(entry(number))
    store.close()
    assert numbers(tmp_path) == list(range(1200))
    assert max(file.stat().st_size for file in tmp_path.rglob("*.jsonl")) < 21_000


ODD = ['a"\\\n\x7f', "blå 🙂", "\ud800", "x" * 300, 1, True, 1.0, 2.5, 1e-7, 1e300, 10**30]
ODD += [float("nan"), float("inf"), None, Decimal("1.5"), [1.0, {"b": 2, "a": 1}], {"z": (1, 2)}]


def test_every_line_is_canonical_whatever_its_entry_holds(tmp_path):
    store = FileAuditStore(tmp_path, key=KEY, fsync=False)
    for value in ODD:
        text = str(value)
        store.write(AuditEntry(text, 1.5e9, text, text, {"z": value, text: 1, 7: "n"}, text))
        store.write(AuditEntry("custom.step", 1e-7, data={"value": value}))
    store.close()
    assert verify(tmp_path, KEY).ok
    (segment,) = tmp_path.rglob("*.jsonl")
    records = [json.loads(line) for line in segment.read_text("ascii").splitlines()]
    assert verify_records(records, KEY).ok  # this writes each record again, from its parsed form
    values = [record["data"]["value"] for record in records if record.get("ts") == 1e-7]
    assert json.dumps(values[4:8]) == "[1, true, 1, 2.5]"
