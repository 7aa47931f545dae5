"""Stage 9: tell the approval store, the ledger, the sinks and the hooks how a call ended."""

from __future__ import annotations

import logging
from contextlib import suppress
from functools import cache
from itertools import count
from time import time
from typing import TYPE_CHECKING, Any

from agent_adapter._logs import log_failure
from agent_adapter._redaction import redact
from agent_adapter.errors import AdapterError, GuardrailBlocked
from agent_adapter.tracing import Event, EventType
from agent_adapter.tracing._sinks import emit_to

from . import _guards
from ._setup import recorder_for

if TYPE_CHECKING:
    from agent_adapter._calls import ToolResult
    from agent_adapter._tools._spec import ToolSpec

    from ._call import Call

_log = logging.getLogger("agent_adapter.exec.pipeline")
_numbers = count()


def announce(call: Call) -> None:
    call.announced = True
    ctx = call.ctx
    if call.has_arguments:
        data = {
            "tool": call.name,
            "kind": call.spec.kind,
            "arguments": call.spec._shown(call.bound.json),
        }
    else:
        data = {"tool": call.name}
    event = Event(
        EventType.TOOL_START, ctx.run_id, call.id, ctx.parent_call_id, time(), data, call.owner
    )
    emit_to(call.sinks, event)


async def record(call: Call, result: ToolResult) -> None:
    call.result = result
    if result.error is not None:
        _guards.after_failure(call, result)
    try:
        if call.decision is not None:
            from ._approval import conclude

            await conclude(call, result)
        if call.ctx._journal is not None:
            with suppress(AdapterError):  # the journal keeps it, and ends the step with it
                await call.ctx._journal.finish(call, result)
    finally:
        cost = report(call, result)
        if call.setup.on_tool_end.steps:
            call.spec = call.spec or _unknown_tool()
            inv = call.inv
            inv.cost_usd = cost
            await call.setup.on_tool_end.notify(inv, result)


def report(call: Call, result: ToolResult) -> float | None:
    """Tell the ledger and the sinks, and return the cost."""
    ctx, setup, error, now, cost = call.ctx, call.setup, result.error, time(), None
    if ctx.ledger is not None and not result.replayed and result.status != "pending":
        record_tool = setup.record_tool
        if record_tool is None or ctx.ledger is not setup.ledger:
            record_tool = recorder_for(ctx.ledger)
        kind = "" if error is None else error.kind
        try:
            cost = record_tool(
                (
                    ctx.run_id,
                    call.owner,
                    call.id,
                    ctx.thread_id,
                    call.name,
                    next(_numbers),
                    now,
                    result.latency_ms,
                    kind,
                    result.cached,
                    result.attempts,
                )
            )
        except Exception as failure:
            log_failure(_log, "the ledger", failure)
    if not call.sinks:
        return cost
    if not call.announced:
        announce(call)
        now = time()
    data = {
        "tool": call.name,
        "status": result.status,
        "latency_ms": result.latency_ms,
        "attempts": result.attempts,
        "cached": result.cached,
        "replayed": result.replayed,
        "cost_usd": cost,
    }
    if error is None:
        kind, value = EventType.TOOL_FINISH, result.value
        is_plain_text = type(value) is str and value.isascii()
        data["result"] = value if is_plain_text else _shown(value)
    else:
        if isinstance(result.exception, GuardrailBlocked) and not result.replayed:
            call.emit(EventType.GUARDRAIL_BLOCKED, **{"reason": "", **error.details})
        kind, data["error_kind"], data["message"] = EventType.TOOL_ERROR, error.kind, error.message
        data["exception"], now = error.exception, time()
    emit_to(call.sinks, Event(kind, ctx.run_id, call.id, ctx.parent_call_id, now, data, call.owner))
    return cost


def _shown(value: Any) -> Any:
    from agent_adapter._encoding import to_jsonable

    return redact(to_jsonable(value))


@cache
def _unknown_tool() -> ToolSpec:
    """What hooks get as the spec of a call that named no registered tool."""
    from agent_adapter._tools._build import build_spec

    return build_spec(lambda: None, name="unknown", description="No such tool.", kind="unknown")
