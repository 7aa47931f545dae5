"""The function behind an imported tool."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import httpx

from agent_adapter import ToolContext
from agent_adapter.cache import digest
from agent_adapter.errors import ConfigError, ToolArgsInvalid, ToolError
from agent_adapter.runtime import call_off_loop

from ._arguments import Arguments
from ._auth import Auth, Credentials, header_value
from ._bodies import Unsendable
from ._clients import CLIENTS, LOGGED_AS
from ._operations import Operation
from ._requests import Draft, draft
from ._responses import TryAgain, failure, read, value_of
from ._styles import as_text, encoded

CONTEXT = "tool-context"
"""The keyword of the `ToolContext`; no argument has it, since theirs are identifiers."""
MAX_REDIRECTS = 5
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


@dataclass(frozen=True, repr=False, eq=False)
class Api:
    """What the operations of one import share."""

    auth: Auth | None
    credentials: Credentials | None
    headers: dict[str, str]
    client_factory: Callable[[], httpx.AsyncClient]
    max_response_bytes: int

    async def credentials_of(self, ctx: ToolContext) -> object:
        return {} if self.credentials is None else await call_off_loop(self.credentials, ctx)

    async def sign(self, own: object) -> tuple[dict[str, str], dict[str, str]]:
        """The caller's secret headers and query parameters."""
        headers: dict[str, str] = {}
        params: dict[str, str] = {}
        if self.auth is not None:
            await self.auth.apply(headers, params)
        if isinstance(own, Auth):
            await own.apply(headers, params)
        elif isinstance(own, Mapping):
            headers.update(own)
        elif own is None:
            raise ToolError("this user has no credentials for the API; they must connect it first")
        else:
            got = type(own).__name__
            raise ConfigError(f"credentials must return an Auth, headers or None, got {got}")
        return {name: header_value(name, value) for name, value in headers.items()}, params


class Endpoint:
    def __init__(
        self,
        api: Api,
        operation: Operation,
        layout: Arguments,
        *,
        tool: str,
        server: str,
        accept: str,
        fixed: Mapping[str, Any],
        is_repeatable: bool,
    ) -> None:
        self._api, self._operation, self._layout, self._tool = api, operation, layout, tool
        self._server, self._accept, self._is_repeatable = server, accept, is_repeatable
        self._fixed = [as_text(value) for value in fixed.values()]
        self.route = operation.route
        """Such as `GET /pets`; the gateway locks it with the definition."""
        # A cache key holds this name, which keeps two APIs' tools of one name apart.
        self.__qualname__ = f"{operation.method} {server}{operation.path}"

    async def __call__(self, /, **arguments: Any) -> Any:
        ctx: ToolContext = arguments.pop(CONTEXT)
        try:
            request = draft(self._operation.path, self._layout, arguments)
        except Unsendable as error:
            faults = [{"field": error.field, "message": str(error)}]
            raise ToolArgsInvalid(tool=self._tool, errors=faults) from None
        own = await self._api.credentials_of(ctx)
        response, content, secrets = await self._send(request, ctx, own)
        # After a redirect, the first request may have had its effect.
        is_unread = response.status_code == 401 and not response.history
        if is_unread and isinstance(own, Auth) and await own.renew():
            response, content, secrets = await self._send(request, ctx, own)
        if response.status_code >= 400:
            raise failure(response, content, secrets, self._is_repeatable)
        return value_of(response, content, secrets)

    async def _send(
        self, request: Draft, ctx: ToolContext, own: object
    ) -> tuple[httpx.Response, bytes, list[str]]:
        """The response, its body, and the secrets that it might repeat."""
        headers, params = await self._api.sign(own)
        # Without a user id, callers still differ by their credentials.
        caller = self._api, digest([ctx.owner] if ctx.owner else [headers, params])
        token = LOGGED_AS.set(self._server + self._operation.path)
        try:
            async with CLIENTS.get().of(caller, self._api.client_factory) as client:
                signed = self._build(client, request, headers, params)
                response, content = await self._exchange(client, signed, params)
        finally:
            LOGGED_AS.reset(token)
        given = [*headers.values(), *self._api.headers.values()]
        tokens = [re.split("[ =]", value, maxsplit=1)[-1] for value in given]
        return response, content, [*given, *tokens, *params.values(), *self._fixed]

    def _build(
        self,
        client: httpx.AsyncClient,
        request: Draft,
        secret_headers: dict[str, str],
        params: dict[str, str],
    ) -> httpx.Request:
        usual = {"Accept": self._accept, "Accept-Encoding": "gzip, deflate"}
        layers = (usual, request.headers, self._api.headers, secret_headers)
        headers = {name.lower(): value for layer in layers for name, value in layer.items()}
        if request.cookies:
            own = [pair.strip() for pair in headers.get("cookie", "").split(";") if pair]
            headers["cookie"] = "; ".join(_overridden(request.cookies, own))
        client.cookies.clear()
        try:
            return client.build_request(
                self._operation.method,
                _signed(self._server + request.path, request.query, params),
                headers={name.encode(): value.encode() for name, value in headers.items()},
                content=request.content,
                timeout=None,  # the executor's covers the whole call, and leaves it in doubt
            )
        except httpx.InvalidURL:
            faults = [{"message": "the parameters are too long for a URL"}]
            raise ToolArgsInvalid(tool=self._tool, errors=faults) from None

    async def _exchange(
        self, client: httpx.AsyncClient, first: httpx.Request, params: dict[str, str]
    ) -> tuple[httpx.Response, bytes]:
        request, earlier = first, list[httpx.Response]()
        try:
            for _ in range(MAX_REDIRECTS + 1):
                response = await client.send(request, stream=True, follow_redirects=False)
                try:
                    content = await read(response, self._api.max_response_bytes)
                finally:
                    await response.aclose()
                onward, response.history, earlier = response.next_request, earlier, [response]
                if onward is None or _origin(onward.url) != _origin(first.url):
                    return response, content
                request = onward
                address, _, query = str(onward.url).partition("#")[0].partition("?")
                request.url = httpx.URL(_signed(address, query.split("&") if query else [], params))
                request.headers.pop("cookie", None)
                if "cookie" in first.headers:
                    request.headers["cookie"] = first.headers["cookie"]
        except httpx.RequestError as error:
            cause = type(error).__name__
            if request is first and isinstance(error, _NEVER_SENT):
                raise TryAgain(f"the API cannot be reached ({cause}); nothing was sent") from error
            broke = f"the exchange with the API broke off ({cause})"
            if self._is_repeatable:
                raise TryAgain(broke) from error
            raise ToolError(f"{broke}; the request may have been carried out") from error
        raise ToolError(f"the API redirected more than {MAX_REDIRECTS} times")


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _overridden(pairs: list[str], own: list[str]) -> list[str]:
    """An exploded object can name any parameter, and must not stand in for the host's."""
    names = {pair.partition("=")[0] for pair in own}
    return [pair for pair in pairs if pair.partition("=")[0] not in names] + own


def _signed(address: str, query: list[str], params: dict[str, str]) -> str:
    query = _overridden(query, [f"{encoded(k)}={encoded(v)}" for k, v in params.items()])
    return f"{address}?{'&'.join(query)}" if query else address
