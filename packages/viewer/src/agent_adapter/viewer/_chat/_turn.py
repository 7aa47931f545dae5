"""One turn while it runs: what the page sees of it, its calls, and its approvals."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import Any

from agent_adapter import (
    ApprovalRequest,
    Decision,
    DeferredApproval,
    Event,
    Executor,
    MemoryApprovalStore,
    Message,
    ToolCall,
    ToolContext,
)
from agent_adapter.authoring import to_text
from agent_adapter.errors import ApprovalAlreadyDecided
from agent_adapter.exec import untrusted_sources
from agent_adapter.runs import run_key
from agent_adapter.runtime import new_id
from agent_adapter.state import wait_for

from .._reviewing import LocalInbox
from ._store import Said

_STATUSES = {"approval.requested": "pending", "approval.decided": "running"}
_NO_OUTCOME = "it has no recorded outcome, and may have had its effect"


class Turn:
    """It is the turn's approval port, and an event sink for its calls."""

    def __init__(self, executor: Executor, ctx: ToolContext, approval_timeout: float) -> None:
        self.ctx, self.said = ctx, Said(role="assistant", run=run_key(ctx.run_id, ctx.owner))
        self.deadline: asyncio.Timeout | None = None
        self.task: asyncio.Task[None] | None = None
        self._store = MemoryApprovalStore()
        self.inbox = LocalInbox(executor.derive(approval=DeferredApproval(self._store)))
        self._timeout, self._time_left, self._asking = approval_timeout, 0.0, 0
        self._latest: dict[str, tuple[dict[str, str], dict[str, Any]]] = {}
        self._requests: set[str] = set()
        self._outermost: list[dict[str, Any]] = []

    def add_text(self, piece: str) -> None:
        self.said.text += piece.encode(errors="replace").decode()

    def emit(self, event: Event, /) -> None:
        if event.run_id != self.ctx.run_id or not event.type.startswith(("tool.", "approval.")):
            return
        if event.call_id in self._requests:  # the inbox is trying an edit
            return
        if event.type == "tool.start":
            chip = {"id": event.call_id, "tool": event.data["tool"], "status": "running"}
            facts = dict(event.data)
            self.said.calls.append(chip)
            if event.parent_id not in self._latest and facts.get("kind") != "memory":
                self._outermost.append(facts)
            self._latest[event.call_id] = (chip, facts)
        elif event.call_id in self._latest:
            chip, facts = self._latest[event.call_id]
            chip["status"] = _STATUSES.get(event.type) or event.data.get("status", chip["status"])
            if event.type == "approval.requested":
                chip["approval_id"] = event.data["approval_id"]
            elif event.type in ("tool.finish", "tool.error"):
                facts.update(event.data)

    def calls_made(self) -> list[Message]:
        """Its calls and their results, as a model is shown them."""
        messages, marks = [], tuple(sorted(untrusted_sources(self.ctx.run)))
        for facts in self._outermost:
            name, is_ok = facts["tool"], facts.get("status") == "ok"
            call = ToolCall(name=name, arguments=facts.get("arguments", {}), id=new_id("call_"))
            kind = facts.get("error_kind", "tool-cancelled")
            error = {"error": {"kind": kind, "message": facts.get("message", _NO_OUTCOME)}}
            result = Message(
                role="tool",
                name=name,
                tool_call_id=call.id,
                content=to_text(facts["result"] if is_ok else error),
                untrusted=marks,
            )
            failed = result.copy_with(error_kind=kind)
            messages += [Message(role="assistant", tool_calls=(call,)), result if is_ok else failed]
        return messages

    async def request(self, request: ApprovalRequest, /) -> Decision:
        assert self.task is not None
        # A sync agent's calls run on another loop, and the deadline is on the turn's.
        asking = asyncio.run_coroutine_threadsafe(self._ask(request), self.task.get_loop())
        decision = await asyncio.wrap_future(asking)
        if decision.edited_args is not None and request.call_id in self._latest:
            self._latest[request.call_id][1]["arguments"] = request.masked(decision.edited_args)
        return decision

    async def _ask(self, request: ApprovalRequest) -> Decision:
        loop, name = asyncio.get_running_loop(), request.approval_id
        if (deadline := self.deadline) and (due := deadline.when()) and not deadline.expired():
            self._time_left = due - loop.time()
            deadline.reschedule(None)  # the reviewer's time is not the agent's
        # Under its own id, since a model can use a call's id again, and each needs its decision.
        await self._store.create(request.copy_with(call_id=name))
        self._requests.add(name)
        self._asking += 1

        async def is_over() -> bool | None:
            has_decision = (await self._store.get(name)).decision is not None
            return has_decision or self.deadline is None or None

        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(wait_for(is_over, every_s=0.05), self._timeout)
        finally:
            self._asking -= 1
            if not self._asking and self.deadline is not None and not self.deadline.expired():
                self.deadline.reschedule(loop.time() + self._time_left)
            why = "nobody answered in time" if self.deadline else "the turn has ended"
            with suppress(ApprovalAlreadyDecided):
                await self._store.decide(name, Decision(approved=False, reason=why))
        decision = (await self._store.get(name)).decision
        assert decision is not None
        return decision
