"""Turning whatever ended a call into its result."""

from __future__ import annotations

import asyncio
import logging
from typing import TYPE_CHECKING

from agent_adapter._calls import ToolResult, ToolStatus
from agent_adapter._control_flow import is_control_flow
from agent_adapter._logs import log_failure
from agent_adapter.errors import (
    AdapterError,
    ApprovalDenied,
    ApprovalPending,
    ErrorInfo,
    ToolCancelled,
)

if TYPE_CHECKING:
    from ._call import Call

_log = logging.getLogger("agent_adapter.exec.pipeline")


def passes_through(error: BaseException) -> bool:
    """Whether the caller gets `error` itself, and not a result."""
    if isinstance(error, asyncio.CancelledError):
        # Otherwise the tool raised it of its own accord, which fails only that call.
        task = asyncio.current_task()
        return task is None or task.cancelling() > 0
    return not isinstance(error, Exception) or is_control_flow(error)


def result_of(call: Call, raised: BaseException, latency_ms: float) -> ToolResult:
    if isinstance(raised, GeneratorExit):  # the loop is gone, so nothing can be awaited
        raise raised
    error = _ours(call, raised)
    error._ended_a_call = True
    call.result = ToolResult(
        call.id,
        call.name,
        status_of(error),
        error=ErrorInfo.from_exception(error),
        exception=error,
        attempts=call.attempts,
        latency_ms=latency_ms,
        replayed=call.replayed,
    )
    return call.result


def status_of(error: BaseException) -> ToolStatus:
    if isinstance(error, ApprovalPending):
        return "pending"
    if isinstance(error, ApprovalDenied):
        return "denied"
    return "cancelled" if isinstance(error, ToolCancelled) else "error"


def _ours(call: Call, raised: BaseException) -> AdapterError:
    if isinstance(raised, AdapterError):
        return raised
    error: AdapterError
    if not isinstance(raised, Exception) or is_control_flow(raised):
        when = "while it ran; it may have had an effect" if call.attempts else "before it ran"
        error = ToolCancelled(f"tool {call.name!r} was cancelled {when}", tool=call.name)
    else:
        log_failure(_log, f"the call of tool {call.name!r}", raised)
        error = AdapterError(f"the call of tool {call.name!r} failed ({type(raised).__name__})")
    error.__cause__ = raised
    return error
