"""Request bodies, bounded in size, time and depth."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from agent_adapter.authoring.calls import MAX_DEPTH, JsonCopier, NotJson, OverLimit

from ._refusal import RequestRefused

MAX_BODY_BYTES = 1024 * 1024
BODY_TIMEOUT_S = 30.0
# A protocol wraps the arguments in a few levels of its own.
_MAX_DEPTH = MAX_DEPTH + 8


async def read_body(
    receive: Callable[[], Awaitable[Mapping[str, Any]]],
    *,
    content_length: str | None = None,
    max_bytes: int = MAX_BODY_BYTES,
    timeout_s: float = BODY_TIMEOUT_S,
) -> bytes:
    """Read a request's body.

    Args:
        receive: The ASGI function.
        content_length: That header's value, by which a large body is refused at once.
        max_bytes: The largest body to read.
        timeout_s: How many seconds it may take to arrive.

    Raises:
        RequestRefused: It is too large (413), too slow (408) or cut off (400).
    """
    if content_length and content_length.isascii() and content_length.isdigit():
        _require_size(int(content_length[:19]), max_bytes)
    body = bytearray()
    try:
        async with asyncio.timeout(timeout_s):
            while (message := await receive())["type"] == "http.request":
                body += message.get("body", b"")
                _require_size(len(body), max_bytes)
                if not message.get("more_body"):
                    return bytes(body)
    except TimeoutError:
        slow = f"the body took longer than the limit of {timeout_s:g} s to arrive"
        raise RequestRefused(slow, status=408, kind="request-timeout") from None
    raise RequestRefused("the client left before the body was complete")


def _require_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        large = f"the body is larger than the limit of {max_bytes} bytes (max_body_bytes)"
        raise RequestRefused(large, status=413, kind="payload-too-large")


def decode_json(body: bytes | str, *, max_depth: int = _MAX_DEPTH) -> Any:
    """JSON that any store can write again: finite numbers, valid Unicode, bounded depth.

    Args:
        body: What the client sent.
        max_depth: How deeply it may be nested.

    Raises:
        RequestRefused: It is not such JSON.
    """
    too_deep = f"is nested deeper than the limit of {max_depth} levels"
    try:
        return JsonCopier(2 * len(body) + 2, max_depth).copy(json.loads(body))
    except json.JSONDecodeError as error:
        problem = f"is not valid JSON at line {error.lineno}, column {error.colno}"
    except (RecursionError, OverLimit):
        problem = too_deep
    except NotJson as error:
        problem = f"is not valid JSON: {error}"
    except UnicodeDecodeError:
        problem = "is not UTF-8"
    except ValueError:
        problem = "holds a number with too many digits"
    # Raised out here, because the error that it would chain to holds the body.
    raise RequestRefused(f"the body {problem}")
