"""Budgets on Redis."""

from __future__ import annotations

from agent_adapter.hooks.builtin.budgets import Hold, Reservation
from agent_adapter.stores.base import LATE_SETTLE_S, MAX_NANOS, purge_limits, to_nanos, to_usd

from ._client import ClientSource, Script, ScriptedStore

# Amounts are billionths of a dollar in Lua's doubles: exact up to nine million dollars.
_ACCOUNTS = """
local function spent_of(key) return tonumber(redis.call('HGET', prefix .. 'spent', key) or 0) end

local function set_spent(key, nanos, period_end)
  redis.call('HSET', prefix .. 'spent', key, string.format('%.0f', nanos))
  if period_end ~= '' then redis.call('ZADD', prefix .. 'periods', period_end, key) end
end

-- By id, the amount and expiry of each hold that can still be settled; the rest are dropped.
local function holds_of(key, live_from)
  local holds = {}
  for id, text in pairs(table_of(redis.call('HGETALL', prefix .. 'holds:' .. key))) do
    local hold = cjson.decode(text)
    if hold[2] >= live_from then holds[id] = hold
    else redis.call('HDEL', prefix .. 'holds:' .. key, id) end
  end
  return holds
end
"""
_RESERVE = Script(
    _ACCOUNTS,
    f"""
local key, id, period_end, wanted, expires_at, cap, at, floor = unpack(ARGV)
local held, is_alone = 0, true
for other, hold in pairs(holds_of(key, at - {LATE_SETTLE_S})) do
  if other ~= id and hold[2] > tonumber(at) then held, is_alone = held + hold[1], false end
end
local stored = spent_of(key)
local spent = math.max(stored, tonumber(floor))
if spent > stored and is_alone then set_spent(key, spent, period_end) end
local left = cap == '' and math.huge or cap - spent - held
local granted = left > 0 and tonumber(wanted) <= left
if granted then
  redis.call('HSET', prefix .. 'holds:' .. key, id, '[' .. wanted .. ',' .. expires_at .. ']')
end
return {{granted and 1 or 0, exact(spent), exact(held)}}
""",
)
_SETTLE = Script(
    _ACCOUNTS,
    f"""
local key, id, period_end, cost = unpack(ARGV)
if redis.call('HDEL', prefix .. 'holds:' .. key, id) == 1 and tonumber(cost) > 0 then
  set_spent(key, math.min(spent_of(key) + cost, {MAX_NANOS}), period_end)
end
return exact(spent_of(key))
""",
)
_SPENT = Script(_ACCOUNTS, "return exact(spent_of(ARGV[1]))")
_PURGE_SOME = Script(
    _ACCOUNTS,
    """
local ended_by, live_from, kept = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local keys = redis.call('ZRANGEBYSCORE', prefix .. 'periods', '-inf', ended_by, 'LIMIT', kept, 200)
local count = 0
for _, key in ipairs(keys) do
  if not next(holds_of(key, live_from)) then
    redis.call('HDEL', prefix .. 'spent', key)
    count = count + redis.call('ZREM', prefix .. 'periods', key)
  end
end
return {#keys, count}
""",
)


class RedisBudgetStore(ScriptedStore):
    """A `BudgetStore` for all the workers that reach one Redis.

    `client_factory` is a URL, or a function that makes a `redis.asyncio` client for each loop.
    """

    def __init__(self, client_factory: ClientSource, *, prefix: str = "aa:budget:") -> None:
        super().__init__(client_factory, prefix)

    async def reserve(
        self, hold: Hold, /, *, max_usd: float | None, now: float, floor_usd: float = 0.0
    ) -> Reservation:
        cap = "" if max_usd is None else to_nanos(max_usd)
        terms = (to_nanos(hold.usd), hold.expires_at, cap, now, to_nanos(floor_usd))
        granted, spent, held = await self._run(_RESERVE, *_about(hold), *terms)
        return Reservation(
            granted=bool(granted), spent_usd=to_usd(float(spent)), held_usd=to_usd(float(held))
        )

    async def settle(self, hold: Hold, cost_usd: float, /, *, now: float) -> float:
        return to_usd(float(await self._run(_SETTLE, *_about(hold), to_nanos(cost_usd))))

    async def release(self, hold: Hold, /) -> None:
        await self._run(_SETTLE, *_about(hold), 0)

    async def spent(self, key: str, /) -> float:
        return to_usd(float(await self._run(_SPENT, key)))

    async def purge(self, *, before: float | None = None) -> int:
        limits, total, kept = purge_limits(before), 0, 0
        while True:
            seen, deleted = await self._run(_PURGE_SOME, *limits, kept)
            if not seen:
                return total
            total, kept = total + deleted, kept + seen - deleted


def _about(hold: Hold) -> tuple[str, str, str | float]:
    return hold.key, hold.id, "" if hold.period_end is None else hold.period_end
