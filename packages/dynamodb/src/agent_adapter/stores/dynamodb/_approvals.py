"""Approvals in one DynamoDB table.

A record is keyed by its run and call, so a run's records are one consistent query. A second
item points to it from its approval id. The two are always written in one transaction.
"""

from __future__ import annotations

import builtins
import json
import math
from collections.abc import Callable
from hashlib import sha256
from typing import Any

from agent_adapter.approval import ApprovalRecord, ApprovalRequest, ApprovalStatus
from agent_adapter.authoring import require_amount
from agent_adapter.errors import ToolUsageError
from agent_adapter.stores.base import (
    ApprovalRow,
    Revision,
    SwappingStore,
    id_taken,
    is_purgeable,
    new_record,
    readable,
)

from ._table import EXPIRY, FORMAT, Item, Table

_MAX_BYTES = 399_000  # DynamoDB's 400 KB, less our other attributes


class DynamoDBApprovalStore(SwappingStore):
    """An `ApprovalStore` for all the workers that reach one DynamoDB table.

    Args:
        client_factory: Makes a client for each event loop, as aiobotocore's
            `session.create_client("dynamodb")` and aioboto3's `session.client("dynamodb")` do.
        table: A table with the string keys `pk` and `sk`; see `create_table`.
        ttl_s: A record expires this long after its last change, by the service's clock, unless
            its call started and has no outcome. None keeps every record.
    """

    def __init__(
        self, client_factory: Callable[[], Any], *, table: str, ttl_s: float | None = 604800.0
    ) -> None:
        self._table = Table(client_factory, table)
        self._ttl_s = None if ttl_s is None else require_amount("ttl_s", ttl_s)

    async def create_table(self) -> None:
        """Create the table if it is missing, billed on demand, with TTL on `expires_at`."""
        await self._table.create()

    async def aclose(self) -> None:
        """Close the running loop's connections now, rather than when the loop ends."""
        await self._table.aclose()

    async def create(self, request: ApprovalRequest) -> ApprovalRecord:
        record = new_record(request)
        row = ApprovalRow.of(record)
        key = _key_of(row)
        while (known := await self._table.get(key)) is None:
            pointer = await self._table.get(_id_key(row.approval_id))
            if pointer is not None and _target(pointer) != key:
                raise id_taken(row.approval_id)
            is_free = f"attribute_not_exists(pk) OR {EXPIRY} <= :now"
            now = {":now": {"N": str(self._table.now)}}
            item, pointer = self._items(Revision(row, ""), may_expire=True)
            if await self._table.transact(
                _put(item, is_free, now),
                _put(
                    pointer,
                    f"{is_free} OR (to_pk = :pk AND to_sk = :sk)",
                    now | {":pk": key["pk"], ":sk": key["sk"]},
                ),
            ):
                return record
        return _revision(known).row.decode()

    async def find(self, run_id: str, call_id: str, *, owner: str = "") -> ApprovalRecord | None:
        item = await self._table.get(_call_key(run_id, owner, call_id))
        return None if item is None else _revision(item).row.decode()

    async def list(
        self,
        status: ApprovalStatus | None = None,
        *,
        run_id: str | None = None,
        owner: str | None = None,
        rejoin_key: str | None = None,
        limit: int | None = None,
    ) -> builtins.list[ApprovalRecord]:
        found = await self._matching(run_id, status=status, owner=owner, rejoin_key=rejoin_key)
        return found[:limit]

    async def in_doubt(self) -> builtins.list[ApprovalRecord]:
        return await self._matching(None, phase="started")

    async def purge(self, *, before: float | None = None, owner: str | None = None) -> int:
        count = 0
        for record in await self._matching(None, phase="finished", owner=owner):
            if is_purgeable(record, before, owner):
                row = ApprovalRow.of(record)
                delete = {
                    "Key": _key_of(row),
                    "ConditionExpression": "approval_id = :id AND phase = :phase",
                    "ExpressionAttributeValues": _texts(
                        {":id": row.approval_id, ":phase": row.phase}
                    ),
                }
                pointer = {"Key": _id_key(row.approval_id)}
                count += await self._table.transact(("Delete", delete), ("Delete", pointer))
        return count

    async def _read(self, approval_id: str) -> Revision | None:
        pointer = await self._table.get(_id_key(approval_id))
        if pointer is None or (item := await self._table.get(_target(pointer))) is None:
            return None
        found = _revision(item)
        return found if found.row.approval_id == approval_id else None

    async def _swap(self, old: Revision, new: Revision, *, may_expire: bool) -> bool:
        item, pointer = self._items(new, may_expire=may_expire)
        expected = _texts({":id": old.row.approval_id, ":writes": old.writes})
        return await self._table.transact(
            _put(item, "approval_id = :id AND writes = :writes", expected),
            ("Put", {"Item": pointer}),
        )

    def _items(self, revision: Revision, *, may_expire: bool) -> tuple[Item, Item]:
        """A record's own item, and the pointer to it."""
        row, key = revision.row, _key_of(revision.row)
        if (size := sum(len(text.encode()) for text in row)) > _MAX_BYTES:
            raise ToolUsageError(
                f"approval {row.approval_id!r} takes {size} bytes and a DynamoDB item holds "
                "400 KB: pass large arguments and results by reference, or use another store"
            )
        common = {"format": {"N": str(FORMAT)}}
        if may_expire and self._ttl_s is not None:
            # One more second, since the service's time is rounded down.
            common[EXPIRY] = {"N": str(math.ceil(self._table.now + self._ttl_s) + 1)}
        return (
            key | common | _texts(row._asdict() | {"writes": revision.writes}),
            _id_key(row.approval_id) | common | {"to_pk": key["pk"], "to_sk": key["sk"]},
        )

    async def _matching(
        self, run_id: str | None, **filters: str | None
    ) -> builtins.list[ApprovalRecord]:
        given = {name: value for name, value in filters.items() if value is not None}
        conditions = [f"#{name} = :{name}" for name in given]
        request: dict[str, Any] = {
            "FilterExpression": " AND ".join(["attribute_exists(#id)", *conditions]),
            "ExpressionAttributeNames": {"#id": "approval_id"} | {f"#{n}": n for n in given},
        }
        values = _texts({f":{name}": value for name, value in given.items()})
        if run_id is not None:
            request["KeyConditionExpression"] = "pk = :pk"
            values[":pk"] = _call_key(run_id, "", "")["pk"]
        if values:
            request["ExpressionAttributeValues"] = values
        items = self._table.items("scan" if run_id is None else "query", **request)
        records = readable([_revision(item).row async for item in items])
        return sorted(records, key=lambda record: record.request.created_at)


def _texts(fields: dict[str, str]) -> Item:
    return {name: {"S": text} for name, text in fields.items()}


def _digest(*parts: str) -> str:
    """Ids have no length limit, and keys do."""
    return sha256(json.dumps(parts).encode()).hexdigest()


def _call_key(run_id: str, owner: str, call_id: str) -> Item:
    return _texts({"pk": f"run#{_digest(run_id)}", "sk": _digest(owner, call_id)})


def _key_of(row: ApprovalRow) -> Item:
    return _call_key(row.run_id, row.owner, row.call_id)


def _id_key(approval_id: str) -> Item:
    return _texts({"pk": f"id#{_digest(approval_id)}", "sk": "id"})


def _target(pointer: Item) -> Item:
    return {"pk": pointer["to_pk"], "sk": pointer["to_sk"]}


def _put(item: Item, condition: str, values: Item) -> tuple[str, dict[str, Any]]:
    return "Put", {
        "Item": item,
        "ConditionExpression": condition,
        "ExpressionAttributeValues": values,
    }


def _revision(item: Item) -> Revision:
    *row, writes = (item.get(name, {}).get("S", "") for name in (*ApprovalRow._fields, "writes"))
    return Revision(ApprovalRow._make(row), writes)
