"""A memory made from the host's own functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from agent_adapter.authoring import checks_types
from agent_adapter.errors import ConfigError
from agent_adapter.ports import MemoryHit, MemoryRecord, MemoryScope
from agent_adapter.runtime import call_off_loop

from ._guarded import GuardedMemory

MemoryFn = Callable[..., Any]


@checks_types
class CallableMemory(GuardedMemory):
    """Each function is sync or async; a record that one returns may be a dict of its fields.

    Args:
        add: `(record)` -> the record as kept, its id, or None.
        search: `(query, scope, k)` -> hits or records.
        get: `(id, scope)` -> a record or None; by default it is looked up with `export`.
        delete: `(id, scope)` -> how many it erased; the id is None for a whole scope.
        export: `(scope)` -> records.
        backend: Its name in events.
        retention_days: How long a record is shown.
        capture_content: Put texts and queries in events.

    Raises:
        ConfigError: One of the functions cannot be called.
    """

    def __init__(
        self,
        *,
        add: MemoryFn,
        search: MemoryFn,
        get: MemoryFn | None = None,
        delete: MemoryFn | None = None,
        export: MemoryFn | None = None,
        backend: str = "callable",
        retention_days: float | None = None,
        capture_content: bool = False,
    ) -> None:
        super().__init__(retention_days=retention_days, capture_content=capture_content)
        given = {"add": add, "search": search, "get": get, "delete": delete, "export": export}
        self._functions = {name: fn for name, fn in given.items() if fn is not None}
        self.backend = backend

    async def _call(self, name: str, *arguments: Any) -> Any:
        if name not in self._functions:
            raise ConfigError(f"this needs a function: give the CallableMemory {name}=")
        return await call_off_loop(self._functions[name], *arguments)

    async def _add(self, record: MemoryRecord) -> MemoryRecord:
        kept = await self._call("add", record)
        if kept is None or isinstance(kept, str):
            return record.model_copy(update={"id": kept or record.id})
        return MemoryRecord.model_validate(kept)

    async def _search(self, query: str, scope: MemoryScope, k: int) -> list[MemoryHit]:
        def as_hit(item: Any) -> MemoryHit:
            is_hit = isinstance(item, MemoryHit) or (isinstance(item, dict) and "record" in item)
            return MemoryHit.model_validate(item if is_hit else {"record": item})

        return list(map(as_hit, await self._call("search", query, scope, k)))

    async def _get(self, id: str, scope: MemoryScope) -> MemoryRecord | None:
        if "get" not in self._functions and "export" in self._functions:
            return await super()._get(id, scope)
        found = await self._call("get", id, scope)
        return None if found is None else MemoryRecord.model_validate(found)

    async def _delete(self, id: str | None, scope: MemoryScope) -> int:
        count = await self._call("delete", id, scope)
        return int(id is not None if count is None else count)

    async def _export(self, scope: MemoryScope) -> list[MemoryRecord]:
        return list(map(MemoryRecord.model_validate, await self._call("export", scope)))
