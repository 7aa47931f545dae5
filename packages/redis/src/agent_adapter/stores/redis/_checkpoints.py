"""Durable runs on Redis."""

from __future__ import annotations

import builtins
import json
import secrets
import time
from collections.abc import AsyncIterator, Sequence

from agent_adapter.exec.checkpoints import RunStatus, StoredRun
from agent_adapter.stores.base import (
    FINISHED,
    run_exists,
    run_not_found,
    run_taken_over,
    stored_run,
)

from ._client import ClientSource, Script, ScriptedStore, paired

# ARGV starts with the run's key and the worker's time. `holder` is the id of the write that
# created or claimed the run, by which a resent one knows that it won.
_RUNS = """
local run, ahead = ARGV[1], now - ARGV[2]
local head_key, entries_key = prefix .. 'head:' .. run, prefix .. 'entries:' .. run
local head = table_of(redis.call('HGETALL', head_key))

local function by_our_clock(time) return exact(tonumber(time) == 0 and 0 or time + ahead) end

local function index(command, fields, ...)
  local member = {...}
  member[#member + 1] = run
  for _, name in ipairs({'all', 'status:' .. fields.status, 'run_id:' .. fields.run_id}) do
    redis.call(command, prefix .. 'by:' .. name, unpack(member))
  end
end

-- The fields of the head are in ARGV[3], and the entries follow.
local function write(new, entries_to_skip)
  new.lease_until = by_our_clock(new.lease_until)
  for name, value in pairs(new) do redis.call('HSET', head_key, name, value) end
  index('ZADD', new, 0)
  for i = 4 + entries_to_skip, #ARGV do redis.call('RPUSH', entries_key, ARGV[i]) end
  return 1
end
"""
_CREATE = Script(
    _RUNS,
    """
local new = cjson.decode(ARGV[3])
if next(head) then return head.holder == new.holder and 1 or 0 end
return write(new, 0)
""",
)
_APPEND = Script(
    _RUNS,
    """
local new = cjson.decode(ARGV[3])
if head.epoch ~= new.epoch then return 0 end
local missing = new.length - head.length
if missing < 0 then return 1 end  -- a late copy of an earlier write
index('ZREM', head)
return write(new, math.max(#ARGV - 3 - missing, 0))
""",
)
_CLAIM = Script(
    _RUNS,
    """
local holder, epoch, lease_until, expired_by = unpack(ARGV, 3)
if head.holder == holder then return 1 end
if head.epoch ~= epoch then return 0 end
if expired_by ~= '' and tonumber(head.lease_until) > expired_by + ahead then return 0 end
redis.call('HSET', head_key, 'epoch', epoch + 1, 'holder', holder,
  'lease_until', by_our_clock(lease_until))
return 1
""",
)
_LOAD = Script(
    _RUNS,
    """
return {exact(ahead), redis.call('HGETALL', head_key), redis.call('LRANGE', entries_key, 0, -1)}
""",
)
_DROP = Script(
    _RUNS,
    """
if head.seal ~= ARGV[3] or head.status ~= ARGV[4] then return 0 end
index('ZREM', head)
redis.call('DEL', head_key, entries_key)
return 1
""",
)
_PAGE = Script("""
local runs = redis.call('ZRANGEBYLEX', prefix .. 'by:' .. ARGV[1], '(' .. ARGV[3], '+',
  'LIMIT', 0, 200)
local heads = {}
for i, run in ipairs(runs) do heads[i] = redis.call('HGETALL', prefix .. 'head:' .. run) end
return {exact(now - ARGV[2]), #runs == 200 and runs[200] or false, heads}
""")


class RedisCheckpointStore(ScriptedStore):
    """A `CheckpointStore` for all the workers that reach one Redis; leases run on its clock.

    `client_factory` is a URL, or a function that makes a `redis.asyncio` client for each loop.
    """

    def __init__(self, client_factory: ClientSource, *, prefix: str = "aa:checkpoint:") -> None:
        super().__init__(client_factory, prefix)

    async def create(self, run: StoredRun, entries: Sequence[str]) -> None:
        head = _encoded(run, holder=secrets.token_hex(8))
        if not await self._run(_CREATE, *_about(run.run_id, run.owner), head, *entries):
            raise run_exists(run)

    async def load(self, run_id: str, *, owner: str = "") -> tuple[StoredRun, builtins.list[str]]:
        ahead, head, entries = await self._run(_LOAD, *_about(run_id, owner))
        if not head:
            raise run_not_found(run_id)
        return stored_run(paired(head), server_ahead_s=float(ahead)), entries

    async def claim(
        self, run: StoredRun, *, lease_until: float, expired_by: float | None = None
    ) -> bool:
        terms = (run.epoch, lease_until, "" if expired_by is None else expired_by)
        holder = secrets.token_hex(8)
        return bool(await self._run(_CLAIM, *_about(run.run_id, run.owner), holder, *terms))

    async def append(self, run: StoredRun, entries: Sequence[str]) -> None:
        if not await self._run(_APPEND, *_about(run.run_id, run.owner), _encoded(run), *entries):
            raise run_taken_over(run)

    async def list(
        self,
        status: RunStatus | None = None,
        *,
        name: str | None = None,
        run_id: str | None = None,
    ) -> builtins.list[StoredRun]:
        index = (
            f"run_id:{run_id}" if run_id is not None else f"status:{status}" if status else "all"
        )
        found = [
            head
            async for head in self._heads(index)
            if status in (None, head.status) and name in (None, head.name)
        ]
        return sorted(found, key=lambda head: head.updated_at)

    async def purge(self, *, before: float | None = None, owner: str | None = None) -> int:
        count = 0
        for status in FINISHED:
            async for run in self._heads(f"status:{status}"):
                if owner in (None, run.owner) and (before is None or run.updated_at < before):
                    count += await self._run(
                        _DROP, *_about(run.run_id, run.owner), run.seal, status
                    )
        return count

    async def _heads(self, index: str) -> AsyncIterator[StoredRun]:
        after = ""
        while after is not None:
            ahead, after, heads = await self._run(_PAGE, index, time.time(), after)
            for head in filter(None, heads):
                yield stored_run(paired(head), server_ahead_s=float(ahead))


def _about(run_id: str, owner: str) -> tuple[str, float]:
    return json.dumps([owner, run_id]), time.time()


def _encoded(run: StoredRun, **more: str) -> str:
    fields = {name: str(value) for name, value in run} | {"waiting": json.dumps(run.waiting)}
    return json.dumps(fields | more)
