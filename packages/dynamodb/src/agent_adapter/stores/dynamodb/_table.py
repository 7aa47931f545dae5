"""One table, through a client for each event loop, and on the service's clock."""

from __future__ import annotations

import asyncio
import random
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, suppress
from email.utils import parsedate_to_datetime
from typing import Any

from agent_adapter.errors import ConfigError
from agent_adapter.runtime import LoopLocal
from agent_adapter.stores.base import other_format

Item = dict[str, dict[str, str]]
FORMAT = 1
EXPIRY = "expires_at"
_LOST_A_RACE = {"None", "ConditionalCheckFailed", "TransactionConflict"}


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
    """Consistent reads that leave out expired items, which DynamoDB deletes only days later."""

    def __init__(self, client_factory: Callable[[], Any], name: str) -> None:
        if not callable(client_factory):
            raise ConfigError(
                "client_factory is a function that makes a client for each event loop: "
                'lambda: session.create_client("dynamodb")'
            )
        self._name = name
        self._connections = LoopLocal(lambda: _Connection(client_factory), close=_Connection.aclose)
        self.now = 0.0
        """The service's time at its latest reply, in whole seconds."""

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
        expiry = await client.describe_time_to_live(TableName=self._name)
        if expiry["TimeToLiveDescription"]["TimeToLiveStatus"] == "DISABLED":
            await client.update_time_to_live(
                TableName=self._name,
                TimeToLiveSpecification={"Enabled": True, "AttributeName": EXPIRY},
            )

    async def get(self, key: Item) -> Item | None:
        reply = await self._send("get_item", TableName=self._name, Key=key, ConsistentRead=True)
        item: Item | None = reply.get("Item")
        return item if item is not None and self._is_live(item) else None

    async def items(self, operation: str, **request: Any) -> AsyncIterator[Item]:
        """Every page of a `query` or a `scan`."""
        while True:
            reply = await self._send(
                operation, TableName=self._name, ConsistentRead=True, **request
            )
            for item in filter(self._is_live, reply["Items"]):
                yield item
            if "LastEvaluatedKey" not in reply:
                return
            request["ExclusiveStartKey"] = reply["LastEvaluatedKey"]

    async def transact(self, *writes: tuple[str, dict[str, Any]]) -> bool:
        """Make all of `writes` or none; false if a condition failed or a rival was first."""
        client = await self._connections.get().client()
        items = [{action: {"TableName": self._name, **write}} for action, write in writes]
        try:
            await self._send("transact_write_items", TransactItems=items)
        except client.exceptions.TransactionCanceledException as error:
            reasons = {reason["Code"] for reason in error.response.get("CancellationReasons", ())}
            if not reasons or reasons - _LOST_A_RACE:
                raise
            if "TransactionConflict" in reasons:  # rivals can cancel each other
                await asyncio.sleep(random.uniform(0.005, 0.05))
            return False
        return True

    async def _send(self, operation: str, **request: Any) -> Any:
        client = await self._connections.get().client()
        try:
            reply = await getattr(client, operation)(**request)
        except client.exceptions.ResourceNotFoundException as error:
            message = f"DynamoDB has no table {self._name!r}: check the region, or create_table()"
            raise ConfigError(message) from error
        date = reply["ResponseMetadata"]["HTTPHeaders"].get("date")
        self.now = parsedate_to_datetime(date).timestamp() if date else time.time()
        return reply

    def _is_live(self, item: Item) -> bool:
        if (found := item.get("format", {}).get("N")) != str(FORMAT):
            raise other_format(f"an item of the table {self._name!r}", found, FORMAT)
        return EXPIRY not in item or float(item[EXPIRY]["N"]) > self.now
