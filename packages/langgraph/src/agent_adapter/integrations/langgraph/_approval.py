"""The approval port that pauses a graph."""

from __future__ import annotations

import hashlib
import json
import os
import secrets
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

from langchain_core.runnables import ensure_config
from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt, interrupt

from agent_adapter import ApprovalDecision, ApprovalRequest, DeferredApproval, MemoryApprovalStore
from agent_adapter.approval import ApprovalRecord, ApprovalStore, Notify, request_digest
from agent_adapter.errors import (
    ApprovalAlreadyDecided,
    ApprovalForbidden,
    ApprovalNotFound,
    ConfigError,
    ToolArgsInvalid,
    ToolUsageError,
)
from agent_adapter.integrations.langchain import INTEGRATION as LANGCHAIN
from agent_adapter.runtime import current_context
from agent_adapter.state import failing_closed

from ._answers import decision_in, is_signed, question, signed_answer
from ._execution import current_execution, current_task

MIN_KEY_BYTES = 16
_VALUES_TAKEN = "langgraph_values_taken"
_NEEDS_MORE = "the last answer is counted, and the call needs another person's approval too"


class LangGraphApproval(DeferredApproval):
    """Pauses the graph with `interrupt()`, until a resume value from `answer` decides the call.

    An answer names one record in the store, which the executor uses up once. Where the store does
    not have that record, the answer decides nothing and the graph asks again.

    Args:
        key: Signs the answers. By default a random one, so only this object can make them.
        store: Keeps requests, decisions and outcomes; by default, in this process's memory.
        notify: As for `DeferredApproval`.
        expires_after_s: Likewise.
        remind_every_s: Likewise.

    Raises:
        ConfigError: The key is too short.
    """

    def __init__(
        self,
        key: bytes | None = None,
        *,
        store: ApprovalStore | None = None,
        notify: Notify | None = None,
        expires_after_s: float | None = None,
        remind_every_s: float | None = None,
    ) -> None:
        if key is not None and not (isinstance(key, bytes) and len(key) >= MIN_KEY_BYTES):
            raise ConfigError(
                f"key must be at least {MIN_KEY_BYTES} bytes, such as secrets.token_bytes(32)"
            )
        store = MemoryApprovalStore() if store is None else store
        super().__init__(
            store, notify=notify, expires_after_s=expires_after_s, remind_every_s=remind_every_s
        )
        self.signing_key = key or secrets.token_bytes(32)

    @classmethod
    def sqlite(
        cls,
        path: str | os.PathLike[str],
        *,
        max_records: int = 10000,
        timeout: float = 5.0,
        notify: Notify | None = None,
        expires_after_s: float | None = None,
        remind_every_s: float | None = None,
        key: bytes | None = None,
    ) -> Self:
        """A port on a `SQLiteApprovalStore` at `path`.

        Args:
            key: Signs the answers. Give every process the same one.
        """
        deferred = DeferredApproval.sqlite(path, max_records=max_records, timeout=timeout)
        return cls(
            key,
            store=deferred.store,
            notify=notify,
            expires_after_s=expires_after_s,
            remind_every_s=remind_every_s,
        )

    def answer(
        self, pause: Interrupt | Mapping[str, Any], decision: ApprovalDecision | bool
    ) -> dict[str, Any]:
        """The value for `Command(resume=...)` that decides one interrupt; join several with `|`.

        Args:
            pause: One of the graph's interrupts, or its `id` and `value` in a mapping.
            decision: The reviewer's answer.

        Raises:
            ToolUsageError: The pause or the decision has the wrong type.
        """
        if isinstance(decision, bool):
            decision = ApprovalDecision(approved=decision)
        if not isinstance(decision, ApprovalDecision):
            got = type(decision).__name__
            raise ToolUsageError(f"a decision is True, False or an ApprovalDecision, got {got}")
        if isinstance(pause, Interrupt):
            pause = {"id": pause.id, "value": pause.value}
        if not isinstance(pause, Mapping) or not {"id", "value"} <= pause.keys():
            raise ToolUsageError('answer takes one interrupt, such as result["__interrupt__"][0]')
        return {pause["id"]: signed_answer(self.signing_key, pause["value"], decision)}

    async def prepare(self, request: ApprovalRequest) -> ApprovalRecord:
        """The call's record, once it is decided. Outside a graph the call is only parked."""
        if not current_task():
            return await super().prepare(request)
        running, place = current_execution(), _place(request)
        parks = running is not None and running.parks
        changes = {"rejoin_key": place}
        if not parks:
            # Under its own id the executor would find it pending, and never come here to pause.
            changes["call_id"] = f"{request.call_id}:{place[:12]}"
        owner = request.caller.owner
        if not (known := await self.store.list(owner=owner, rejoin_key=place, limit=1)):
            known = [await super().prepare(request.model_copy(update=changes))]
        return known[0] if parks else await self.decided(known[0])

    async def decided(self, record: ApprovalRecord) -> ApprovalRecord:
        """Pause until `record` has a decision.

        LangGraph hands a task its resume values by position, so each start of the task takes as
        many as the first did. The node's own interrupts then keep theirs.

        Args:
            record: The stored request.
        """
        approval_id, taken, note = record.approval_id, 0, ""
        while True:
            try:
                value = interrupt(question(record, is_repeat=taken > 0, note=note))
            except GraphInterrupt:
                if (record := await self.store.get(approval_id)).decision is None:
                    raise
                return record
            taken += 1
            note = await self._accept(value, record.request)
            record = await self.store.get(approval_id)
            if record.decision is not None and taken >= record.notes.get(_VALUES_TAKEN, 0):
                await self.store.annotate(approval_id, {_VALUES_TAKEN: taken})
                return record

    async def reopened(self, record: ApprovalRecord) -> None:
        """Pause on a request that has opened again, since the edit that decided it was refused.

        Args:
            record: The stored request.
        """
        if not current_task():
            return
        taken = record.notes.get(_VALUES_TAKEN, 0) + 1
        await self.store.annotate(record.approval_id, {_VALUES_TAKEN: taken})
        while True:  # the task's next start takes any value that is left
            interrupt(question(record, is_repeat=False))

    async def skip_used_answers(self) -> None:
        """Take the resume values that decided this task's call when it last started.

        The executor will find that decision in the store, and the values after it are for the
        tool's own interrupts.
        """
        pad = ensure_config().get("configurable", {}).get("__pregel_scratchpad")
        values = [] if pad is None else pad.resume
        if (answer := next((v for v in values if is_signed(self.signing_key, v)), None)) is None:
            return
        taken = 0
        with failing_closed("the approval store"), suppress(ApprovalNotFound):
            record = await self.store.get(answer["approval_id"])
            taken = 0 if record.decision is None else record.notes.get(_VALUES_TAKEN, 0)
        for _ in range(taken if values.index(answer) < taken <= len(values) else 0):
            interrupt(None)

    async def _accept(self, value: Any, asking: ApprovalRequest) -> str:
        """Store the decision in `value`, which may be for a call that runs beside this one.

        Returns why the request still waits, if the answer was refused or is only one vote.
        """
        if not is_signed(self.signing_key, value):
            return ""
        with suppress(ApprovalNotFound, ApprovalAlreadyDecided):
            record = await self.store.get(value["approval_id"])
            caller = record.request.caller
            if record.args_digest == value["digest"] and caller.owner == asking.caller.owner:
                try:
                    await self.store.decide(record.approval_id, decision_in(value))
                except (ApprovalForbidden, ToolArgsInvalid) as refusal:
                    return str(refusal)  # if raised, each later start would fail on this value
                return _NEEDS_MORE if record.request.approvers else ""
        return ""


def _place(request: ApprovalRequest) -> str:
    """What the call has in common with itself after a restart, when its ids may be new."""
    ctx = current_context()
    config: Any = ctx.extras.get(LANGCHAIN.name) if ctx else None
    has_models_id = bool(config) and LANGCHAIN.bind_context(config).call_id == request.call_id
    name = request.call_id if has_models_id else request.rejoin_key or request.call_id
    running = current_execution()
    repeat = next(running.repeats[name]) if running else 0
    parts = [current_task(), name, repeat, request_digest(request)]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
