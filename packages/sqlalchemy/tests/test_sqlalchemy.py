import asyncio
import stat
import subprocess
import sys
import time
import traceback
from pathlib import Path

import pytest
from sqlalchemy import inspect
from sqlalchemy.ext.asyncio import create_async_engine

import agent_adapter as aa
from agent_adapter.errors import ApprovalNotFound, ApprovalStoreCorrupt, ConfigError
from agent_adapter.exec.checkpoints import StoredRun
from agent_adapter.hooks.builtin.budgets import Hold
from agent_adapter.stores.sqlalchemy import (
    SQLAlchemyApprovalStore,
    SQLAlchemyBudgetStore,
    SQLAlchemyCheckpointStore,
    SQLAlchemyLedger,
    metadata,
)

RUN = StoredRun(run_id="run", name="flow", length=1)
HOLD = Hold(key="account", id="a", usd=0.5, expires_at=4e9)
RECORD_AND_EXIT = """
import sys, agent_adapter as aa
ledger = aa.open_store(sys.argv[1], "ledger")
ledger.record(aa.LedgerEntry(run_id="run", call_id="a", kind="api", cost_usd=0.5))
"""


def request(name):
    return aa.ApprovalRequest(approval_id=name, run_id="run", call_id=name, tool="refund")


def entry(call_id, cost_usd=1.0, **more):
    return aa.LedgerEntry(run_id="run", call_id=call_id, kind="api", cost_usd=cost_usd, **more)


def table_names(db):
    return set(inspect(db).get_table_names())


async def test_stores_that_race_to_create_the_schema_all_succeed(opened):
    stores = [opened(cls) for cls in [SQLAlchemyApprovalStore, SQLAlchemyCheckpointStore] * 4]
    assert await asyncio.gather(*(store.list() for store in stores)) == [[]] * 8


async def test_the_public_metadata_is_all_that_a_migration_needs(opened, sql):
    store = opened(SQLAlchemyApprovalStore, create_schema=False)
    with pytest.raises(ConfigError, match="run your migrations"):
        await store.list()
    assert await sql(table_names) == set()
    await sql(metadata.create_all)
    assert (await store.create(request("a"))).status == "pending"
    assert await opened(SQLAlchemyCheckpointStore, create_schema=False).list() == []
    assert await opened(SQLAlchemyBudgetStore, create_schema=False).spent("a") == 0
    assert await opened(SQLAlchemyLedger, create_schema=False).stored_entries() == []


async def test_tables_stay_apart_and_a_foreign_one_is_refused(opened, sql):
    await opened(SQLAlchemyApprovalStore).create(request("a"))
    assert await opened(SQLAlchemyApprovalStore, table="other").list() == []
    await sql("CREATE TABLE orders (id INTEGER)")
    with pytest.raises(ConfigError, match="'orders' holds something else"):
        await opened(SQLAlchemyApprovalStore, table="orders").list()


async def test_an_engine_in_autocommit_still_has_one_winner(opened, url):
    store = opened(
        SQLAlchemyApprovalStore, lambda: create_async_engine(url, isolation_level="AUTOCOMMIT")
    )
    for name in "abc":
        await store.create(request(name))
        await store.decide(name, True)
        assert sum(await asyncio.gather(*(store.consume(name) for _ in range(8)))) == 1


@pytest.mark.parametrize("writer", ["sqlite", "sqlite+aiosqlite"])
async def test_core_and_sqlalchemy_read_each_others_files(writer, tmp_path):
    file, kinds = tmp_path / "shared.db", ("approvals", "checkpoints", "budgets")
    approvals, runs, budgets = (aa.open_store(f"{writer}:///{file}", kind) for kind in kinds)
    await approvals.create(request("a"))
    await approvals.decide("a", True)
    await runs.create(RUN, ["1"])
    await budgets.reserve(HOLD, max_usd=1, now=0)
    reader = "sqlite+aiosqlite" if writer == "sqlite" else "sqlite"
    theirs = [aa.open_store(f"{reader}:///{file}", kind) for kind in kinds]
    assert [await store.consume("a") for store in (theirs[0], approvals)] == [True, False]
    assert await theirs[1].claim(RUN, lease_until=0)
    assert await theirs[1].load("run") == await runs.load("run")
    assert await theirs[2].settle(HOLD, 0.25, now=0) == await budgets.spent("account") == 0.25
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    for store in (approvals, runs, budgets) if writer == "sqlite" else theirs:
        store.close()


async def test_format_1_still_opens(opened, sql, url):
    sample = Path(__file__).with_name("format_1.sql").read_text()
    if url.startswith("postgres"):
        sample = sample.replace("INTEGER PRIMARY KEY", "BIGSERIAL PRIMARY KEY")
    await sql(*(lambda db, s=s: db.exec_driver_sql(s) for s in sample.strip().split(";\n")))
    assert await opened(SQLAlchemyApprovalStore).consume("a")
    assert await opened(SQLAlchemyCheckpointStore).load("run") == (RUN, ["first"])
    assert await opened(SQLAlchemyBudgetStore).settle(HOLD, 0.5, now=0) == 0.75
    assert await opened(SQLAlchemyLedger).stored_entries() == [entry("a", ended_at=1.0)]


async def test_a_newer_format_is_refused_untouched(opened, sql):
    await sql(
        metadata.tables["aa_formats"].create, "INSERT INTO aa_formats VALUES ('approvals', 2)"
    )
    with pytest.raises(ConfigError, match="is in format 2, and this release reads format 1"):
        await opened(SQLAlchemyApprovalStore).create(request("a"))
    assert await sql(table_names) == {"aa_formats"}


async def test_an_edited_row_is_corrupt_and_hides_no_other(opened, sql):
    store = opened(SQLAlchemyApprovalStore)
    await store.create(request("a"))
    await store.create(request("b"))
    await sql("UPDATE aa_approvals SET status = 'approved' WHERE approval_id = 'a'")
    with pytest.raises(ApprovalStoreCorrupt):
        await store.consume("a")
    with pytest.raises(ApprovalNotFound):
        await store.get("a\0")
    assert [record.approval_id for record in await store.list(limit=1)] == ["b"]


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
async def test_a_worker_with_a_fast_clock_ends_no_lease(opened, monkeypatch):
    runs = opened(SQLAlchemyCheckpointStore)
    await runs.create(RUN.model_copy(update={"lease_until": time.time() + 600}), ["1"])
    later = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert not await runs.claim(RUN, lease_until=later + 30, expired_by=later)


async def test_the_ledger_of_all_workers_is_read_and_purged(opened):
    ours, theirs = opened(SQLAlchemyLedger), opened(SQLAlchemyLedger)
    odd = entry("\0" + "x" * 9000, 4.0, owner="u", ended_at=10)
    with theirs:
        for recorded in (entry("a", 9.0), entry("a", 1.0), odd):
            theirs.record(recorded)
    ours.record(entry("b", 2.0, owner="u", ended_at=20))
    assert (ours.total_usd(), await ours.stored_total_usd("run")) == (2.0, 7.0)
    assert await ours.stored_entries(call_id=odd.call_id) == [odd]
    assert await ours.purge(before=20) == await ours.purge(owner="u") == 1
    assert await ours.stored_entries() == [entry("a")]


async def test_the_ledger_is_flushed_at_exit(opened, url):
    subprocess.run([sys.executable, "-W", "error", "-c", RECORD_AND_EXIT, url], check=True)
    assert await opened(SQLAlchemyLedger).stored_total_usd() == 0.5


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
async def test_the_ledger_queues_through_an_outage_up_to_its_cap(opened, server, caplog):
    ledger = opened(SQLAlchemyLedger, max_queued=2)
    server.stop()
    try:
        for name in "abc":
            ledger.record(entry(name))
        assert (ledger.total_usd(), ledger.flush(timeout=0.05)) == (3.0, False)
    finally:
        server.start()
    assert await ledger.stored_total_usd() == 2.0
    assert "newer ones are lost" in caplog.text


@pytest.mark.parametrize(
    "bad",
    [
        "postgresql://u:hunter2/db",
        "postgresql://u:a@hunter2@localhost/db",
        "postgresql+nothing://u:hunter2@localhost/db",
    ],
)
def test_a_bad_url_is_explained_without_its_password(bad):
    with pytest.raises(ConfigError, match="a database URL is") as caught:
        aa.open_store(bad, "approvals")
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
