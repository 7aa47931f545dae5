import asyncio
import json
import time
import uuid
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

import pytest
from aiobotocore.session import AioSession

import agent_adapter as aa
from agent_adapter.approval import CallOutcome, DynamoDBApprovalStore
from agent_adapter.errors import ApprovalNotFound, ConfigError, ToolUsageError
from agent_adapter.testing.contracts import ApprovalStoreContract
from agent_adapter.testing.services import dynamodb_server

SAMPLE = json.loads(Path(__file__).with_name("format_1.json").read_text())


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
        return [float(item["expires_at"]["N"]) for item in items if "expires_at" in item]

    in_a_week = pytest.approx([time.time() + 604800] * 2, abs=120)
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
    newer = [item | {"format": {"N": "2"}} for item in SAMPLE]
    for item in newer:
        await raw.put_item(TableName=table, Item=item)
    for use in (store.consume("a"), store.create(request("a")), store.list()):
        with pytest.raises(ConfigError, match="is in format 2"):
            await use
    assert all(item in newer for item in (await raw.scan(TableName=table))["Items"])


async def test_a_request_too_large_for_an_item_is_explained(store):
    with pytest.raises(ToolUsageError, match="400 KB"):
        await store.create(request("a", arguments={"text": "x" * 400_000}))


async def test_a_missing_table_is_named(connect):
    async with aclosing(DynamoDBApprovalStore(connect, table="absent")) as store:
        with pytest.raises(ConfigError, match="no table 'absent'"):
            await store.get("a")


@pytest.mark.parametrize("url", ["dynamodb://key:hunter2@table", "dynamodb://table?key=hunter2"])
def test_a_url_takes_no_credentials(url):
    with pytest.raises(ConfigError, match="dynamodb://TABLE") as caught:
        aa.open_store(url, "approvals")
    assert "hunter2" not in str(caught.value)
