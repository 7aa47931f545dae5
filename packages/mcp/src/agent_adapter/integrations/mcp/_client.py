"""A client that reconnects, and keeps a connection for each user."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeVar

import httpx2
from mcp import Client, ClientSession, MCPError, StdioServerParameters
from mcp.server import MCPServer, Server
from mcp.types import CONNECTION_CLOSED, CallToolResult, ListToolsResult

from agent_adapter import ToolContext
from agent_adapter.authoring import checks_types_except, require_amount, require_count
from agent_adapter.errors import ConfigError, IntegrationError, ToolError
from agent_adapter.runtime import call_off_loop

from ._connection import Connection
from ._task_client import FollowsTasks
from ._transports import not_sent, over_http, over_sse, over_stdio, was_not_sent

T = TypeVar("T")


@dataclass(frozen=True, repr=False)
class User:
    """Whose connection a call takes."""

    owner: str = ""
    values: frozenset[tuple[str, str]] | None = None
    """Their headers, or their environment for a stdio server."""
    auth: httpx2.Auth | None = None
    asks: frozenset[str] | None = None
    """Behind a relay, what their client can be asked for, which a connection declares."""


HOST = User()
MAX_RESPONSE_BYTES = 10 * 1024 * 1024
_Given = Mapping[str, str] | httpx2.Auth | None
Credentials = Callable[[ToolContext], _Given | Awaitable[_Given]]


async def user_for(ctx: ToolContext, credentials: Credentials | None, server: object) -> User:
    if credentials is None:
        return User(ctx.owner)
    given = await call_off_loop(credentials, ctx)
    if given is None:
        raise ToolError("this user has no credentials for the server; they must connect first")
    if isinstance(given, httpx2.Auth) and isinstance(server, str):
        return User(ctx.owner, auth=given)
    if isinstance(given, Mapping) and all(
        isinstance(text, str) for item in given.items() for text in item
    ):
        return User(ctx.owner, frozenset(given.items()))
    raise ConfigError(
        "credentials must return a mapping of text to text, None, or for a URL an httpx2.Auth"
    )


class ManagedClient(Client):
    """A client that reconnects, and has a connection for each user. `mcp_client` makes one.

    Args:
        target: An http(s) URL, `StdioServerParameters`, a server in this process, or a transport.
        headers: Sent with each HTTP request.
        auth: Signs each HTTP request.
        sse: Whether the URL has the older HTTP+SSE transport.
        max_connections: The most to keep open.
        max_response_bytes: The largest message to read.
        options: For `mcp.Client`.
    """

    def __init__(
        self,
        target: Any,
        headers: Mapping[str, str] | None,
        auth: httpx2.Auth | None,
        sse: bool,
        max_connections: int,
        max_response_bytes: int,
        options: dict[str, Any],
    ) -> None:
        uncached: dict[str, Any] = {**options, "cache": None}  # each connection has its own
        super().__init__(target, **uncached)
        self._headers, self._auth, self._options = headers, auth, options
        self._sse, self._max_connections = sse, max_connections
        self._max_response_bytes = max_response_bytes
        self._reopens = isinstance(target, str | StdioServerParameters | Server | MCPServer)
        self._by_user: dict[User, Connection] = {}
        self._connections: set[Connection] = set()
        self.loop: asyncio.AbstractEventLoop | None = None

    def __repr__(self) -> str:
        return "<mcp_client>"  # a URL or an environment can hold a secret

    async def __aenter__(self) -> Self:
        if self.loop is not None:
            raise ConfigError("this MCP client is already open")
        self.loop = asyncio.get_running_loop()
        try:
            await self._connection(HOST).opened()
        except BaseException as error:
            await self.__aexit__(None, None, None)
            if isinstance(error, MCPError):
                raise IntegrationError(f"cannot connect to the MCP server: {error}") from error
            raise
        return self

    async def __aexit__(self, exc_type: object, exc_val: object, exc_tb: object) -> None:
        self.loop, self._by_user = None, {}
        for connection in self._connections:
            connection.close()
        if self._connections:
            await asyncio.wait([connection.owner for connection in self._connections])

    @property
    def session(self) -> ClientSession:
        connection = self._by_user.get(HOST)
        if connection is None or connection.client is None:
            raise RuntimeError("the MCP client is not connected: use it in `async with`")
        return connection.client.session

    async def call_tool(self, *args: Any, **options: Any) -> CallToolResult:
        return await self.send(lambda client: client.call_tool(*args, **options))

    async def list_tools(self, **options: Any) -> ListToolsResult:
        return await self.send(lambda client: client.list_tools(**options), repeatable=True)

    async def send(
        self, work: Callable[[Client], Awaitable[T]], user: User = HOST, repeatable: bool = False
    ) -> T:
        async def when_open(connection: Connection) -> T:
            return await work(await connection.opened())

        return await self.on_connection(when_open, user, repeatable)

    async def on_connection(
        self, work: Callable[[Connection], Awaitable[T]], user: User, repeatable: bool
    ) -> T:
        """Do `work`, and once more on a new connection if that cannot repeat an effect.

        Args:
            work: Gets the connection.
            user: Whose connection to use.
            repeatable: Whether doing it twice is harmless.
        """
        user = user if self._reopens else HOST
        try:
            return await self._send_once(work, user)
        except MCPError as error:
            is_safe = was_not_sent(error) or (repeatable and error.code == CONNECTION_CLOSED)
            if not (is_safe and self._reopens):
                raise
        return await self._send_once(work, user)

    async def _send_once(self, work: Callable[[Connection], Awaitable[T]], user: User) -> T:
        await self._admit(user)
        connection = self._connection(user)
        connection.users += 1
        try:
            return await work(connection)
        except MCPError as error:
            if error.code == CONNECTION_CLOSED and self._reopens:
                connection.is_spent = True
            raise
        except asyncio.CancelledError:
            if self._reopens:
                connection.retire_if_hung()
            raise
        finally:
            connection.users -= 1
            if connection.is_spent:
                connection.retire()

    async def _admit(self, user: User) -> None:
        """Wait until `user` may have a connection."""

    def _options_for(self, user: User, connection: Connection) -> dict[str, Any]:
        return self._options

    def _connection(self, user: User) -> Connection:
        if self.loop is None:
            raise not_sent("the client is closed; its tools work only inside its `async with`")
        connection = self._by_user.pop(user, None)
        if connection is None or (connection.is_spent and self._reopens):
            self._make_room()
            opened = connection = Connection(partial(self._make, user))
            self._connections.add(opened)
            opened.owner.add_done_callback(lambda _: self._connections.discard(opened))
        self._by_user[user] = connection
        return connection

    def _make_room(self) -> None:
        if len(self._by_user) < self._max_connections:
            return
        for user, connection in self._by_user.items():
            if user != HOST and not connection.users:
                self._by_user.pop(user).close()
                return
        raise not_sent(f"all {self._max_connections} connections are busy (max_connections)")

    def _make(self, user: User, connection: Connection) -> Client:
        target: Any = self.server
        values = dict(user.values or ())
        if isinstance(target, str):
            is_own = user.values is not None or user.auth is not None
            signed = (values, user.auth) if is_own else (self._headers, self._auth)
            if self._sse:
                target = over_sse(target, *signed, connection.retire)
            else:
                target = over_http(target, *signed, self._max_response_bytes)
        elif isinstance(target, StdioServerParameters):
            parameters = target.model_copy(update={"env": (target.env or {}) | values})
            target = over_stdio(parameters, connection.retire, self._max_response_bytes)
        return Client(target, **self._options_for(user, connection))


@checks_types_except("auth")  # httpx also takes a name and a password, or a function
def mcp_client(
    target: Any,
    *,
    headers: Mapping[str, str] | None = None,
    auth: httpx2.Auth | None = None,
    tasks: bool = False,
    task_wait_s: float = 30.0,
    sse: bool = False,
    max_connections: int = 100,
    max_response_bytes: int = MAX_RESPONSE_BYTES,
    **client_options: Any,
) -> Client:
    """An unopened `mcp.Client` that reconnects, and that any task may close, in any order.

    Args:
        target: An http(s) URL, `StdioServerParameters`, a server in this process, or a transport,
            which can be opened only once.
        headers: Sent with each HTTP request.
        auth: Signs each HTTP request, as `oauth_client` does.
        tasks: Accept tasks, and poll them for their results.
        task_wait_s: How long to poll. After that the result is an error with the task's id.
        sse: The URL has the older HTTP+SSE transport, in place of Streamable HTTP.
        max_connections: Imported tools open one for each user; the longest idle is closed first.
        max_response_bytes: The largest message to read over Streamable HTTP, once decompressed, or
            from a program.
        **client_options: For `mcp.Client`, such as `mode` or `elicitation_callback`.

    Raises:
        ConfigError: The target is none of those, or has no use for `headers`, `auth` or `sse`.
    """
    if isinstance(target, str):
        _check_url(target)
    elif headers is not None or auth is not None or sse:
        raise ConfigError("headers=, auth= and sse= are for a URL; a stdio server takes env=")
    elif not (
        isinstance(target, StdioServerParameters | Server | MCPServer)
        or hasattr(target, "__aenter__")
    ):
        raise ConfigError(
            "the target must be a URL, StdioServerParameters, a server or a transport, "
            f"got {type(target).__name__}"
        )
    if tasks:
        follows = FollowsTasks(require_amount("task_wait_s", task_wait_s))
        client_options["extensions"] = [*client_options.get("extensions", ()), follows]
    require_count("max_connections", max_connections, minimum=2)
    require_count("max_response_bytes", max_response_bytes)
    if sse:  # the transport is older than discovery
        client_options.setdefault("mode", "legacy")
    return ManagedClient(
        target, headers, auth, sse, max_connections, max_response_bytes, client_options
    )


def _check_url(url: str) -> None:
    with suppress(httpx2.InvalidURL):
        if (parsed := httpx2.URL(url)).scheme in ("http", "https") and parsed.host:
            return
    raise ConfigError(
        "the target must be an http:// or https:// URL; to start a program, pass "
        "StdioServerParameters(command=..., args=[...])"
    )
