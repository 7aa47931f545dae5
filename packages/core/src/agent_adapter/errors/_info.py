"""A failure as data."""

from __future__ import annotations

from typing import Any, Self

from pydantic import Field

from agent_adapter._record import Record

from ._base import AdapterError


class ErrorInfo(Record):
    """A JSON-safe description of a failure; it never holds input values."""

    kind: str
    """The error's stable name, such as "tool-timeout"."""
    message: str
    """What went wrong."""
    exception: str = ""
    """The name of the exception's class."""
    retryable: bool = False
    """Whether trying again could help."""
    details: dict[str, Any] = Field(default_factory=dict)
    """The error's own facts, such as its `tool`."""

    @classmethod
    def from_exception(cls, error: BaseException) -> Self:
        """Describe `error`; of a foreign exception, only the class name is kept.

        Args:
            error: What was raised.
        """
        name = type(error).__name__
        if not isinstance(error, AdapterError):
            return cls(kind=AdapterError.kind, message=name, exception=name)
        details = error.facts()
        return cls(
            kind=error.kind,
            message=str(error),
            exception=name,
            retryable=error.retryable,
            details={key: value for key, value in details.items() if value not in (None, "")},
        )
