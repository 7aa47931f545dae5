"""A call's entry in the result cache."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

from agent_adapter.cache import CachePort, ToolResultCache
from agent_adapter.tracing import EventType

if TYPE_CHECKING:
    from ._call import Call


class CacheSlot:
    def __init__(self, call: Call, port: CachePort) -> None:
        self._call = call
        self._cache = ToolResultCache(port, namespace=call.setup.namespace)
        # A call that is a run of its own has nobody to share a run-scoped entry with.
        is_alone = call.run_key is None and call.spec.cache_scope == "run"
        self._key = "" if is_alone else self._cache.key(call.spec, call.bound.json, call.ctx)

    async def read(self) -> Any:
        """The cached value; `call.cached` says whether there was one."""
        call = self._call
        if not self._key:
            return None
        entry = await self._cache.get(self._key, call.spec.returns)
        call.cached = entry is not None
        call.emit(EventType.CACHE_HIT if call.cached else EventType.CACHE_MISS, kind="tool")
        return None if entry is None else entry.payload

    def snapshot(self, value: Any) -> Any:
        """`value` as it is now, out of reach of a hook that changes it in place."""
        try:
            return copy.deepcopy(value)
        except Exception:
            self._key = ""
            return None

    async def write(self, value: Any) -> None:
        spec = self._call.spec
        if self._key:
            await self._cache.set(self._key, value, ttl=spec.cache_ttl, returns=spec.returns)
