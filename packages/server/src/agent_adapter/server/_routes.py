"""Finding the handler of a request."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

from starlette.routing import compile_path

from agent_adapter import Principal

from ._messages import RequestInfo, ServiceResponse


@dataclass(slots=True)
class Asked:
    """A request from a known caller."""

    request: RequestInfo
    principal: Principal
    name: str
    """The tool, run or approval in the path."""
    body: bytes


Handler = Callable[[Asked], Awaitable[ServiceResponse]]


class Route(NamedTuple):
    template: str
    method: str
    handler: Handler
    is_public: bool = False


class Router:
    def __init__(self, *routes: Route) -> None:
        self._routes = [(compile_path(route.template)[0], route) for route in routes]

    def find(self, path: str) -> tuple[Route, str] | None:
        for pattern, route in self._routes:
            if found := pattern.fullmatch(path):
                return route, found[1] if pattern.groups else ""
        return None
