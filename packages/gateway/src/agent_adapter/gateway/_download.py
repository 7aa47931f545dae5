"""Fetching an OpenAPI document."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import aclosing

import httpx2

from agent_adapter.errors import ConfigError
from agent_adapter.files import MAX_DOCUMENT_BYTES


async def download(url: str, headers: Mapping[str, str], etag: str) -> tuple[str, str] | None:
    """The text and its ETag, or None if it still has `etag`."""
    asked = {**headers, "If-None-Match": etag} if etag else headers
    async with (
        httpx2.AsyncClient(timeout=None) as http,  # the caller has a deadline
        http.stream("GET", url, headers=asked) as response,
    ):
        if etag and response.status_code == 304:
            return None
        if not response.is_success:
            hint = ", a redirect: give the URL that it leads to" * response.is_redirect
            raise ConfigError(f"the document's URL answered HTTP {response.status_code}{hint}")
        content = bytearray()
        async with aclosing(response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                content += chunk
                if len(content) > MAX_DOCUMENT_BYTES:
                    raise ConfigError(f"the document is larger than {MAX_DOCUMENT_BYTES} bytes")
    kind = {"content-type": response.headers.get("content-type", "")}
    return httpx2.Response(200, headers=kind, content=bytes(content)).text, response.headers.get(
        "etag", ""
    )


def has_same_origin(url: str, other: str) -> bool:
    a, b = httpx2.URL(url), httpx2.URL(other)
    return (a.scheme, a.host, a.port) == (b.scheme, b.host, b.port)
