"""Errors as RFC 9457 problems."""

from __future__ import annotations

import math
from typing import Any

from pydantic import BaseModel, ConfigDict

from agent_adapter.authoring import to_jsonable
from agent_adapter.errors import (
    AdapterError,
    ApprovalAlreadyDecided,
    CallsPaused,
    ErrorInfo,
    ModelError,
    RecoveryNeedsDecision,
    StoreUnavailable,
    ToolError,
    Unavailable,
)
from agent_adapter.integrations.base.serving import RequestRefused

from ._messages import ServiceResponse
from ._oauth._refusals import LoginRefused

PROBLEM_MEDIA_TYPE = "application/problem+json"
_STATUSES = {
    "approval-pending": 202,
    "unauthorized": 401,
    "auth-error": 401,
    "forbidden": 403,
    "approval-denied": 403,
    "guardrail-blocked": 403,
    "tool-not-found": 404,
    "approval-not-found": 404,
    "checkpoint-not-found": 404,
    "approval-forbidden": 403,
    "approval-already-decided": 409,
    "recovery-needs-decision": 409,
    "checkpoint-conflict": 409,
    "tool-cancelled": 409,
    "state-forgotten": 409,
    "tool-args-invalid": 422,
    "tool-error": 422,
    "run-limit-exceeded": 429,
    "budget-exceeded": 429,
    "repeated-call": 429,
    "model-rate-limited": 429,
    "circuit-open": 503,
    "audit-unavailable": 503,
    "approval-store-full": 503,
    "tool-timeout": 504,
    "model-timeout": 504,
}
_EXTENSIONS = ("tool", "errors", "approval_id", "in_doubt")


class Problem(BaseModel):
    """An RFC 9457 problem; `kind`, `tool`, `errors` and the like are extra fields."""

    model_config = ConfigDict(extra="allow", frozen=True)

    type: str
    """A URI that names the sort of problem."""
    title: str
    """That sort, in a few words."""
    status: int
    """The HTTP status."""
    detail: str = ""
    """What went wrong this time."""


def problem_for(exc: BaseException) -> Problem:
    """The problem for `exc`; of a foreign exception it tells only the class name.

    Args:
        exc: What ended the request.
    """
    info = ErrorInfo.from_exception(exc)
    kind = ApprovalAlreadyDecided.kind if isinstance(exc, ApprovalAlreadyDecided) else info.kind
    if isinstance(exc, StoreUnavailable) and not isinstance(exc, CallsPaused):
        kind = "store-unavailable"
    extensions = {name: info.details[name] for name in _EXTENSIONS if name in info.details}
    return Problem(
        type=f"urn:agent-adapter:problem:{kind}",
        title=kind.replace("-", " ").capitalize(),
        status=_status_of(exc, kind),
        detail=to_jsonable(info.message),
        **to_jsonable({"kind": kind, "retryable": info.retryable, **extensions}),
    )


def _status_of(error: BaseException, kind: str) -> int:
    if isinstance(error, RequestRefused):
        return error.status
    if isinstance(error, Unavailable):
        return 503
    if isinstance(error, ToolError):  # whatever kind a subclass gives itself
        return 503 if error.retryable else 422
    return _STATUSES.get(kind, 502 if isinstance(error, ModelError) else 500)


def problem_response(error: BaseException, **extensions: Any) -> ServiceResponse:
    problem, headers = problem_for(error), {}
    if isinstance(error, LoginRefused) and error.challenge:
        headers["www-authenticate"] = error.challenge
    elif problem.status == 401:
        headers["www-authenticate"] = "Bearer"
    wait = getattr(error, "retry_after", None) if isinstance(error, AdapterError) else None
    if isinstance(wait, int | float) and math.isfinite(wait):
        headers["retry-after"] = str(max(math.ceil(wait), 0))
    if isinstance(error, RecoveryNeedsDecision):  # the id by which it can be settled
        ids = [request.approval_id for request in error.calls if request.approval_id]
        extensions |= {"approval_id": ids[0]} if ids else {}
    body = problem.model_dump() | extensions
    return ServiceResponse(problem.status, body, PROBLEM_MEDIA_TYPE, headers)


class TryLater(RequestRefused):
    """The same request may succeed in a moment."""

    retryable = True
    retry_after = 1


def in_progress() -> TryLater:
    message = "this call is still running; send the same request again later"
    return TryLater(message, status=409, kind="request-in-progress")
