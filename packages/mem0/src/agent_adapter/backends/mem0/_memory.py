"""Mem0 behind the memory port."""

from __future__ import annotations

import asyncio
import inspect
import re
import threading
import uuid
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from urllib.parse import quote, unquote

from mem0 import AsyncMemory, Memory  # type: ignore[import-untyped]

from agent_adapter.authoring import require_type
from agent_adapter.errors import ConfigError
from agent_adapter.memory import GuardedMemory, MemoryFailed
from agent_adapter.ports import MemoryHit, MemoryRecord, MemoryScope

from ._history import erase_history

_LABEL = "agent_adapter"
# To Mem0, no user means any user. No escaped id looks like this one.
_NOBODY = "%nobody"


def _filters(scope: MemoryScope) -> dict[str, str]:
    """Mem0's ids for `scope`. It trims or refuses white space, and reads `*` as everyone."""
    ids = {"user_id": scope.user_id, "run_id": scope.session_id, "agent_id": scope.agent_id}
    escaped = {k: re.sub(r"[\s%*]", lambda m: quote(m[0]), id) for k, id in ids.items() if id}
    return {"user_id": _NOBODY} | escaped


class Mem0Memory(GuardedMemory):
    """Memories in Mem0, under its user, run and agent ids.

    Args:
        client: A `mem0.Memory` or `mem0.AsyncMemory`; by default, one with Mem0's own settings.
        infer: Keep the facts that Mem0's model draws from a text, and return the first. A text from
            which it draws none is kept as it is.
        retention_days: How long a record is kept.
        capture_content: Put texts and queries in events.

    Raises:
        ConfigError: `client` is not one of those.
    """

    backend = "mem0"

    def __init__(
        self,
        client: Any = None,
        *,
        infer: bool = False,
        retention_days: float | None = None,
        capture_content: bool = False,
    ) -> None:
        super().__init__(retention_days=retention_days, capture_content=capture_content)
        self.infer = require_type("infer", infer, bool)
        if not isinstance(client, Memory | AsyncMemory | None):
            raise ConfigError(
                f"client must be a mem0.Memory or mem0.AsyncMemory, not {type(client).__name__}: "
                "build one with Memory.from_config(...), or reach the hosted platform "
                "through CallableMemory"
            )
        self.client: Any = Memory() if client is None else client
        # The embedded Qdrant, which is Mem0's default, is not safe across threads.
        is_embedded = getattr(self.client.vector_store, "is_local", False)
        self._turn: AbstractContextManager[Any] = threading.Lock() if is_embedded else nullcontext()

    async def _add(self, record: MemoryRecord) -> MemoryRecord:
        options = _filters(record.scope) | {"metadata": {_LABEL: self._pack(record)}}
        for infer in (True, False) if self.infer else (False,):
            added = await self._call(self.client.add, record.text, infer=infer, **options)
            for item in added["results"]:
                return record.model_copy(update={"id": item["id"], "text": item["memory"]})
        raise MemoryFailed("Mem0 kept nothing of the text; its log may say why")

    async def _search(self, query: str, scope: MemoryScope, k: int) -> list[MemoryHit]:
        limit = k * 4
        while True:
            found = await self._call(
                self.client.search, query, filters=_filters(scope), top_k=limit
            )
            hits = [MemoryHit(record=self._record(i), score=i["score"]) for i in found["results"]]
            # Expired records must not crowd out the others.
            if len(hits) < limit or sum(self._shows(hit.record, scope) for hit in hits) >= k:
                return hits
            limit *= 4

    async def _get(self, id: str, scope: MemoryScope) -> MemoryRecord | None:
        try:
            uuid.UUID(id)  # some vector stores fail on any other id
        except ValueError:
            return None
        item = await self._call(self.client.get, id)
        return self._record(item) if item else None

    async def _export(self, scope: MemoryScope) -> list[MemoryRecord]:
        limit = 50
        while True:  # Mem0 has a limit, and no pages
            found = await self._call(
                self.client.get_all, filters=_filters(scope), top_k=limit, show_expired=True
            )
            if len(found["results"]) < limit:
                return [self._record(item) for item in found["results"]]
            limit *= 4

    async def _delete(self, id: str | None, scope: MemoryScope) -> int:
        # Mem0 unlinks a memory's entities only if this process has opened their store.
        await self._call(lambda: self.client.entity_store)
        if id is not None:
            record = await self._get(id, scope)
            return 0 if record is None else await self._erase({id}, record.scope)
        erased: set[str] = set()
        while True:  # until none is left, since a vector store may cap what it lists
            ids = {r.id for r in await self._export(scope) if scope.covers(r.scope)} - erased
            if not await self._erase(ids, scope):
                return len(erased)
            erased |= ids

    async def _erase(self, ids: set[str], scope: MemoryScope) -> int:
        tried = []
        try:
            for id in ids:
                tried.append(id)
                try:
                    await self._call(self.client.delete, id)
                except ValueError:
                    if await self._call(self.client.get, id):  # else another worker was first
                        raise
        finally:  # a second try would no longer find those that went
            await self._call(erase_history, self.client.db, tried, _filters(scope))
        return len(ids)

    def _record(self, item: dict[str, Any]) -> MemoryRecord:
        metadata = dict(item.get("metadata") or {})
        label = metadata.pop(_LABEL, None)
        user, session, agent = (item.get(key) or "" for key in ("user_id", "run_id", "agent_id"))
        scope = MemoryScope(
            user_id="" if user == _NOBODY else unquote(user),
            session_id=unquote(session),
            agent_id=unquote(agent),
        )
        plain = MemoryRecord(
            id=item["id"],
            scope=scope,
            text=item["memory"],
            metadata=metadata,
            created_at=item.get("created_at"),
        )
        return self._unpack(label, plain)

    async def _call(self, function: Any, *args: Any, **options: Any) -> Any:
        def in_turn() -> Any:
            with self._turn:
                result = function(*args, **options)
                # AsyncMemory only hands its work to threads, so any loop can drive it.
                return asyncio.run(result) if inspect.iscoroutine(result) else result

        if inspect.iscoroutinefunction(function) and isinstance(self._turn, nullcontext):
            return await function(*args, **options)
        return await asyncio.to_thread(in_turn)
