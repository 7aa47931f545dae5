"""Asking a port, so that anything but a clear yes is a no."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager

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
)
from agent_adapter.runtime._threads import call_off_loop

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
)


def checked_port(port: ApprovalPort) -> ApprovalPort:
    """`port`, if it is one."""
    if isinstance(port, type) or not isinstance(port, ApprovalPort):
        raise ConfigError(
            f"approval must be an approval port, got {type(port).__name__}: wrap a function in "
            "CallbackApproval(fn), and a store in DeferredApproval(store)"
        )
    return port


@contextmanager
def denying_on_failure(what: str, tool: str) -> Iterator[None]:
    """Turn a failure of a port or a store into a denial that withholds its text."""
    try:
        yield
    except _SPEAK_FOR_THEMSELVES:
        raise
    except Exception as error:
        if is_control_flow(error):
            raise
        log_failure(_log, what, error)
        denial = ApprovalDenied(f"{what} failed with {type(error).__name__}", tool=tool)
        denial.retryable = True  # nobody said no, so a durable run can be taken up again
        raise denial from error


async def ask(port: ApprovalPort, request: ApprovalRequest) -> ApprovalDecision:
    """The decision of `port`, which gets a copy: changing it cannot change the call."""
    with denying_on_failure("the approval port", request.tool):
        return as_decision(await call_off_loop(port.request, request.model_copy(deep=True)))


async def ask_each(
    port: ApprovalPort, requests: Sequence[ApprovalRequest], *, vet: _Vet | None = None
) -> list[ApprovalDecision]:
    """The port's decision for each request, in order.

    A deferred port gets every request before `ApprovalPending` is raised for the undecided ones.
    No decision is used up until all exist and `vet(request, decision)` has passed each.
    """
    prepared = port if isinstance(port, PreparedApproval) else None
    decided: list[tuple[ApprovalRequest, ApprovalDecision]] = []
    waiting: list[ApprovalRequest] = []
    for request in requests:
        if prepared is None:
            decided.append((request, await ask(port, request)))
            continue
        with denying_on_failure("the approval store", request.tool):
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
    with denying_on_failure("the approval store", request.tool):
        if await port.consume(request.approval_id) or not decision.approved:
            return decision
    # A denial, not an error: the decisions before it in the list are already used up.
    return ApprovalDecision(approved=False, reason=ApprovalAlreadyUsed(in_doubt=True).reason)
