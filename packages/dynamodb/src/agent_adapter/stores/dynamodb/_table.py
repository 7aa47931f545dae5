"""One table, through a client for each event loop, and on the service's clock."""

from __future__ import annotations

import asyncio
import math
import random
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from email.utils import parsedate_to_datetime
from typing import Any

from agent_adapter.errors import ConfigError, StoreUnavailable
from agent_adapter.runtime import LoopLocal, new_id
from agent_adapter.stores.base import STATE_FORMAT, other_format

Item = dict[str, dict[str, str]]
Step = tuple[str, dict[str, Any]]
EXPIRY = "expires_at"
_CLOCK_GOOD_FOR_S = 60.0
_MOST_WAITS = 100
_MOST_KEY_BYTES = 2048
GIVE_UP_S = 60.0
# The client tries these only a few times, or not at all. Each of our requests is safe to repeat.
_BUSY = {
    *("ProvisionedThroughputExceededException", "ThrottlingException", "RequestLimitExceeded"),
    *("TransactionConflictException", "InternalServerError"),
}
_PASSING = {
    *("None", "ConditionalCheckFailed", "TransactionConflict"),
    *("ThrottlingError", "ProvisionedThroughputExceeded", "RequestLimitExceeded"),
}


class _Connection:
    """A client that is entered on first use."""

    def __init__(self, factory: Callable[[], Any]) -> None:
        self._factory = factory
        self._client: Any = None
        self._entering = asyncio.Lock()
        self._exits = AsyncExitStack()

    async def client(self) -> Any:
        async with self._entering:
            if self._client is None:
                if not hasattr(made := self._factory(), "__aenter__"):
                    raise ConfigError(
                        "client_factory must return an aiobotocore or aioboto3 client"
                    )
                self._client = await self._exits.enter_async_context(made)
            return self._client

    async def aclose(self) -> None:
        await self._exits.aclose()


class Table:
    """Consistent reads, which refuse an item of another format."""

    def __init__(self, client_factory: Callable[[], Any], name: str) -> None:
        if not callable(client_factory):
            raise ConfigError(
                "client_factory is a function that makes a client for each event loop: "
                'lambda: session.create_client("dynamodb")'
            )
        self._name = name
        self._connections = LoopLocal(lambda: _Connection(client_factory), close=_Connection.aclose)
        self._epoch = time.time() - time.monotonic()
        self._synced_at = -math.inf

    @property
    def now(self) -> float:
        """The service's time. Its replies give whole seconds, and this worker the rest."""
        return self._epoch + time.monotonic()

    async def synced_now(self) -> float:
        if time.monotonic() - self._synced_at > _CLOCK_GOOD_FOR_S:
            await self.get({"pk": {"S": "format"}, "sk": {"S": "format"}})
        return self.now

    def has_expired(self, item: Item) -> bool:
        """DynamoDB deletes such an item only days later."""
        return EXPIRY in item and float(item[EXPIRY]["N"]) <= self.now

    async def aclose(self) -> None:
        await self._connections.aclose()

    async def create(self) -> None:
        client = await self._connections.get().client()
        with suppress(client.exceptions.ResourceInUseException):
            await client.create_table(
                TableName=self._name,
                BillingMode="PAY_PER_REQUEST",
                KeySchema=[
                    {"AttributeName": "pk", "KeyType": "HASH"},
                    {"AttributeName": "sk", "KeyType": "RANGE"},
                ],
                AttributeDefinitions=[
                    {"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk")
                ],
            )
        waiting = {"Delay": 1, "MaxAttempts": 120}
        await client.get_waiter("table_exists").wait(TableName=self._name, WaiterConfig=waiting)
        await self._require_our_keys(client)
        if await self._expires_items(client):
            return
        try:
            await client.update_time_to_live(
                TableName=self._name,
                TimeToLiveSpecification={"Enabled": True, "AttributeName": EXPIRY},
            )
        except client.exceptions.ClientError:
            # DynamoDB refuses a second update, as from a worker that started at the same time.
            if not await self._expires_items(client):
                raise

    async def _expires_items(self, client: Any) -> bool:
        expiry = await client.describe_time_to_live(TableName=self._name)
        status = expiry["TimeToLiveDescription"]["TimeToLiveStatus"]
        attribute = expiry["TimeToLiveDescription"].get("AttributeName", EXPIRY)
        if status == "DISABLING":
            raise ConfigError(
                f"the TTL of table {self._name!r} is being turned off, so expired records would "
                "stay: call create_table again once that is done, which can take an hour"
            )
        if status != "DISABLED" and attribute != EXPIRY:
            raise ConfigError(
                f"table {self._name!r} has its TTL on {attribute!r}, so expired records would "
                f"stay: use another table, or move this one's TTL to {EXPIRY!r}"
            )
        return bool(status != "DISABLED")

    async def _require_our_keys(self, client: Any) -> None:
        table = (await client.describe_table(TableName=self._name))["Table"]
        types = {it["AttributeName"]: it["AttributeType"] for it in table["AttributeDefinitions"]}
        keys = [key["AttributeName"] for key in table["KeySchema"]]
        if (found := [f"{name} ({types[name]})" for name in keys]) != ["pk (S)", "sk (S)"]:
            raise ConfigError(
                f"table {self._name!r} has the keys {' and '.join(found)}, and the store needs "
                "pk (S) and sk (S): use another table"
            )

    async def get(self, key: Item, *, formats: Sequence[int] = (STATE_FORMAT,)) -> Item | None:
        if not _can_exist(key["pk"]["S"]):
            return None
        reply = await self._send("get_item", TableName=self._name, Key=key, ConsistentRead=True)
        return self._checked(reply["Item"], formats) if "Item" in reply else None

    async def put(self, item: Item) -> None:
        await self._send("put_item", TableName=self._name, Item=item)

    async def delete(self, key: Item) -> None:
        await self._send("delete_item", TableName=self._name, Key=key)

    async def query(self, pk: str, after: str | None, limit: int) -> tuple[list[Item], str | None]:
        """A page of the items under `pk`, and the `after` of the next one."""
        if not _can_exist(pk):
            return [], None
        reply = await self._send(
            "query",
            TableName=self._name,
            ConsistentRead=True,
            Limit=limit,
            KeyConditionExpression="pk = :pk" + (" AND sk > :sk" if after else ""),
            ExpressionAttributeValues={":pk": {"S": pk}} | ({":sk": {"S": after}} if after else {}),
        )
        following = reply.get("LastEvaluatedKey", {}).get("sk", {}).get("S")
        return [self._checked(item, [STATE_FORMAT]) for item in reply["Items"]], following

    async def scan(self, condition: str) -> AsyncIterator[list[Item]]:
        """Each page of the matching items, of this format or the first."""
        request = {"TableName": self._name, "ConsistentRead": True, "FilterExpression": condition}
        while True:
            reply = await self._send("scan", **request)
            yield [self._checked(item, [1, STATE_FORMAT]) for item in reply["Items"]]
            if "LastEvaluatedKey" not in reply:
                return
            request["ExclusiveStartKey"] = reply["LastEvaluatedKey"]

    async def transact(self, steps: Sequence[Step]) -> bool:
        """Make all of `steps` or none; False after a failed condition, a rival or a throttle."""
        client = await self._connections.get().client()
        items = [{action: {"TableName": self._name, **step}} for action, step in steps]
        # By the token, DynamoDB answers a request that it gets twice as it did the first time.
        request = {"TransactItems": items, "ClientRequestToken": new_id()}
        for _ in range(_MOST_WAITS):
            try:
                await self._send("transact_write_items", **request)
            except client.exceptions.TransactionInProgressException:
                await asyncio.sleep(0.1)
                continue
            except client.exceptions.TransactionCanceledException as error:
                reasons = error.response.get("CancellationReasons", ())
                codes = {reason.get("Code") or "None" for reason in reasons}
                if not codes or codes - _PASSING:
                    raise
                return False
            return True
        raise StoreUnavailable("DynamoDB has not said how a write ended: try again")

    async def _send(self, operation: str, **request: Any) -> Any:
        client = await self._connections.get().client()
        deadline, pause = time.monotonic() + GIVE_UP_S, 0.01
        while True:
            try:
                return await self._send_once(operation, request)
            except client.exceptions.ClientError as error:
                if (code := error.response.get("Error", {}).get("Code")) not in _BUSY:
                    raise
                if time.monotonic() >= deadline:
                    raise StoreUnavailable(
                        f"DynamoDB kept answering {code}: try again, and check the table's capacity"
                    ) from error
            await asyncio.sleep(random.uniform(0, pause := min(2 * pause, 1.0)))

    async def _send_once(self, operation: str, request: dict[str, Any]) -> Any:
        client, sent_at = await self._connections.get().client(), time.monotonic()
        try:
            reply = await getattr(client, operation)(**request)
        except client.exceptions.ResourceNotFoundException as error:
            message = f"DynamoDB has no table {self._name!r}: check the region, or create_table()"
            raise ConfigError(message) from error
        self._synced_at = time.monotonic()
        if date := reply["ResponseMetadata"]["HTTPHeaders"].get("date"):
            # The service replied within this second, and between the two times of ours.
            second = parsedate_to_datetime(date).timestamp()
            self._epoch = min(max(self._epoch, second - self._synced_at), second + 1 - sent_at)
        return reply

    def _checked(self, item: Item, formats: Sequence[int]) -> Item:
        if (found := item.get("format", {}).get("N")) not in [*map(str, formats)]:
            raise other_format(f"an item of the table {self._name!r}", found, STATE_FORMAT)
        return item


def _can_exist(pk: str) -> bool:
    """DynamoDB refuses even to look for a longer key."""
    return len(pk.encode(errors="surrogatepass")) <= _MOST_KEY_BYTES


def key_of(item: Item) -> Item:
    return {"pk": item["pk"], "sk": item["sk"]}


def item_of(key: Item, expires_at: float | None, **texts: str) -> Item:
    item = key | {"format": {"N": str(STATE_FORMAT)}} | {n: {"S": t} for n, t in texts.items()}
    return item if expires_at is None else item | {EXPIRY: {"N": str(math.ceil(expires_at))}}
