"""Sessions of the revisions before 2026-07-28 that any worker can serve.

The SDK's live in the process that began them. Here the id itself says what the client can do, and
its cancellations and its answers to questions reach the right worker through the state store.
"""

from __future__ import annotations

import asyncio
import re
import secrets
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp.server.connection import Connection
from mcp.server.runner import ServerRunner, modern_error_data, serve_one
from mcp.server.session import ServerSession
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from mcp.types import ClientCapabilities, jsonrpc_message_adapter
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from agent_adapter import ToolContext
from agent_adapter.errors import StoreUnavailable
from agent_adapter.integrations.base.serving import RequestRefused

from ._callers import Callers
from ._exchange import Exchange
from ._mailbox import Mailbox
from ._results import Wire

SESSION_HEADER = "mcp-session-id"
CANCELS_ONCE = "agent_adapter.cancels_once"
"""In the scope of a request that asyncio cancels, and not the SDK."""
# Most calls are over by then, and so never pay for a watcher.
WATCH_AFTER_S = 0.05
_ID = re.compile(r"[0-9a-f]{32}\.(\d{4}-\d\d-\d\d)\.(f?u?s?t?r?)")
_CANCELLED = {"error": {"code": -32800, "message": "the request was cancelled"}}
_MAX_ENDED = 10_000
_HEARTBEAT_S = 15.0


class Sessions:
    def __init__(
        self,
        server: Server[Any],
        callers: Callers,
        mailbox: Mailbox,
        security: TransportSecuritySettings,
    ) -> None:
        self._security = TransportSecurityMiddleware(security)
        self._server, self._callers, self._mailbox = server, callers, mailbox
        self._ended: OrderedDict[tuple[str, str], None] = OrderedDict()
        self._ended_ids: set[str] = set()
        self._streams: dict[tuple[str, str], asyncio.Task[Any]] = {}

    async def handle(self, scope: Scope, receive: Receive, send: Send, message: Any) -> None:
        """Serve a request that begins a session or names one. It raises `RequestRefused`."""
        request = Request({**scope, CANCELS_ONCE: True}, receive)
        if refusal := await self._security.validate_request(request, request.method == "POST"):
            return await refusal(scope, receive, send)
        exchange = Exchange(request, send, _checked(request, message))
        method = message.get("method")
        if method == "initialize" and exchange.request_id is not None:
            return await self._begin(exchange, message)
        id = request.headers.get(SESSION_HEADER, "")
        connection = _connection_of(id, exchange)
        try:
            if (
                id in self._ended_ids
                and (await self._owner(exchange, connection), id) in self._ended
            ):
                raise _unknown()
            if method and exchange.request_id is not None:
                return await self._request(exchange, connection, id, message)
            owner = await self._owner(exchange, connection)
            if request.method == "GET":
                return await self._listen(exchange, connection, (owner, id))
            await self._take(exchange, connection, (owner, id), message)
        except MCPError as error:
            raise RequestRefused(error.message, status=403, kind="unauthorized") from None
        except StoreUnavailable as error:
            raise RequestRefused(str(error), status=503, kind=error.kind) from None
        await Response(status_code=202 if message else 200)(scope, receive, send)
        return None

    async def _begin(self, exchange: Exchange, message: Wire) -> None:
        connection = Connection.for_loop(exchange)
        outcome = await self._outcome(exchange, connection, message)
        if "result" in outcome:
            can = _letters(connection.client_capabilities or ClientCapabilities())
            id = f"{secrets.token_hex(16)}.{connection.protocol_version}.{can}"
            exchange.headers[SESSION_HEADER] = id
        await exchange.answer(outcome)

    async def _outcome(self, exchange: Exchange, connection: Connection, message: Wire) -> Wire:
        method, params = message["method"], message.get("params")
        try:
            result = await serve_one(
                self._server, exchange, method, params, connection=connection, lifespan_state={}
            )
        except Exception as error:
            return {"error": modern_error_data(error).model_dump(mode="json", exclude_none=True)}
        return {"result": result}

    async def _owner(self, exchange: Exchange, connection: Connection) -> str:
        request: Any = ServerRequestContext(
            session=ServerSession(exchange, connection),
            lifespan_context={},
            method="",
            protocol_version=connection.protocol_version,
            request=exchange.request,
        )
        return ToolContext(principal=await self._callers.identify(request)).owner

    async def _request(
        self, exchange: Exchange, connection: Connection, id: str, message: Wire
    ) -> None:
        async def address(*rest: object) -> tuple[object, ...]:
            return await self._owner(exchange, connection), id, *rest

        async def is_cancelled() -> bool:
            return await self._mailbox.has(await address("cancel", exchange.request_id))

        async def reply_to(asked: str) -> Wire:
            return await self._mailbox.receive(await address("reply", asked))

        async def watch_for_cancel() -> None:
            with suppress(MCPError):
                await self._mailbox.receive(
                    await address("cancel", exchange.request_id), leave=True
                )
                limit.reschedule(0)

        def watch() -> None:
            watchers.extend(map(asyncio.create_task, (watch_for_cancel(), _until_gone(exchange))))

        exchange.is_cancelled, exchange.reply_to = is_cancelled, reply_to
        watchers: list[asyncio.Task[None]] = []
        timer = asyncio.get_running_loop().call_later(WATCH_AFTER_S, watch)
        outcome: Wire = _CANCELLED
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as limit:
                    outcome = await self._outcome(exchange, connection, message)
        finally:
            timer.cancel()
            for watcher in watchers:
                watcher.cancel()
        await exchange.answer(outcome)

    async def _take(
        self, exchange: Exchange, connection: Connection, session: tuple[str, str], message: Wire
    ) -> None:
        """The end of the session, a notification, or the answer to a question."""
        method, params = message.get("method"), message.get("params") or {}
        exchange.is_gone = True  # its response has no room for messages
        if not message:
            self._end(session)
        elif method is None:
            await self._mailbox.post((*session, "reply", message.get("id")), message)
        elif method == "notifications/cancelled":
            if isinstance(id := params.get("requestId"), int | str):
                await self._mailbox.post((*session, "cancel", id), {})
        elif method != "notifications/initialized":
            await ServerRunner(self._server, connection, {}).on_notify(exchange, method, params)

    def _end(self, session: tuple[str, str]) -> None:
        if (stream := self._streams.get(session)) is not None:
            stream.cancel()
        self._ended[session] = None
        self._ended_ids.add(session[1])
        if len(self._ended) > _MAX_ENDED:
            self._ended_ids.discard(self._ended.popitem(last=False)[0][1])

    async def _listen(
        self, exchange: Exchange, connection: Connection, session: tuple[str, str]
    ) -> None:
        """The server's handler of `initialized` tells a session of changes, while it listens."""
        if not exchange.can_send_request:
            raise RequestRefused("a GET must accept text/event-stream", status=406)
        exchange.reply_to = lambda asked: self._mailbox.receive((*session, "reply", asked))
        runner = ServerRunner(self._server, connection, {})
        if (earlier := self._streams.get(session)) is not None:
            earlier.cancel()
        told: Callable[..., Awaitable[None]] = runner.on_notify
        telling = asyncio.ensure_future(told(exchange, "notifications/initialized", None))
        self._streams[session] = telling
        tasks = [telling, asyncio.create_task(_until_gone(exchange))]
        try:
            while not any(task.done() for task in tasks):
                await exchange.keep_open()
                await asyncio.wait(tasks, timeout=_HEARTBEAT_S, return_when="FIRST_COMPLETED")
        finally:
            for task in tasks:
                task.cancel()
            if self._streams.get(session) is telling:
                del self._streams[session]
        exchange.is_gone = False  # a server that is stopping has only said so
        await exchange.answer(None)


async def _until_gone(exchange: Exchange) -> None:
    while (await exchange.request.receive())["type"] != "http.disconnect":
        pass
    exchange.is_gone = True


def _checked(request: Request, message: Any) -> Wire:
    if request.method in ("GET", "DELETE"):
        return {}
    if request.method != "POST":
        raise RequestRefused("MCP takes POST, GET and DELETE", status=405)
    try:
        jsonrpc_message_adapter.validate_python(message, by_name=False)
    except ValidationError:
        raise RequestRefused("the body must be one JSON-RPC message") from None
    return dict(message)


def _unknown() -> RequestRefused:
    return RequestRefused("this session has ended: begin another", status=404, kind="not-found")


def _letters(can: ClientCapabilities) -> str:
    asks, samples = can.elicitation, can.sampling
    has = {
        "f": asks is not None and (asks.form is not None or asks.url is None),
        "u": asks is not None and asks.url is not None,
        "s": samples is not None,
        "t": samples is not None and samples.tools is not None,
        "r": can.roots is not None,
    }
    return "".join(letter for letter, is_so in has.items() if is_so)


@lru_cache
def _capabilities(letters: str) -> ClientCapabilities:
    modes: Wire = {mode: {} for mode in ("form", "url") if mode[0] in letters}
    can: Wire = {"elicitation": modes or None, "roots": {} if "r" in letters else None}
    if "s" in letters:
        can["sampling"] = {"tools": {}} if "t" in letters else {}
    return ClientCapabilities.model_validate(can)


def _connection_of(id: str, exchange: Exchange) -> Connection:
    if (found := _ID.fullmatch(id)) is None or found[1] not in HANDSHAKE_PROTOCOL_VERSIONS:
        raise _unknown()
    connection = Connection(exchange, protocol_version=found[1], session_id=id)
    connection.client_capabilities = _capabilities(found[2])
    connection.initialized.set()
    return connection
