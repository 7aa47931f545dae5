import csv
import io
import json
import resource
import shutil
import signal
import subprocess
import sys
import time
from datetime import date
from pathlib import Path

import pytest

from agent_adapter.audit import (
    AuditEntry,
    AuditLogInvalid,
    CallableAuditStore,
    FileAuditStore,
    export,
    read_entries,
    verify,
    verify_records,
)
from agent_adapter.errors import ConfigError

KEY = "a key of sixteen bytes"


def write(folder, numbers, *, seal=True, **options):
    store = FileAuditStore(folder, key=KEY, fsync=False, **options)
    for number in numbers:
        store.write(AuditEntry("note", number, data={"n": number}))
    return store.close() if seal else store


@pytest.fixture
def log(tmp_path):
    write(tmp_path / "log", range(9), max_bytes=1200)
    return tmp_path / "log"


def segments(folder):
    return sorted(folder.glob("*.jsonl"))


def test_a_sealed_log_verifies_and_is_private(log):
    checked = verify(log, KEY)
    assert (checked.ok, checked.sealed, checked.events, checked.segments) == (True, True, 9, 3)
    assert checked.summary() == "audit log ok, sealed: 9 events in 15 records and 3 segments"
    assert {path.stat().st_mode & 0o077 for path in (log, *log.iterdir())} == {0}


TAMPERINGS = {
    "edit": lambda lines, n: [*lines[:n], lines[n].replace(b'"ts":', b'"ts":1'), *lines[n + 1 :]],
    "delete": lambda lines, n: lines[:n] + lines[n + 1 :],
    "repeat": lambda lines, n: lines[: n + 1] + lines[n:],
    "insert": lambda lines, n: [*lines[: n + 1], b'{"type":"event"}\n', *lines[n + 1 :]],
    "blank": lambda lines, n: [*lines[:n], b"\n", *lines[n:]],
    "move": lambda lines, n: (
        [*lines[:n], *lines[n + 1 :], lines[n]] if lines[n + 1 :] else lines[::-1]
    ),
    "cut": lambda lines, n: lines[:n],
    "tear": lambda lines, n: [*lines[:n], lines[n][:-1]],
    "append": lambda lines, n: [*lines, lines[n][:-1]],
}


@pytest.mark.parametrize("how", TAMPERINGS)
def test_tampering_with_any_record_is_caught(log, how):
    for file in segments(log):
        lines = file.read_bytes().splitlines(keepends=True)
        for number in range(len(lines)):
            file.write_bytes(b"".join(TAMPERINGS[how](lines, number)))
            assert not verify(log, KEY).ok, (file.name, number)
        file.write_bytes(b"".join(lines))
    assert verify(log, KEY).ok


def test_a_change_of_any_byte_is_caught(tmp_path):
    write(tmp_path, [1])
    for file in (*segments(tmp_path), tmp_path / "manifest.json"):
        whole = file.read_bytes()
        for place in range(len(whole)):
            file.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
            assert not verify(tmp_path, KEY).ok, (file.name, place)
        file.write_bytes(whole)


def test_a_missing_foreign_or_misplaced_file_is_caught(log, tmp_path):
    write(other := tmp_path / "other", range(9), max_bytes=1200)
    for file in (*segments(log), log / "manifest.json"):
        aside = file.rename(tmp_path / "aside")
        assert not verify(log, KEY).ok
        for stand_in in (other / file.name, segments(log)[-1]):
            shutil.copy(stand_in, file)
            assert not verify(log, KEY).ok
        aside.replace(file)
    for file in segments(log):
        file.unlink()
    assert "cut short" in verify(log, KEY).summary()
    assert not verify(tmp_path / "nowhere", KEY).ok


def test_an_edit_is_one_problem_with_its_place(log):
    file = segments(log)[1]
    file.write_bytes(file.read_bytes().replace(b'"n":', b'"n":5', 1))
    (problem,) = verify(log, KEY).problems
    assert problem.startswith("w001-000002.jsonl, line 2: it was edited")
    with pytest.raises(AuditLogInvalid, match="line 2"):
        export(log, key=KEY)


def test_an_unsealed_tail_is_reported_and_an_anchor_catches_its_truncation(tmp_path):
    store = write(tmp_path, range(3), seal=False)
    live = verify(tmp_path, KEY)
    assert live.ok and not live.sealed and "unsealed" in live.summary()
    (file,) = segments(tmp_path)
    whole = file.read_bytes()
    file.write_bytes(b"".join(whole.splitlines(keepends=True)[:-1]))
    assert verify(tmp_path, KEY).ok and not verify(tmp_path, KEY, anchor=live.anchor).ok
    file.write_bytes(whole)
    store.close()
    assert verify(tmp_path, KEY, anchor=live.anchor).sealed


def test_an_anchor_catches_a_rollback_even_once_the_log_has_grown_again(log, tmp_path):
    backup = shutil.copytree(log, tmp_path / "backup")
    write(log, [10])
    anchor = verify(log, KEY).anchor
    assert verify(backup, KEY).ok and not verify(backup, KEY, anchor=anchor).ok
    write(backup, range(20, 30))
    assert "rolled back" in verify(backup, KEY, anchor=anchor).summary()
    write(tmp_path / "new", [])
    assert "another log" in verify(tmp_path / "new", KEY, anchor=anchor).summary()
    with pytest.raises(ConfigError, match="anchor"):
        verify(log, KEY, anchor=anchor[:-1])


def test_a_new_writer_does_not_cover_up_a_cut(log):
    last = segments(log)[-1]
    last.write_bytes(cut := b"".join(last.read_bytes().splitlines(keepends=True)[:-2]))
    write(log, [10])
    assert last.read_bytes() == cut and not verify(log, KEY).ok
    assert b'"n":10' in (log / "w002-000001.jsonl").read_bytes()


WORKER = f"""
import os, sys, time
from agent_adapter.audit import AuditEntry, FileAuditStore
store = FileAuditStore(sys.argv[1], key={KEY!r}, max_bytes=4000, fsync=False)
def work():
    for number in range(50):
        store.write(AuditEntry("note", time.time(), str(os.getpid()), data={{"n": number}}))
work()
if sys.argv[2] == "die":
    os.kill(os.getpid(), 9)
if child := os.fork():
    os.waitpid(child, 0)
work()
store.close()
"""


def test_workers_and_their_forks_log_at_once_in_chains_of_their_own(tmp_path):
    command = [sys.executable, "-c", WORKER, tmp_path, "fork"]
    assert [worker.wait() for worker in [subprocess.Popen(command) for _ in range(3)]] == [0] * 3
    checked = verify(tmp_path, KEY)
    assert (checked.problems, checked.sealed, checked.events) == ((), True, 450)
    times = [record["ts"] for record in read_entries(tmp_path, KEY)]
    assert len(checked.heads) > 1 and len(times) == 450


@pytest.mark.parametrize("debris", ["none", "torn line", "torn segment"])
def test_the_next_writer_seals_what_a_killed_one_left(tmp_path, debris):
    died = subprocess.run([sys.executable, "-c", WORKER, tmp_path, "die"])
    assert died.returncode == -signal.SIGKILL
    if debris == "torn segment":
        write(tmp_path, [1])
        (tmp_path / f"w001-{len(segments(tmp_path)) + 1:06d}.jsonl").touch()
    with segments(tmp_path)[-1].open("ab") as file:
        file.write(b'{"half a rec' * (debris != "none"))
    before = verify(tmp_path, KEY)
    assert before.ok and not before.sealed
    write(tmp_path, [1])
    after = verify(tmp_path, KEY, anchor=before.anchor)
    assert (after.problems, after.sealed, after.recovered) == ((), True, 1)
    assert after.events == before.events + 1 and list(after.heads) == ["w001"]


def test_a_new_day_begins_a_new_segment(tmp_path, monkeypatch):
    store, tomorrow = write(tmp_path, [1], seal=False), time.time() + 86400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    store.write(AuditEntry("note", 2))
    store.close()
    assert verify(tmp_path, KEY).segments == 2


def test_another_key_or_a_newer_format_is_refused_and_left_alone(log, monkeypatch):
    assert "another key" in verify(log, "x" * 16).summary()
    with pytest.raises(AuditLogInvalid, match="another key"):
        FileAuditStore(log, key="x" * 16)
    monkeypatch.delenv("AA_AUDIT_KEY", raising=False)
    for key in (None, "short"):
        with pytest.raises(ConfigError, match="AA_AUDIT_KEY"):
            verify(log, key)
    monkeypatch.setenv("AA_AUDIT_KEY", KEY)
    assert verify(log).ok
    manifest = log / "manifest.json"
    manifest.write_bytes(newer := manifest.read_bytes().replace(b'"v":1', b'"v":2'))
    with pytest.raises(AuditLogInvalid, match="upgrade"):
        FileAuditStore(log)
    assert manifest.read_bytes() == newer


def test_format_1_opens_and_grows(tmp_path):
    log = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "log")
    write(log, [3])
    assert [record["data"]["n"] for record in read_entries(log, KEY)] == [1, 2, 3]


def test_exports_are_filtered_by_time_and_hold_no_formula(tmp_path):
    store = FileAuditStore(tmp_path, key=KEY)
    names = ["=1+1", " @SUM(A1)", "x;-2", "\t=1", 'a,"b"\r\n\x1b[2J', "Åse"]
    for day, name in enumerate(names):
        store.write(AuditEntry("note", day * 86400, name, data={"decided_by": name, "n": day}))
    store.close()
    rows = list(csv.DictReader(io.StringIO(export(tmp_path, format="csv", key=KEY))))
    safe = ["'=1+1", "' @SUM(A1)", "x;'-2", r"\t=1", r'a,"b"\r\n\x1b[2J', "Åse"]
    assert [row["decided_by"] for row in rows] == [row["run_id"] for row in rows] == safe
    lines = export(tmp_path, since="1970-01-02", until=date(1970, 1, 4), key=KEY).splitlines()
    assert [json.loads(line)["run_id"] for line in lines] == names[1:3]
    with pytest.raises(ConfigError, match="since must be a time"):
        export(tmp_path, since="01/02/2026", key=KEY)


def test_shipped_streams_are_checked_apart():
    shipped = []
    stores = [CallableAuditStore(shipped.append, key=KEY) for _ in range(2)]
    for number in range(4):
        stores[number % 2].write(AuditEntry("note", number, data={"usd": 2.0, "n": {"é": 0.5}}))
    assert verify_records(shipped, KEY).ok and not verify_records(shipped, KEY).sealed
    for store in stores:
        store.close()
    reordered_keys = [dict(reversed(record.items())) for record in shipped]
    checked = verify_records(reordered_keys, KEY)
    assert (checked.ok, checked.sealed, checked.events) == (True, True, 4)
    for tampered in (shipped[1:], shipped[::-1], [*shipped, "x"], [shipped[0] | {"ts": 0}]):
        assert not verify_records(tampered, KEY).ok


def test_a_full_disk_leaves_no_half_line(tmp_path):
    store = write(tmp_path, [1], seal=False)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (segments(tmp_path)[0].stat().st_size + 9, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            store.write(AuditEntry("note", 2))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    store.write(AuditEntry("note", 3))
    store.close()
    assert [record["ts"] for record in read_entries(tmp_path, KEY)] == [1, 3]
