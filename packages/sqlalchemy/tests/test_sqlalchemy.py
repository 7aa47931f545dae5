import asyncio
import random
import stat
import subprocess
import sys
import time
import traceback
from contextlib import aclosing
from pathlib import Path
from types import SimpleNamespace

import pytest
from sqlalchemy import inspect, make_url
from sqlalchemy.ext.asyncio import create_async_engine

import agent_adapter as aa
from agent_adapter.cache import digest
from agent_adapter.errors import ApprovalNotFound, ApprovalStoreCorrupt, ConfigError
from agent_adapter.exec.checkpoints import StoredRun
from agent_adapter.hooks.builtin.budgets import Hold
from agent_adapter.state import Add, Delete, Key, Put, wait_for
from agent_adapter.stores.sqlalchemy import (
    SQLAlchemyApprovalStore,
    SQLAlchemyBudgetStore,
    SQLAlchemyCheckpointStore,
    SQLAlchemyLedger,
    SQLAlchemyStateStore,
    metadata,
)
from agent_adapter.testing.contracts import StateStoreContract
from agent_adapter.testing.services import pgbouncer_server, postgres_server

RUN = StoredRun(run_id="run", name="flow", length=1)
HOLD = Hold(key="account", id="a", usd=0.5, expires_at=4e9)
KEY = Key("count", "a")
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


on_postgres = pytest.mark.parametrize("url", ["postgres"], indirect=True)


@on_postgres
class TestWithoutPipelining(StateStoreContract):
    @pytest.fixture
    def store(self, opened, url):
        strict = "options=-cdefault_transaction_isolation%3Dserializable"
        return opened(SQLAlchemyStateStore, f"{url}?{strict}")


@pytest.fixture(scope="module")
def pooler(server):
    with pgbouncer_server(server) as pooler:
        yield pooler


@on_postgres
class TestBehindPgBouncer(StateStoreContract):
    @pytest.fixture
    def store(self, opened, pooler):
        return opened(SQLAlchemyStateStore, pooler.url)


@on_postgres
async def test_the_work_of_a_commit_does_not_grow_with_a_new_table(opened, sql):
    store = opened(SQLAlchemyStateStore)
    for number in range(300):
        await store.commit([put := Put(Key("k", str(number)), 0), Add(KEY, 1)])
        await store.commit([Delete(put.key, put.version)] if number % 9 == 0 else [])
    await store.aclose()  # a connection reports its counts as it ends
    counts = """SELECT n_tup_ins, seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables
        WHERE relname = 'aa_state'"""

    async def reported():
        inserted, read = (await sql(counts)).one()
        return read if inserted > 300 else None

    async with asyncio.timeout(30):
        assert await wait_for(reported) < 300 * 30


@pytest.fixture
async def relay(url):
    """A way to Postgres that counts round trips, and can drop the reply to a commit."""
    target = make_url(url)
    relay = SimpleNamespace(trips=0, loses_a_reply=False)

    async def serve(reader, writer):
        replies, requests = await asyncio.open_connection(target.host, target.port)
        state = SimpleNamespace(has_asked=False, is_cut=False)

        async def ask():
            while data := await reader.read(1 << 20):
                state.has_asked = True
                if relay.loses_a_reply and b'"verb"' in data:
                    relay.loses_a_reply, state.is_cut = False, True
                requests.write(data)
            requests.close()

        asking = asyncio.ensure_future(ask())
        while (data := await replies.read(1 << 20)) and not state.is_cut:
            relay.trips, state.has_asked = relay.trips + state.has_asked, False
            writer.write(data)
        writer.close()
        await asking

    listener = await asyncio.start_server(serve, "127.0.0.1", 0)
    relay.url = f"{target.set(port=listener.sockets[0].getsockname()[1])}?sslmode=disable"
    yield relay
    listener.close()


@on_postgres
async def test_a_commit_is_one_round_trip_and_counts_once_if_its_reply_is_lost(relay, sql):
    async with aclosing(SQLAlchemyStateStore(relay.url)) as store:
        await store.commit([Add(KEY, 1)])
        before = relay.trips
        for _ in range(50):
            await store.commit([Add(KEY, 1)])
        assert 50 <= relay.trips - before < 75  # with a sweep each second
        relay.loses_a_reply = True
        assert await store.commit([Add(KEY, 1), Put(Key("other", "a"), 0)])
        assert not relay.loses_a_reply
        assert (await store.get([KEY]))[0].body == 52


@on_postgres
async def test_crossing_commits_and_sweeps_never_fail(opened):
    stores, rng = [opened(SQLAlchemyStateStore) for _ in range(4)], random.Random(7)
    kept, brief = ([Key(kind, str(n)) for n in range(6)] for kind in ("kept", "brief"))

    async def work(store):
        for _ in range(15):
            writes = [Add(key, 1) for key in kept] + [Add(key, 1, ttl=1e-6) for key in brief]
            assert await store.commit(rng.sample(writes, 12))

    await asyncio.gather(*map(work, stores * 3))
    assert [record.body for record in await stores[0].get(kept)] == [180] * 6


async def test_commits_sweep_faster_than_they_fill(opened, sql):
    store = opened(SQLAlchemyStateStore)
    for number in range(50):
        await store.commit([Put(Key(f"k{n}", str(number)), 0, ttl=3600) for n in range(12)])
    await sql("UPDATE aa_state SET expires_at = 1")
    store = opened(SQLAlchemyStateStore)
    for _ in range(3):
        await store.commit([Add(KEY, 1)])
    assert (await sql("SELECT id FROM aa_state WHERE kind != 'sender'")).all() == [("a",)]


@pytest.mark.parametrize("setting", ["fsync", "synchronous_commit"])
async def test_a_server_that_can_lose_writes_needs_the_hosts_consent(setting):
    with postgres_server("-c", f"{setting}=off") as server:
        async with aclosing(aa.open_store(server.url, "approvals")) as store:
            with pytest.raises(ConfigError, match=f"set `{setting} = on`"):
                await store.list()
        for store in (
            aa.open_store(f"{server.url}?accept_data_loss=true", "approvals"),
            SQLAlchemyApprovalStore(server.url, accept_data_loss=True),
        ):
            async with aclosing(store):
                assert (await store.create(request("a"))).status == "pending"
        async with aclosing(aa.open_store(server.url, "ledger")) as ledger:
            assert await ledger.stored_entries() == []


@on_postgres
async def test_the_standard_options_of_a_url_take_effect(opened, url, sql):
    await sql("DROP SCHEMA IF EXISTS shop CASCADE", "CREATE SCHEMA shop")
    options = "connect_timeout=9&application_name=till&options=-csearch_path%3Dshop&sslmode=prefer"
    more = "channel_binding=prefer&target_session_attrs=read-write&keepalives=1"
    await opened(SQLAlchemyStateStore, f"{url}?{options}&{more}").commit([Add(KEY, 1)])
    assert (await sql("SELECT body FROM shop.aa_state WHERE id = 'a'")).all() == [("1",)]
    assert (await sql("SELECT 1 FROM pg_stat_activity WHERE application_name = 'till'")).all()


@pytest.mark.parametrize(
    "option",
    [
        "channel_binding=require&sslmode=disable",
        "gssencmode=require",
        "sslmod=x",
        "connect_timeout=x",
    ],
)
def test_an_option_that_cannot_be_honoured_is_named(option):
    with pytest.raises(ConfigError, match=option.partition("=")[0]):
        aa.open_store(f"postgresql://localhost/db?{option}", "state")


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
    await sql("CREATE TABLE orders_state (id INTEGER)")
    with pytest.raises(ConfigError, match="'orders_state' holds something else"):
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
        metadata.tables["aa_formats"].create, "INSERT INTO aa_formats VALUES ('approvals', 3)"
    )
    with pytest.raises(ConfigError, match="is in format 3, and this release reads format 2"):
        await opened(SQLAlchemyApprovalStore).create(request("a"))
    assert await sql(table_names) == {"aa_formats"}


async def test_an_edited_row_is_corrupt_and_hides_no_other(opened, sql):
    store = opened(SQLAlchemyApprovalStore)
    await store.create(request("a"))
    await store.create(request("b"))
    edit = "UPDATE aa_state SET body = replace(body, 'pending', 'approved')"
    await sql(f"{edit} WHERE id = '{digest('a')}'")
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
