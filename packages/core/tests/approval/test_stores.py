import json
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

import agent_adapter as aa
from agent_adapter.approval import CallOutcome
from agent_adapter.errors import (
    ApprovalNotFound,
    ApprovalStoreCorrupt,
    ApprovalStoreFull,
    ConfigError,
)
from agent_adapter.testing.contracts import ApprovalStoreContract


class TestStores(ApprovalStoreContract):
    @pytest.fixture
    def store(self, approvals):
        return approvals


def request(name):
    return aa.ApprovalRequest(approval_id=name, run_id="r", call_id=name, tool="t")


def sql(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


@pytest.mark.parametrize("kind", ["memory", "sqlite"])
async def test_a_full_store_drops_finished_records_and_never_open_ones(kind, tmp_path):
    store = aa.SQLiteApprovalStore(tmp_path / "a.db", max_records=3)
    store = store if kind == "sqlite" else aa.MemoryApprovalStore(max_records=3)
    for name in ("pending", "approved", "started"):
        await store.create(request(name))
    await store.decide("approved", True)
    await store.decide("started", True)
    await store.consume("started")
    with pytest.raises(ApprovalStoreFull, match="max_records"):
        await store.create(request("new"))
    await store.finish("started", CallOutcome())
    await store.create(request("new"))
    assert [r.request.approval_id for r in await store.list()] == ["pending", "approved", "new"]
    with pytest.raises(ApprovalNotFound):
        await store.get("started")


@pytest.mark.parametrize(
    "edit",
    [
        "body = replace(body, '10', '999')",
        "body = replace(body, 'pending', 'approved')",
        "body = json_set(body, '$.record', substr(body ->> 'record', 1, 40))",
        "body = '7'",
        "owner = '\"user:admin\"'",
    ],
)
async def test_an_edited_row_never_runs_and_hides_no_other(edit, shop, tmp_path):
    executor = aa.Executor(shop.registry, approval=aa.DeferredApproval.sqlite(tmp_path / "a.db"))
    calls = [aa.ToolCall(name="refund", arguments={"order": order}) for order in "AB"]
    edited, intact = [result.approval_id for result in await executor.run_many(calls)]
    sql(
        tmp_path / "a.db",
        f"UPDATE aa_state SET {edit} WHERE kind = 'approval' AND instr(body, '{edited}')",
    )
    with pytest.raises(ApprovalStoreCorrupt, match=edited):
        await executor.resume(edited, True)
    assert shop.done == []
    assert [record.request.approval_id for record in await executor.pending()] == [intact]


async def test_any_store_is_checked_against_the_digest(shop):
    class Careless(aa.MemoryApprovalStore):
        async def get(self, approval_id):
            record = await super().get(approval_id)
            record.request.arguments["amount"] = 999
            return record

    executor = aa.Executor(shop.registry, approval=aa.DeferredApproval(Careless()))
    parked = await executor.run_call(aa.ToolCall(name="refund", arguments={"order": "A"}))
    with pytest.raises(ApprovalStoreCorrupt):
        await executor.resume(parked.approval_id, True)
    assert shop.done == []


async def test_the_files_are_private(tmp_path):
    store = aa.SQLiteApprovalStore(tmp_path / "new" / "a.db")
    await store.create(request("a"))
    assert {stat.S_IMODE(file.stat().st_mode) for file in (tmp_path / "new").iterdir()} == {0o600}


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "a.db"
    aa.SQLiteApprovalStore(path)
    sql(path, "UPDATE aa_formats SET version = 99")
    before = path.read_bytes()
    with pytest.raises(ConfigError, match=r"format 99.*upgrade"):
        aa.SQLiteApprovalStore(path)
    assert path.read_bytes() == before


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("my notes " * 100)
    with pytest.raises(ConfigError, match=r"notes\.txt"):
        aa.SQLiteApprovalStore(path)
    assert path.read_text() == "my notes " * 100


async def test_format_1_still_opens_and_resumes(shop, tmp_path):
    sql(tmp_path / "a.db", Path(__file__).with_name("approvals_v1.sql").read_text())
    executor = aa.Executor(shop.registry, approval=aa.DeferredApproval.sqlite(tmp_path / "a.db"))
    records = {r.request.arguments["order"]: r for r in await executor.approval.store.list()}
    assert list(records) == ["pending", "edited", "denied", "done", "in-doubt"]
    assert records["done"].outcome.value == {"refunded": 10}
    assert await executor.in_doubt() == [records["in-doubt"]]
    assert (await executor.resume(records["edited"].request.approval_id)).ok
    assert shop.done == [("refund", "edited", 3)]

    ctx = executor.context("run-1", user_id="u1")
    again = aa.ToolCall(name="refund", arguments={"order": "done"}, id="done")
    assert json.loads((await executor.run_call(again, ctx)).text) == {"refunded": 10}
    assert len(shop.done) == 1
