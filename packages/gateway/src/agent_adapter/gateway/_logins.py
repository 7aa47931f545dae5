"""The file's `sign_in`, and its sources' `oauth`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, MutableMapping
from dataclasses import dataclass
from typing import Any

import agent_adapter as aa
from agent_adapter.errors import ConfigError, ToolError
from agent_adapter.hooks import ToolInvocation
from agent_adapter.integrations.base.serving import tokens_from_env
from agent_adapter.integrations.openapi import Auth
from agent_adapter.server import Authenticator, SignIn, UpstreamLogin, bearer_auth

from ._settings import Settings
from ._source_settings import Api, McpServer, OAuth
from ._stores import state_for_logins

_SERVICE = "service"


def static_tokens(settings: Settings, allow_anonymous: bool) -> dict[str, aa.Principal]:
    if settings.sign_in is None:
        return tokens_from_env(allow_anonymous)
    if allow_anonymous:
        raise ConfigError("the file has sign_in: take it out, or leave --allow-anonymous out")
    return tokens_from_env(False) if os.environ.get("AGENT_ADAPTER_TOKENS", "").strip() else {}


def authenticator(settings: Settings, tokens: Mapping[str, aa.Principal]) -> Authenticator | None:
    if settings.sign_in is None:
        return bearer_auth(tokens) if tokens else None
    return SignIn(**settings.sign_in.model_dump(exclude_none=True), tokens=tokens)


class SourceLogin:
    def __init__(
        self, name: str, source: McpServer | Api, oauth: OAuth, settings: Settings
    ) -> None:
        address = source.base_url if isinstance(source, Api) else source.url
        if address is None:
            raise ConfigError(f"{name}: oauth is for a url; a program takes env")
        if any(header.lower() == "authorization" for header in source.headers):
            raise ConfigError(f"{name}: oauth sets the Authorization header: take yours out")
        sign_in, is_per_user = settings.sign_in, oauth.login_as == "user"
        if is_per_user and not (sign_in and sign_in.client_id):
            raise ConfigError(f"{name}: users connect in a browser, which needs sign_in.client_id")
        if oauth.list_as and not (is_per_user and isinstance(source, McpServer)):
            raise ConfigError(f"{name}: list_as is for an MCP server with `as: user`")
        given: dict[str, Any] = oauth.model_dump(exclude={"login_as", "list_as"}, exclude_none=True)
        given |= {"resource": address, "headers": source.headers}
        if is_per_user and sign_in:
            given |= {"url": sign_in.url, "state": state_for_logins(settings)}
        self.tag = f"oauth:{name}"
        self.upstream = UpstreamLogin(name, login_as=oauth.login_as, **given)
        self._lister = self.upstream if oauth.list_as or not is_per_user else None
        if oauth.list_as == _SERVICE:
            self._lister = UpstreamLogin(name, login_as="service", **given)
        self._lists_as = aa.ToolContext(principal=aa.Principal(oauth.list_as or _SERVICE))

    @property
    def for_mcp(self) -> dict[str, Any]:
        """Options of `Upstream`. Where users have logins, `auth` serves only to read its lists."""
        return {
            "auth": self._lister and self._lister.auth(self._lists_as),
            "credentials": self.upstream if self.upstream.is_per_user else None,
        }

    @property
    def hint(self) -> str:
        """For a server that cannot be reached."""
        return "" if self._lister else ", or set oauth.list_as if it lists tools only after a login"

    async def check_lister(self) -> None:
        """Raise what a 401 would hide."""
        try:
            if self._lister is not None:
                await self._lister.token(self._lists_as)
        except ToolError as error:
            raise ConfigError(f"its tools cannot be listed: {error}") from None

    def for_api(self, ctx: aa.ToolContext) -> Auth:
        return _ApiAuth(self.upstream, ctx)


def login_for(name: str, source: McpServer | Api, settings: Settings) -> SourceLogin | None:
    return SourceLogin(name, source, source.oauth, settings) if source.oauth else None


@dataclass(repr=False)
class _ApiAuth(Auth):
    login: UpstreamLogin
    ctx: aa.ToolContext
    sent: str = ""

    async def apply(
        self, headers: MutableMapping[str, str], params: MutableMapping[str, str]
    ) -> None:
        self.sent = await self.login.token(self.ctx)
        headers["Authorization"] = f"Bearer {self.sent}"

    async def renew(self) -> bool:
        await self.login.token(self.ctx, refused=self.sent)
        return True


class Connected(aa.Hook):
    """Asks for a login before an approval, which a call that cannot be sent would use up."""

    def __init__(self, logins: Iterable[SourceLogin]) -> None:
        self._logins = {login.tag: login.upstream for login in logins}

    async def before_tool(self, inv: ToolInvocation, /) -> None:
        for tag in self._logins.keys() & inv.spec.tags:
            await self._logins[tag].token(inv.ctx)
