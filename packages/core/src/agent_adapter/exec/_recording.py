"""Stage 9: tell the approval store, the ledger, the sinks and the hooks how a call ended."""

from __future__ import annotations

import logging
import time
from functools import cache
from typing import TYPE_CHECKING, Any

from agent_adapter._encoding import to_jsonable
from agent_adapter._logs import log_failure
from agent_adapter._redaction import redact
from agent_adapter.errors import GuardrailBlocked
from agent_adapter.runtime._ids import quick_id
from agent_adapter.tracing import Event, EventType, emit

from . import _guards

if TYPE_CHECKING:
    from collections.abc import Callable

    from agent_adapter._calls import ToolResult
    from agent_adapter._tools._spec import ToolSpec
    from agent_adapter.cost import LedgerEntry, LedgerPort

    from ._call import Call

_log = logging.getLogger("agent_adapter.exec.pipeline")


def announce(call: Call) -> None:
    call.announced = True
    data: dict[str, Any] = {"tool": call.name}
    if hasattr(call, "bound"):
        data["kind"], data["arguments"] = call.spec.kind, redact(call.bound.json)
    _emit(call, EventType.TOOL_START, data)


async def record(call: Call, result: ToolResult) -> None:
    call.result = result
    if result.error is not None:
        _guards.after_failure(call, result)
    try:
        if call.decision is not None:
            from ._approval import conclude

            await conclude(call, result)
    finally:
        cost, ledger = None, call.ctx.ledger
        if ledger is not None and result.status != "pending" and not result.replayed:
            cost = _bill(call, result, ledger)
        if call.heard:
            _announce_end(call, result, cost)
        if call.setup.on_tool_end.steps:
            call.spec = call.spec or _unknown_tool()
            inv = call.inv
            inv.cost_usd = cost
            await call.setup.on_tool_end.notify(inv, result)


def _bill(call: Call, result: ToolResult, ledger: LedgerPort) -> float | None:
    ctx, now = call.ctx, time.time()
    try:
        entry = _entry_maker()(
            run_id=ctx.run_id,
            call_id=call.id,
            # Not the call id, which a tool's own entry or a repeat of the call may use too.
            entry_id=quick_id("entry_"),
            owner=ctx.owner,
            thread_id=ctx.thread_id,
            tool=call.name,
            started_at=now - result.latency_ms / 1000,
            ended_at=now,
            latency_ms=result.latency_ms,
            ok=result.error is None,
            error_kind="" if result.error is None else result.error.kind,
            cache_hit=result.cached,
            attempts=result.attempts,
        )
        return (ledger.record(entry) or entry).cost_usd
    except Exception as error:
        log_failure(_log, "the ledger", error)
        return None


def _announce_end(call: Call, result: ToolResult, cost: float | None) -> None:
    if not call.announced:
        announce(call)
    data = {
        "tool": call.name,
        "status": result.status,
        "latency_ms": result.latency_ms,
        "attempts": result.attempts,
        "cached": result.cached,
        "replayed": result.replayed,
        "cost_usd": cost,
    }
    if result.error is None:
        data["result"] = redact(to_jsonable(result.value))
        return _emit(call, EventType.TOOL_FINISH, data)
    if isinstance(blocked := result.exception, GuardrailBlocked) and not result.replayed:
        call.emit(EventType.GUARDRAIL_BLOCKED, stage=blocked.stage, reason=blocked.reason)
    data |= {"error_kind": result.error.kind, "message": result.error.message}
    return _emit(call, EventType.TOOL_ERROR, data)


def _emit(call: Call, type: str, data: dict[str, Any]) -> None:
    ctx = call.ctx
    emit(
        ctx.sink, Event(type, ctx.run_id, call.id, ctx.parent_call_id, time.time(), data, ctx.owner)
    )


@cache
def _entry_maker() -> Callable[..., LedgerEntry]:
    from agent_adapter.cost._entry import tool_entry

    return tool_entry


@cache
def _unknown_tool() -> ToolSpec:
    """What hooks get as the spec of a call that named no registered tool."""
    from agent_adapter._tools._build import build_spec

    return build_spec(lambda: None, name="unknown", description="No such tool.", kind="unknown")
