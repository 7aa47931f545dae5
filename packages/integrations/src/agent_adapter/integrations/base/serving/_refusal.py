"""The error for a request that a server will not read further."""

from __future__ import annotations

from agent_adapter.errors import AdapterError


class RequestRefused(AdapterError):
    """A request is turned away.

    Args:
        message: Why. It never repeats the request's content.
        status: The HTTP status.
        kind: The error's stable name.
    """

    kind = "bad-request"

    def __init__(self, message: str, *, status: int = 400, kind: str = "bad-request") -> None:
        super().__init__(message)
        self.status, self.kind = status, kind
