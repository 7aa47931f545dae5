"""A question that a running tool puts to its user."""

from __future__ import annotations

import time
from typing import Any

from pydantic import TypeAdapter, ValidationError

from agent_adapter._context import ToolContext
from agent_adapter.approval import ApprovalDecision, ApprovalRequest, CallOutcome, Question
from agent_adapter.approval._asking import ask
from agent_adapter.errors import ApprovalDenied, ApprovalPending, ToolUsageError
from agent_adapter.runtime._ids import new_id
from agent_adapter.state import failing_closed
from agent_adapter.tracing import EventType, emit, make_event

from .._runs.callers import RUN_NOTE, caller_of
from .._runs.standing import snapshot
from .identity import Identity
from .requests import whereabouts

_MOST_TRIES = 5


async def answer_to(ctx: ToolContext, text: str, answer_type: Any) -> Any:
    if ctx.scope is None or (call := ctx.scope.tool_call) is None:
        raise ToolUsageError("ctx.ask works only inside a running tool")
    if call.setup.deferred is not None and not call.spec.may_start_over:
        raise ToolUsageError(
            f"tool {call.name!r} would start over to get its answer, and repeat what it did before "
            "asking: make any such effect a call of another tool, and declare asks=True",
            tool=call.name,
        )
    adapter, asked = TypeAdapter(answer_type), text
    for _ in range(_MOST_TRIES):
        question = Question(text=asked, answer_schema=adapter.json_schema())
        decision = await _decision(call, ctx, request := _request(call, ctx, question))
        if not decision.approved:
            raise ApprovalDenied(decision.reason or "the user gave no answer", tool=request.tool)
        try:
            return adapter.validate_python(decision.answer)
        except ValidationError as error:  # a validator can want more than the schema says
            asked = f"{text} ({'; '.join(fault['msg'] for fault in error.errors())})"
    raise ApprovalDenied("no answer was valid", tool=call.name)


def _request(call: Identity, ctx: ToolContext, question: Question) -> ApprovalRequest:
    arguments = call.made or {}
    data = whereabouts(call) | {
        RUN_NOTE: snapshot(ctx.run, with_holds=False),
        "asker": [call.id, call.turn],
        "secrets": sorted(call.spec.secret_names(arguments)),
    }
    return ApprovalRequest(
        approval_id=new_id("apr_"),
        run_id=ctx.run_id,
        # Another question is another call, so an answer never goes to one that was not shown.
        call_id=call.inner_id(question.model_dump_json())[0],
        tool=call.name,
        arguments=arguments,
        kind="question",
        question=question,
        hint=question.text,
        created_at=time.time(),
        caller=caller_of(ctx),
        resume_data={name: value for name, value in data.items() if value},
    )


async def _decision(call: Identity, ctx: ToolContext, request: ApprovalRequest) -> ApprovalDecision:
    facts: dict[str, Any] = {"tool": request.tool, "approval_id": request.approval_id}
    requested = make_event(EventType.APPROVAL_REQUESTED, ctx, **facts, hint=request.hint)
    if (port := call.setup.deferred) is None:
        if call.setup.approval is None:
            raise ApprovalDenied("no approval port is configured to ask the user", tool=call.name)
        emit(ctx.sink, requested)
        return await ask(call.setup.approval, request)
    with failing_closed("the approval store"):
        record = await port.prepare(request)
        if record.approval_id == request.approval_id:
            emit(ctx.sink, requested)
        if record.decision is None:
            raise ApprovalPending(record.request)
        # The answer stays good: it is the tool's own record that lets the tool run once.
        await port.consume(record.approval_id)
        if record.decision.approved:
            await port.store.finish(record.approval_id, CallOutcome(finished_at=time.time()))
    return record.decision
