"""A framework's approval gate: it asks the host's port, and leaves the rest to the executor."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from agent_adapter import ToolCall
from agent_adapter.approval import (
    ApprovalDecision,
    ApprovalRecord,
    ApprovalRequest,
    Approvers,
    PreparedApproval,
    evaluate_confirm,
)
from agent_adapter.authoring import to_text
from agent_adapter.authoring.calls import (
    RUN_NOTE,
    ask,
    call_digest,
    caller_of,
    checked_port,
    id_in,
    id_in_turn,
    is_shadowed,
    prepare_in_turn,
    snapshot,
)
from agent_adapter.errors import AdapterError, ApprovalDenied, ApprovalPending, ToolArgsInvalid
from agent_adapter.exec import Executor, runner_for
from agent_adapter.runtime import new_id
from agent_adapter.state import failing_closed

from ._contexts import asked_digest, call_context, host_context, run_of_its_own, turn_digest
from ._results import model_visible_error
from ._tokens import OneDecision, Token, place_of, tokens

if TYPE_CHECKING:
    from agent_adapter import ToolContext
    from agent_adapter.approval import ApprovalPort

    from ._exported import ExportedTool
    from ._runnable import Arguments


@dataclass(frozen=True, slots=True)
class GateCall:
    """A call at a framework's gate."""

    tool: ExportedTool
    """The tool that is called."""
    arguments: Arguments
    """The call's arguments, as the framework has them."""
    native: ToolContext | None = None
    """Has the ids that the tool will pass to `ExportedTool.run`."""
    turn: str = ""
    """As in `ExportedTool.run`. A gate that pauses needs it, since models reuse call ids."""


@dataclass(frozen=True, slots=True)
class GateAnswer:
    """Whether the gate lets a call go on to the executor, with the model's own arguments."""

    allowed: bool
    """Whether the call goes on."""
    text: str = ""
    """What the model is told of a call that is not allowed."""


_ALLOWED = GateAnswer(True)
_TURN = "turn"
_NAMES_THE_CALL = ("approval_id", "run_id", "call_id", "arguments", "caller", "rejoin_key")
# These tell of a call that has been counted and has passed the hooks, as one at a gate has not.
_OF_THE_CALL = ("screened", "made_as", "place", "agents", "inside", "before_tool", "after_tool")


async def ask_paused(port: ApprovalPort, calls: Sequence[GateCall]) -> list[GateAnswer]:
    """Answer the calls on which a framework has paused, in order.

    Args:
        port: Decides the calls that need approval.
        calls: The calls that wait.

    Raises:
        ApprovalPending: A deferred port has not decided them all. Each has its request by then;
            keep the framework's state, and ask again later.
        Unavailable: The port or its store is down. Nothing is decided, so ask again likewise.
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

    Args:
        port: Decides the calls that need approval.
        call: The call that is about to run.
    """
    try:
        return await _answer(checked_port(port), call, pauses=False)
    except ApprovalPending as pending:
        return _refused(pending)


async def _answer(port: ApprovalPort, call: GateCall, pauses: bool) -> GateAnswer:
    tool, host = call.tool, host_context(call.tool.ctx)
    if pauses:
        host = tool.host_of(call.arguments, call.native.call_id if call.native else "", call.turn)
    ctx = call_context(host, call.native)
    if (request := _request(call, ctx, pauses)) is None:
        return _ALLOWED  # for the executor to say what is wrong with the arguments
    call_id, place = id_in(ctx), place_of(host, call.native, call.turn)
    key = (ctx.owner, call_id, call_digest(tool.name, request.arguments), tool.target)
    turn, record = request.resume_data.get("turn", ""), None
    try:
        if pauses and isinstance(port, PreparedApproval):
            record = await _on_record(port, request, ctx)
        is_gated = record is not None or await _is_gated(call, request, ctx, pauses)
        if pauses and record is None and (wanted := await _wanted(call, ctx, is_gated)):
            request, is_gated = _with_reasons(request, wanted), True
        if not is_gated:
            runner = runner_for(tool.executor)
            spare = (
                port if not pauses and type(runner) is Executor and not runner.approval else None
            )
            # Also with no port, or it would find an earlier turn's.
            if call_id and (spare or tool.spec.confirm is not False):
                tokens.issue(key, Token(spare, place, request.run_id, turn, is_asked=False))
            return _ALLOWED  # if the executor wants an approval after all, it asks for that
        decider = await _decider(port, request, record, pauses)
    except ApprovalPending:
        raise
    except AdapterError as error:
        if pauses and not isinstance(error, ApprovalDenied):
            raise  # nobody has denied it: the run stays paused, for the host to ask again
        if call_id:  # it takes the place of an earlier approval that was never used
            denial = ApprovalDecision(approved=False, reason="the gate has refused this call")
            tokens.issue(key, Token(OneDecision(request, denial), place, request.run_id, turn))
        return _refused(error)
    run_id = request.run_id if record is None else record.request.run_id
    tokens.issue(key, Token(decider, place, run_id, turn, decider is port))
    return _ALLOWED


def _request(call: GateCall, ctx: ToolContext, pauses: bool) -> ApprovalRequest | None:
    """None for a call whose arguments are invalid."""
    tool, call_id = call.tool, id_in(ctx)
    try:
        arguments = tool.spec.bind(sent := tool.own_names(call.arguments)).json
    except ToolArgsInvalid:
        return None
    asked, runner = asked_digest(tool.name, sent), runner_for(tool.executor)
    # A gate that cannot pause sees each call once; one that can has at least the thread to go by.
    reply = call.turn or (ctx.thread_id if pauses else new_id())
    turn = call_id and turn_digest(reply, call_id, asked)
    return ApprovalRequest(
        approval_id=new_id("apr_"),
        run_id=ctx.run_id or (call_id and run_of_its_own("", call_id, turn)),
        call_id=call_id or new_id("call_"),
        tool=tool.name,
        arguments=arguments,
        created_at=time.time(),
        caller=caller_of(ctx),
        # For a tool that is resumed where no gate has told it the turn.
        rejoin_key=f"{call_digest(tool.name, arguments)}:0" if pauses else "",
        resume_data={
            RUN_NOTE: snapshot(ctx.run),
            "secrets": sorted(tool.spec.secret_names(arguments)),
            "shadowed": type(runner) is Executor and is_shadowed(tool.spec, runner.setup),
            "approvers": [asdict(Approvers.of(named))] if (named := tool.spec.approvers) else [],
            "external": tool.is_external,
            "asked": asked,
            "turn": turn,
        },
    )


async def _is_gated(
    call: GateCall, request: ApprovalRequest, ctx: ToolContext, pauses: bool
) -> bool:
    if (rule := call.tool.spec.confirm) is False:
        return pauses  # it had a rule when it paused, and a deploy decides nothing
    made = ToolCall(name=request.tool, arguments=request.arguments, id=ctx.call_id)
    try:
        return await evaluate_confirm(rule, made, ctx)
    except AdapterError:
        return False  # the executor meets the same rule next


async def _wanted(call: GateCall, ctx: ToolContext, is_gated: bool) -> ApprovalRequest | None:
    tool = call.tool
    if is_gated and tool.spec.confirm is not False:
        # The tool's own rule has paused it. Only a policy can add who must approve.
        runner = runner_for(tool.executor)
        if not (isinstance(runner, Executor) and runner.setup.policies):
            return None
    return await tool.wanted_request(tool.own_names(call.arguments), ctx)


def _with_reasons(request: ApprovalRequest, wanted: ApprovalRequest) -> ApprovalRequest:
    """The gate's `request`, with why the rules want it and whom they take as approvers."""
    terms = {name: value for name, value in wanted.resume_data.items() if name not in _OF_THE_CALL}
    data = terms | {
        name: value for name, value in request.resume_data.items() if name != "approvers"
    }
    own = {name: getattr(request, name) for name in _NAMES_THE_CALL}
    return wanted.model_copy(update={**own, "resume_data": data})


async def _on_record(
    port: PreparedApproval, request: ApprovalRequest, ctx: ToolContext
) -> ApprovalRecord | None:
    """The request that the call has already, whatever its tool has come to since."""
    turn, call_id = request.resume_data["turn"], request.call_id
    # Format 1 knew no turns, and made a call's own run from its thread and its digest.
    digest = call_digest(request.tool, request.arguments)
    first_run = ctx.run_id or run_of_its_own(ctx.thread_id, call_id, digest)
    places = [(request.run_id, id_in_turn(call_id, turn)), (request.run_id, call_id)]
    with failing_closed("the approval store"):
        for run_id, id in dict.fromkeys([*places, (first_run, call_id)]):
            if (record := await port.store.find(run_id, id, owner=ctx.owner)) is None:
                continue
            known = record.request.resume_data.get("turn") or record.notes.get(_TURN)
            if known is None and record.args_digest == digest:
                await port.store.annotate(record.approval_id, {_TURN: (known := turn)})
            if known == turn:
                return record
    return None


async def _decider(
    port: ApprovalPort, request: ApprovalRequest, record: ApprovalRecord | None, pauses: bool
) -> ApprovalPort:
    """The port from which the executor gets this call's approval; a denial is raised."""
    if not isinstance(port, PreparedApproval):
        decision = await ask(port, request)
        if decision.approved:
            return OneDecision(request, decision)
    elif not pauses:
        return port
    else:
        with failing_closed("the approval store"):
            if record is None:
                record = await prepare_in_turn(port, request)
            elif record.overdue:
                record = await port.prepare(record.request)
            if record.decision is None:
                raise ApprovalPending(record.request)
            if (decision := record.decision).approved:
                return port
            await port.consume(record.approval_id)  # so that no identical call rejoins it
    raise ApprovalDenied(decision.reason, tool=request.tool)


def _refused(error: AdapterError) -> GateAnswer:
    return GateAnswer(False, to_text(model_visible_error(error)))
