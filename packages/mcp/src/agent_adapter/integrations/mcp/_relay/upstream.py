"""A server behind a relay."""

from __future__ import annotations

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self
from weakref import WeakKeyDictionary

import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.subscriptions import SubscriptionLost
from mcp.shared.inbound import mcp_param_headers, x_mcp_header_map
from mcp.types import LOG_LEVEL_META_KEY, METHOD_NOT_FOUND, RootsListChangedNotification, Tool

from agent_adapter import ToolContext
from agent_adapter.authoring import checks_types
from agent_adapter.errors import IntegrationError, ToolError
from agent_adapter.state import wait_for

from .._client import HOST, MAX_RESPONSE_BYTES, Credentials, ManagedClient, User, user_for
from .._connection import Connection
from .._listing import MAX_PAGES, list_mcp_tools
from .._results import Wire
from .._transports import not_sent
from .audience import Audience, Relay
from .line import Line, is_modern, send_raw
from .peer import LEVELS, Peer
from .screening import Screen
from .subscribing import Subscriptions, Updated

_ROOM_WITHIN_S = 30.0
_MAX_ROUNDS = 100
_MAX_LINKS = 10_000
_SWEEP_S = 1.0
_RETRY_S = 5.0


@checks_types
class Upstream(ManagedClient):
    """An unopened client, like `mcp_client`'s, for a server whose every feature is passed on.

    Register its tools with `import_mcp`, and the rest with `relayed_prompt` and
    `relayed_resources`. A pinned tool is compared with the server's list on a new connection,
    after `list_changed`, every `relist_s`, and before an approved call.

    Args:
        target: An http(s) URL, or a program.
        relay: The one that the server in front has.
        headers: Sent with each HTTP request.
        auth: Signs each HTTP request.
        credentials: As for `import_mcp`; it covers resources and prompts too.
        sse: The URL has the older HTTP+SSE transport.
        asks: What the server may ask of clients: "elicitation", "sampling" and "roots".
        shared: All callers use one connection, on which the server can ask or tell them nothing.
        max_connections: Of callers' own. The longest idle gives way, or else a call waits.
        max_response_bytes: As for `mcp_client`.
        idle_s: When a caller's idle connection is closed.
        relist_s: How long a connection's list of tools is trusted.
        on_change: Called when the server says that a list has changed.
    """

    def __init__(
        self,
        target: str | StdioServerParameters,
        *,
        relay: Relay | None = None,
        headers: Mapping[str, str] | None = None,
        auth: httpx2.Auth | None = None,
        credentials: Credentials | None = None,
        sse: bool = False,
        asks: Iterable[str] = ("elicitation",),
        shared: bool = False,
        max_connections: int = 100,
        max_response_bytes: int = MAX_RESPONSE_BYTES,
        idle_s: float = 900.0,
        relist_s: float = 15.0,
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        options = {"mode": "legacy"} if sse else {}
        # One more, for the connection that lists.
        super().__init__(
            target, headers, auth, sse, max_connections + 1, max_response_bytes, options
        )
        self.credentials, self.relist_s = credentials, relist_s
        self._audience: Audience = (relay or Relay()).audience
        self._asks, self._is_shared = frozenset(() if shared else asks), shared
        self._idle_s, self._on_change = idle_s, on_change
        self._lines: WeakKeyDictionary[Connection, Line] = WeakKeyDictionary()
        self._subscriptions, self._admitting = Subscriptions(), asyncio.Lock()
        self._changed_at = 0.0
        self._direct = None
        if isinstance(target, str):
            from .direct import Direct  # its library is slow to import

            self._direct = Direct(target, max_response_bytes)
        self._chores: list[asyncio.Task[None]] = []
        self.links: OrderedDict[tuple[str, str], None] = OrderedDict()
        """The callers who were lately given a resource's URI, and the URI."""

    async def __aenter__(self) -> Self:
        await super().__aenter__()
        self._chores = list(map(asyncio.create_task, (self._sweep(), self._follow_changes())))
        return self

    async def __aexit__(self, exc_type: object, exc_val: object, exc_tb: object) -> None:
        for chore in self._chores:
            chore.cancel()
        await super().__aexit__(exc_type, exc_val, exc_tb)
        if self._direct is not None:
            await self._direct.close()

    @property
    def is_busy(self) -> bool:
        """Whether a request is on its way."""
        return self._admitting.locked() or any(it.users for it in self._connections)

    async def listed(self, kind: str, ctx: ToolContext | None = None) -> list[Wire]:
        """Its "prompts", "resources" or "resourceTemplates", as `ctx`'s caller would see them.

        Args:
            kind: Which of the three lists.
            ctx: The run and the caller.

        Raises:
            IntegrationError: The server does not give the list.
        """
        method = "resources/templates/list" if kind == "resourceTemplates" else f"{kind}/list"

        async def pages(client: Client) -> list[Wire]:
            found: list[Wire] = []
            cursors: list[str] = []
            if getattr(client.server_capabilities, method.partition("/")[0]) is None:
                return found
            while len(cursors) == len(set(cursors)) < MAX_PAGES:
                page = await send_raw(client, method, {"cursor": cursors[-1]} if cursors else {})
                found += page[kind]
                if not page.get("nextCursor"):
                    break
                cursors.append(page["nextCursor"])
            return found

        user = HOST if ctx is None else await self._user(ctx, self.credentials)
        # A list is not worth a new process, which would have nothing of this caller's yet.
        is_own = user in self._by_user or self.credentials is not None
        try:
            return await self.send(pages, user if is_own else HOST, repeatable=True)
        except MCPError as error:
            if error.code == METHOD_NOT_FOUND:
                return []
            raise IntegrationError(f"cannot list the MCP server's {kind}: {error}") from error

    async def request(
        self,
        method: str,
        params: Wire,
        ctx: ToolContext,
        *,
        repeatable: bool = True,
        pinned: Tool | None = None,
        credentials: Credentials | None = None,
    ) -> Wire:
        """The server's result, once the caller's client has answered any questions.

        Args:
            method: The MCP method.
            params: Its parameters.
            ctx: The run and the caller.
            repeatable: Whether sending it twice is harmless.
            pinned: The definition that the tool must still have.
            credentials: Gives the caller's own headers or auth.
        """
        peer, user = Peer.of(ctx), await self._user(ctx, credentials or self.credentials)
        screen = Screen.of(ctx)

        async def report(progress: float, total: float | None, message: str | None) -> None:
            ctx.progress(progress, total, message or "")

        async def work(connection: Connection) -> Wire:
            with (line := self._line(user, connection)).serving(peer, screen):
                client = await connection.opened()
                if pinned is not None:
                    await self._check(line, client, pinned, ctx.approval is not None)
                sent = params | await _log_level(line, client, peer)
                more = await _answers_sent_ahead(peer, screen) if is_modern(client) else {}
                progress = report if peer is None or peer.wants_progress else None
                for _ in range(_MAX_ROUNDS):
                    result = None
                    if pinned and progress is None and "_meta" not in sent:
                        result = await self._call_directly(line, client, pinned, sent | more)
                    if result is None:
                        result = await send_raw(client, method, sent | more, progress)
                    if result.pop("resultType", None) != "input_required":
                        return result
                    more = await _next_round(line, peer, result, screen)
                raise ToolError(f"the server asked more than {_MAX_ROUNDS} rounds of questions")

        result = await self.on_connection(work, user, repeatable)
        self._note_links(ctx.owner, result)
        return result

    async def _call_directly(
        self, line: Line, client: Client, tool: Tool, params: Wire
    ) -> Wire | None:
        user, direct = line.user, self._direct
        is_signed = user.auth is not None or (user.values is None and self._auth is not None)
        if direct is None or not direct.is_usable or is_signed or not is_modern(client):
            return None
        headers = dict((self._headers or {}) if user.values is None else user.values)
        headers |= mcp_param_headers(x_mcp_header_map(tool.input_schema), params["arguments"])
        return await direct.call_tool(params, client.protocol_version, line.asks, headers)

    async def subscribe(self, uri: str, ctx: ToolContext, updated: Updated) -> Callable[[], None]:
        """Have `updated` called with the URI on each change; it gives what ends that.

        Args:
            uri: The resource's URI.
            ctx: The run and the caller.
            updated: Gets that URI.
        """
        user = await self._user(ctx, self.credentials)
        remove = self._subscriptions.add(user, uri, updated)
        try:
            await self._meet_subscriptions(user, uri)
        except BaseException:
            remove()
            raise
        return remove

    async def roots_changed(self, owner: str) -> None:
        """Tell this caller's connections that their roots have changed.

        Args:
            owner: The caller, as `ToolContext.owner` names it.
        """
        for connection, line in list(self._lines.items()):
            client = None if connection.is_spent else connection.client
            if client and line.owner == owner and "roots" in line.asks and not is_modern(client):
                with suppress(MCPError):
                    await client.session.send_notification(RootsListChangedNotification())

    async def _user(self, ctx: ToolContext, credentials: Credentials | None) -> User:
        user = await user_for(ctx, credentials, self.server)
        # A program may hold a port or a file, so one person at a desktop gets only one.
        is_alone = user == HOST and not isinstance(self.server, str)
        if is_alone or (self._is_shared and credentials is None):
            return HOST
        peer = Peer.of(ctx)
        return replace(user, asks=self._asks & peer.asks if peer else frozenset())

    def _line(self, user: User, connection: Connection) -> Line:
        if (line := self._lines.get(connection)) is None:
            is_common = user == HOST and (self._is_shared or isinstance(self.server, str))
            asks = self._asks if user.asks is None else user.asks
            owner = None if is_common else user.owner
            line = self._lines[connection] = Line(user, owner, asks, self._audience, self._heard)
        return line

    def _options_for(self, user: User, connection: Connection) -> dict[str, Any]:
        return self._options | {"cache": None} | self._line(user, connection).callbacks()

    async def _check(self, line: Line, client: Client, tool: Tool, is_approved: bool) -> None:
        now = time.monotonic()
        is_fresh = line.listed_at > max(line.changed_at, self._changed_at, now - self.relist_s)
        if is_approved or not is_fresh or line.tools.get(tool.name) != tool:
            try:
                line.tools, line.listed_at = await list_mcp_tools(client), now
            except IntegrationError as error:
                raise not_sent(str(error)) from error
            if line.tools.get(tool.name) != tool:
                self._on_change()
                changed = "the call was not sent: the server has changed or removed this tool"
                raise ToolError(changed, tool=tool.name)

    def _heard(self, line: Line, method: str, params: Wire) -> None:
        if method == "notifications/resources/updated":
            return self._subscriptions.deliver(line.user, params["uri"])
        if method == "notifications/resources/list_changed":
            self._audience.tell(None if line.user == HOST else line.owner, method, {})
        else:
            line.changed_at = time.monotonic()
        if line.user == HOST:
            self._changed_at = max(self._changed_at, line.changed_at)
            self._on_change()
        return None

    def _note_links(self, owner: str, result: Wire) -> None:
        messages = (message["content"] for message in result.get("messages", ()))
        for block in (*result.get("content", ()), *messages):
            if uri := block.get("resource", block).get("uri"):
                self.links[owner, uri] = None
                if len(self.links) > _MAX_LINKS:
                    self.links.popitem(last=False)

    def _is_open_for(self, user: User) -> bool:
        return user in self._by_user and not self._by_user[user].is_spent

    def _has_room(self) -> bool:
        return len(self._connections) - self._is_open_for(HOST) < self._max_connections - 1

    async def _admit(self, user: User) -> None:
        """A process counts until it has ended, so the bound holds at every moment."""

        async def is_admitted() -> bool | None:
            if self._is_open_for(user) or self._has_room() or self.loop is None:
                return True
            if not any(it.is_spent and not it.users for it in self._connections):
                idle = (key for key, it in self._by_user.items() if key != HOST and not it.users)
                subscribers = self._subscriptions.by_user
                if (last := min(idle, key=subscribers.__contains__, default=None)) is not None:
                    self._by_user.pop(last).close()
            return None

        if user == HOST or self._is_open_for(user):
            return
        try:
            async with asyncio.timeout(_ROOM_WITHIN_S), self._admitting:
                await wait_for(is_admitted, every_s=0.02)
        except TimeoutError:
            raise not_sent(f"all {self._max_connections - 1} connections stayed busy") from None

    def _make_room(self) -> None:
        """`_admit` has."""

    async def _meet_subscriptions(self, user: User, asked: str = "") -> None:
        async def work(connection: Connection) -> None:
            line = self._line(user, connection)
            with line.serving(None):
                await self._subscriptions.meet(line, await connection.opened(), asked)

        await self.on_connection(work, user, repeatable=True)

    async def _sweep(self) -> None:
        """Close idle connections, and subscribe again on those that have replaced others."""
        while True:
            await asyncio.sleep(min(_SWEEP_S, self._idle_s))
            subscribers = self._subscriptions.by_user
            unmet = {user for user in subscribers if not self._is_open_for(user)}
            for user, connection in list(self._by_user.items()):
                line = self._line(user, connection)
                is_idle = not connection.users and time.monotonic() - line.used_at > self._idle_s
                if connection.is_spent or (is_idle and user != HOST and user not in subscribers):
                    self._by_user.pop(user).retire()
                elif not self._subscriptions.are_met(line):
                    unmet.add(user)
            for user in unmet:
                if self._is_open_for(user) or self._has_room():
                    with suppress(MCPError, TimeoutError):
                        await asyncio.wait_for(self._meet_subscriptions(user), _RETRY_S)

    async def _follow_changes(self) -> None:
        """Since 2026-07-28 a server tells of changes only those who listen."""
        while True:
            host = self._by_user.get(HOST)
            if host and not host.is_spent and (client := host.client) and is_modern(client):
                with suppress(MCPError, SubscriptionLost, RuntimeError):
                    async with client.listen(
                        tools_list_changed=True,
                        prompts_list_changed=True,
                        resources_list_changed=True,
                    ) as events:
                        try:
                            async for _ in events:  # the line's handler gets each of them too
                                pass
                        finally:  # it may have restarted with other tools
                            self._changed_at = time.monotonic()
            await asyncio.sleep(_RETRY_S)


async def _log_level(line: Line, client: Client, peer: Peer | None) -> Wire:
    """Have the server send the log messages that the client wants; it gives any params for that."""
    if peer is None or peer.level is None or line.owner is None:
        return {}
    if is_modern(client):
        return {"_meta": {LOG_LEVEL_META_KEY: peer.level}}
    is_set = line.level and LEVELS.index(line.level) <= LEVELS.index(peer.level)
    if not is_set and client.server_capabilities.logging is not None:
        line.level = peer.level
        with suppress(MCPError):
            await send_raw(client, "logging/setLevel", {"level": peer.level})
    return {}


async def _answers_sent_ahead(peer: Peer | None, screen: Screen) -> Wire:
    if not (answers := (peer.request.params or {}).get("inputResponses") if peer else None):
        return {}
    return {"inputResponses": {key: await screen.answer(it) for key, it in answers.items()}}


async def _next_round(line: Line, peer: Peer | None, result: Wire, screen: Screen) -> Wire:
    more = {"requestState": result["requestState"]} if result.get("requestState") else {}
    if not (asked := result.get("inputRequests")):
        await asyncio.sleep(0.25)  # it only wants to be asked again
        return more
    return more | {"inputResponses": await line.ask(peer, asked, [screen])}
