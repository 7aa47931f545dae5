"""Callers' subscriptions to an upstream's resources, which outlast its connections."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress

from mcp import Client, MCPError
from mcp.client.subscriptions import SubscriptionLost

from .._client import User
from .line import Line, is_modern, send_raw

Updated = Callable[[str], None]


class Subscriptions:
    def __init__(self) -> None:
        self.by_user: dict[User, dict[str, list[Updated]]] = {}

    def add(self, user: User, uri: str, updated: Updated) -> Callable[[], None]:
        def remove() -> None:
            (own := self.by_user[user])[uri].remove(updated)
            if not own[uri]:
                del own[uri]
            if not own:
                del self.by_user[user]

        self.by_user.setdefault(user, {}).setdefault(uri, []).append(updated)
        return remove

    def deliver(self, user: User, uri: str) -> None:
        for subscribed, listeners in self.by_user.get(user, {}).items():
            if uri == subscribed or uri.startswith(f"{subscribed.rstrip('/')}/"):
                for updated in listeners:
                    updated(uri)

    def are_met(self, line: Line) -> bool:
        return self.by_user.get(line.user, {}).keys() == line.subscribed.keys()

    async def meet(self, line: Line, client: Client, asked: str = "") -> None:
        """Have the connection subscribe to just what is wanted; only `asked` fails aloud."""
        async with line.turn:
            wanted = set(self.by_user.get(line.user, ()))
            for uri in line.subscribed.keys() - wanted:
                if (listening := line.subscribed.pop(uri, None)) is not None:
                    listening.cancel()
                elif not is_modern(client):
                    with suppress(MCPError):
                        await send_raw(client, "resources/unsubscribe", {"uri": uri})
            for uri in wanted - line.subscribed.keys():
                with suppress(*() if uri == asked else (MCPError,)):
                    line.subscribed[uri] = await _subscribe(line, client, uri)


async def _subscribe(line: Line, client: Client, uri: str) -> asyncio.Task[None] | None:
    if not is_modern(client):
        await send_raw(client, "resources/subscribe", {"uri": uri})
        return None
    is_open = asyncio.Event()

    async def listen() -> None:
        try:
            with suppress(MCPError, SubscriptionLost, RuntimeError):
                async with client.listen(resource_subscriptions=[uri]) as events:
                    is_open.set()
                    async for _ in events:  # the line's handler gets each of them too
                        pass
        finally:
            is_open.set()
            if line.subscribed.get(uri) is listening:
                del line.subscribed[uri]

    listening = asyncio.create_task(listen())
    await is_open.wait()
    return listening
