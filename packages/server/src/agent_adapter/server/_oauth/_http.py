"""Requests to an authorization server."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import httpx2
from pydantic_core import from_json

from agent_adapter.errors import ConfigError, Unavailable
from agent_adapter.integrations.base.serving import is_loopback

TIMEOUT_S = 10.0
_MAX_BYTES = 1024 * 1024
_ACCEPT = {"accept": "application/json"}
# Loading the certificates blocks the loop, and a stranger's login attempt leads here.
_tls = cache(httpx2.create_ssl_context)


class IssuerUnavailable(Unavailable):
    """The authorization server is down or answers nonsense, which is no fault of the caller's."""

    kind = "issuer-unavailable"
    retry_after = 5


def is_private(url: object) -> bool:
    """Whether nobody on the way could read or change what is sent to `url`."""
    try:
        parts = urlsplit(url if isinstance(url, str) else "")
    except ValueError:
        return False
    is_local = parts.scheme == "http" and is_loopback(parts.hostname)
    is_plain = "@" not in parts.netloc and not parts.fragment
    return bool(parts.hostname) and is_plain and (parts.scheme == "https" or is_local)


def require_private(name: str, url: str) -> str:
    if not is_private(url) or any(not "!" <= c <= "~" or c in '"\\' for c in url):
        raise ConfigError(
            f"{name} must be like https://example.com/path, with no password, space or #; "
            "http:// is only for this machine, since tokens depend on it"
        )
    return url


async def fetch_json(
    url: str, form: Mapping[str, str] | None = None, auth: tuple[str, str] | None = None
) -> tuple[int, dict[str, Any]]:
    """The status and the JSON object, or else `{}`, of a GET, or of a POST of `form`."""
    method, content = "GET" if form is None else "POST", bytearray()
    try:
        async with (
            asyncio.timeout(TIMEOUT_S),
            httpx2.AsyncClient(headers=_ACCEPT, timeout=None, verify=_tls()) as client,
            client.stream(method, url, data=form, auth=auth) as response,
        ):
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > _MAX_BYTES:
                    break
    except (httpx2.HTTPError, TimeoutError) as error:
        why = type(error).__name__
        raise IssuerUnavailable(f"the login server gave no answer ({why}): try again") from None
    if response.status_code >= 500 or response.status_code == 429:
        raise IssuerUnavailable(f"the login server answered {response.status_code}: try again")
    try:
        found = from_json(content)
    except ValueError:
        found = None
    return response.status_code, found if isinstance(found, dict) else {}
