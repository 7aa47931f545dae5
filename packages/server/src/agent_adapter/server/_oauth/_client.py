"""This server as the client of an authorization server."""

from __future__ import annotations

import re
from base64 import urlsafe_b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from urllib.parse import quote_plus, urlencode

from agent_adapter.errors import AuthError

from ._discovery import Endpoints, discover
from ._http import IssuerUnavailable, fetch_json

_CODE = re.compile(r"[a-z_]{1,40}")


class GrantRefused(AuthError):
    """The authorization server said no. Only its error code is kept: the rest is free text."""

    def __init__(self, code: object) -> None:
        self.code = code if isinstance(code, str) and _CODE.fullmatch(code) else "no reason"
        super().__init__(f"the login server refused ({self.code})")


@dataclass(frozen=True, slots=True, repr=False)
class Tokens:
    access: str
    refresh: str
    lasts_s: float | None


def hashed(*parts: str) -> str:
    """Text that is safe in a URL, a cookie and a key; for one part, it is PKCE's S256."""
    digest = sha256("\n".join(parts).encode(errors="surrogatepass")).digest()
    return urlsafe_b64encode(digest).rstrip(b"=").decode()


@dataclass(repr=False, kw_only=True)
class OAuthClient:
    issuer: str
    client_id: str
    client_secret: str
    scopes: Sequence[str]
    resource: str
    parameters: Mapping[str, str] = field(default_factory=dict)
    """More for the request that starts a login. An empty value takes one of ours out."""
    endpoints: Endpoints | None = None

    async def login_url(self, redirect_uri: str, state: str, verifier: str, **more: str) -> str:
        if not (url := (await self._discovered()).authorization_endpoint):
            raise IssuerUnavailable("the login server names no authorization_endpoint")
        query = self._wanted() | more
        query |= {
            "response_type": "code",
            "client_id": self.client_id,
            "redirect_uri": redirect_uri,
            "state": state,
            "code_challenge": hashed(verifier),
            "code_challenge_method": "S256",
        }
        return f"{url}{'&' if '?' in url else '?'}{urlencode(query)}"

    async def redeem(self, reply: Mapping[str, str], redirect_uri: str, verifier: str) -> Tokens:
        """The tokens for the query with which the browser came back."""
        issuer = (await self._discovered()).issuer
        if issuer and reply.get("iss", issuer) != issuer:
            raise GrantRefused("another_issuer")
        if not reply.get("code"):
            raise GrantRefused(reply.get("error"))
        form = {"code": reply["code"], "redirect_uri": redirect_uri, "code_verifier": verifier}
        return await self._grant("authorization_code", form)

    async def refresh(self, refresh_token: str) -> Tokens:
        return await self._grant("refresh_token", {"refresh_token": refresh_token})

    async def as_itself(self) -> Tokens:
        return await self._grant("client_credentials", self._wanted())

    def _wanted(self) -> dict[str, str]:
        wanted = {"scope": " ".join(self.scopes), "resource": self.resource, **self.parameters}
        return {name: value for name, value in wanted.items() if value}

    async def _discovered(self) -> Endpoints:
        self.endpoints = self.endpoints or await discover(self.issuer)
        return self.endpoints

    async def _grant(self, grant_type: str, form: dict[str, str]) -> Tokens:
        endpoints, auth = await self._discovered(), None
        if not endpoints.token_endpoint:
            raise IssuerUnavailable("the login server names no token_endpoint")
        form = {**form, "grant_type": grant_type, "resource": self._wanted().get("resource", "")}
        if self.client_secret and endpoints.takes_basic_auth:
            auth = quote_plus(self.client_id), quote_plus(self.client_secret)
        else:
            form |= {"client_id": self.client_id, "client_secret": self.client_secret}
        given = {name: value for name, value in form.items() if value}
        _, reply = await fetch_json(endpoints.token_endpoint, given, auth)
        access, lasts = reply.get("access_token"), str(reply.get("expires_in"))
        if not (isinstance(access, str) and re.fullmatch("[!-~]+", access)):
            raise GrantRefused(reply.get("error"))
        lasts_s = float(lasts) if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", lasts) else None
        return Tokens(access, str(reply.get("refresh_token") or ""), lasts_s or None)
