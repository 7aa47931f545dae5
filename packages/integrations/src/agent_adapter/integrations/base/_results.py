"""What a model is told of a call that gave no value."""

from __future__ import annotations

from typing import Any

from agent_adapter import errors

MODEL_VISIBLE_ERRORS: tuple[type[errors.AdapterError], ...] = (
    errors.ApprovalDenied,
    errors.BudgetExceeded,
    errors.GuardrailBlocked,
    errors.RunLimitExceeded,
    errors.ToolArgsInvalid,
    errors.ToolCancelled,
    errors.ToolError,
    errors.ToolFailed,
    errors.ToolNotFound,
    errors.ToolTimeout,
)
"""The outcomes that a model can act on; the others are for the host to handle."""


def model_visible_error(exc: BaseException) -> dict[str, Any]:
    """`{"error": {"kind", "message"}}`; of a foreign exception, only the class name shows.

    Args:
        exc: What ended a call.
    """
    info = errors.ErrorInfo.from_exception(exc)
    kind = info.kind if isinstance(exc, errors.AdapterError) else errors.ToolFailed.kind
    return {"error": {"kind": kind, "message": info.message}}
