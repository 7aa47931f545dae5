"""Running the function itself, under its timeout and retries."""

from __future__ import annotations

import asyncio
import inspect
import logging
from typing import TYPE_CHECKING, Any

from agent_adapter._control_flow import is_control_flow
from agent_adapter._logs import log_failure
from agent_adapter._results import ToolResult
from agent_adapter.errors import AdapterError, ApprovalPending, ToolError, ToolFailed, ToolTimeout
from agent_adapter.runtime._in_place import is_from_signal, is_in_place, to_loop
from agent_adapter.runtime._threads import TOOL_THREADS, call_off_loop
from agent_adapter.tracing import EventType

from .call import Call, Outcome, Ticket
from .results import ended_by

if TYPE_CHECKING:
    from agent_adapter.approval import ApprovalRequest

_log = logging.getLogger("agent_adapter.exec.pipeline")
_PLAIN = frozenset({str, int, float, bool, dict, list, type(None)})
_THREAD_WAIT_S = 60.0


async def attempt(call: Call, ticket: Ticket) -> Outcome:
    """How the function ended. A foreign exception becomes `ToolFailed`, without its text."""
    spec, attempts, is_cut_short = call.spec, 0, True
    try:
        while True:
            attempts, is_cut_short = attempts + 1, True
            try:
                if spec.timeout is not None:
                    value = await _within_timeout(call, ticket, spec.timeout)
                elif spec.is_async:
                    value = await spec.invoke(ticket.bound, call.ctx)
                elif is_in_place():
                    value = spec.invoke(ticket.bound, call.ctx)
                else:
                    value = await TOOL_THREADS.start(spec.invoke, ticket.bound, call.ctx)
                if type(value) not in _PLAIN:
                    value = await _awaited(value)
                break
            except (Exception, SystemExit) as error:
                if is_control_flow(error) or is_from_signal(error):
                    raise
                is_cut_short = isinstance(error, ToolTimeout)
                await _prepare_retry(call, ticket, error, attempts)
        is_cut_short, call.inv.has_returned = False, True
        return Outcome(value if spec.result is None else await _shape(call, value), None, attempts)
    except BaseException as error:
        return ended_by(error, attempts, is_cut_short=is_cut_short)


def may_run_again(call: Call, ticket: Ticket, result: ToolResult) -> bool:
    """Whether a call that failed like this may run once more, when its maker starts over."""
    error = result.exception
    cause = error.__cause__ if isinstance(error, ToolFailed) else error
    cause = ToolTimeout() if result.status == "cancelled" else cause
    return cause is not None and _may_retry(call, ticket, cause, own_calls=1)


async def _prepare_retry(call: Call, ticket: Ticket, error: BaseException, attempts: int) -> None:
    """Wait for the next attempt, or raise what ends the call."""
    if isinstance(error, ExceptionGroup) and (waiting := _waiting_in(error)):
        raise ApprovalPending(*waiting) from None
    asked_s = (error.retry_after or 0.0) if isinstance(error, AdapterError) else 0.0
    is_spent = attempts > call.spec.retries or asked_s > call.setup.backoff.max_s
    if is_spent or not _may_retry(call, ticket, error):
        if isinstance(error, AdapterError):
            raise error
        raise _failed(call, error, attempts) from error
    delay = max(call.setup.backoff.delay(attempts, call.setup.rng()), asked_s)
    kind = error.kind if isinstance(error, AdapterError) else ToolFailed.kind
    _log.debug("attempt %d of tool %r failed", attempts, call.name, exc_info=error)
    call.emit(EventType.TOOL_RETRY, attempt=attempts, delay_s=delay, error_kind=kind)
    await call.setup.sleep(delay)
    call.identity.start_over()


async def _awaited(value: Any) -> Any:
    # A sync decorator around an async function hands back a coroutine.
    while inspect.isawaitable(value):
        await to_loop()
        value = await value
    return value


async def _within_timeout(call: Call, ticket: Ticket, seconds: float) -> Any:
    spec, loop = call.spec, asyncio.get_running_loop()
    has_begun = is_over = False

    def start_clock() -> None:
        nonlocal has_begun
        if not is_over and not deadline.expired():
            has_begun = True
            deadline.reschedule(loop.time() + seconds)

    def invoke() -> Any:
        loop.call_soon_threadsafe(start_clock)  # the wait for a thread is not the tool's time
        return spec.invoke(ticket.bound, call.ctx)

    try:
        async with asyncio.timeout(seconds + _THREAD_WAIT_S * (not spec.is_async)) as deadline:
            if spec.is_async:
                return await _awaited(spec.invoke(ticket.bound, call.ctx))
            return await _awaited(await TOOL_THREADS.start(invoke, is_timed=True))
    except TimeoutError:
        if not deadline.expired():
            raise
    finally:
        is_over = True
    fate = "it may have had an effect" if spec.is_async else "its work may still finish"
    took = (
        f"timed out after {seconds:g} s" if has_begun or spec.is_async else "found no free thread"
    )
    error = ToolTimeout(f"tool {call.name!r} {took}; {fate}", tool=call.name)
    if _writes_once(call, ticket):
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


def _writes_once(call: Call, ticket: Ticket) -> bool:
    return (call.spec.writes or ticket.decision is not None) and not call.spec.idempotent


async def _shape(call: Call, value: Any) -> Any:
    # Outside the retries: the function has succeeded, and must not run again for this.
    assert call.spec.result is not None
    try:
        return await call_off_loop(call.spec.result, value)
    except Exception as error:
        if isinstance(error, AdapterError) or is_control_flow(error):
            raise
        cause = type(error).__name__
        log_failure(_log, f"the result= function of tool {call.name!r}", error)
        message = f"tool {call.name!r} ran, but its result= function failed ({cause})"
        raise ToolFailed(message, tool=call.name, cause_type=cause) from error


def _may_retry(call: Call, ticket: Ticket, error: BaseException, own_calls: int = 0) -> bool:
    if _writes_once(call, ticket):
        # Only the tool itself, and no tool that it called, can say that it had no effect.
        return isinstance(error, ToolError) and error.retryable and error.calls_ended <= own_calls
    return error.retryable if isinstance(error, AdapterError) else isinstance(error, Exception)


def _failed(call: Call, error: BaseException, attempts: int) -> ToolFailed:
    log_failure(_log, f"tool {call.name!r}", error)
    cause, tries = type(error).__name__, f"{attempts} attempt{'s' if attempts > 1 else ''}"
    message = f"tool {call.name!r} failed after {tries} ({cause})"
    return ToolFailed(message, tool=call.name, cause_type=cause)
