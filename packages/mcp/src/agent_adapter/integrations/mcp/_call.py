"""One `tools/call`: it goes to the executor, and again each time that it has been decided."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import anyio

from agent_adapter import Executor, ToolContext
from agent_adapter.approval import ApprovalDecision, ApprovalRequest, ApprovalStore
from agent_adapter.authoring import log_failure
from agent_adapter.errors import (
    AdapterError,
    ApprovalAlreadyDecided,
    ApprovalNotFound,
    ApprovalPending,
    RecoveryNeedsDecision,
    ToolArgsInvalid,
    ToolNotFound,
)
from agent_adapter.integrations.base import ToolRunner, served_result
from agent_adapter.state import wait_for

from ._forms import decision_in
from ._results import ServedTool, Wire, error_result
from ._tools import RELAYED

Waiter = Callable[[ApprovalRequest], Awaitable[bool]]
"""Waits for a parked call's decision; false leaves the call parked."""

POLL_S = 0.2
_log = logging.getLogger("agent_adapter.mcp")


@dataclass
class Call:
    tool: ServedTool
    arguments: dict[str, Any]
    ctx: ToolContext
    runner: ToolRunner
    asks_client: bool
    """The client's user approves its calls."""
    can_ask: bool = False
    """The client takes elicitations."""
    parked: ApprovalRequest | None = None
    is_back: bool = False
    """An identical call has a request, which this one takes up."""
    current: Callable[[str], ServedTool | None] | None = None
    """Gives a tool as it is now, which after a wait it may no longer be."""
    outcome: Any = None
    """The value or the error, once it has run."""
    _notice: str = ""

    @property
    def store(self) -> ApprovalStore | None:
        return getattr(getattr(self.runner, "approval", None), "store", None)

    async def run(self, wait: Waiter) -> Wire:
        try:
            self.outcome = await self._value(wait)
        except Exception as error:
            if not isinstance(error, AdapterError):
                log_failure(_log, f"the call of tool {self.tool.spec.name!r}", error)
            self.outcome = error
            wire = error_result(error, run_id=self.ctx.run_id, call_id=self.ctx.call_id)
        else:
            is_read = RELAYED in (
                self.tool.spec.targets or ()
            )  # its value goes out in its own form
            wire = {"content": []} if is_read else self.tool.result(self.outcome)
        return self.noticed(wire)

    def noticed(self, wire: Wire) -> Wire:
        if self._notice:
            wire["content"] = [*wire["content"], {"type": "text", "text": self._notice}]
        return wire

    async def _value(self, wait: Waiter) -> Any:
        waited_for = ""
        while True:
            self.parked = None
            try:
                result = await served_result(self.runner, self.tool.spec, self.arguments, self.ctx)
                self._notice = "" if result.edited is None else result.edit_notice
                if result.exception is not None:
                    raise result.exception
            except ApprovalPending as error:
                request = self.parked = error.request
                # The request of a call inside this one has that call's id, not ours.
                call_id = (
                    self.ctx.call_id if request.caller.parent_call_id else request.waiting_call_id
                )
                self.ctx = replace(self.ctx, run_id=request.run_id, call_id=call_id)
                if self.store is None or not await _waited(wait, request):
                    raise
                self._look_again()
                waited_for = request.approval_id
            except RecoveryNeedsDecision as error:
                # A reviewer who resumes the call can get there first; then its outcome is coming.
                racing = [call for call in error.calls if call.approval_id == waited_for]
                if not racing or self.asks_client or not await _waited(wait, racing[0]):
                    raise
                waited_for = ""
            else:
                return result.value

    def _look_again(self) -> None:
        name = self.tool.spec.name
        if (tool := self.current(name) if self.current else self.tool) is None:
            self.parked = None
            raise ToolNotFound("the tool was changed or removed while the call waited", tool=name)
        self.tool = tool

    async def is_decided(self, request: ApprovalRequest) -> bool:
        """Whether making the call again would now get somewhere."""
        assert self.store is not None
        record = await self.store.get(request.approval_id)
        return record.overdue or (record.decision is not None and not record.in_doubt)

    async def hold(self, request: ApprovalRequest, until: Callable[[], float]) -> bool:
        async def answer() -> bool | None:
            if await self.is_decided(request):
                return True
            return None if asyncio.get_running_loop().time() < until() else False

        return await wait_for(answer, every_s=POLL_S)

    def is_for_client(self, request: ApprovalRequest) -> bool:
        """Whether the client's user answers it. A caller is never one of a call's approvers."""
        if request.question is not None:
            return self.can_ask
        return self.asks_client and not request.approvers

    async def take_reply(self, approval_id: str, reply: object) -> bool:
        """Store the client's reply to an elicitation; false if it is no answer."""
        assert self.store is not None
        try:
            request = (await self.store.get(approval_id)).request
            if self.is_for_client(request):
                await self.decide(approval_id, decision_in(reply, request))
        except (ApprovalNotFound, ToolArgsInvalid) as error:
            return isinstance(error, ApprovalNotFound)
        return True

    async def decide(self, approval_id: str, decision: ApprovalDecision) -> None:
        """Store the client's answer. An earlier one stands, and a lost request is made afresh."""
        assert isinstance(self.runner, Executor)
        who = "mcp-client" + (f":{self.ctx.principal.id}" if self.ctx.principal else "")
        with suppress(ApprovalAlreadyDecided, ApprovalNotFound):
            await self.runner.decide(approval_id, decision, decided_by=who)

    async def withdraw(self, approval_id: str) -> None:
        """Nobody should approve, or resume, a call that its caller has given up."""
        if isinstance(self.runner, Executor):
            reason = "the caller cancelled the task"
            await self.decide(approval_id, ApprovalDecision(approved=False, reason=reason))
            await self.runner.withdraw(approval_id, reason=reason)


async def _waited(wait: Waiter, request: ApprovalRequest) -> bool:
    try:
        return await wait(request)
    except Exception as error:
        log_failure(_log, f"waiting for approval {request.approval_id}", error)
        return False


async def stop(*tasks: asyncio.Task[Any]) -> None:
    """Cancel once, and wait. The SDK cancels every await, which would cut clean-up short."""
    if running := [task for task in tasks if task.cancel()]:
        with anyio.CancelScope(shield=True):
            await asyncio.wait(running)
