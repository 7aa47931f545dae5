"""Callers who bring an access token from an OpenID Connect or OAuth issuer."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit

import jwt

from agent_adapter import Principal
from agent_adapter.authoring import checks_types, require_amount, require_type
from agent_adapter.errors import ConfigError
from agent_adapter.inbox import APPROVER_SCOPE
from agent_adapter.integrations.base.serving import TokenTable, bearer_token
from agent_adapter.server._messages import RequestInfo

from . import _claims
from ._client import OAuthClient
from ._http import require_private
from ._refusals import LoginRefused
from ._signing_keys import SigningKeys

METADATA_PATH = "/.well-known/oauth-protected-resource"
ALGORITHMS = (
    *(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
)
_SKEW_S = 60.0  # by which the issuer's clock may be ahead
_SCOPE = re.compile(r"[!#-\[\]-~]+")
_FAULTS: dict[type[Exception], tuple[str, str]] = {
    jwt.ExpiredSignatureError: ("expired", "the token has expired"),
    jwt.ImmatureSignatureError: ("not-yet-valid", "the token is not valid yet"),
    jwt.InvalidAudienceError: ("wrong-audience", "the token is for another audience"),
    jwt.InvalidIssuerError: ("wrong-issuer", "the token is from another issuer"),
    jwt.MissingRequiredClaimError: ("missing-claim", "the token needs exp, iss and aud"),
}

Names = str | Iterable[str]


@checks_types
class SignIn:
    """An `authenticate` that takes the JWT access tokens of one issuer.

    Given to `create_app`, it also tells MCP clients where to log in, and with a `client_id` it
    signs reviewers in to `/review`. The issuer is first contacted when a token arrives.

    Args:
        issuer: Its URL, as in its tokens' `iss`.
        url: Where clients reach this server, with any prefix, and without `/mcp`.
        audience: A token's `aud` must have one of these; by default, `url` or its MCP endpoint.
        scopes: What clients should ask for; by default, `required_scopes`.
        required_scopes: A token that lacks one is a 403.
        id_claim: Gives the caller's id. It must be one that users cannot choose.
        groups_claim: The names or dotted paths of the claims that list a caller's groups.
        claims: More claims for the policy, each from a path, as in `{"team": "org.unit"}`.
        approver_groups: Their members may decide approvals: in a browser, or with a token that
            also has the scope `approvals:decide`.
        client_id: This server's own client at the issuer, for logins in a browser. Its redirect
            URI is `url` with `/auth/callback`.
        client_secret: That client's secret, unless it is a public client.
        login_parameters: More for the issuer's login page. An empty value takes one out.
        session_s: How long a login in a browser lasts.
        tokens: Static tokens that work as well, as for `bearer_auth`.
        algorithms: The signatures to accept, of those with a public key.
        jwks_url: Where the keys are, for an issuer with no discovery document.
        mcp_path: As given to `create_app`.
        clock: Measures the age of the keys.

    Raises:
        ConfigError: A URL is not https or on this machine, or an algorithm has no public key.
    """

    def __init__(
        self,
        issuer: str,
        *,
        url: str,
        audience: Names = (),
        scopes: Names = (),
        required_scopes: Names = (),
        id_claim: str = "sub",
        groups_claim: Names = "groups",
        claims: Mapping[str, str] | None = None,
        approver_groups: Names = (),
        client_id: str = "",
        client_secret: str = "",
        login_parameters: Mapping[str, str] | None = None,
        session_s: float = 3600.0,
        tokens: Mapping[str, Principal] | None = None,
        algorithms: Names = ALGORITHMS,
        jwks_url: str = "",
        mcp_path: str = "/mcp",
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.issuer = require_private("issuer", issuer)
        if "/.well-known/" in issuer:
            raise ConfigError("issuer is the part of that address before /.well-known/")
        self.url, self.mcp_path = require_private("url", url).rstrip("/"), mcp_path.rstrip("/")
        if urlsplit(self.url).path.endswith(self.mcp_path) or "?" in url:
            raise ConfigError(f"url is the server's address with no {mcp_path} and no query")
        own = (self.url, f"{self.url}/", self.url + self.mcp_path)
        self.audience = _names("audience", audience) or own
        self.session_s = require_amount("session_s", session_s)
        self.approver_groups = frozenset(_names("approver_groups", approver_groups))
        self.has_static_tokens = bool(tokens)
        self._required = scope_names("required_scopes", required_scopes)
        self._scopes = scope_names("scopes", scopes) or self._required
        self._id_claim = require_type("id_claim", id_claim, str)
        self._groups_claims, self._claims = _names("groups_claim", groups_claim), {**(claims or {})}
        if "groups" in self._claims:
            raise ConfigError("claims cannot set groups: give that path as groups_claim")
        if not all(isinstance(p, Principal) and p.id for p in (tokens or {}).values()):
            raise ConfigError("tokens has entries like {token: Principal(id='app')}")
        self._static = TokenTable(tokens or {})
        self._algorithms = _names("algorithms", algorithms)
        if not self._algorithms or set(self._algorithms) - set(ALGORITHMS):
            raise ConfigError(f"algorithms takes one or more of {', '.join(ALGORITHMS)}")
        jwks_url = jwks_url and require_private("jwks_url", jwks_url)
        self._keys = SigningKeys(issuer, jwks_url, self._algorithms, clock)
        if client_secret and not client_id:
            raise ConfigError("client_secret needs client_id")
        self.client = None
        if client_id:
            self.client = OAuthClient(
                issuer=issuer,
                client_id=client_id,
                client_secret=client_secret,
                scopes=list(dict.fromkeys(["openid", *self._scopes])),
                resource=self.url + self.mcp_path,
                parameters=dict(login_parameters or {}),
            )

    async def __call__(self, request: RequestInfo) -> Principal:
        """The caller. It raises `AuthError` for a bad token, and `Unavailable` for no issuer."""
        try:
            if (token := bearer_token(request.headers.get("authorization"))) is None:
                raise LoginRefused("", "sign in, or send a token: `Authorization: Bearer <token>`")
            return self._static.get(token) or self.principal_of(await self.verify(token))
        except LoginRefused as refusal:
            refusal.challenge = self._challenge(refusal, request.path == self.mcp_path)
            raise

    async def verify(self, token: str) -> dict[str, Any]:
        """The claims of `token`, once its signature, issuer, audience and times are checked.

        Args:
            token: The bearer token that a client sent.

        Raises:
            LoginRefused: One of those checks fails.
        """
        try:
            header = jwt.get_unverified_header(token)
        except (jwt.PyJWTError, ValueError, RecursionError):
            raise LoginRefused("malformed", "the token is not known, and is no JWT") from None
        if header.get("alg") not in self._algorithms:
            message = "the token is unsigned, or its algorithm is not allowed"
            raise LoginRefused("wrong-algorithm", message)
        keys = await self._keys.matching(header.get("kid"), header["alg"])
        for key in keys:
            if (claims := self._decoded(token, key)) is not None:
                return claims
        reason = "bad-signature" if keys else "unknown-key"
        raise LoginRefused(reason, "the token was not signed with a key of the issuer's")

    def principal_of(self, claims: Mapping[str, Any], *, in_browser: bool = False) -> Principal:
        """Return the caller whom verified claims stand for.

        Args:
            claims: What `verify` gave.
            in_browser: Whether they come from a browser's login, and not from an access token.

        Raises:
            LoginRefused: They lack the id, a required scope or the groups.
        """
        if not (caller := self._id_in(claims)):
            raise LoginRefused("missing-claim", f"the token has no usable {self._id_claim!r}")
        scopes = _claims.scopes_in(claims)
        if missing := [scope for scope in self._required if scope not in scopes]:
            message = f"the token lacks the scope {' '.join(missing)}"
            raise LoginRefused("missing-scope", message, caller=caller, status=403)
        if _claims.has_groups_elsewhere(claims, self._groups_claims):
            # With no groups, the rules that restrict one of them would not hold.
            message = "the issuer left your groups out: have it send only this application's"
            raise LoginRefused("groups-left-out", message, caller=caller, status=403)
        groups = _claims.groups_in(claims, self._groups_claims)
        # Any client can ask for a scope, and an approver's own agent holds a token of theirs.
        if self.approver_groups.isdisjoint(groups):
            scopes.discard(APPROVER_SCOPE)
        elif in_browser:
            scopes.add(APPROVER_SCOPE)
        named = {name: _claims.claim_at(claims, path) for name, path in self._claims.items()}
        merged = {**claims, **named, "groups": groups}
        kept = {name: value for name, value in merged.items() if value is not None}
        return Principal(caller, frozenset(scopes), kept)

    def metadata(self, path: str = "") -> dict[str, Any]:
        """The protected-resource metadata (RFC 9728) of `path` below `url`.

        Args:
            path: The protected path, such as `/mcp`.
        """
        return {
            "resource": self.url + path,
            "authorization_servers": [self._keys.issuer],
            "bearer_methods_supported": ["header"],
        } | ({"scopes_supported": list(self._scopes)} if self._scopes else {})

    def _decoded(self, token: str, key: jwt.PyJWK) -> dict[str, Any] | None:
        try:
            claims = jwt.decode(
                token,
                key,
                algorithms=[key.algorithm_name],
                audience=self.audience,
                issuer=[self._keys.issuer],
                leeway=_SKEW_S,
                options={"require": ["exp", "iss", "aud"], "verify_sub": False},
            )
            if float(claims["exp"]) <= time.time():
                raise jwt.ExpiredSignatureError
        except (jwt.InvalidSignatureError, jwt.InvalidKeyError):
            return None
        except (jwt.PyJWTError, TypeError) as error:
            if (fault := _FAULTS.get(type(error))) is None:
                raise LoginRefused("malformed", "the token is malformed") from None
            # These faults are found only after the signature has held.
            signed = jwt.decode(token, options={"verify_signature": False})
            raise LoginRefused(*fault, caller=self._id_in(signed)) from None
        if not _claims.is_bearer_access_token(claims):
            message = "the token is an ID token, or is bound to a key: send a bearer access token"
            raise LoginRefused("wrong-type", message, caller=self._id_in(claims))
        return claims

    def _id_in(self, claims: Mapping[str, Any]) -> str:
        found = _claims.claim_at(claims, self._id_claim)
        if self._id_claim == "email" and claims.get("email_verified") in (False, "false"):
            return ""
        return str(found) if type(found) in (str, int) else ""

    def _challenge(self, refusal: LoginRefused, is_mcp: bool) -> str:
        error = "invalid_token" if refusal.reason else ""
        if refusal.kind == "forbidden":
            if refusal.reason != "missing-scope":
                return ""  # logging in again would not help
            error = "insufficient_scope"
        fields = {
            "error": error,
            "resource_metadata": self.url + METADATA_PATH + (self.mcp_path if is_mcp else ""),
            "scope": " ".join(self._scopes),
        }
        return "Bearer " + ", ".join(f'{name}="{value}"' for name, value in fields.items() if value)


def _names(option: str, given: Names) -> tuple[str, ...]:
    names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(name, str) and name for name in names):
        raise ConfigError(f"{option} is a name or a list of names, and none may be empty")
    return names


def scope_names(option: str, given: Names) -> tuple[str, ...]:
    scopes = tuple(scope for text in _names(option, given) for scope in text.split())
    if not all(map(_SCOPE.fullmatch, scopes)):
        raise ConfigError(f"{option} must be ASCII, with no quotes or backslashes")
    return scopes
