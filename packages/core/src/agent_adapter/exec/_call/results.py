"""Turning whatever ended a call into its result."""

from __future__ import annotations

import asyncio
import logging

from agent_adapter._control_flow import is_control_flow
from agent_adapter._logs import log_failure
from agent_adapter._results import ToolResult, ToolStatus
from agent_adapter.errors import AdapterError, ApprovalDenied, ApprovalPending, ToolCancelled
from agent_adapter.runtime._in_place import is_from_signal, is_in_place

from .._runs.trust import mark_untrusted
from .call import Call, Outcome, Ticket

_log = logging.getLogger("agent_adapter.exec.pipeline")


def ended_by(error: BaseException, attempts: int = 0, *, is_cut_short: bool = False) -> Outcome:
    if isinstance(error, GeneratorExit):  # the loop is gone, so nothing can be awaited
        raise error
    return Outcome(None, error, attempts, is_cut_short=is_cut_short)


def passes_through(error: BaseException) -> bool:
    """Whether the caller gets `error` itself, and not a result."""
    if isinstance(error, asyncio.CancelledError):
        # Otherwise the tool raised it of its own accord, which fails only that call.
        if is_in_place():
            return False
        task = asyncio.current_task()
        return task is None or task.cancelling() > 0
    return _is_no_failure(error)


def _is_no_failure(error: BaseException) -> bool:
    return not isinstance(error, Exception) or is_control_flow(error) or is_from_signal(error)


def result_of(call: Call, ticket: Ticket, outcome: Outcome) -> ToolResult:
    value, raised, attempts, is_cached, is_replayed, _, edited = outcome
    identity, latency_ms = call.identity, (call.setup.clock() - call.began) * 1000
    result = ToolResult(
        identity.id, identity.name, "ok", value, None, None, attempts, is_cached, latency_ms
    )
    if raised is not None:
        from agent_adapter.errors import ErrorInfo

        result.exception = error = _ours(call, raised, attempts)
        result.status, result.error = status_of(error), ErrorInfo.from_exception(error)
    if ticket.decision is not None or is_replayed:
        result.replayed, result.edited = is_replayed, edited or _edited(call, ticket)
    if ticket.record is not None and _is_unfinished(call, ticket, outcome, result):
        result.unfinished = ticket.record.request
    if identity.untrusted or (call.route.is_marking and (attempts or is_cached or is_replayed)):
        _note_untrusted(call, result)
    if call.ask.watch is not None:
        call.ask.watch.result = result
    return result


def status_of(error: BaseException) -> ToolStatus:
    """Return the status of a call that ended with an error.

    Args:
        error: What ended it.
    """
    if isinstance(error, ApprovalPending):
        return "pending"
    if isinstance(error, ApprovalDenied):
        return "denied"
    return "cancelled" if isinstance(error, ToolCancelled) else "error"


def _edited(call: Call, ticket: Ticket) -> dict[str, object] | None:
    if ticket.has_started and ticket.decision and ticket.decision.edited_args is not None:
        return call.spec.shown(ticket.bound.json)  # type: ignore[no-any-return]
    return None


def _is_unfinished(call: Call, ticket: Ticket, outcome: Outcome, result: ToolResult) -> bool:
    if result.error is None or ticket.record is None or ticket.record.finished:
        return False
    if outcome.attempts:
        return outcome.is_cut_short and not call.spec.idempotent
    return result.error.retryable


def _note_untrusted(call: Call, result: ToolResult) -> None:
    sources = call.identity.untrusted | ({call.name} if call.route.is_marking else set())
    result.untrusted = tuple(sorted(sources))
    mark_untrusted(call.ctx.run, sources)
    if (parent := call.identity.parent) is not None:
        with call.ctx.run.lock:
            parent.untrusted |= sources


def _ours(call: Call, raised: BaseException, attempts: int) -> AdapterError:
    error: AdapterError
    if isinstance(raised, AdapterError):
        error = raised
    elif _is_no_failure(raised):
        when = "while it ran; it may have had an effect" if attempts else "before it ran"
        error = ToolCancelled(f"tool {call.name!r} was cancelled {when}", tool=call.name)
    else:
        log_failure(_log, f"the call of tool {call.name!r}", raised)
        error = AdapterError(f"the call of tool {call.name!r} failed ({type(raised).__name__})")
    if error is not raised:
        error.__cause__ = raised
    error.calls_ended += 1
    return error
