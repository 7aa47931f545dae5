"""One turn while it runs: what the page sees of it, and its approvals."""

from __future__ import annotations

import asyncio
from typing import Any

from agent_adapter import ApprovalRequest, Decision, Event, Registry
from agent_adapter.errors import ApprovalNotFound
from agent_adapter.runs import run_key

from .._desk import shown
from ._store import Said

_STATUSES = {"approval.requested": "pending", "approval.decided": "running"}


class Turn:
    """It is the turn's approval port, and an event sink for its calls."""

    def __init__(self, run_id: str, owner: str, approval_timeout: float) -> None:
        self.run_id, self.said = run_id, Said(role="assistant", run=run_key(run_id, owner))
        self.deadline: asyncio.Timeout | None = None
        self.task: asyncio.Task[None] | None = None
        self._timeout, self._time_left = approval_timeout, 0.0
        self._asked: dict[str, tuple[ApprovalRequest, asyncio.Future[Decision]]] = {}

    def view(self) -> dict[str, Any]:
        asked = [shown(request) for request, _ in list(self._asked.values())]
        return self.said.model_dump() | {"approvals": asked}

    def add_text(self, piece: str) -> None:
        self.said.text += piece.encode(errors="replace").decode()

    def emit(self, event: Event, /) -> None:
        if event.run_id != self.run_id or not event.type.startswith(("tool.", "approval.")):
            return
        if event.type == "tool.start":
            self.said.calls.append(
                {"id": event.call_id, "tool": event.data["tool"], "status": "running"}
            )
        for call in (call for call in self.said.calls if call["id"] == event.call_id):
            call["status"] = _STATUSES.get(event.type) or event.data.get("status", call["status"])

    async def request(self, request: ApprovalRequest, /) -> Decision:
        assert self.task is not None
        # A sync agent's calls run on another loop, and the page answers on the turn's.
        asking = asyncio.run_coroutine_threadsafe(self._ask(request), self.task.get_loop())
        return await asyncio.wrap_future(asking)

    async def _ask(self, request: ApprovalRequest) -> Decision:
        loop = asyncio.get_running_loop()
        if self.deadline is None:
            return Decision(approved=False, reason="the turn has ended")
        if (due := self.deadline.when()) is not None and not self.deadline.expired():
            self._time_left = due - loop.time()
            self.deadline.reschedule(None)  # the reviewer's time is not the agent's
        answer: asyncio.Future[Decision] = loop.create_future()
        self._asked[request.approval_id] = (request, answer)
        try:
            return await asyncio.wait_for(answer, self._timeout)
        except TimeoutError:
            return Decision(approved=False, reason="nobody answered in time")
        finally:
            del self._asked[request.approval_id]
            if not self._asked and self.deadline is not None and not self.deadline.expired():
                self.deadline.reschedule(loop.time() + self._time_left)

    def answer(self, approval_id: str, decision: Decision, registry: Registry) -> None:
        request, answer = self._asked.get(approval_id, (None, None))
        if request is None or answer is None or answer.done():
            raise ApprovalNotFound("that call no longer waits for a decision")
        if decision.approved and decision.edited_args is not None and request.tool in registry:
            kept = {k: v for k, v in request.arguments.items() if v != request.shown_arguments[k]}
            masked = {
                k: v
                for k, v in kept.items()
                if decision.edited_args.get(k) == request.shown_arguments[k]
            }
            registry.get(request.tool).bind(decision.edited_args | masked)
        answer.set_result(decision)

    def end(self) -> None:
        self.deadline = None
        for _, answer in self._asked.values():
            if not answer.done():
                answer.set_result(Decision(approved=False, reason="the turn has ended"))
