"""Running the function itself, under its timeout and retries."""

from __future__ import annotations

import asyncio
import inspect
import logging
from typing import TYPE_CHECKING, Any

from agent_adapter._control_flow import is_control_flow
from agent_adapter._logs import log_failure
from agent_adapter.errors import AdapterError, ApprovalPending, ToolError, ToolFailed, ToolTimeout
from agent_adapter.runtime._threads import call_off_loop, in_thread
from agent_adapter.tracing import EventType

if TYPE_CHECKING:
    from agent_adapter.approval import ApprovalRequest

    from ._call import Call

_log = logging.getLogger("agent_adapter.exec.pipeline")
_PLAIN = frozenset({str, int, float, bool, dict, list, type(None)})


async def attempt(call: Call) -> Any:
    """The function's value. A foreign exception becomes `ToolFailed`, without its text."""
    spec = call.spec
    while True:
        call.attempts += 1
        call.cut_short = True
        try:
            if spec.timeout is not None:
                value = await _within_timeout(call, spec.timeout)
            elif spec.is_async:
                value = await spec.invoke(call.bound, call.ctx)
                if type(value) not in _PLAIN:
                    value = await _awaited(value)
            else:
                value = await _invoke(call)
        except (Exception, SystemExit) as error:
            if is_control_flow(error):
                raise
            call.cut_short = isinstance(error, ToolTimeout)
            if isinstance(error, ExceptionGroup) and (waiting := _waiting_in(error)):
                raise ApprovalPending(*waiting) from None
            if call.attempts > spec.retries or not may_retry(call, error):
                if isinstance(error, AdapterError):
                    raise
                raise _failed(call, error) from error
            await _pause(call, error)
            call.inner_calls = None
        else:
            call.cut_short = False
            break
    return value if spec.result is None else await _shape(call, spec.result, value)


async def _invoke(call: Call) -> Any:
    spec = call.spec
    if spec.is_async:
        value = await spec.invoke(call.bound, call.ctx)
    else:
        value = await in_thread(spec.invoke, call.bound, call.ctx)
    return value if type(value) in _PLAIN else await _awaited(value)


async def _awaited(value: Any) -> Any:
    # A sync decorator around an async function hands back a coroutine.
    while inspect.isawaitable(value):
        value = await value
    return value


async def _within_timeout(call: Call, seconds: float) -> Any:
    try:
        async with asyncio.timeout(seconds) as deadline:
            return await _invoke(call)
    except TimeoutError:
        if not deadline.expired():
            raise
    fate = "it may have had an effect" if call.spec.is_async else "its work may still finish"
    error = ToolTimeout(f"tool {call.name!r} timed out after {seconds:g} s; {fate}", tool=call.name)
    if _writes_once(call):
        error.args, error.retryable = (f"{error}, so do not call it again",), False
    raise error


def _waiting_in(group: BaseExceptionGroup[Any]) -> list[ApprovalRequest]:
    """The requests on which the tasks of a tool's `TaskGroup` have parked."""
    waiting: list[ApprovalRequest] = []
    for error in group.exceptions:
        if isinstance(error, BaseExceptionGroup):
            waiting += _waiting_in(error)
        elif isinstance(error, ApprovalPending):
            waiting += error.requests
    return waiting


def _writes_once(call: Call) -> bool:
    writes = call.spec._writes or call.decision is not None
    return writes and not call.spec.idempotent


async def _shape(call: Call, result: Any, value: Any) -> Any:
    # Outside the retries: the function has succeeded, and must not run again for this.
    try:
        return await call_off_loop(result, value)
    except Exception as error:
        if isinstance(error, AdapterError) or is_control_flow(error):
            raise
        cause = type(error).__name__
        log_failure(_log, f"the result= function of tool {call.name!r}", error)
        message = f"tool {call.name!r} ran, but its result= function failed ({cause})"
        raise ToolFailed(message, tool=call.name, cause_type=cause) from error


def may_retry(call: Call, error: BaseException) -> bool:
    if _writes_once(call):
        # Only the tool itself, and no tool that it called, can say that it had no effect.
        return isinstance(error, ToolError) and error.retryable and not error._ended_a_call
    return error.retryable if isinstance(error, AdapterError) else isinstance(error, Exception)


async def _pause(call: Call, error: BaseException) -> None:
    setup = call.setup
    delay = setup.backoff.delay(call.attempts, setup.rng())
    kind = error.kind if isinstance(error, AdapterError) else ToolFailed.kind
    _log.debug("attempt %d of tool %r failed", call.attempts, call.name, exc_info=error)
    call.emit(EventType.TOOL_RETRY, attempt=call.attempts, delay_s=delay, error_kind=kind)
    await setup.sleep(delay)


def _failed(call: Call, error: BaseException) -> ToolFailed:
    log_failure(_log, f"tool {call.name!r}", error)
    cause = type(error).__name__
    attempts = f"{call.attempts} attempt{'s' if call.attempts > 1 else ''}"
    message = f"tool {call.name!r} failed after {attempts} ({cause})"
    return ToolFailed(message, tool=call.name, cause_type=cause)
