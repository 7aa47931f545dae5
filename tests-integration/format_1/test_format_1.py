"""What format 1 wrote, on every store, opens whole and goes on. `shop.py` wrote the samples."""

import asyncio
import itertools
import json
import runpy
import sqlite3
import subprocess
import sys
import time
from contextlib import AsyncExitStack, ExitStack, closing
from dataclasses import replace
from pathlib import Path

import asyncpg
import pytest
from aiobotocore.session import AioSession
from redis.asyncio import Redis

import agent_adapter as aa
from agent_adapter import _sqlite
from agent_adapter.approval import StateApprovalStore
from agent_adapter.errors import (
    ApprovalAlreadyUsed,
    ApprovalNotFound,
    ApprovalStoreCorrupt,
    ConfigError,
)
from agent_adapter.exec.checkpoints import StateCheckpointStore
from agent_adapter.hooks.builtin.budgets import StateBudgetStore
from agent_adapter.stores import redis, sqlalchemy
from agent_adapter.stores.dynamodb._table import Table
from agent_adapter.stores.sqlalchemy._database import Database
from agent_adapter.testing import services

HERE = Path(__file__).parent
PROGRAM = runpy.run_path(str(HERE / "shop.py"))
Shop, FLOW, PLAIN, HOLD, ORDERS = map(PROGRAM.get, ("Shop", "FLOW", "PLAIN", "HOLD", "ORDERS"))
SQL = ["sqlite", "aiosqlite", "postgres"]
with_runs = pytest.mark.parametrize("name", [*SQL, "redis"])
on_all = pytest.mark.parametrize("name", [*SQL, "redis", "dynamodb"])
# Processes start together. One dies in the middle of the move, and the rest use one approval.
RACERS = """
import asyncio, multiprocessing, os, signal, sys
from agent_adapter import open_store

async def race(is_doomed):
    store = open_store(sys.argv[1], "approvals")
    commit = store.state.commit

    async def fatal(writes):
        await commit(writes)
        os.kill(os.getpid(), signal.SIGKILL)

    if is_doomed:
        store.state.commit = fatal
    start.wait(60)
    records = await store.list(run_id="run")
    if not is_doomed:
        assert len(records) == 5
        os.write(1, b"%d" % await store.consume(records[1].approval_id))

fork = multiprocessing.get_context("fork")
start = fork.Barrier(4)
children = [fork.Process(target=lambda n=n: asyncio.run(race(n == 0))) for n in range(4)]
for child in children:
    child.start()
for child in children:
    child.join()
"""


def sample(name):
    return (HERE / name).read_text()


class InSQLite:
    def __init__(self, scheme, folder):
        self.path = folder / "shop.db"
        self.url = f"{scheme}:///{self.path}"

    async def run(self, script):
        with closing(sqlite3.connect(self.path)) as db:
            db.executescript(script)

    async def restore(self, edit=str):
        for file in self.path.parent.glob("shop.db*"):
            file.unlink()
        await self.run(edit(sample("sqlite.sql")))

    async def rows(self, table):
        with closing(sqlite3.connect(self.path)) as db:
            return db.execute(f"SELECT * FROM {table}").fetchall()

    async def left(self):
        tables = ("approvals", "runs", "run_entries", "budget_accounts", "budget_holds")
        return [row for table in tables for row in await self.rows(f"aa_{table}")]


class InPostgres(InSQLite):
    def __init__(self, url):
        self.url = url

    async def run(self, script, method="execute"):
        connection = await asyncpg.connect(self.url)
        try:
            return await getattr(connection, method)(script)
        finally:
            await connection.close()

    async def restore(self, edit=str):
        emptied = "DROP SCHEMA public CASCADE; CREATE SCHEMA public;"
        await self.run(emptied + edit(sample("postgres.sql")))

    async def rows(self, table):
        return await self.run(f"SELECT * FROM {table}", "fetch")


class InRedis:
    def __init__(self, url):
        self.url = url

    async def run(self, *commands):
        async with Redis.from_url(self.url, decode_responses=True) as client:
            return [await client.execute_command(*command) for command in commands]

    async def restore(self, edit=str):
        await self.run(["FLUSHALL"], *json.loads(edit(sample("redis.json"))))

    async def left(self):
        (keys,) = await self.run(["KEYS", "*"])
        return [
            key
            for key in sorted(keys)
            if "{aa}" not in key and not key.endswith(("format", "moved"))
        ]


class InDynamoDB:
    names = (f"shop{number}" for number in itertools.count())

    def __init__(self, endpoint):
        self.endpoint = endpoint

    async def send(self, operation, *requests):
        session = AioSession()
        async with session.create_client("dynamodb", "us-east-1", endpoint_url=self.endpoint) as to:
            return [await getattr(to, operation)(TableName=self.table, **r) for r in requests]

    async def restore(self, edit=str):
        self.table = next(self.names)
        self.url = f"dynamodb://{self.table}?region=us-east-1&endpoint_url={self.endpoint}"
        await (store := aa.open_store(self.url, "state")).create_table()
        await store.aclose()
        items = json.loads(edit(sample("dynamodb.json")))
        await self.send("put_item", *({"Item": item} for item in items))

    async def left(self):
        items = (await self.send("scan", {}))[0]["Items"]
        return [item for item in items if "approval_id" in item or item["format"]["N"] != "2"]


@pytest.fixture(scope="module")
def servers():
    started = {}
    with ExitStack() as stack:

        def url_of(name):
            if name not in started:
                started[name] = stack.enter_context(getattr(services, f"{name}_server")())
            return started[name].url

        yield url_of


@pytest.fixture
async def old(name, servers, tmp_path, monkeypatch):
    for variable in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(variable, "test")
    if "sqlite" in name:
        old = InSQLite("sqlite" if name == "sqlite" else "sqlite+aiosqlite", tmp_path)
    else:
        old = {"postgres": InPostgres, "redis": InRedis, "dynamodb": InDynamoDB}[name](
            servers(name)
        )
    await old.restore()
    return old


async def close(store):
    await store.aclose() if hasattr(store, "aclose") else store.close()


@pytest.fixture
async def opened(old):
    async with AsyncExitStack() as stack:

        def opened(kind, **options):
            store = kind(old.url, **options) if callable(kind) else aa.open_store(old.url, kind)
            stack.push_async_callback(close, store)
            return store

        yield opened


@pytest.fixture(params=["a store for each kind", "one state"])
def shop(request, name, opened):
    if request.param == "one state":
        state = opened("state")
        return Shop(
            StateCheckpointStore(state),
            state=state,
            approval=aa.DeferredApproval(StateApprovalStore(state)),
        )
    stores = () if name == "dynamodb" else map(opened, ("checkpoints", "budgets"))
    return Shop(*stores, approval=aa.DeferredApproval(opened("approvals")))


async def by_order(store):
    return {record.request.call_id: record for record in await store.list(run_id="run")}


async def everything(state):
    runs = StateCheckpointStore(state)
    approvals, budgets = StateApprovalStore(state), StateBudgetStore(state)
    return (
        await approvals.list(),
        [await runs.load(run.run_id) for run in await runs.list()],
        await budgets.reserve(replace(HOLD, id="new"), max_usd=0, now=0),
    )


@on_all
async def test_approvals_go_on_as_they_were(shop):
    executor = shop.executor
    records = await by_order(executor.approval.store)
    assert tuple(records) == ORDERS
    ids = {order: record.approval_id for order, record in records.items()}
    assert [r.approval_id for r in await executor.in_doubt()] == [ids["in doubt"]]
    assert ids["waiting"] in [request.approval_id for request in await executor.pending()]
    assert (await shop.refund("waiting")).approval_id == ids["waiting"]
    assert (await shop.refund("denied")).status == "denied"
    assert (await shop.refund("done")).value == "refund"
    assert not (await shop.refund("in doubt")).ok
    assert shop.effects == []
    await executor.decide(ids["waiting"], True)
    for order in ("waiting", "approved"):
        assert (await executor.resume(ids[order])).ok
        with pytest.raises(ApprovalAlreadyUsed):
            await executor.resume(ids[order])
    assert shop.effects == ["refund waiting", "refund approved"]


@with_runs
async def test_paused_and_running_flows_and_loops_go_on(shop):
    for request in await shop.executor.pending():
        await shop.executor.decide(request.approval_id, True)
    assert (await shop.runner.recover(FLOW, "paused")).state.trail == ["mail", "refund"]
    assert [result.state.trail for result in await shop.runner.recover_all(PLAIN)] == [
        ["mail", "look"]
    ]
    assert (await shop.runner.status(PLAIN, "over")).status == "done"
    assert (await shop.recover_loop()).finish == "stop"
    assert shop.effects == ["refund flow", "look cut", "refund loop"]


@with_runs
async def test_a_budget_keeps_its_spend_and_its_holds(shop, opened):
    calls = [aa.ToolCall(name="rate", arguments={"order": order}) for order in "abc"]
    assert [(await shop.buyer.run_call(call)).ok for call in calls[:2]] == [True, True]
    assert await opened("budgets").settle(HOLD, 0.25, now=time.time()) == 1.0
    assert not (await shop.buyer.run_call(calls[2])).ok


class Killed(BaseException):
    pass


@on_all
async def test_a_move_that_is_cut_short_at_any_step_is_finished(name, old, monkeypatch):
    steps_left = [-1]

    def mortal(send):
        async def step(*arguments, **options):
            steps_left[0] -= 1
            if steps_left[0] == -1:
                raise Killed
            return await send(*arguments, **options)

        return step

    owner, method, stride = {
        "sqlite": (_sqlite.Database, "write", 1),
        "aiosqlite": (Database, "write", 5),
        "postgres": (Database, "_connected", 3),
        "redis": (Redis, "execute_command", 2),
        "dynamodb": (Table, "_send", 7),
    }[name]
    monkeypatch.setattr(owner, method, mortal(getattr(owner, method)))

    async def read(steps=-1):
        steps_left[0], state = steps, aa.open_store(old.url, "state")
        try:
            return await everything(state)
        except Killed:
            return None
        finally:
            steps_left[0] = -1
            await close(state)

    whole = await read()
    assert [len(whole[0]), len(whole[1])] == ([5, 0] if name == "dynamodb" else [7, 4])
    for steps in itertools.count(0, stride):
        await old.restore()
        is_finished = await read(steps) is not None
        assert (await read(), await old.left()) == (whole, [])
        if is_finished:
            break
    assert steps > 20


@on_all
async def test_processes_that_race_and_die_move_each_record_once(old, opened):
    command = [sys.executable, "-c", RACERS, old.url]
    done = subprocess.run(command, capture_output=True, text=True)
    assert sorted(done.stdout) == ["0", "0", "1"], done.stderr
    assert (await by_order(opened("approvals")))["approved"].starts == 1


@on_all
async def test_a_late_mover_brings_back_nothing_that_was_used_or_purged(opened):
    slow, quick = opened("approvals"), opened("approvals")
    commit, has_read, may_write = slow.state.commit, asyncio.Event(), asyncio.Event()

    async def stalled(writes):
        has_read.set()
        await may_write.wait()
        return await commit(writes)

    slow.state.commit = stalled
    late = asyncio.ensure_future(by_order(slow))
    await has_read.wait()
    id = (await by_order(quick))["approved"].approval_id
    assert (await Shop(approval=aa.DeferredApproval(quick)).executor.resume(id)).ok
    assert await quick.purge() == 3
    may_write.set()
    assert list(await late) == ["waiting", "in doubt"]
    with pytest.raises(ApprovalNotFound):
        await slow.consume(id)


@pytest.mark.parametrize("name", SQL)
async def test_a_running_worker_of_format_1_can_write_no_more(old, opened):
    store = opened("approvals")

    async def fail(writes):
        raise ConnectionError

    store.state.commit = fail  # so that the old rows are still there
    with pytest.raises(ConnectionError):
        await store.list()
    copy = "SELECT 'new', owner, run_id, 'new', '', status, phase, record, checksum, 99"
    for write in (
        "UPDATE aa_approvals SET phase = 'started'",
        f"INSERT INTO aa_approvals {copy} FROM aa_approvals LIMIT 1",
    ):
        with pytest.raises((sqlite3.Error, asyncpg.PostgresError), match=r"format.2"):
            await old.run(write)
    assert ("approvals", 2) in map(tuple, await old.rows("aa_formats"))


@pytest.mark.parametrize("name", ["dynamodb"])
async def test_a_call_that_an_old_worker_parks_later_is_moved_too(old, opened, monkeypatch):
    late = [item for item in await old.left() if item.get("call_id") == {"S": "waiting"}]
    await old.send("delete_item", {"Key": {"pk": late[0]["pk"], "sk": late[0]["sk"]}})
    monkeypatch.setattr("agent_adapter.stores.dynamodb._state.LOOK_AGAIN_S", 0)
    store = opened("approvals")
    assert "waiting" not in await by_order(store)
    await old.send("put_item", {"Item": late[0]})
    async with asyncio.timeout(60):
        while "waiting" not in await by_order(store):
            pass


@on_all
async def test_a_damaged_approval_is_reported_and_its_call_stays_refused(old, opened, caplog):
    await old.restore(
        lambda text: text.replace('order": "done', 'order": "9').replace(
            'order\\": \\"done', 'order\\": \\"9'
        )
    )
    shop = Shop(approval=aa.DeferredApproval(store := opened("approvals")))
    assert list(await by_order(store)) == ["waiting", "approved", "denied", "in doubt"]
    assert "is damaged" in caplog.text
    with pytest.raises(ApprovalStoreCorrupt):
        await store.find("run", "done", owner="user:ann")
    assert ((await shop.refund("done")).status, shop.effects) == ("error", [])


@with_runs
async def test_a_damaged_run_stays_where_it_is_and_is_reported_at_each_start(old, opened, caplog):
    if isinstance(old, InRedis):
        await old.run(["HSET", 'aa:checkpoint:head:["", "over"]', "waiting", "{"])
    else:
        await old.run("UPDATE aa_runs SET waiting = '{' WHERE run_id = 'over'")
    for starts in (1, 2):
        assert len((await everything(opened("state")))[1]) == 3
        assert caplog.text.count("is damaged, so it stays in format 1") == starts
    assert "over" in str(await old.left())


@on_all
async def test_a_newer_format_is_refused_untouched(old, opened):
    def newer(text):
        for number in ("'approvals',", "'approvals', ", 'approval:format", "', 'format": {"N": "'):
            text = text.replace(f"{number}1", f"{number}3")
        return text

    await old.restore(newer)
    before = await old.left()
    with pytest.raises(ConfigError, match="format 3"):
        await opened("approvals").list()
    assert await old.left() == before


@pytest.mark.parametrize("name", ["postgres", "redis"])
async def test_records_under_a_name_of_ones_own_move_there_and_stay_apart(name, old, opened):
    if name == "redis":
        await old.restore(lambda text: text.replace("aa:approval:", "s[h]op*:"))
        own = opened(redis.RedisApprovalStore, prefix="s[h]op*:")
    else:
        await old.restore(
            lambda text: text.replace("aa_approvals", "shop").replace(
                "'approvals'", "'approvals:shop'"
            )
        )
        own = opened(sqlalchemy.SQLAlchemyApprovalStore, table="shop")
    assert await opened("approvals").list() == []
    assert tuple(await by_order(own)) == ORDERS


@pytest.mark.parametrize("name", ["redis"])
async def test_an_approval_keeps_its_expiry(old, opened):
    ((over, soon, *_),) = await old.run(["ZRANGE", "aa:approval:expiry", 0, -1])
    await old.run(["ZADD", "aa:approval:expiry", 1, over, time.time() + 600, soon])
    store = opened("approvals")
    with pytest.raises(ApprovalNotFound):
        await store.get(over)
    ends = [record.expires_at for record in (await store.state.find("approval")).records]
    assert (len(ends), ends.count(None)) == (6, 1)
    assert min(filter(None, ends)) == pytest.approx(time.time() + 600, abs=60)


@pytest.mark.parametrize("name", ["postgres"])
async def test_a_user_who_may_not_alter_tables_is_told_what_to_run(old):
    await old.run("""
        DROP ROLE IF EXISTS till; CREATE ROLE till LOGIN; GRANT ALL ON SCHEMA public TO till;
        GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO till""")
    store = aa.open_store(old.url.replace("postgres@", "till@"), "approvals")
    with pytest.raises(ConfigError, match="as the table's owner") as caught:
        await store.list()
    await old.run(str(caught.value).split("`")[1])
    assert tuple(await by_order(store)) == ORDERS
    await store.aclose()
