"""Signing in with a browser: the code flow with PKCE, and the session that follows."""

from __future__ import annotations

import re
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any
from urllib.parse import quote, unquote, urlencode

from starlette.requests import cookie_parser

from agent_adapter import Principal, ToolContext
from agent_adapter.authoring import checks_types
from agent_adapter.errors import AdapterError, ConfigError
from agent_adapter.server._messages import RequestInfo, ServiceResponse
from agent_adapter.server._problems import problem_for
from agent_adapter.state import (
    Delete,
    Key,
    MemoryStateStore,
    Put,
    StateLike,
    failing_closed,
    open_state,
)
from agent_adapter.tracing import EventSink

from ._client import GrantRefused, hashed
from ._refusals import FailedLogins, LoginRefused
from ._sign_in import SignIn

LOGIN, CALLBACK, LOGOUT = "/auth/login", "/auth/callback", "/auth/logout"
LOGIN_WITHIN_S = 600
_MOST_SESSIONS = 20
_SIGNED_OUT, _SIGNED_OUT_FOR_S = "signed-out", 30 * 86400
_PLACE = re.compile(r"/[\w/#?=&%.:~-]{0,500}", re.A)


@checks_types
class BrowserLogin:
    """The login pages and sessions of a `SignIn`, for a host with a router of its own.

    A session stands for the access token that an MCP client of the same person would get, so both
    are one caller. Only that token's claims are stored, and the cookie's digest.

    Args:
        sign_in: It needs a `client_id`.
        state: Where sessions are kept, which replicas must share; by default, in this process.
        sink: Gets a `login.failed` event for a login that the pages refuse.
        home: The path below the server's `url` at which a login ends.

    Raises:
        ConfigError: `sign_in` has no `client_id`.
    """

    def __init__(
        self,
        sign_in: SignIn,
        *,
        state: StateLike | None = None,
        sink: EventSink | None = None,
        home: str = "/",
    ) -> None:
        if sign_in.client is None:
            raise ConfigError("to sign in with a browser, give SignIn a client_id")
        self.sign_in, self._client, self._home = sign_in, sign_in.client, home
        self._store = MemoryStateStore() if state is None else open_state(state)
        self.failures = FailedLogins(sink)
        self._is_secure = sign_in.url.lower().startswith("https:")
        # The prefix keeps a sibling domain from planting one; the digest tells ports apart.
        self._cookie = f"{'__Host-' * self._is_secure}aa-{hashed(sign_in.url)[:8]}"
        self.pages: dict[str, Callable[[RequestInfo], Awaitable[ServiceResponse]]] = {
            LOGIN: readable(self._start),
            CALLBACK: readable(self._finish),
            LOGOUT: readable(self._end),
        }
        """What answers a GET of each path below the server's `url`."""

    async def identify(self, request: RequestInfo) -> Principal | None:
        """Whose session the request's cookie is, or None.

        Args:
            request: The HTTP request.
        """
        if (session := _cookies(request).get(self._cookie, _SIGNED_OUT)) == _SIGNED_OUT:
            return None
        with failing_closed():
            (record,) = await self._store.get([self._key(session)])
        return record and self.sign_in.principal_of(record.body["claims"], in_browser=True)

    def to_login(self, then: str) -> ServiceResponse:
        """A redirect to the login, which ends at the path `then`.

        Args:
            then: Where to go after the login.
        """
        return redirect(f"{self.sign_in.url}{LOGIN}?{urlencode({'next': then})}")

    async def _start(self, request: RequestInfo) -> ServiceResponse:
        # All of it is in a cookie, so that strangers write nothing to the store.
        verifier = secrets.token_urlsafe(32)
        state = hashed(verifier, "state")
        # Or the issuer's own session would let the next person at this browser straight in.
        more = {"prompt": "login"} if _cookies(request).get(self._cookie) == _SIGNED_OUT else {}
        url = await self._client.login_url(self.sign_in.url + CALLBACK, state, verifier, **more)
        value = f"{verifier}.{quote(self._place(request.query.get('next', '')), safe='')}"
        return redirect(url, self._set(f"{self._cookie}-{state[:8]}", value, LOGIN_WITHIN_S))

    async def _finish(self, request: RequestInfo) -> ServiceResponse:
        state = request.query.get("state", "")
        verifier, _, then = _cookies(request).get(f"{self._cookie}-{state[:8]}", "").partition(".")
        try:
            if not verifier or hashed(verifier, "state") != state:
                start = self.sign_in.url + self._home
                message = f"this login is too old, or began elsewhere: start again at {start}"
                raise LoginRefused("wrong-state", message)
            try:
                tokens = await self._client.redeem(
                    request.query, self.sign_in.url + CALLBACK, verifier
                )
            except GrantRefused as error:
                raise LoginRefused("refused-by-issuer", str(error)) from None
            claims = await self.sign_in.verify(tokens.access)
            owner = ToolContext(principal=self.sign_in.principal_of(claims)).owner
        except LoginRefused as refusal:
            self.failures.note(refusal, request.client)
            raise
        await self._forget(request)
        session = await self._new_session(owner, claims)
        place = self.sign_in.url + self._place(unquote(then))
        return redirect(place, self._set(self._cookie, session, self.sign_in.session_s))

    async def _new_session(self, owner: str, claims: Mapping[str, Any]) -> str:
        """The owner's oldest give way, so that logging in again and again fills no store."""
        key = self._key(session := secrets.token_urlsafe(32))
        service, newest_first = hashed(self.sign_in.url), f"{10**19 - time.time_ns():020d}"
        put = Put(
            key,
            {"format": 1, "claims": claims},
            owner=owner,
            labels=(service,),
            order=newest_first,
            ttl=self.sign_in.session_s,
        )
        with failing_closed():
            await self._store.commit([put])
            page = await self._store.find(key.kind, owner=owner, label=service)
            for old in [it for it in page.records if it.key != key][_MOST_SESSIONS - 1 :]:
                await self._store.commit([Delete(old.key, old.version)])
        return session

    async def _end(self, request: RequestInfo) -> ServiceResponse:
        if request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            raise LoginRefused("", "another site may not sign you out", status=403)
        await self._forget(request)
        cookie = self._set(self._cookie, _SIGNED_OUT, _SIGNED_OUT_FOR_S)
        return redirect(self.sign_in.url + self._home, cookie)

    async def _forget(self, request: RequestInfo) -> None:
        key = self._key(_cookies(request).get(self._cookie, ""))
        with failing_closed():
            if record := (await self._store.get([key]))[0]:
                await self._store.commit([Delete(key, record.version)])

    def _key(self, session: str) -> Key:
        # Services that share a store must not take each other's sessions.
        return Key("login-session", hashed(self.sign_in.issuer, self.sign_in.url, session))

    def _place(self, path: str) -> str:
        return path if _PLACE.fullmatch(path) else self._home

    def _set(self, name: str, value: str, lasts_s: float) -> str:
        flags = f"Path=/; HttpOnly; SameSite=Lax{'; Secure' * self._is_secure}"
        return f"{name}={value}; Max-Age={lasts_s:.0f}; {flags}"


def _cookies(request: RequestInfo) -> dict[str, str]:
    return cookie_parser(request.headers.get("cookie", ""))


def redirect(url: str, cookie: str = "") -> ServiceResponse:
    headers = {"location": url} | ({"set-cookie": cookie} if cookie else {})
    return ServiceResponse(303, b"", "text/plain", headers)


def notice(text: str, status: int = 200) -> ServiceResponse:
    return ServiceResponse(status, text.encode(errors="replace"), "text/plain; charset=utf-8")


def readable(
    page: Callable[[RequestInfo], Awaitable[ServiceResponse]],
) -> Callable[[RequestInfo], Awaitable[ServiceResponse]]:
    """`page`, with its errors as a sentence, since a person reads them."""

    async def answer(request: RequestInfo) -> ServiceResponse:
        try:
            return await page(request)
        except AdapterError as error:
            return notice(f"That did not work: {error}.", problem_for(error).status)

    return answer
