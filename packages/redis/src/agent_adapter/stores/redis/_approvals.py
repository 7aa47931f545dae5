"""Approvals on Redis."""

from __future__ import annotations

import builtins
import json
from collections.abc import AsyncIterator

from agent_adapter.approval import ApprovalRecord, ApprovalRequest, ApprovalStatus
from agent_adapter.authoring import require_amount
from agent_adapter.stores.base import (
    ApprovalRow,
    Revision,
    SwappingStore,
    id_taken,
    is_purgeable,
    new_record,
    readable,
)

from ._client import ClientSource, Script, ScriptedStore, flattened, paired

# Records expire through a sorted set, not through key lifetimes. So a record and its index
# entries go together, and no `volatile-*` eviction policy can take one.
_RECORDS = """
local function key_of(id) return prefix .. 'record:' .. id end

local function indexes(row)
  local names = {prefix .. 'by:all'}
  for _, field in ipairs({'status', 'phase', 'run_id', 'owner'}) do
    names[#names + 1] = prefix .. 'by:' .. field .. ':' .. (row[field] or '')
  end
  return names
end

local function unlist(id)
  local row = table_of(redis.call('HGETALL', key_of(id)))
  for _, index in ipairs(indexes(row)) do redis.call('ZREM', index, id) end
  redis.call('ZREM', prefix .. 'expiry', id)
  return row
end

local function drop(id)
  local call = unlist(id).call
  if call then redis.call('HDEL', prefix .. 'calls', call) end
  return redis.call('DEL', key_of(id))
end

local function read(id)
  local expiry = redis.call('ZSCORE', prefix .. 'expiry', id)
  if expiry and tonumber(expiry) <= now then drop(id) end
  return redis.call('HGETALL', key_of(id))
end

local function read_call(call)
  local id = redis.call('HGET', prefix .. 'calls', call)
  return id and read(id) or {}
end

-- ARGV is the id, the lifetime, one argument of the script's own, and then the fields.
local function write(position)
  local id, ttl = ARGV[1], tonumber(ARGV[2])
  redis.call('HSET', key_of(id), 'position', position, unpack(ARGV, 4))
  for _, index in ipairs(indexes(table_of(ARGV, 4))) do redis.call('ZADD', index, position, id) end
  if ttl > 0 then redis.call('ZADD', prefix .. 'expiry', now + ttl, id) end
end

local expired = redis.call('ZRANGEBYSCORE', prefix .. 'expiry', '-inf', now, 'LIMIT', 0, 20)
for _, id in ipairs(expired) do drop(id) end
"""
_READ = Script(_RECORDS, "return read(ARGV[1])")
_FIND = Script(_RECORDS, "return read_call(ARGV[1])")
_CREATE = Script(
    _RECORDS,
    """
local id, call = ARGV[1], ARGV[3]
local known = read_call(call)
if #known > 0 then return known end
if #read(id) > 0 then return {} end
write(redis.call('INCR', prefix .. 'position'))
redis.call('HSET', key_of(id), 'call', call)
redis.call('HSET', prefix .. 'calls', call, id)
return read(id)
""",
)
_SWAP = Script(
    _RECORDS,
    """
local row = table_of(read(ARGV[1]))
if not row.position or (row.writes or '') ~= ARGV[3] then return 0 end
unlist(ARGV[1])
write(row.position)
return 1
""",
)
_PAGE = Script(
    _RECORDS,
    """
local index, rows, last = prefix .. 'by:' .. ARGV[1], {}, ''
for _, id in ipairs(redis.call('ZRANGEBYSCORE', index, '(' .. ARGV[2], '+inf', 'LIMIT', 0, 100)) do
  last = redis.call('ZSCORE', index, id)
  local row = read(id)
  if #row > 0 then rows[#rows + 1] = row end
end
return {last, rows}
""",
)
_DROP_FINISHED = Script(
    _RECORDS,
    """
local count = 0
for _, id in ipairs(ARGV) do
  if redis.call('HGET', key_of(id), 'phase') == 'finished' then count = count + drop(id) end
end
return count
""",
)


class RedisApprovalStore(ScriptedStore, SwappingStore):
    """An `ApprovalStore` for all the workers that reach one Redis.

    Args:
        client_factory: A URL, or a function that makes a `redis.asyncio` client for each loop.
        prefix: What its keys start with.
        ttl_s: A record expires this long after its last change, by the server's clock, unless
            its call started and has no outcome. None keeps every record.
    """

    def __init__(
        self,
        client_factory: ClientSource,
        *,
        prefix: str = "aa:approval:",
        ttl_s: float | None = 604800.0,
    ) -> None:
        super().__init__(client_factory, prefix)
        self._ttl_s = 0.0 if ttl_s is None else require_amount("ttl_s", ttl_s)

    async def create(self, request: ApprovalRequest) -> ApprovalRecord:
        row = ApprovalRow.of(new_record(request))
        call = json.dumps([row.owner, row.run_id, row.call_id])
        fields = flattened(row._asdict())
        if not (stored := await self._run(_CREATE, row.approval_id, self._ttl_s, call, *fields)):
            raise id_taken(row.approval_id)
        return _revision(stored).row.decode()

    async def find(self, run_id: str, call_id: str, *, owner: str = "") -> ApprovalRecord | None:
        stored = await self._run(_FIND, json.dumps([owner, run_id, call_id]))
        return _revision(stored).row.decode() if stored else None

    async def list(
        self,
        status: ApprovalStatus | None = None,
        *,
        run_id: str | None = None,
        owner: str | None = None,
        rejoin_key: str | None = None,
        limit: int | None = None,
    ) -> builtins.list[ApprovalRecord]:
        found: builtins.list[ApprovalRecord] = []
        async for page in self._pages(rejoin_key, run_id=run_id, owner=owner, status=status):
            found += page
            if limit is not None and len(found) >= limit:
                break
        return found[:limit]

    async def in_doubt(self) -> builtins.list[ApprovalRecord]:
        return [record async for page in self._pages(phase="started") for record in page]

    async def purge(self, *, before: float | None = None, owner: str | None = None) -> int:
        count = 0
        async for page in self._pages(owner=owner, phase="finished"):
            doomed = [record.approval_id for record in page if is_purgeable(record, before, owner)]
            count += await self._run(_DROP_FINISHED, *doomed)
        return count

    async def _read(self, approval_id: str) -> Revision | None:
        stored = await self._run(_READ, approval_id)
        return _revision(stored) if stored else None

    async def _swap(self, old: Revision, new: Revision, *, may_expire: bool) -> bool:
        fields = flattened(new.row._asdict() | {"writes": new.writes})
        ttl_s = self._ttl_s if may_expire else 0
        return bool(await self._run(_SWAP, new.row.approval_id, ttl_s, old.writes, *fields))

    async def _pages(
        self, rejoin_key: str | None = None, **indexed: str | None
    ) -> AsyncIterator[builtins.list[ApprovalRecord]]:
        """The matching records, read through the index of the first filter that is given."""
        index = next((f"{k}:{v}" for k, v in indexed.items() if v is not None), "all")
        filters = (indexed | {"rejoin_key": rejoin_key}).items()
        position = "0"
        while position:
            position, stored = await self._run(_PAGE, index, position)
            rows = (_revision(fields).row for fields in stored)
            yield readable(r for r in rows if all(v in (None, getattr(r, k)) for k, v in filters))


def _revision(reply: list[str]) -> Revision:
    fields = paired(reply)
    row = ApprovalRow._make(fields.get(name, "") for name in ApprovalRow._fields)
    return Revision(row, fields.get("writes", ""))
