"""Parked calls out as interrupts, and the client's answers in."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from ag_ui.core import Interrupt, ResumeEntry, RunAgentInput

from agent_adapter import (
    ApprovalRequest,
    Decision,
    Executor,
    Message,
    ToolCall,
)
from agent_adapter.approval import ApprovalPort, PreparedApproval, ask_each
from agent_adapter.errors import (
    ApprovalAlreadyDecided,
    ApprovalDenied,
    ApprovalNotFound,
    ApprovalStoreFull,
    StoreUnavailable,
)
from agent_adapter.integrations.base import WaitingRoom
from agent_adapter.runtime import new_id, uncancelled

from ._input import AGUIInputInvalid
from ._interrupts import InterruptTable, PendingCall
from ._run import AGUIRun

_DECLINED = "the user declined"


@dataclass(frozen=True, slots=True)
class _Answer:
    agrees: bool
    edited: dict[str, Any] | None = None
    value: Any = None
    """The answer to a tool's question."""


class Approvals:
    """A deferred port parks calls itself. For any other they park here, until it is asked."""

    def __init__(
        self, executor: Executor, port: ApprovalPort | None, table: InterruptTable
    ) -> None:
        self.executor = executor = executor.derive(approval=port)
        self._table = table if executor.state is None else table.on(executor.state)
        self._asked: ApprovalPort | None = None
        port = self.executor.approval
        if port is not None and not isinstance(port, PreparedApproval):
            waiting_room = WaitingRoom(None, table.ttl).port_for(executor)
            self._asked, self.executor = port, executor.derive(approval=waiting_room)

    async def interrupts(self, run: AGUIRun) -> list[Interrupt]:
        """Open an interrupt for each call that `run` parked."""
        parked = list(run.watcher.parked.values())
        turn = run.turn or _turn_of([request for request, _ in parked])
        calls = [
            PendingCall(
                new_id("int_"),
                run.input.thread_id,
                run.principal,
                run.ctx.run_id,
                outer_id,
                request.tool,
                request.shown_arguments,
                request.approval_id,
                request.expires_at or 0.0,
                turn=turn,
                is_question=request.question is not None,
            )
            for request, outer_id in parked
        ]
        try:
            opened = await self._table.add(calls)
        except ApprovalStoreFull as full:
            for call in calls:  # nobody could go on with them
                await self._deny(call.approval_id, str(full), "")
            raise
        return [self._interrupt(call, r) for call, (r, _) in zip(opened, parked, strict=True)]

    async def answer(self, run_input: RunAgentInput, principal: str) -> list[PendingCall]:
        """Store what the request's `resume` leads to; on a fault its interrupts stay open."""
        if not (entries := run_input.resume):
            return []
        ids = [entry.interrupt_id for entry in entries]
        calls = await self._table.take(ids, thread_id=run_input.thread_id, principal=principal)
        try:
            answers = [self._read(entry, call) for entry, call in zip(entries, calls, strict=True)]
            if len({call.run_id for call in calls}) > 1:
                raise AGUIInputInvalid("resume answers interrupts of several runs; send each alone")
            for call, answer in zip(calls, answers, strict=True):
                if not answer.agrees:
                    await self._deny(call.approval_id, _DECLINED, principal)
                elif call.is_question:
                    with suppress(ApprovalAlreadyDecided):  # by a resume that then failed
                        given = Decision(approved=True, answer=answer.value)
                        await self.executor.decide(call.approval_id, given, decided_by=principal)
                elif self._asked is not None:
                    await self._ask(self._asked, call, answer)
        except BaseException:
            await self.reopen(calls)
            raise
        return calls

    async def reopen(self, calls: Sequence[PendingCall]) -> None:
        """Let the client answer these again, since its answer did not take the run further."""
        for _, paused in groupby(calls, lambda call: call.turn):
            with suppress(ApprovalStoreFull, StoreUnavailable):
                await uncancelled(self._table.add(list(paused)))

    def _read(self, entry: ResumeEntry, call: PendingCall) -> _Answer:
        if entry.status == "cancelled":
            return _Answer(False)
        if call.is_question:
            return _Answer(True, value=entry.payload)
        payload = entry.payload if isinstance(entry.payload, dict) else {"approved": entry.payload}
        agrees, edited = payload.get("approved"), payload.get("editedArgs")
        if not isinstance(agrees, bool) or not isinstance(edited, dict | None):
            raise AGUIInputInvalid(
                'the payload of a resolved interrupt is {"approved": true} or {"approved": false}, '
                'and any "editedArgs" is an object'
            )
        # An edit that went unread would leave the call to run as it was.
        if agrees and payload.keys() - {"approved", "editedArgs"}:
            raise AGUIInputInvalid('a payload has no keys but "approved" and "editedArgs"')
        if agrees and edited is not None and self._asked is None:
            raise AGUIInputInvalid("this call is with a reviewer, and only they can edit it")
        return _Answer(agrees, edited)

    async def _deny(self, approval_id: str, reason: str, by: str) -> None:
        denial = Decision(approved=False, reason=reason)
        with suppress(ApprovalNotFound):
            try:
                await self.executor.decide(approval_id, denial, decided_by=by)
            except ApprovalAlreadyDecided:
                await self.executor.withdraw(approval_id, reason=reason, decided_by=by)

    async def _ask(self, port: ApprovalPort, call: PendingCall, answer: _Answer) -> None:
        assert isinstance(self.executor.approval, PreparedApproval)
        record = await self.executor.approval.store.get(call.approval_id)
        if record.decision is not None:  # an earlier resume failed on another of its answers
            if answer.edited not in (None, record.decision.edited_args):
                raise AGUIInputInvalid("this call is decided, and can no longer be edited")
            return
        request = record.request
        said = {"principal": call.principal, "edited": answer.edited is not None}
        shown: dict[str, Any] = {"metadata": {**request.metadata, "ag_ui": said}}
        if answer.edited is not None:
            shown["arguments"] = answer.edited
        try:
            (decision,) = await ask_each(port, [request.model_copy(update=shown)])
        except ApprovalDenied as denial:
            decision = Decision(approved=False, reason=denial.reason)
        if decision.approved and decision.edited_args is None:
            decision = decision.model_copy(update={"edited_args": answer.edited})
        await self.executor.decide(call.approval_id, decision)

    def _interrupt(self, call: PendingCall, request: ApprovalRequest) -> Interrupt:
        if (question := request.question) is not None:
            reason, message, schema = "input_required", question.text, question.answer_schema
        else:
            fields: dict[str, Any] = {"approved": {"type": "boolean"}}
            if self._asked is not None:
                fields["editedArgs"] = {"type": "object"}
            said = f"Run {call.tool}?" if self._asked else f"{call.tool} waits for a reviewer."
            reason, message = "tool_call", f"{said} ({request.hint})" if request.hint else said
            schema = {"type": "object", "properties": fields, "required": ["approved"]}
        return Interrupt(
            id=call.interrupt_id,
            reason=reason,
            message=message,
            tool_call_id=call.call_id,
            response_schema=schema,
            expires_at=datetime.fromtimestamp(call.expires_at, UTC).isoformat(timespec="seconds"),
            metadata={
                "tool": call.tool,
                "arguments": call.arguments,
                "approvalId": call.approval_id,
            },
        )


def _turn_of(requests: Sequence[ApprovalRequest]) -> tuple[Message, ...]:
    """The paused turn of an agent that kept no history of its own."""
    outer = [request for request in requests if not request.caller.parent_call_id]
    calls = tuple(ToolCall(name=r.tool, arguments=r.arguments, id=r.waiting_call_id) for r in outer)
    return (Message(role="assistant", tool_calls=calls),) if calls else ()
