"""The rules that every memory keeps, whatever its back end does."""

from __future__ import annotations

import hashlib
import json
import logging
from collections.abc import Awaitable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from agent_adapter import AdapterError
from agent_adapter.authoring import (
    checks_types,
    log_failure,
    require_amount,
    require_count,
    require_type,
    to_jsonable,
)
from agent_adapter.errors import ToolUsageError
from agent_adapter.exec import mark_untrusted, untrusted_sources
from agent_adapter.ports import MemoryHit, MemoryRecord, MemoryScope
from agent_adapter.runtime import LoopRunner, current_context, new_id
from agent_adapter.tracing import PROCESS_SINK, EventType, emit, make_event

T = TypeVar("T")
MAX_TEXT_CHARS = 100_000
_UNTRUSTED = "untrusted"  # in a record's metadata: the untrusted tools that its run had read
_log = logging.getLogger("agent_adapter.memory")
_sync = LoopRunner(name="agent_adapter-memory")


class MemoryFailed(AdapterError):
    """A memory's back end failed; its own error is the `__cause__`."""

    kind = "memory-failed"


@checks_types
class GuardedMemory:
    """The base of every memory: nothing expired, or from outside the scope, gets past it.

    A back end adds `_add`, `_search`, `_export` and `_delete`, and `_get` if it can do better.
    For a store that holds only texts and labels, there are `_pack`, `_unpack` and `_group`.

    Args:
        retention_days: How long a record is kept. Lowering it also covers older records.
        capture_content: Put texts and queries in events.
    """

    backend = "memory"

    def __init__(
        self, *, retention_days: float | None = None, capture_content: bool = False
    ) -> None:
        if retention_days is not None:
            require_amount("retention_days", retention_days)
        self.retention_days, self._captures = retention_days, capture_content

    async def _add(self, record: MemoryRecord) -> MemoryRecord:
        """Keep `record`, and return it with the id by which it is found again."""
        raise NotImplementedError

    async def _search(self, query: str, scope: MemoryScope, k: int) -> Iterable[MemoryHit]:
        raise NotImplementedError

    async def _export(self, scope: MemoryScope) -> Iterable[MemoryRecord]:
        """Every record of `scope`, expired or not."""
        raise NotImplementedError

    async def _delete(self, id: str | None, scope: MemoryScope) -> int:
        """Erase the record `id`, which is known to be in `scope`; for None, all of `scope`."""
        raise NotImplementedError

    async def _get(self, id: str, scope: MemoryScope) -> MemoryRecord | None:
        return next((record for record in await self._export(scope) if record.id == id), None)

    @staticmethod
    def _pack(record: MemoryRecord) -> str:
        """All of `record` but its id, text and user, as a label to store beside the text."""
        fields = record.model_dump(
            mode="json", exclude={"id": True, "text": True, "scope": {"user_id"}}
        )
        return json.dumps({"format": 1, **fields})

    @staticmethod
    def _unpack(label: object, plain: MemoryRecord) -> MemoryRecord:
        """`plain`, with what `_pack` put in `label`; as it is, if another program wrote that."""
        if not (isinstance(label, str) and label.startswith('{"format":')):
            return plain
        fields = json.loads(label)
        if (version := fields.pop("format")) != 1:
            raise MemoryFailed(
                f"memory {plain.id} has format {version}: upgrade agent-adapter to read it"
            )
        fields["scope"]["user_id"] = plain.scope.user_id
        return MemoryRecord.model_validate(fields | {"id": plain.id, "text": plain.text})

    @staticmethod
    def _group(scope: MemoryScope) -> tuple[MemoryScope, str]:
        """Whose records are kept together with those of `scope`, and a hashed name for them.

        That is the user's; with no user, the session's, so that strangers never share a graph.
        """
        field = next(name for name in ("user_id", "session_id", "agent_id") if getattr(scope, name))
        value = getattr(scope, field)
        digest = hashlib.sha256(json.dumps([field, value]).encode()).hexdigest()
        return MemoryScope(**{field: value}), f"aa{digest[:40]}"

    async def add(self, record: MemoryRecord) -> MemoryRecord:
        """Keep `record`, and return it as it is kept.

        Args:
            record: What to remember.

        Raises:
            ToolUsageError: Its text is empty or too long.
        """
        text = to_jsonable(require_type("record", record, MemoryRecord).text)
        if not text.strip() or len(text) > MAX_TEXT_CHARS:
            raise ToolUsageError(f"a memory's text has 1 to {MAX_TEXT_CHARS} characters")
        created = record.created_at or datetime.now(UTC)
        filled = {"id": record.id or new_id("mem_"), "created_at": created, "text": text}
        metadata = to_jsonable(record.metadata)
        if (ctx := current_context()) and (sources := untrusted_sources(ctx.run)):
            metadata[_UNTRUSTED] = sources
        record = record.model_copy(update=filled | {"metadata": metadata})
        kept = await self._asked(
            self._add(record.model_copy(update={"expires_at": self._end(record)}))
        )
        self._announce(EventType.MEMORY_ADDED, record.scope, 1, text, id=kept.id)
        return kept

    async def search(self, query: str, scope: MemoryScope, k: int = 5) -> list[MemoryHit]:
        """Up to `k` records, the best first."""
        require_type("scope", scope, MemoryScope)
        require_count("k", k)
        text = to_jsonable(require_type("query", query, str))
        found = await self._asked(self._search(text, scope, k)) if text.strip() else ()
        hits = [hit for hit in found if self._shows(hit.record, scope)][:k]
        self._announce(EventType.MEMORY_SEARCHED, scope, len(hits), text)
        _pass_marks_on(hit.record for hit in hits)
        return hits

    async def get(self, id: str, scope: MemoryScope) -> MemoryRecord | None:
        """The record with this id."""
        record = await self._found(id, scope)
        if record is None or not self._shows(record, scope):
            return None
        _pass_marks_on([record])
        return record

    async def delete(self, id: str | None = None, *, scope: MemoryScope) -> int:
        """Erase one record, or with no id all those of `scope`; returns how many."""
        require_type("scope", scope, MemoryScope)
        if id is not None and await self._found(id, scope) is None:
            return 0
        count = await self._asked(self._delete(id, scope))
        self._announce(EventType.MEMORY_DELETED, scope, count, id=id)
        return count

    async def export(self, scope: MemoryScope) -> list[MemoryRecord]:
        """Every record, oldest first."""
        found = await self._asked(self._export(require_type("scope", scope, MemoryScope)))
        records = [record for record in found if self._shows(record, scope)]
        records.sort(key=lambda record: record.created_at or datetime.min.replace(tzinfo=UTC))
        self._announce(EventType.MEMORY_EXPORTED, scope, len(records))
        _pass_marks_on(records)
        return records

    async def purge_expired(self, scope: MemoryScope) -> int:
        """Erase the records of `scope` that have expired, and so are only hidden; count them.

        Args:
            scope: Whose memories.
        """
        found = await self._asked(self._export(require_type("scope", scope, MemoryScope)))
        expired = [r for r in found if scope.covers(r.scope) and not self._shows(r, scope)]
        return sum([await self.delete(record.id, scope=scope) for record in expired])

    def add_sync(self, record: MemoryRecord) -> MemoryRecord:
        """`add`, for sync code.

        Args:
            record: What to remember.
        """
        return _sync.run(self.add(record))

    def search_sync(self, query: str, scope: MemoryScope, k: int = 5) -> list[MemoryHit]:
        """`search`, for sync code.

        Args:
            query: What to look for.
            scope: Whose memories.
            k: The most to return.
        """
        return _sync.run(self.search(query, scope, k))

    def get_sync(self, id: str, scope: MemoryScope) -> MemoryRecord | None:
        """`get`, for sync code.

        Args:
            id: The record's id.
            scope: Whose memories.
        """
        return _sync.run(self.get(id, scope))

    def delete_sync(self, id: str | None = None, *, scope: MemoryScope) -> int:
        """`delete`, for sync code.

        Args:
            id: The record's id.
            scope: Whose memories.
        """
        return _sync.run(self.delete(id, scope=scope))

    def export_sync(self, scope: MemoryScope) -> list[MemoryRecord]:
        """`export`, for sync code.

        Args:
            scope: Whose memories.
        """
        return _sync.run(self.export(scope))

    async def _found(self, id: str, scope: MemoryScope) -> MemoryRecord | None:
        require_type("scope", scope, MemoryScope)
        record = await self._asked(self._get(to_jsonable(require_type("id", id, str)), scope))
        return record if record is not None and scope.covers(record.scope) else None

    def _end(self, record: MemoryRecord) -> datetime | None:
        if self.retention_days is None or record.created_at is None:
            return record.expires_at
        retained = record.created_at + timedelta(days=min(self.retention_days, 365_000))
        return min(retained, record.expires_at or retained)

    def _shows(self, record: MemoryRecord, scope: MemoryScope) -> bool:
        end = self._end(record)
        return scope.covers(record.scope) and (end is None or end > datetime.now(UTC))

    async def _asked(self, work: Awaitable[T]) -> T:
        try:
            return await work
        except AdapterError:
            raise
        except Exception as error:
            log_failure(_log, f"the {self.backend} memory", error)
            cause = type(error).__name__
            raise MemoryFailed(f"the {self.backend} memory failed with {cause}") from error

    def _announce(
        self, type: str, scope: MemoryScope, count: int, text: str = "", **more: Any
    ) -> None:
        ctx = current_context()
        facts = {"backend": self.backend, "scope": scope.model_dump(), "count": count, **more}
        facts |= {"text": text} if text and self._captures else {}
        emit((ctx and ctx.sink) or PROCESS_SINK, make_event(type, ctx, **facts))


def _pass_marks_on(records: Iterable[MemoryRecord]) -> None:
    """A run that reads what was written from untrusted content has read untrusted content."""
    if (ctx := current_context()) is not None:
        for record in records:
            if isinstance(sources := record.metadata.get(_UNTRUSTED), list):
                mark_untrusted(ctx.run, map(str, sources))
