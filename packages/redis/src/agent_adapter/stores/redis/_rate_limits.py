"""Rate limits on Redis."""

from __future__ import annotations

from agent_adapter.hooks import Rate

from ._client import ClientSource, Script, ScriptedStore

# A bucket is one number: the time at which it will be full again.
_TAKE = Script("""
local key, gap, per = prefix .. 'bucket:' .. ARGV[1], ARGV[3] / ARGV[2], tonumber(ARGV[3])
local full_in = math.max((redis.call('GET', key) or 0) - now, 0) + gap
redis.call('SET', key, exact(now + full_in), 'PX', math.ceil(full_in * 1000))
return exact(math.max(full_in - per, 0))
""")


class RedisRateLimitStore(ScriptedStore):
    """For `RateLimitHook(store=)`: one limit for all workers, on the server's clock.

    `client_factory` is a URL, or a function that makes a `redis.asyncio` client for each loop.
    """

    def __init__(self, client_factory: ClientSource, *, prefix: str = "aa:rate:") -> None:
        super().__init__(client_factory, prefix)

    async def take(self, key: str, rate: Rate, /) -> float:
        """Take the next turn in the bucket `key`; returns the seconds until it."""
        return float(await self._run(_TAKE, key, rate.calls, rate.per))
