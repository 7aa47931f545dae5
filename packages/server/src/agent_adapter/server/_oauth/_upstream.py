"""Logging in to a service that tools call: as this server, or as each of its callers."""

from __future__ import annotations

import os
import secrets
from collections.abc import AsyncGenerator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

import httpx2

from agent_adapter import Principal, ToolContext
from agent_adapter.authoring import checks_types
from agent_adapter.errors import AdapterError, ConfigError, ToolError
from agent_adapter.state import MemoryStateStore, StateLike, open_state

from ._browser import LOGIN_WITHIN_S
from ._client import GrantRefused, OAuthClient, Tokens, hashed
from ._discovery import Endpoints
from ._http import require_private
from ._refusals import LoginRefused
from ._sign_in import Names, scope_names
from ._vault import Vault

KEY_ENV = "AA_LOGIN_KEY"
_SHORTEST_KEY = 32
_LOGIN_IS_OVER = ("invalid_grant", "bad_refresh_token", "invalid_refresh_token")


@checks_types
class UpstreamLogin:
    """OAuth for one upstream service, with refresh. Pass it as `credentials=` to `import_mcp`.

    As the service, it uses the client-credentials grant, and keeps the token in memory. As each
    user, it fails a call with a link until that caller has logged in; give it to `create_app` in
    `upstream_logins` too, which serves the link. Their tokens are encrypted with `AA_LOGIN_KEY`.

    Args:
        name: Names the upstream in links and messages.
        login_as: "service" or "user".
        resource: The upstream's URL, for which tokens are asked.
        client_id: This server's client at the upstream's authorization server.
        client_secret: That client's secret. Logging in as the service needs it.
        issuer: That authorization server, if it has a discovery document.
        authorization_url: In place of `issuer`, its login page.
        token_url: In place of `issuer`, its token endpoint.
        scopes: What to ask for.
        parameters: More for the request that starts a login. An empty value takes one out.
        headers: Sent upstream beside the token.
        url: As for `SignIn`. The client's redirect URI is this with `/connect/NAME/callback`.
        state: The server's state store, for users' tokens.

    Raises:
        ConfigError: A URL is not https or on this machine, or a setting or the key is missing.
    """

    def __init__(
        self,
        name: str,
        *,
        login_as: Literal["service", "user"],
        resource: str,
        client_id: str,
        client_secret: str = "",
        issuer: str = "",
        authorization_url: str = "",
        token_url: str = "",
        scopes: Names = (),
        parameters: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        url: str = "",
        state: StateLike | None = None,
    ) -> None:
        if login_as not in ("service", "user"):
            raise ConfigError(f"login_as is 'service' or 'user', got {login_as!r}")
        self.name, self.is_per_user, self.headers = name, login_as == "user", {**(headers or {})}
        places = {"issuer": issuer, "authorization_url": authorization_url, "token_url": token_url}
        given = {option for option, it in places.items() if it and require_private(option, it)}
        by_hand = {"authorization_url", "token_url"} if self.is_per_user else {"token_url"}
        if given != {"issuer"} and ("issuer" in given or not given >= by_hand):
            raise ConfigError(f"{name}: give either issuer, or {' and '.join(sorted(by_hand))}")
        self._client = OAuthClient(
            issuer=issuer,
            client_id=client_id,
            client_secret=client_secret,
            scopes=scope_names("scopes", scopes),
            resource=require_private(f"{name}: the address that gets the tokens", resource),
            parameters=dict(parameters or {}),
            endpoints=None if issuer else Endpoints("", "", authorization_url, token_url),
        )
        self._page = f"{url.rstrip('/')}/connect/{quote(name, safe='')}"
        purpose = hashed(name, issuer, token_url, client_id, resource, *sorted(self._client.scopes))
        if not self.is_per_user:
            if not client_secret:
                raise ConfigError(f"{name}: logging in as the service needs client_secret")
            self._vault = Vault(MemoryStateStore(), [secrets.token_hex(32)], name, purpose)
        elif not url or state is None or "/" in name:
            raise ConfigError(f"{name}: logging in as each user needs url, state and no / in name")
        else:
            self._vault = Vault(open_state(state), _keys(), name, purpose)

    async def __call__(self, ctx: ToolContext) -> httpx2.Auth:
        """What signs this caller's requests. It raises as `token` does."""
        await self.token(ctx)
        return self.auth(ctx)

    def auth(self, ctx: ToolContext) -> httpx2.Auth:
        """Signs requests with the current token. After a 401 it tries once with a new one.

        Args:
            ctx: The run and the caller.
        """
        return _Signing(self, ctx.principal.id if ctx.principal and self.is_per_user else "")

    async def token(self, ctx: ToolContext, *, refused: str = "") -> str:
        """An access token for this caller, other than one that the upstream has `refused`.

        Args:
            ctx: The run and the caller.
            refused: A token that the upstream has just refused.

        Raises:
            ToolError: The caller must log in, at the link in the message; or the client is refused.
            Unavailable: The authorization server or the state store is down.
        """
        if self.is_per_user and (ctx.principal is None or ctx.user_id):
            raise ToolError(f"{self.name} takes each user's own login: call it as a signed-in user")
        owner = ctx.owner if self.is_per_user else ""
        found = await self._vault.current(owner, self._renew, refused, needs_login=self.is_per_user)
        if not found:
            raise ToolError(
                f"nothing was done, since the user must first connect their {self.name} account: "
                f"have them open {self._page}?for={hashed(owner)} and then try again"
            )
        return found

    async def login_url(self, person: Principal, query: Mapping[str, str]) -> str:
        """The upstream's login page for `person`, who has signed in and opened a link.

        Args:
            person: Who has signed in.
            query: The parameters of the link.

        Raises:
            LoginRefused: The link is for another person.
        """
        owner = ToolContext(principal=person).owner
        if query.get("for", hashed(owner)) != hashed(owner):
            message = f"this link was made for another user, and you are signed in as {person.id}"
            raise LoginRefused("wrong-account", message, caller=person.id, status=403)
        verifier = secrets.token_urlsafe(32)
        state = self._vault.seal("login", owner, verifier)
        return await self._client.login_url(f"{self._page}/callback", state, verifier)

    async def connect(self, person: Principal, reply: Mapping[str, str]) -> None:
        """Store the tokens for the query that came back, if `person` began this login.

        Args:
            person: Who has signed in.
            reply: The parameters that the upstream sent back.

        Raises:
            LoginRefused: Another person began the login, or the upstream refused it.
        """
        owner = ToolContext(principal=person).owner
        verifier = self._vault.unseal("login", owner, reply.get("state", ""), LOGIN_WITHIN_S)
        if verifier is None:
            message = f"this login is too old, or another user began it: start at {self._page}"
            raise LoginRefused("wrong-account", message, caller=person.id, status=403)
        try:
            tokens = await self._client.redeem(reply, f"{self._page}/callback", verifier)
        except GrantRefused as error:
            raise LoginRefused("refused-by-upstream", str(error), caller=person.id) from None
        await self._vault.keep(owner, tokens)

    async def _renew(self, refresh_token: str) -> Tokens | None:
        try:
            if not self.is_per_user:
                return await self._client.as_itself()
            return await self._client.refresh(refresh_token) if refresh_token else None
        except GrantRefused as error:
            if self.is_per_user and error.code in _LOGIN_IS_OVER:
                return None
            fix = "its operator should check the client's id, secret and scopes"
            raise ToolError(f"this server cannot log in to {self.name}: {error}; {fix}") from None


@dataclass(frozen=True)
class _Signing(httpx2.Auth):
    """Equal for one caller, so that they keep their connection when their token changes."""

    login: UpstreamLogin
    caller: str

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        request.headers.update(self.login.headers)
        if token := await self._token(""):
            request.headers["authorization"] = f"Bearer {token}"
        response = yield request
        if response.status_code == 401 and token and (token := await self._token(token)):
            request.headers["authorization"] = f"Bearer {token}"
            yield request

    async def _token(self, refused: str) -> str:
        # An error here would end every call on the connection; a 401 ends only this one.
        with suppress(AdapterError):
            ctx = ToolContext(principal=Principal(self.caller) if self.caller else None)
            return await self.login.token(ctx, refused=refused)
        return ""


def _keys() -> list[str]:
    keys = [key.strip() for key in os.environ.get(KEY_ENV, "").split(",")]
    if min(map(len, keys)) < _SHORTEST_KEY:
        raise ConfigError(
            f"users' tokens are stored encrypted: set {KEY_ENV} to a secret that you keep, of "
            f"{_SHORTEST_KEY} characters or more, such as the output of `openssl rand -hex 32`"
        )
    return keys
