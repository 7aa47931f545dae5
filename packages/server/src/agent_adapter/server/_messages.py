"""Requests and responses, apart from any web framework."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from typing import Any

JSON = "application/json"


@dataclass(slots=True)
class RequestInfo:
    """One HTTP request. Header names may be given in any case, and are kept in lower case."""

    method: str
    """Its method, such as "POST"."""
    path: str
    """Below the service's prefix and mount point."""
    headers: Mapping[str, str] = field(repr=False)
    """Its headers."""
    query: Mapping[str, str] = field(repr=False)
    """The parameters of its URL."""
    client: str | None
    """The peer's address."""
    scope: Mapping[str, Any] = field(default_factory=dict, repr=False, kw_only=True)
    """The ASGI scope, with the `session`, `user` or `state` that the host's middleware set."""

    def __post_init__(self) -> None:
        self.headers = {name.lower(): value for name, value in self.headers.items()}


@dataclass(slots=True)
class ServiceResponse:
    """One HTTP response."""

    status: int
    """Its status."""
    body: Any = None
    """JSON data, or the bytes of a page."""
    media_type: str = JSON
    """Its content type."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """Its other headers."""
    stream: AsyncIterator[bytes] | None = None
    """Server-sent events, in place of a body."""
