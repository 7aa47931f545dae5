import asyncio
import json
import time
import uuid
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

import pytest
from aiobotocore.session import AioSession
from botocore.exceptions import ClientError

import agent_adapter as aa
from agent_adapter.approval import CallOutcome, DynamoDBApprovalStore
from agent_adapter.errors import ApprovalNotFound, ConfigError, StoreUnavailable
from agent_adapter.exec.checkpoints import StateCheckpointStore
from agent_adapter.hooks.builtin.budgets import StateBudgetStore
from agent_adapter.state import Add, Delete, Key, Put
from agent_adapter.stores.dynamodb import DynamoDBStateStore
from agent_adapter.testing.contracts import (
    ApprovalStoreContract,
    BudgetStoreContract,
    CheckpointStoreContract,
    StateStoreContract,
)
from agent_adapter.testing.services import dynamodb_server

SAMPLE = json.loads(Path(__file__).with_name("format_1.json").read_text())
A = Key("thing", "a")


@pytest.fixture(scope="session")
def connect():
    with dynamodb_server() as server:
        session = AioSession()
        session.set_credentials("test", "test")
        yield lambda: session.create_client("dynamodb", "us-east-1", endpoint_url=server.url)


@pytest.fixture
def table():
    return uuid.uuid4().hex


@pytest.fixture
async def store(connect, table):
    async with aclosing(DynamoDBApprovalStore(connect, table=table)) as store:
        await store.create_table()
        yield store


@pytest.fixture
async def raw(connect, store):
    async with connect() as client:
        yield client


def request(name, **changes):
    fields = {"approval_id": name, "run_id": "run", "call_id": name, "tool": "refund"}
    return aa.ApprovalRequest(**fields | changes)


class TestState(StateStoreContract):
    @pytest.fixture
    def store(self, store):
        return store.state


class TestCheckpoints(CheckpointStoreContract):
    @pytest.fixture
    def store(self, store):
        return StateCheckpointStore(store.state)


class TestBudgets(BudgetStoreContract):
    @pytest.fixture
    def store(self, store):
        return StateBudgetStore(store.state)


class TestApprovals(ApprovalStoreContract):
    pass


async def test_a_resent_consume_is_true_for_its_sender_alone(store, connect, table):
    @asynccontextmanager
    async def resending():
        async with connect() as client:
            send = client.transact_write_items

            async def send_twice(**request):
                await send(**request)
                return await send(**request)

            client.transact_write_items = send_twice
            yield client

    async with aclosing(DynamoDBApprovalStore(resending, table=table)) as flaky:
        await flaky.create(request("a"))
        await flaky.decide("a", True)
        assert sum(await asyncio.gather(*(flaky.consume("a") for _ in range(5)))) == 1
    assert (await store.get("a")).starts == 1


async def test_a_call_that_started_has_no_expiry_until_it_ends(store, raw, table):
    async def expiries():
        items = (await raw.scan(TableName=table))["Items"]
        records = [item for item in items if item["pk"]["S"].startswith('["record","approval",')]
        return [float(item["expires_at"]["N"]) for item in records if "expires_at" in item]

    in_a_week = pytest.approx([time.time() + 604800], abs=120)
    await store.create(request("a"))
    await store.decide("a", True)
    assert await expiries() == in_a_week
    await store.consume("a")
    assert await expiries() == []
    await store.reopen("a", starts=1)
    assert await expiries() == []
    await store.finish("a", CallOutcome())
    assert await expiries() == in_a_week


async def test_an_expired_item_is_gone_before_dynamodb_deletes_it(store, raw, table):
    for item in SAMPLE:
        await raw.put_item(TableName=table, Item=item | {"expires_at": {"N": "1000"}})
    with pytest.raises(ApprovalNotFound):
        await store.consume("a")
    assert await store.list() == []
    assert (await store.create(request("a"))).status == "pending"


async def test_a_worker_with_a_fast_clock_ends_no_record(store, monkeypatch):
    await store.create(request("a"))
    later = time.time() + 10**7
    monkeypatch.setattr(time, "time", lambda: later)
    assert (await store.get("a")).status == "pending"


async def test_format_1_still_opens(store, raw, table):
    for item in SAMPLE:
        await raw.put_item(TableName=table, Item=item)
    await store.create_table()
    assert await store.list(run_id="run") == [await store.find("run", "a")]
    assert await store.consume("a")


async def test_a_newer_format_is_refused_untouched(store, raw, table):
    newer = [item | {"format": {"N": "3"}} for item in SAMPLE]
    for item in newer:
        await raw.put_item(TableName=table, Item=item)
    for use in (store.consume("a"), store.create(request("a")), store.list()):
        with pytest.raises(ConfigError, match="is in format 3"):
            await use
    assert all(item in newer for item in (await raw.scan(TableName=table))["Items"])


@pytest.fixture
async def failing(store, connect, table):
    """A state store whose transactions first end with each of its `errors`."""
    errors = []

    @asynccontextmanager
    async def client():
        async with connect() as client:
            send = client.transact_write_items

            async def fail_or_send(**request):
                if not errors:
                    return await send(**request)
                if isinstance(error := errors.pop(), Exception):
                    raise error
                reply = {"CancellationReasons": [{"Code": "None"}, {}, {"Code": error}]}
                raise client.exceptions.TransactionCanceledException(reply, "TransactWriteItems")

            client.transact_write_items = fail_or_send
            yield client

    async with aclosing(DynamoDBStateStore(client, table=table)) as state:
        state.errors = errors
        yield state


async def test_throttles_and_conflicts_are_tried_again_and_other_faults_are_not(failing):
    failing.errors += ["ThrottlingError", "ProvisionedThroughputExceeded", "TransactionConflict"]
    assert await failing.commit([Add(A, 1)])
    failing.errors.append("ValidationError")
    with pytest.raises(Exception, match="TransactWriteItems"):
        await failing.commit([Add(A, 1)])
    assert (await failing.get([A]))[0].body == 1


async def test_large_bodies_leave_no_item_behind(failing, connect, raw, table):
    big = "x" * 700_000
    failing.errors.append(ConnectionError())
    with pytest.raises(ConnectionError):  # as if the worker died after it had stored the parts
        await failing.commit([Put(A, big)])
    for note in (await raw.scan(TableName=table))["Items"]:
        if "garbage" in note["pk"]["S"]:  # a day later
            await raw.delete_item(TableName=table, Key={"pk": note["pk"], "sk": note["sk"]})
            await raw.put_item(TableName=table, Item=note | {"sk": {"S": "0"}})
    async with aclosing(DynamoDBStateStore(connect, table=table)) as state:
        assert await state.commit([first := Put(A, big, labels=("x",))])
        assert await state.commit([second := Put(A, big, first.version, owner="u")])
        assert await state.commit([Delete(A, second.version)])
    assert (await raw.scan(TableName=table))["Items"] == []


async def test_a_missing_table_is_named(connect):
    async with aclosing(DynamoDBApprovalStore(connect, table="absent")) as store:
        with pytest.raises(ConfigError, match="no table 'absent'"):
            await store.get("a")


@pytest.mark.parametrize("url", ["dynamodb://key:hunter2@table", "dynamodb://table?key=hunter2"])
def test_a_url_takes_no_credentials(url):
    with pytest.raises(ConfigError, match="dynamodb://TABLE") as caught:
        aa.open_store(url, "approvals")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("sort_key", "ttl", "says"),
    [(("sk", "S"), "ttl", "TTL on 'ttl'.*'expires_at'"), (("sk", "N"), None, r"and sk \(N\), and")],
)
async def test_a_table_that_was_made_for_something_else_is_refused_and_left_alone(
    connect, table, sort_key, ttl, says
):
    name, keys = f"{table}-other", {"HASH": ("pk", "S"), "RANGE": sort_key}
    async with connect() as client:
        await client.create_table(
            TableName=name,
            BillingMode="PAY_PER_REQUEST",
            KeySchema=[{"AttributeName": key[0], "KeyType": role} for role, key in keys.items()],
            AttributeDefinitions=[
                {"AttributeName": n, "AttributeType": t} for n, t in keys.values()
            ],
        )
        if ttl:
            wanted = {"Enabled": True, "AttributeName": ttl}
            await client.update_time_to_live(TableName=name, TimeToLiveSpecification=wanted)
        async with aclosing(DynamoDBStateStore(connect, table=name)) as state:
            with pytest.raises(ConfigError, match=says):
                await state.create_table()
        after = await client.describe_time_to_live(TableName=name)
        assert after["TimeToLiveDescription"].get("AttributeName") == ttl


async def test_a_worker_that_loses_the_race_to_turn_expiry_on_still_starts(connect, table):
    @asynccontextmanager
    async def beaten():
        async with connect() as client:
            update = client.update_time_to_live

            async def second(**request):
                await update(**request)
                said = {"Code": "ValidationException", "Message": "TimeToLive is already enabled"}
                raise client.exceptions.ClientError({"Error": said}, "UpdateTimeToLive")

            client.update_time_to_live = second
            yield client

    async with aclosing(DynamoDBStateStore(beaten, table=table)) as state:
        await state.create_table()
        assert await state.commit([Add(A, 1)])


async def test_a_throttle_that_outlasts_the_clients_retries_is_waited_out(failing, monkeypatch):
    codes = ("ProvisionedThroughputExceededException", "ThrottlingException", "InternalServerError")
    busy = [ClientError({"Error": {"Code": code}}, "TransactWriteItems") for code in codes]
    failing.errors += busy
    assert await failing.commit([Add(A, 1)])
    monkeypatch.setattr("agent_adapter.stores.dynamodb._table.GIVE_UP_S", 0)
    failing.errors.append(busy[1])
    with pytest.raises(StoreUnavailable, match=r"ThrottlingException.*capacity"):
        await failing.commit([Add(A, 1)])
    assert (await failing.get([A]))[0].body == 1


async def test_a_key_too_long_for_dynamodb_is_absent(failing):
    assert await failing.get([Key("kind", "x" * 3000)]) == [None]
    assert (await failing.find("kind", label="x" * 3000)).records == []
