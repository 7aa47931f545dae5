"""The state store in one DynamoDB table.

A record is one item. Its index entries are items too, written in the same transaction, since a
secondary index cannot be read consistently. Content too large for an item is kept in parts.
"""

from __future__ import annotations

import asyncio
import json
import logging
import math
import random
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from agent_adapter.authoring import checks_types, log_failure
from agent_adapter.errors import StoreUnavailable
from agent_adapter.runtime import new_id
from agent_adapter.state import Check, Key, Page, Record, Write, version_of
from agent_adapter.stores.base import Migrations, StateRow, applied, checked_writes, owner_key

from ._format_1 import LOOK_AGAIN_S, OldApprovals
from ._table import GIVE_UP_S, Item, Step, Table, item_of, key_of

_PART_BYTES = 300_000  # an item holds 400 KB, and a transaction of twelve 4 MB
_MOST_STEPS = 100
_DAY_S = 86400
_SWEEP_EVERY_S = 600.0
_log = logging.getLogger("agent_adapter.stores")


class _Stored(NamedTuple):
    item: Item
    row: StateRow
    """Without its owner and its body."""
    parts: list[Item]
    """The keys of the items that hold those, if this one does not."""


@checks_types
class DynamoDBStateStore:
    """A `StateStore` for all the workers that reach one DynamoDB table.

    Args:
        client_factory: Makes a client for each event loop, as aiobotocore's
            `session.create_client("dynamodb")` and aioboto3's `session.client("dynamodb")` do.
        table: A table with the string keys `pk` and `sk`; see `create_table`.
    """

    def __init__(self, client_factory: Callable[[], Any], *, table: str) -> None:
        self._table = Table(client_factory, table)
        self._next_sweep = 0.0
        self.migrations = Migrations(OldApprovals(self._table).pages, again_s=LOOK_AGAIN_S)

    async def create_table(self) -> None:
        """Create the table if it is missing, billed on demand, with TTL on `expires_at`.

        Raises:
            ConfigError: The table exists with other keys, or with its TTL on another attribute.
        """
        await self._table.create()

    async def aclose(self) -> None:
        """Close the running loop's connections now, rather than when the loop ends."""
        await self._table.aclose()

    async def get(self, keys: Sequence[Key], /) -> list[Record | None]:
        await self.migrations.finish(self)
        found = await asyncio.gather(*map(self._record, keys))
        # Two equal rounds show one moment. A read transaction would cancel writers' transactions.
        while len(keys) > 1:
            before, found = found, await asyncio.gather(*map(self._record, keys))
            if list(map(version_of, before)) == list(map(version_of, found)):
                break
        return found

    async def commit(self, writes: Sequence[Write], /) -> bool:
        checked_writes(writes)
        await self.migrations.finish(self)
        if not writes:
            return True
        commit = _Commit(self._table, writes)
        is_made = await commit.run(self._stored)
        try:
            await self._sweep(commit.garbage(is_made))
        except Exception as error:  # the commit's answer stands, and a later sweep finds the note
            log_failure(_log, "deleting unused parts from DynamoDB", error)
        return is_made

    async def find(
        self,
        kind: str,
        *,
        owner: str | None = None,
        label: str | None = None,
        after: str | None = None,
        limit: int = 100,
    ) -> Page:
        await self.migrations.finish(self)
        by = [] if owner is None else ["owner", owner_key(owner)]
        by = by if label is None else ["label", label]
        entries, following = await self._table.query(_name("index", kind, *by), after, limit)
        places = [e["sk"]["S"].split("\x1f") for e in entries if not self._table.has_expired(e)]
        found = await asyncio.gather(*(self._record(Key(kind, id)) for _, id in places))
        records = [
            record
            for record, (order, _) in zip(found, places, strict=True)
            if record and record.order == order
            if owner in (None, record.owner) and label in (None, *record.labels)
        ]
        return Page(records, following)

    async def now(self) -> float:
        return await self._table.synced_now()

    async def _stored(self, key: Key) -> _Stored | None:
        if (item := await self._table.get(_record_key(key))) is None:
            return None
        parts = json.loads(item["parts"]["S"]) if "parts" in item else []
        return _Stored(item, StateRow(*json.loads(item["columns"]["S"])), parts)

    async def _record(self, key: Key) -> Record | None:
        while (stored := await self._stored(key)) and _is_live(stored, self._table.now):
            parts = await asyncio.gather(*map(self._table.get, stored.parts)) or [stored.item]
            if None in parts and await self._stored(key) != stored:
                continue  # it was replaced meanwhile
            return _whole(stored, [part for part in parts if part])
        return None

    async def _sweep(self, notes: list[Item]) -> None:
        """Delete the parts that `notes` list, and at times those that a dead worker left."""
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + _SWEEP_EVERY_S
            oldest, _ = await self._table.query(_name("garbage"), None, 25)
            notes += [note for note in oldest if note["sk"]["S"] < _due(self._table.now)]
        for note in notes:
            await asyncio.gather(*map(self._table.delete, json.loads(note["parts"]["S"])))
            await self._table.delete(key_of(note))


class _Commit:
    """One commit: read, judge, and write if nothing has changed; else again."""

    def __init__(self, table: Table, writes: Sequence[Write]) -> None:
        self._table, self._writes = table, writes
        self._versions: set[str] = set()  # of its own attempts
        self._parts: dict[Key, list[Item]] = {}
        self._unused: list[Item] = []  # notes of its parts, which count as garbage until it is made
        self._replaced: list[Item] = []

    async def run(self, read: Callable[[Key], Any]) -> bool:
        deadline, pause = time.monotonic() + GIVE_UP_S, 0.01
        while time.monotonic() < deadline:
            olds = await asyncio.gather(*(read(write.key) for write in self._writes))
            if any(old and old.row.version in self._versions for old in olds):
                return True  # the client sent it twice, to a server that did not notice
            now = self._table.now
            news = []
            for write, old in zip(self._writes, olds, strict=True):
                live = _whole(old, [old.item]) if old and _is_live(old, now) else None
                holds, new = applied(write, live, now)
                if not holds:
                    return False
                news.append(None if new is None or isinstance(write, Check) else StateRow.of(new))
            self._versions |= {row.version for row in news if row}
            if await self._table.transact(await self._steps(olds, news)):
                return True
            await asyncio.sleep(random.uniform(0, pause := min(2 * pause, 1.0)))
        raise StoreUnavailable(
            "DynamoDB kept throttling a write, or others kept changing its records: "
            "try again, and check the table's capacity"
        )

    def garbage(self, is_made: bool) -> list[Item]:
        return [*(self._replaced if is_made else self._unused)]

    async def _steps(self, olds: list[_Stored | None], news: list[StateRow | None]) -> list[Step]:
        await self._store_parts([row for row in news if row])
        steps: list[Step] = [("Delete", {"Key": key_of(note)}) for note in self._unused]
        stale, replaced = list[Step](), list[Item]()
        for write, old, new in zip(self._writes, olds, news, strict=True):
            if isinstance(write, Check):  # as a write of the same, which needs no other permission
                steps.append(_if_unchanged(old, write.key, old.item if old else None))
                continue
            steps.append(_if_unchanged(old, write.key, new and self._item(new)))
            before, after = _entries(old.row if old else None), _entries(new)
            steps += [("Put", {"Item": e}) for at, e in after.items() if before.get(at) != e]
            stale += [("Delete", {"Key": key_of(e)}) for at, e in before.items() if at not in after]
            replaced += old.parts if old else []
        self._replaced = [_note(replaced, self._table.now)] if replaced else []
        steps += [("Put", {"Item": note}) for note in self._replaced]
        # Only if a dozen records all change all their labels is an entry left, which `find` skips.
        return (steps + stale)[:_MOST_STEPS]

    def _item(self, row: StateRow) -> Item:
        key, columns = Key(row.kind, row.id), json.dumps(row._replace(body="", owner=""))
        parts = self._parts.get(key)
        held = {"parts": json.dumps(parts)} if parts else {"content": _content(row)}
        return item_of(
            _record_key(key), row.expires_at, version=row.version, columns=columns, **held
        )

    async def _store_parts(self, rows: list[StateRow]) -> None:
        if self._unused:
            return
        items = []
        for row in rows:
            if len(content := _content(row)) > _PART_BYTES:
                name, end = _name("part", new_id()), row.expires_at and row.expires_at + _DAY_S
                parts = [
                    item_of(_key(name, str(at)), end, content=content[at : at + _PART_BYTES])
                    for at in range(0, len(content), _PART_BYTES)
                ]
                self._parts[Key(row.kind, row.id)] = list(map(key_of, parts))
                items += parts
        if items:
            self._unused = [_note(list(map(key_of, items)), self._table.now + _DAY_S)]
            await self._table.put(self._unused[0])
            await asyncio.gather(*map(self._table.put, items))


def _name(*parts: str) -> str:
    return json.dumps(parts, ensure_ascii=False, separators=(",", ":"))


def _key(pk: str, sk: str) -> Item:
    return {"pk": {"S": pk}, "sk": {"S": sk}}


def _record_key(key: Key) -> Item:
    return _key(_name("record", *key), "record")


def _content(row: StateRow) -> str:
    return f"{row.owner}\n{row.body}"


def _whole(stored: _Stored, parts: list[Item]) -> Record:
    content = "".join(part["content"]["S"] for part in parts if "content" in part)
    owner, _, body = content.partition("\n")
    return stored.row._replace(owner=owner, body=body).record()


def _is_live(stored: _Stored, now: float) -> bool:
    return (stored.row.expires_at or math.inf) > now


def _entries(row: StateRow | None) -> dict[tuple[str, str], Item]:
    if row is None:
        return {}
    indexes = [(), ("owner", row.owner_key), *(("label", label) for label in row.labels)]
    places = [(_name("index", row.kind, *index), row.position) for index in indexes]
    # Rounded up to the hour, so that a record that is renewed seldom rewrites its entries.
    end = row.expires_at and math.ceil(row.expires_at / 3600) * 3600
    return {place: item_of(_key(*place), end) for place in places}


def _due(at: float) -> str:
    return f"{at:012.0f}"


def _note(parts: list[Item], due_at: float) -> Item:
    key = _key(_name("garbage"), f"{_due(due_at)}:{new_id()}")
    return item_of(key, None, parts=json.dumps(parts))


def _if_unchanged(old: _Stored | None, key: Key, item: Item | None) -> Step:
    condition: dict[str, Any] = {"ConditionExpression": "attribute_not_exists(pk)"}
    if old is not None:
        condition["ConditionExpression"] = "version = :version"
        condition["ExpressionAttributeValues"] = {":version": old.item["version"]}
    if item is None:
        return "Delete", {"Key": _record_key(key), **condition}
    return "Put", {"Item": item, **condition}
