"""The calls that an agent is running, kept from the hook before them for the hook after them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from agent_adapter.cache import digest
from agent_adapter.exec import Admission
from agent_adapter.state import Delete, Key, Put, Record, StateStore, Write, update, version_of

from ._events import ToolEvent
from ._parts import Parts
from ._tools import SUBJECTS

_KEPT_FOR_S = 86400.0
_MOST_ALIKE = 64


class Running:
    def __init__(self, state: StateStore, event: ToolEvent, parts: Parts) -> None:
        # Gemini CLI gives a call no id, and its user may change the content before it is written.
        subject = SUBJECTS.get(parts.spec.kind)
        alike = [readings[0][subject] if subject else readings[0] for readings in parts.calls]
        call = event.fields.get("tool_use_id") or alike
        self._state, self._key = state, Key("hook-call", digest([event.session, event.tool, call]))

    async def add(self, admissions: Sequence[Admission]) -> None:
        own = [admission.model_dump(mode="json") for admission in admissions]

        def adding(found: Record | None) -> tuple[list[Write], None]:
            return self._writes(found, [*_calls_in(found)[-_MOST_ALIKE:], own]), None

        await update(self._state, [self._key], adding)

    async def take(self) -> list[Admission]:
        """Those of the latest such call, since an earlier one may have been refused unheard."""

        def taking(found: Record | None) -> tuple[list[Write], list[Any]]:
            calls = _calls_in(found)
            return (self._writes(found, calls[:-1]), calls[-1]) if calls else ([], [])

        return [*map(Admission.model_validate, await update(self._state, [self._key], taking))]

    def _writes(self, record: Record | None, calls: list[Any]) -> list[Write]:
        if not calls:
            return [Delete(self._key, version_of(record))]
        return [Put(self._key, {"calls": calls}, version_of(record), ttl=_KEPT_FOR_S)]


def _calls_in(record: Record | None) -> list[Any]:
    return [] if record is None else list(record.body["calls"])
