"""The history of an agent tool that waits, kept with the requests that it waits for."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from agent_adapter._logs import log_failure
from agent_adapter._messages import Message
from agent_adapter.state import failing_closed

if TYPE_CHECKING:
    from agent_adapter.approval import ApprovalRequest, ApprovalStore

    from .._call.identity import Identity

_log = logging.getLogger("agent_adapter.exec.pipeline")
_PREFIX = "agent:"


def _is_stored(request: ApprovalRequest) -> bool:
    return bool(request.resume_data.get("screened") or request.kind != "tool")


class Frame:
    """Where one call of an agent tool stands."""

    def __init__(self, call: Identity, store: ApprovalStore) -> None:
        self._call = call
        self._store = store
        self._key = _PREFIX + call.id
        self._kept_with: list[str] = []
        self.messages: list[Message] = []
        self.answer: str | None = None
        self.progress: Any = None
        self._revision = 0

    async def load(self) -> None:
        call = self._call
        with failing_closed("the approval store"):
            records = await self._store.list(run_id=call.run_id, owner=call.owner)
        saved: dict[str, dict[str, dict[str, Any]]] = {}
        for record in records:
            for key, note in record.notes.items():
                if key.startswith(_PREFIX) and note["digest"] == call.digest:
                    saved.setdefault(key, {})[record.request.approval_id] = note
        if self._key not in saved and call.rejoins:
            for key, notes in saved.items():
                if all(note["rejoinable"] and note["answer"] is None for note in notes.values()):
                    self._key = key
        if notes := saved.get(self._key, {}):
            latest = max(notes.values(), key=lambda n: (len(n["messages"]), n.get("revision", 0)))
            self._kept_with = list(notes)
            self.messages = [Message.model_validate(message) for message in latest["messages"]]
            self.answer, self.progress = latest["answer"], latest.get("progress")
            self._revision = latest.get("revision", 0)

    async def park(self, messages: Sequence[Message], requests: Iterable[ApprovalRequest]) -> None:
        # A call in doubt that needed no approval has its record elsewhere.
        stored = [request.approval_id for request in requests if _is_stored(request)]
        with failing_closed("the approval store"):
            await self._save(messages, None, stored or self._kept_with)

    async def keep(self, messages: Sequence[Message], answer: str | None) -> None:
        """Note how far a resumed agent came, so that coming back repeats none of it."""
        try:
            await self._save(messages, answer, self._kept_with)
        except Exception as error:
            log_failure(_log, f"storing the history of agent {self._call.name!r}", error)

    async def _save(
        self, messages: Sequence[Message], answer: str | None, approval_ids: Sequence[str]
    ) -> None:
        if not approval_ids:
            return
        note: dict[str, Any] = {
            "digest": self._call.digest,
            "rejoinable": self._call.rejoins,
            "messages": [m.model_dump(mode="json") for m in messages],
            "answer": answer,
        }
        if self.progress is not None:
            self._revision += 1
            note.update(progress=self.progress, revision=self._revision)
        for approval_id in approval_ids:
            await self._store.annotate(approval_id, {self._key: note})
