"""Asking a port, so that nothing but a clear yes lets a call run."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Awaitable, Callable, Sequence

from agent_adapter._control_flow import is_control_flow
from agent_adapter._logs import log_failure
from agent_adapter.errors import (
    ApprovalAlreadyDecided,
    ApprovalAlreadyUsed,
    ApprovalDenied,
    ApprovalExpired,
    ApprovalPending,
    ApprovalStoreCorrupt,
    ApprovalStoreFull,
    ConfigError,
    ToolUsageError,
    Unavailable,
)
from agent_adapter.runtime._threads import call_off_loop
from agent_adapter.state import failing_closed

from ._ports import ApprovalPort, PreparedApproval
from ._records import ApprovalDecision, ApprovalRequest
from ._store import as_decision

_log = logging.getLogger("agent_adapter.approval")
_Vet = Callable[[ApprovalRequest, ApprovalDecision], Awaitable[None] | None]
_SPEAK_FOR_THEMSELVES = (
    ApprovalPending,
    ApprovalDenied,
    ApprovalAlreadyDecided,
    ApprovalExpired,
    ApprovalStoreCorrupt,
    ApprovalStoreFull,
    ToolUsageError,
    Unavailable,
)


def checked_port(port: ApprovalPort) -> ApprovalPort:
    """Return `port` if it is an approval port.

    Args:
        port: What was given as `approval=`.

    Raises:
        ConfigError: It is not one.
    """
    if isinstance(port, type) or not isinstance(port, ApprovalPort):
        raise ConfigError(
            f"approval must be an approval port, got {type(port).__name__}: wrap a function in "
            "CallbackApproval(fn), and a store in DeferredApproval(store)"
        )
    return port


async def ask(port: ApprovalPort, request: ApprovalRequest) -> ApprovalDecision:
    """Ask a port for its decision.

    Args:
        port: Gets a copy of the request, so it cannot change the call.
        request: The call that waits for a decision.

    Raises:
        Unavailable: The port failed. That is not a denial.
    """
    try:
        return as_decision(await call_off_loop(port.request, request.model_copy(deep=True)))
    except _SPEAK_FOR_THEMSELVES:
        raise
    except Exception as error:
        if is_control_flow(error):
            raise
        log_failure(_log, "the approval port", error)
        failure = f"the approval port failed with {type(error).__name__}, so the call was not run"
        raise Unavailable(failure) from error


async def ask_each(
    port: ApprovalPort, requests: Sequence[ApprovalRequest], *, vet: _Vet | None = None
) -> list[ApprovalDecision]:
    """The port's decision for each request, in order.

    A deferred port gets every request before `ApprovalPending` is raised for the undecided ones.
    No decision is used up until all exist and `vet(request, decision)` has passed each.

    Args:
        port: Who decides.
        requests: The calls that need a decision.
        vet: Gets each request and its decision, and raises to refuse it.

    Raises:
        ApprovalPending: Some requests have no decision yet.
    """
    prepared = port if isinstance(port, PreparedApproval) else None
    decided: list[tuple[ApprovalRequest, ApprovalDecision]] = []
    waiting: list[ApprovalRequest] = []
    for request in requests:
        if prepared is None:
            decided.append((request, await ask(port, request)))
            continue
        with failing_closed("the approval store"):
            record = await prepared.prepare(request)
        if record.decision is None:
            waiting.append(record.request)
        else:
            decided.append((record.request, record.decision))
    if waiting:
        raise ApprovalPending(*waiting)
    for request, decision in decided:
        if vet is not None and inspect.isawaitable(checking := vet(request, decision)):
            await checking
    if prepared is None:
        return [decision for _, decision in decided]
    return [await _use(prepared, request, decision) for request, decision in decided]


async def _use(
    port: PreparedApproval, request: ApprovalRequest, decision: ApprovalDecision
) -> ApprovalDecision:
    with failing_closed("the approval store"):
        if await port.consume(request.approval_id) or not decision.approved:
            return decision
    # A denial, not an error: the decisions before it in the list are already used up.
    return ApprovalDecision(approved=False, reason=ApprovalAlreadyUsed(in_doubt=True).reason)
