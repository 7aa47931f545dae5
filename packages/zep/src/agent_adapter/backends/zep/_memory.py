"""Zep behind the memory port."""

from __future__ import annotations

import asyncio
import os
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Any

from zep_cloud.client import AsyncZep, Zep
from zep_cloud.core.api_error import ApiError
from zep_cloud.errors import ConflictError, NotFoundError
from zep_cloud.types import MetadataFilter, MetadataFilterGroup, SearchFilters

from agent_adapter.errors import ConfigError
from agent_adapter.memory import GuardedMemory, MemoryFailed
from agent_adapter.ports import MemoryHit, MemoryRecord, MemoryScope
from agent_adapter.runtime import call_off_loop

_LABEL = "agent_adapter"
_PAGE = 50
_MAX_CHARS = 10_000
_ERASE_SECONDS = 120


def _narrowing(scope: MemoryScope) -> dict[str, str]:
    return {name: id for name in ("session_id", "agent_id") if (id := getattr(scope, name))}


class ZepMemory(GuardedMemory):
    """Memories as text episodes in Zep, each user's under a Zep user with a hashed id.

    Args:
        client: A `Zep` or `AsyncZep`; by default, one with the key in `ZEP_API_KEY`. An `AsyncZep`
            serves one event loop, so it suits either the async methods or the sync ones.
        retention_days: How long a record is kept.
        capture_content: Put texts and queries in events.

    Raises:
        ConfigError: There is no key, or `client` is not one of those.
    """

    backend = "zep"

    def __init__(
        self,
        client: Any = None,
        *,
        retention_days: float | None = None,
        capture_content: bool = False,
    ) -> None:
        super().__init__(retention_days=retention_days, capture_content=capture_content)
        if client is None:
            if not (key := os.environ.get("ZEP_API_KEY")):
                raise ConfigError("ZepMemory needs a key: set ZEP_API_KEY, or pass a client")
            client = Zep(api_key=key)
        if not isinstance(client, Zep | AsyncZep):
            raise ConfigError(
                f"client must be zep_cloud.client's Zep or AsyncZep, not {type(client).__name__}"
            )
        self.client: Any = client

    async def _add(self, record: MemoryRecord) -> MemoryRecord:
        user = await self._user(record.scope) or await self._new_user(record.scope)
        added = await self._call(
            self.client.graph.episode.add,
            user,
            data=record.text,
            type="text",
            metadata={_LABEL: self._pack(record), **_narrowing(record.scope)},
            reference_time=record.created_at and record.created_at.isoformat(),
        )
        return record.model_copy(update={"id": added.episode.uuid_})

    async def _search(self, query: str, scope: MemoryScope, k: int) -> list[MemoryHit]:
        if (user := await self._user(scope)) is None:
            return []
        options: dict[str, Any] = {"query": query}
        if wanted := _narrowing(scope):
            each = [
                MetadataFilter(property_name=n, operator="eq", value=v) for n, v in wanted.items()
            ]
            group = MetadataFilterGroup(type="and", filters=each)
            options["filters"] = SearchFilters(metadata_filters=group)
        hits: list[MemoryHit] = []
        async for page in self._pages(self.client.graph.search_episodes, user, **options):
            found = (MemoryHit(record=self._record(e, scope), score=e.score or 0) for e in page)
            hits += [hit for hit in found if self._shows(hit.record, scope)]
            if len(hits) >= k:
                break
        return hits

    async def _get(self, id: str, scope: MemoryScope) -> MemoryRecord | None:
        try:
            id = str(uuid.UUID(id))  # it may be a model's, and becomes part of a path
        except ValueError:
            return None
        if user := await self._user(scope):
            with suppress(NotFoundError):
                return self._record(
                    await self._call(self.client.graph.episode.get, user, id), scope
                )
        return None

    async def _export(self, scope: MemoryScope) -> list[MemoryRecord]:
        if (user := await self._user(scope)) is None:
            return []
        pages = self._pages(self.client.graph.episode.list, user)
        return [self._record(episode, scope) async for page in pages for episode in page]

    async def _delete(self, id: str | None, scope: MemoryScope) -> int:
        if (user := await self._user(scope)) is None:
            return 0
        if id is not None:
            ids = [str(uuid.UUID(id))]
        else:
            ids = [record.id for record in await self._export(scope) if scope.covers(record.scope)]
        if id is None and scope == self._group(scope)[0]:
            # The facts and summaries that Zep drew go with the user.
            await self._erased((await self._call(self.client.user.delete, user)).task)
            return len(ids)
        started = []
        for each in ids:
            with suppress(NotFoundError):  # another worker has just erased it
                started.append(await self._call(self.client.graph.episode.delete, user, each))
        for result in started:
            await self._erased(result.task)
        return len(started)

    async def _erased(self, task: Any) -> None:
        """Zep erases in the background, and an erasure must not be reported before it is done."""
        deadline, pause = time.monotonic() + _ERASE_SECONDS, 0.02
        while task is not None and task.status != "succeeded":
            if task.status in ("failed", "partial") or time.monotonic() > deadline:
                raise MemoryFailed(
                    f"Zep has not finished erasing: its task {task.uuid_} is {task.status}; "
                    "delete again"
                )
            await asyncio.sleep(pause)
            task, pause = await self._call(self.client.task.get, task.uuid_), min(pause * 2, 2)

    async def _user(self, scope: MemoryScope) -> str | None:
        """Zep's UUID for the user. It is not cached, as another worker may erase them."""
        try:
            user = await self._call(self.client.user.lookup, user_id=self._group(scope)[1])
        except NotFoundError:
            return None
        return str(user.uuid_)

    async def _new_user(self, scope: MemoryScope) -> str:
        try:
            user = await self._call(self.client.user.create, user_id=self._group(scope)[1])
        except ApiError as error:
            # Another add may have got there first.
            is_clash = isinstance(error, ConflictError) or error.status_code == 400
            if is_clash and (existing := await self._user(scope)):
                return existing
            raise
        return str(user.uuid_)

    def _record(self, episode: Any, scope: MemoryScope) -> MemoryRecord:
        plain = MemoryRecord(
            id=episode.uuid_,
            scope=self._group(scope)[0],
            text=episode.content or "",
            created_at=episode.created_at,
        )
        return self._unpack((episode.metadata or {}).get(_LABEL), plain)

    async def _pages(self, function: Any, user: str, **options: Any) -> AsyncIterator[list[Any]]:
        cursor, seen = None, set()
        while True:
            page = await self._call(function, user, page_size=_PAGE, cursor=cursor, **options)
            yield page.items or []
            if not (cursor := page.response.next_cursor):
                return
            if cursor in seen:
                raise MemoryFailed("Zep gave the same page twice, so its list is not whole: retry")
            seen.add(cursor)

    async def _call(self, function: Any, *args: Any, **options: Any) -> Any:
        try:
            return await call_off_loop(partial(function, *args, **options))
        except ApiError as error:
            # Zep's own words may quote the text, so they stay in the cause.
            if error.status_code in (400, 413) and len(options.get("data", "")) > _MAX_CHARS:
                raise MemoryFailed(
                    f"Zep refused a text of over {_MAX_CHARS:,} characters: add it in shorter parts"
                ) from error
            if error.status_code in (401, 403):
                raise MemoryFailed("Zep refused the API key: check ZEP_API_KEY") from error
            raise
