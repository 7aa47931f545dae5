"""The checks that come before any route: where a request is from, and who sent it."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from urllib.parse import urlsplit

from agent_adapter import Executor, Principal
from agent_adapter.errors import ConfigError
from agent_adapter.integrations.base.serving import (
    HostCheck,
    RequestRefused,
    bearer_token,
    require_local_client,
)
from agent_adapter.runtime import call_off_loop

from ._auth import Authenticator
from ._messages import RequestInfo
from ._oauth._browser import BrowserLogin
from ._oauth._refusals import FailedLogins, LoginRefused
from ._oauth._sign_in import SignIn

ANONYMOUS = Principal("anonymous")


class Gate:
    def __init__(
        self,
        authenticate: Authenticator | None,
        allow_anonymous: bool,
        allow_anonymous_public: bool,
        allowed_hosts: Iterable[str] | None,
        allowed_origins: Iterable[str],
        executor: Executor,
    ) -> None:
        self.is_anonymous = allow_anonymous or allow_anonymous_public
        if authenticate is None and not self.is_anonymous:
            raise ConfigError(
                "the server needs authenticate=, such as bearer_auth({token: Principal(id='app')});"
                " or pass allow_anonymous=True to serve only this machine, with no login"
            )
        if authenticate is not None and self.is_anonymous:
            raise ConfigError("pass either authenticate= or allow_anonymous=True, not both")
        if authenticate is not None and not callable(authenticate):
            raise ConfigError("authenticate must be a function: wrap tokens in bearer_auth(...)")
        self.is_local = self.is_anonymous and not allow_anonymous_public
        self._authenticate = authenticate
        self.sign_in = sign_in = authenticate if isinstance(authenticate, SignIn) else None
        self._is_async = sign_in is not None or inspect.iscoroutinefunction(authenticate)
        self.browser = None
        if sign_in is not None and sign_in.client is not None:
            state, sink = executor.state, executor.sink
            self.browser = BrowserLogin(sign_in, state=state, sink=sink, home="/review")
        self.failures = self.browser.failures if self.browser else FailedLogins(executor.sink)
        origins = allowed_origins if isinstance(allowed_origins, str) else tuple(allowed_origins)
        if sign_in is not None and not isinstance(origins, str):  # a proxy may change the Host
            origins += ("://".join(urlsplit(sign_in.url)[:2]),)
        names = allowed_hosts
        if not (names is None or isinstance(names, str)):
            names = tuple(names)
        hosts = HostCheck(names, origins)
        self.allowed = {"allowed_hosts": names, "allowed_origins": origins}
        self._hosts = hosts if self.is_local or allowed_hosts is not None else None
        self._origins = {origin.lower().rstrip("/") for origin in origins}

    def check_source(self, request: RequestInfo) -> None:
        host, origin = request.headers.get("host"), request.headers.get("origin")
        if self.is_local:
            require_local_client(request.client)
        if self._hosts is not None:
            self._hosts.check(host, origin)
        elif origin is not None and not self._allows(origin.lower(), request):
            raise RequestRefused(
                "a page from another origin may not call this server; add it to allowed_origins",
                status=403,
                kind="origin-not-allowed",
            )

    def _allows(self, origin: str, request: RequestInfo) -> bool:
        # A browser adds the host's login cookie by itself, but never a bearer token.
        return (
            origin in self._origins
            or origin.partition("://")[2] == request.headers.get("host", "/").lower()
            or bearer_token(request.headers.get("authorization")) is not None
        )

    async def identify(self, request: RequestInfo) -> Principal:
        try:
            return await self._caller_of(request)
        except LoginRefused as refusal:
            self.failures.note(refusal, request.client)
            raise

    async def _caller_of(self, request: RequestInfo) -> Principal:
        if self._authenticate is None:
            return ANONYMOUS
        has_token = bearer_token(request.headers.get("authorization")) is not None
        # Never with a token, which lets a request from any origin in.
        if self.browser and not has_token and (person := await self.browser.identify(request)):
            return person
        if self._is_async:
            principal = await self._authenticate(request)
        else:
            principal = await call_off_loop(self._authenticate, request)
        if principal is None:
            message = "sign in, or send a valid token: `Authorization: Bearer <token>`"
            raise LoginRefused("unknown-token" if has_token else "", message)
        if not (
            isinstance(principal, Principal) and isinstance(principal.id, str) and principal.id
        ):
            raise ConfigError("authenticate must return None, or a Principal whose id is text")
        return principal
