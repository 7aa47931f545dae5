"""Expiring values that change by compare-and-swap, on Redis."""

from __future__ import annotations

import math

from ._client import ClientSource, Script, ScriptedStore

# A leading '=' tells an empty value from an empty slot.
_SWAP = Script("""
local key = prefix .. 'slot:' .. ARGV[1]
local held = redis.call('GET', key) or ''
if held ~= ARGV[2] then return held end
if ARGV[3] == '' then redis.call('DEL', key) else redis.call('SET', key, ARGV[3], 'PX', ARGV[4]) end
return ARGV[3]
""")


class RedisSlotStore(ScriptedStore):
    """A `SlotStore` for all workers, on the server's clock.

    `client_factory` is a URL, or a function that makes a `redis.asyncio` client for each loop.
    """

    def __init__(self, client_factory: ClientSource, *, prefix: str = "aa:slots:") -> None:
        super().__init__(client_factory, prefix)

    async def swap(
        self, key: str, expected: str | None, value: str | None, /, *, ttl: float
    ) -> str | None:
        """Replace `expected` with `value`, and return what the slot holds afterwards."""
        marked = ("" if text is None else f"={text}" for text in (expected, value))
        held: str = await self._run(_SWAP, key, *marked, math.ceil(ttl * 1000))
        return held[1:] if held else None
