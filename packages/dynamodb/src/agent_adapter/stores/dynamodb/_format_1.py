"""Reading the approvals of format 1: each an item under its run, and a pointer from its id."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import AsyncIterator
from functools import partial
from hashlib import sha256
from typing import Any

from agent_adapter.state import OldRecord
from agent_adapter.stores.base import STATE_FORMAT, OldPage

from ._table import EXPIRY, Item, Table, item_of, key_of

LOOK_AGAIN_S = 10.0
_QUIET_S = 86400.0
_TOMBSTONE_S = 30 * 86400.0
_PROGRESS = {"pk": {"S": "format"}, "sk": {"S": "format"}}


class OldApprovals:
    """Format 1 checks only each item's number, so its workers can go on parking new calls.

    A table that had such items is therefore scanned again, at doubling intervals, until none has
    come for a day.
    """

    def __init__(self, table: Table) -> None:
        self._table = table
        self._is_over = False

    async def pages(self, name: str) -> AsyncIterator[OldPage]:
        if name != "approvals" or self._is_over:
            return
        progress = await self._table.get(_PROGRESS)
        began = self._table.now
        scanned_at, found_at, kept = json.loads(progress["scans"]["S"]) if progress else (0, 0, [])
        quiet_s = scanned_at - found_at
        self._is_over = quiet_s > _QUIET_S
        if self._is_over or began - scanned_at < quiet_s:
            if kept:  # so that each start reports them
                found = [await self._table.get(key) for key in kept]
                yield self._page([item for item in found if item and "approval_id" in item], {})
            return
        left: dict[str, Item] = {}
        async for items in self._table.scan("attribute_exists(approval_id)"):
            if any(item["format"]["N"] == "1" for item in items) or (items and not progress):
                found_at = began
            yield self._page([i for item in items if (i := await self._fenced(item))], left)
        scans = json.dumps([began, found_at, [key_of(item) for item in left.values()]])
        await self._table.put(item_of(_PROGRESS, None, scans=scans))

    async def _fenced(self, item: Item | None) -> Item | None:
        """The item as it last was, once no worker of format 1 can read or replace it."""
        while item is not None and item["format"]["N"] == "1":
            fenced = item | {"format": {"N": str(STATE_FORMAT)}, "writes": {"S": "moving"}}
            condition: dict[str, Any] = {
                "ConditionExpression": "approval_id = :id AND writes = :writes",
                "ExpressionAttributeValues": {
                    ":id": item["approval_id"],
                    ":writes": item["writes"],
                },
            }
            if await self._table.transact([("Put", {"Item": fenced, **condition})]):
                return fenced
            await asyncio.sleep(0.05)  # it may have been a throttle
            item = await self._table.get(key_of(item), formats=(1, STATE_FORMAT))
        return item if item is not None and "approval_id" in item else None

    def _page(self, items: list[Item], left: dict[str, Item]) -> OldPage:
        records = []
        for item in items:
            row: dict[str, Any] = {name: value.get("S") for name, value in item.items()}
            if EXPIRY in item:
                row[EXPIRY] = float(item[EXPIRY]["N"]) - self._table.now + time.time()
            records.append(OldRecord(f"the item of approval {row['approval_id']!r}", [row]))
            left[records[-1].id] = item
        return records, partial(self._drop, left)

    async def _drop(self, left: dict[str, Item], moved: list[OldRecord]) -> None:
        for item in [left.pop(old.id) for old in moved]:
            digest = sha256(json.dumps([item["approval_id"]["S"]]).encode()).hexdigest()
            await self._table.delete({"pk": {"S": f"id#{digest}"}, "sk": {"S": "id"}})
            # An empty item stays a while, so that an old worker does not ask about the call anew.
            await self._table.put(item_of(key_of(item), self._table.now + _TOMBSTONE_S))
