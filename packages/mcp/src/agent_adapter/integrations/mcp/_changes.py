"""Telling clients that the registry has changed."""

from __future__ import annotations

import asyncio
import operator
from collections.abc import Callable

from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    PromptsListChanged,
    ResourcesListChanged,
    ServerEvent,
    ToolsListChanged,
)
from mcp.types import NotificationParams

from agent_adapter import Registry, ToolSpec

from ._callers import Request

_POLL_S = 0.1
_OF_A_RELAY: dict[str, ServerEvent] = {
    "prompt": PromptsListChanged(),
    "resource": ResourcesListChanged(),
}


class RegistryChanges(InMemorySubscriptionBus):
    """Looks at the registry, which any thread may change, for as long as anyone listens."""

    def __init__(self, registry: Registry) -> None:
        super().__init__()
        self._registry = registry
        self._listening = 0
        self._watcher: asyncio.Task[None] | None = None

    def subscribe(self, listener: Callable[[ServerEvent], None]) -> Callable[[], None]:
        remove = super().subscribe(listener)
        self._listening += 1
        self._watcher = self._watcher or asyncio.create_task(self._watch(list(self._registry)))

        def unsubscribe() -> None:
            remove()
            self._listening -= 1
            if not self._listening and self._watcher is not None:
                self._watcher.cancel()
                self._watcher = None

        return unsubscribe

    async def _watch(self, known: list[ToolSpec]) -> None:
        while True:
            await asyncio.sleep(_POLL_S)
            specs = list(self._registry)
            if len(specs) != len(known) or any(map(operator.is_not, specs, known)):
                kinds, known = {spec.kind for spec in set(specs) ^ set(known)}, specs
                await self.publish(ToolsListChanged())
                for kind in kinds & _OF_A_RELAY.keys():
                    await self.publish(_OF_A_RELAY[kind])

    async def tell_session(self, request: Request, _: NotificationParams) -> None:
        """For the revisions with sessions: it runs from `initialized` until the session ends."""
        changed = asyncio.Event()
        unsubscribe = self.subscribe(lambda _: changed.set())
        try:
            while await changed.wait():
                changed.clear()
                await request.session.send_tool_list_changed()
        finally:
            unsubscribe()
