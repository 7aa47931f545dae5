"""A framework's approval gate: it asks the host's port, and leaves the rest to the executor."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

from agent_adapter.approval import ApprovalDecision, ApprovalRequest, PreparedApproval
from agent_adapter.authoring import to_text
from agent_adapter.authoring.calls import (
    RUN_NOTE,
    ask,
    call_digest,
    caller_of,
    checked_port,
    id_in,
    is_shadowed,
    snapshot,
)
from agent_adapter.errors import AdapterError, ApprovalDenied, ApprovalPending, Unavailable
from agent_adapter.exec import Executor, runner_for
from agent_adapter.runtime import new_id, use_context
from agent_adapter.state import failing_closed

from ._contexts import call_context, run_of_its_own
from ._results import model_visible_error
from ._tokens import OneDecision, Token, tokens

if TYPE_CHECKING:
    from agent_adapter import ToolContext
    from agent_adapter.approval import ApprovalPort

    from ._exported import Arguments, ExportedTool


@dataclass(frozen=True, slots=True)
class GateCall:
    """A call at a gate. `native` has the ids that the tool will pass to `ExportedTool.run`."""

    tool: ExportedTool
    arguments: Arguments
    native: ToolContext | None = None


@dataclass(frozen=True, slots=True)
class GateAnswer:
    """Whether the gate lets a call go on to the executor, with the model's own arguments."""

    allowed: bool
    text: str = ""
    """What the model is told of a call that is not allowed."""


_ALLOWED = GateAnswer(True)


async def ask_paused(port: ApprovalPort, calls: Sequence[GateCall]) -> list[GateAnswer]:
    """Answer the calls on which a framework has paused, in order.

    Raises:
        ApprovalPending: A deferred port has not decided them all. Each has its request by then;
            keep the framework's state, and ask again later.
    """
    answers: list[GateAnswer] = []
    waiting: list[ApprovalRequest] = []
    for call in calls:
        try:
            answers.append(await _answer(checked_port(port), call, pauses=True))
        except ApprovalPending as pending:
            waiting += pending.requests
    if waiting:
        raise ApprovalPending(*waiting)
    return answers


async def ask_inline(port: ApprovalPort, call: GateCall) -> GateAnswer:
    """Answer for a gate that runs just before the tool and cannot pause.

    With a deferred port the call goes on, for the executor to park it.
    """
    try:
        return await _answer(checked_port(port), call, pauses=False)
    except ApprovalPending as pending:
        return _refused(pending)


async def _answer(port: ApprovalPort, call: GateCall, pauses: bool) -> GateAnswer:
    tool = call.tool
    host = tool.host_of(call.arguments, call.native.call_id if call.native else "")
    with nullcontext() if host is None else use_context(host):
        if not await tool.needs_approval(call.arguments, call.native):
            return _ALLOWED  # with no token: if the executor wants one after all, its port decides
    arguments = tool.spec.bind(tool.own_names(call.arguments)).json
    ctx, digest = call_context(host, call.native), call_digest(tool.name, arguments)
    call_id = id_in(ctx)
    run_id = ctx.run_id or (run_of_its_own(ctx.thread_id, call_id, digest) if call_id else "")
    runner = runner_for(tool.executor)
    request = ApprovalRequest(
        approval_id=new_id("apr_"),
        run_id=run_id,
        call_id=call_id or new_id("call_"),
        tool=tool.name,
        arguments=arguments,
        created_at=time.time(),
        caller=caller_of(ctx),
        resume_data={
            RUN_NOTE: snapshot(ctx.run),
            "secrets": sorted(tool.spec.secret_names(arguments)),
            "shadowed": type(runner) is Executor and is_shadowed(tool.spec, runner.setup),
        },
    )
    key, is_named = (ctx.owner, call_id, digest, tool.target), bool(host and host.run_id)
    try:
        decider = await _decider(port, request, pauses)
    except ApprovalPending:
        raise
    except AdapterError as error:
        if pauses and isinstance(error, Unavailable):
            raise  # the run stays paused, for the host to ask again
        if call_id:  # it takes the place of an earlier approval that was never used
            denial = ApprovalDecision(approved=False, reason="the gate has refused this call")
            tokens.issue(key, Token(OneDecision(request, denial), run_id, False, is_named))
        return _refused(error)
    tokens.issue(key, Token(decider, run_id, decider is port, is_named))
    return _ALLOWED


async def _decider(port: ApprovalPort, request: ApprovalRequest, pauses: bool) -> ApprovalPort:
    """The port from which the executor gets this call's approval; a denial is raised."""
    if not isinstance(port, PreparedApproval):
        decision = await ask(port, request)
        if decision.approved:
            return OneDecision(request, decision)
    elif not pauses:
        return port
    else:
        with failing_closed("the approval store"):
            record = await port.prepare(request)
        if record.decision is None:
            raise ApprovalPending(record.request)
        if (decision := record.decision).approved:
            return port
    raise ApprovalDenied(decision.reason, tool=request.tool)


def _refused(error: AdapterError) -> GateAnswer:
    return GateAnswer(False, to_text(model_visible_error(error)))
