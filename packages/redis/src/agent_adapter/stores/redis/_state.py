"""The state store on Redis. Each operation is one script, and so one round trip."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import partial
from typing import Any
from urllib.parse import quote

from redis.exceptions import MovedError

from agent_adapter.authoring import checks_types
from agent_adapter.state import Add, Check, Delete, Key, Page, Record, Write
from agent_adapter.stores.base import (
    STATE_FORMAT,
    Migrations,
    Senders,
    StateRow,
    accepts_data_loss,
    applied,
    checked_writes,
    owner_key,
)

from ._client import HASH_TAG, ClientSource, Script, ScriptedStore, in_a_cluster
from ._durability import require_durable
from ._format_1 import old_records

DEFAULT_PREFIX = "aa:state:"
# Records expire through a sorted set, so that a record and its index entries go together.
_RECORDS = """
local function key_of(name) return prefix .. 'record:' .. name end

local function is_live(expiry) return not expiry or tonumber(expiry) > now end

local function read(name)
  local row = redis.call('HMGET', key_of(name), 'version', 'body', 'expiry', 'columns')
  return row[1] and is_live(row[3]) and {row[1], row[2] or '', row[3] or '', row[4] or ''} or {}
end

local function each_index(indexes, command, ...)
  for index in string.gmatch(indexes or '', '[^\\n]+') do
    redis.call(command, prefix .. 'index:' .. index, ...)
  end
end

local function drop(name)
  local indexes, position = unpack(redis.call('HMGET', key_of(name), 'indexes', 'position'))
  each_index(indexes, 'ZREM', position)
  redis.call('ZREM', prefix .. 'expiry', name)
  redis.call('DEL', key_of(name))
end
"""
_script = partial(Script, _RECORDS, formats=[str(STATE_FORMAT)])
_NOW = _script("return exact(now)")
_GET = _script("""
local rows = {}
for i, name in ipairs(ARGV) do rows[i] = read(name) end
return rows
""")
# ARGV is the sender and its number, and then nine arguments for each write.
_COMMIT = _script("""
local sender = prefix .. 'sender:' .. ARGV[1]
if tonumber(redis.call('GET', sender) or 0) >= tonumber(ARGV[2]) then return 1 end

for i = 3, #ARGV, 9 do
  local verb, name, condition = unpack(ARGV, i, i + 2)
  local version, expiry = unpack(redis.call('HMGET', key_of(name), 'version', 'expiry'))
  version = is_live(expiry) and version or ''
  if verb == 'add' then
    local total = ARGV[i + 5] + (version == '' and 0 or redis.call('HGET', key_of(name), 'body'))
    if condition ~= '' and total > tonumber(condition) then return 0 end
    ARGV[i + 5] = string.format('%.0f', total)
  elseif version ~= condition then return 0 end
end

-- First, since a server that is out of memory refuses only a script's first write.
redis.call('SET', sender, ARGV[2], 'EX', 600)
for i = 3, #ARGV, 9 do
  local verb, name, _, ttl, version, body, columns, indexes, position = unpack(ARGV, i, i + 8)
  if verb ~= 'check' then drop(name) end
  if verb == 'put' or verb == 'add' then
    redis.call('HSET', key_of(name), 'version', version, 'body', body, 'columns', columns,
      'indexes', indexes, 'position', position)
    each_index(indexes, 'ZADD', 0, position)
    if ttl ~= '' then
      redis.call('HSET', key_of(name), 'expiry', exact(now + ttl))
      redis.call('ZADD', prefix .. 'expiry', exact(now + ttl), name)
    end
  end
end
local expired = redis.call('ZRANGEBYSCORE', prefix .. 'expiry', '-inf', exact(now), 'LIMIT', 0, 64)
for _, name in ipairs(expired) do drop(name) end
return 1
""")
_FIND = _script("""
local kind, after, limit = ARGV[1], ARGV[2], tonumber(ARGV[3])
local index, other = prefix .. 'index:' .. ARGV[4], prefix .. 'index:' .. (ARGV[5] or ARGV[4])
if redis.call('ZCARD', other) < redis.call('ZCARD', index) then index, other = other, index end
local positions, rows = redis.call('ZRANGEBYLEX', index, '(' .. after, '+', 'LIMIT', 0, limit), {}
for _, position in ipairs(positions) do
  if redis.call('ZSCORE', other, position) then
    rows[#rows + 1] = read(kind .. string.match(position, '\\31(.*)'))
  end
end
return {#positions == limit and positions[limit] or '', rows}
""")


@checks_types
class RedisStateStore(ScriptedStore):
    """A `StateStore` for all the workers that reach one Redis, or one Redis Cluster.

    Args:
        client_factory: A URL, or a function that makes a `redis.asyncio` client for each loop.
        prefix: What its keys start with.
        accept_data_loss: Use a server even if its settings let it lose acknowledged writes.
    """

    def __init__(
        self,
        client_factory: ClientSource,
        *,
        prefix: str = DEFAULT_PREFIX,
        accept_data_loss: bool = False,
    ) -> None:
        super().__init__(client_factory, prefix + HASH_TAG)
        is_accepted = isinstance(client_factory, str) and accepts_data_loss(client_factory)[1]
        self._is_trusted = accept_data_loss is True or is_accepted
        self._senders = Senders()
        custom = None if prefix == DEFAULT_PREFIX else prefix
        self.migrations = Migrations(partial(old_records, self._clients.get, custom))

    async def get(self, keys: Sequence[Key], /) -> list[Record | None]:
        await self._prepare()
        return [_record(row) for row in await self._run(_GET, *map(_name, keys))]

    async def commit(self, writes: Sequence[Write], /) -> bool:
        arguments = [part for write in checked_writes(writes) for part in _arguments(write)]
        await self._prepare()
        with self._senders.turn() as sender:
            return bool(await self._run(_COMMIT, *sender, *arguments))

    async def find(
        self,
        kind: str,
        *,
        owner: str | None = None,
        label: str | None = None,
        after: str | None = None,
        limit: int = 100,
    ) -> Page:
        await self._prepare()
        stem, *filters = _indexes(kind, owner, () if label is None else [label])
        following, rows = await self._run(_FIND, stem, after or "", limit, *filters or [stem])
        return Page([record for record in map(_record, rows) if record], following or None)

    async def now(self) -> float:
        await self._prepare()
        return float(await self._run(_NOW))

    async def _prepare(self) -> None:
        if not self._is_trusted:
            await require_durable(self._clients.get(), self._prefix)
            self._is_trusted = True
        try:
            await self.migrations.finish(self)
        except MovedError as error:
            raise in_a_cluster() from error


def _stem(kind: str) -> str:
    return f"{quote(kind)}:"


def _name(key: Key) -> str:
    return _stem(key.kind) + key.id


def _indexes(kind: str, owner: str | None, labels: Sequence[str]) -> list[str]:
    """The index of the whole kind, and then those of the owner and the labels."""
    owned = [] if owner is None else [f"owner:{owner_key(owner)}"]
    return [_stem(kind) + name for name in ("", *owned, *(f"label:{label}" for label in labels))]


def _arguments(write: Write) -> tuple[str | float, ...]:
    verb, name = type(write).__name__.lower(), _name(write.key)
    if isinstance(write, Check | Delete):
        return verb, name, write.expect, *[""] * 6
    _, record = applied(write, None, 0.0)
    assert record is not None
    row = StateRow.of(record)
    condition = write.ceiling if isinstance(write, Add) else write.expect
    return (
        *(verb, name, "" if condition is None else condition),
        *("" if write.ttl is None else write.ttl, row.version, row.body),
        json.dumps([*write.key, *row[5:]]),
        "\n".join(_indexes(row.kind, record.owner, row.labels)),
        row.position,
    )


def _record(reply: list[Any]) -> Record | None:
    if not reply:
        return None
    version, body, expiry, columns = reply
    kind, id, *rest = json.loads(columns)
    return StateRow(kind, id, version, body, float(expiry) if expiry else None, *rest).record()
