"""Reading the keys of format 1, in which each kind of record had a prefix and a layout."""

from __future__ import annotations

import json
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple

from agent_adapter.state import OldRecord
from agent_adapter.stores.base import STATE_FORMAT, OldPage, other_format

from ._client import UPGRADED, as_text

DEFAULT_PREFIXES = {
    "approvals": "aa:approval:",
    "checkpoints": "aa:checkpoint:",
    "budgets": "aa:budget:",
    "rates": "aa:rate:",
    "slots": "aa:idempotency:",
    "tasks": "aa:mcp-task:",
}
_PAGE = 50
_WEEK_MS = 7 * 86400 * 1000
_FENCE = f"""
local format = redis.call('GET', KEYS[1])
if format and format ~= '1' then return format end
format = format and '{UPGRADED}' or '{STATE_FORMAT}'
redis.call('SET', KEYS[1], format)
return format
"""
_Rows = tuple[list[dict[str, Any]], list[dict[str, Any]]]


class _Place:
    """The keys under one prefix, named without it."""

    def __init__(self, client: Any, prefix: str) -> None:
        self.client, self.prefix = client, prefix
        self.server_ahead_s = 0.0

    async def __call__(self, command: str, key: str, *arguments: Any) -> Any:
        return as_text(await getattr(self.client, command)(self.prefix + key, *arguments))

    async def names(self, stem: str, type: str | None = None) -> set[str]:
        """What follows `stem` in each key that starts with it."""
        start = self.prefix + stem
        pattern = re.sub(r"[*?\[\]\\]", r"\\\g<0>", start) + "*"
        keys = self.client.scan_iter(match=pattern, count=1000, _type=type)
        return {as_text(key).removeprefix(start) async for key in keys}

    async def expiring(self, key: str, /, **fields: Any) -> _Rows:
        if (left_ms := await self("pttl", key)) == -1:  # a restore can lose a key's lifetime
            left_ms = _WEEK_MS
        return [fields | {"expires_at": time.time() + left_ms / 1000}] if left_ms > 0 else [], []


async def _approval(at: _Place, id: str) -> _Rows:
    expiry, row = await at("zscore", "expiry", id), await at("hgetall", f"record:{id}")
    ends = {} if expiry is None else {"expires_at": expiry - at.server_ahead_s}
    return [row | ends] if row else [], []


async def _run(at: _Place, run: str) -> _Rows:
    head, entries = await at("hgetall", f"head:{run}"), await at("lrange", f"entries:{run}", 0, -1)
    return [head] if head else [], [{"position": n, "entry": e} for n, e in enumerate(entries)]


async def _accounts(at: _Place) -> set[str]:
    spent = at.client.hscan_iter(f"{at.prefix}spent", count=1000)
    return {as_text(key) async for key, _ in spent} | await at.names("holds:", "hash")


async def _account(at: _Place, key: str) -> _Rows:
    spent, end = await at("hget", "spent", key), await at("zscore", "periods", key)
    holds = []
    for id, text in (await at("hgetall", f"holds:{key}")).items():
        holds.append(hold := {"key": key, "id": id})
        with suppress(ValueError, TypeError):  # it is then reported as damaged
            hold["nanos"], hold["expires_at"] = json.loads(text)
    return [] if spent is None else [{"key": key, "spent_nanos": spent, "period_end": end}], holds


async def _bucket(at: _Place, key: str) -> _Rows:
    return await at.expiring(f"bucket:{key}", key=key, full_at=await at("get", f"bucket:{key}"))


async def _slot(at: _Place, key: str) -> _Rows:
    marked = await at("get", f"slot:{key}") or ""
    return await at.expiring(f"slot:{key}", key=key, value=marked[1:])


async def _task(at: _Place, id: str) -> _Rows:
    fields = await at("hgetall", id)
    flags = [name.removeprefix("flag:") for name in fields if name.startswith("flag:")]
    if "state" not in fields or len(fields) != len(flags) + 1 or await at("pttl", id) < 0:
        return [], []  # something else under the prefix
    return await at.expiring(id, task_id=id, state=fields["state"], flags=flags)


class _Layout(NamedTuple):
    stems: tuple[str, ...]
    """Each, followed by a record's id, is one of its keys."""
    type: str
    read: Callable[[_Place, str], Awaitable[_Rows]]
    members: tuple[tuple[str, str], ...] = ()
    """The commands that take an id out of the keys that all records share."""


_LAYOUTS = {
    "approvals": _Layout(("record:",), "hash", _approval),
    "checkpoints": _Layout(("head:", "entries:"), "hash", _run),
    "budgets": _Layout(("holds:",), "hash", _account, (("zrem", "periods"), ("hdel", "spent"))),
    "rates": _Layout(("bucket:",), "string", _bucket),
    "slots": _Layout(("slot:",), "string", _slot),
    "tasks": _Layout(("",), "hash", _task),
}


async def old_records(
    client: Callable[[], Any], prefix: str | None, name: str
) -> AsyncIterator[OldPage]:
    """The old records of `name` under `prefix`, or else under that kind's default prefix."""
    if (layout := _LAYOUTS.get(name)) is None:
        return
    at = _Place(client(), DEFAULT_PREFIXES[name] if prefix is None else prefix)
    # Tasks had no format number.
    if (name != "tasks" and not await _fence(at)) or await at("sismember", "moved", name):
        return
    seconds, micros = await at.client.eval("return redis.call('TIME')", 1, f"{at.prefix}format")
    at.server_ahead_s = int(seconds) + int(micros) / 1e6 - time.time()
    found = _accounts(at) if name == "budgets" else at.names(layout.stems[0], layout.type)
    ids, left = sorted(await found), dict[str, str]()

    async def drop(moved: list[OldRecord]) -> None:
        for id in [left.pop(old.id) for old in moved]:
            for stem in reversed(layout.stems):  # the key by which it is found goes last
                await at("delete", stem + id)
            for command, key in layout.members:
                await at(command, key, id)

    for start in range(0, len(ids), _PAGE):
        records = []
        for id in ids[start : start + _PAGE]:
            old = OldRecord(
                f"Redis key {at.prefix}{layout.stems[0]}{id}", *await layout.read(at, id)
            )
            if old.rows or old.parts:
                left[old.id] = id
                records.append(old)
        yield records, drop
    if name in ("approvals", "checkpoints"):
        indexes = [f"by:{index}" for index in await at.names("by:", "zset")]
        for key in [*indexes, *(["calls", "position"] if name == "approvals" else [])]:
            await at("delete", key)
    if not left:
        if name == "approvals":  # only now: without it, a racer would take an expired one for live
            await at("delete", "expiry")
        await at("sadd", "moved", name)


async def _fence(at: _Place) -> bool:
    """Fail every later script of format 1; True if one has ever run under this prefix."""
    found = as_text(await at.client.eval(_FENCE, 1, f"{at.prefix}format"))
    if found not in (str(STATE_FORMAT), UPGRADED):
        raise other_format(f"the Redis data under {at.prefix!r}", found, STATE_FORMAT)
    return bool(found == UPGRADED)
