"""Where an authorization server's endpoints are."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from ._http import IssuerUnavailable, fetch_json, is_private

_ENDPOINTS = ("jwks_uri", "authorization_endpoint", "token_endpoint")


@dataclass(frozen=True, slots=True)
class Endpoints:
    issuer: str
    """As the server spells it, which its tokens repeat."""
    jwks_uri: str = ""
    authorization_endpoint: str = ""
    token_endpoint: str = ""
    takes_basic_auth: bool = False


async def discover(issuer: str) -> Endpoints:
    base = issuer.rstrip("/")
    parts = urlsplit(base)
    known = f"{parts.scheme}://{parts.netloc}/.well-known"
    places = (
        f"{base}/.well-known/openid-configuration",
        f"{known}/oauth-authorization-server{parts.path}",
        f"{known}/openid-configuration{parts.path}",
    )
    for place in dict.fromkeys(places):
        status, document = await fetch_json(place)
        if status == 200 and "issuer" in document:
            return _endpoints_in(document, base)
    raise IssuerUnavailable(f"there is no discovery document at {places[0]}: check the issuer")


def _endpoints_in(document: dict[str, Any], base: str) -> Endpoints:
    named = str(document["issuer"])
    if named.rstrip("/") != base:
        raise IssuerUnavailable(f"{base} calls itself {named[:200]!r}: make that the issuer")
    found = {name: document[name] for name in _ENDPOINTS if document.get(name)}
    for name in (name for name, url in found.items() if not is_private(url)):
        raise IssuerUnavailable(f"the {name} of {base} is not an https:// address")
    methods = document.get("token_endpoint_auth_methods_supported")
    takes_basic_auth = not isinstance(methods, list) or "client_secret_basic" in methods
    return Endpoints(named, **found, takes_basic_auth=takes_basic_auth)
