"""A response as a tool's value, or as the error that a model reads."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from email.message import Message
from typing import Any

import httpx

from agent_adapter import File, Image
from agent_adapter.authoring import printable, retry_after_of, to_text
from agent_adapter.errors import ToolError
from agent_adapter.integrations.base.serving import RequestRefused, decode_json

from ._bodies import BINARY, essence, is_json, is_text
from ._styles import encoded

_SHOWN = 1000
_SHORTEST_SECRET = 4
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
# Others, and these when stacked, can unpack to gigabytes before the first byte is counted.
_CODINGS = ("", "identity", "gzip", "deflate")


class TryAgain(ToolError):
    """The request had no effect, or is safe to repeat."""

    retryable = True


async def read(response: httpx.Response, max_bytes: int) -> bytes:
    answered = f"the API answered HTTP {response.status_code}"
    answered += ", so the request was carried out" if response.is_success else ""
    if response.headers.get("content-encoding", "").strip().lower() not in _CODINGS:
        raise ToolError(f"{answered}, but in a Content-Encoding that was not asked for")
    content = bytearray()
    async for chunk in response.aiter_bytes():
        content += chunk
        if len(content) > max_bytes and response.is_success:
            raise ToolError(
                f"{answered}, but its reply is larger than the limit of {max_bytes} bytes "
                "(max_response_bytes); ask for less"
            )
        if len(content) > max_bytes:
            break
    return bytes(content)


def value_of(response: httpx.Response, content: bytes, secrets: Iterable[str]) -> Any:
    """What came back, as it is: the call is over, so its schema could only lose the result."""
    if not content or not response.is_success:
        location = response.headers.get("location")
        where = {"location": _without(secrets, location)} if location else {}
        return {"status": response.status_code, **where}
    media_type = essence(response.headers.get("content-type", ""))
    is_written = is_json(media_type) or is_text(media_type) or not media_type
    if is_written and (text := _text(response, content)) is not None:
        if is_json(media_type) or not media_type:
            with suppress(RequestRefused, ValueError, RecursionError):
                return _data(text)
        if media_type or b"\0" not in content:
            return text
    disposition = Message()
    disposition["content-disposition"] = response.headers.get("content-disposition", "")
    kind, name = Image if media_type in _IMAGES else File, to_text(disposition.get_filename(""))
    with suppress(ValueError):  # it is no media type
        return kind(content, media_type, name)
    return File(content, BINARY, name)


def failure(
    response: httpx.Response, content: bytes, secrets: Iterable[str], is_repeatable: bool
) -> ToolError:
    status = response.status_code
    message = f"the API answered HTTP {status} {httpx.codes.get_reason_phrase(status)}".strip()
    if (wait := retry_after_of(response.headers)) is not None:
        message += f" (retry after {wait:g} s)"
    # A 4xx tells the caller what to mend. A 5xx's text is the other side's exception.
    if response.is_client_error and (said := _without(secrets, _text(response, content) or "")):
        message += f": {printable(' '.join(said[:_SHOWN].split()))}"
    is_passing = status == 429 or (is_repeatable and (status == 408 or status >= 500))
    error = TryAgain(message) if is_passing else ToolError(message)
    error.retry_after = wait if is_passing else None
    return error


def _text(response: httpx.Response, content: bytes) -> str | None:
    """None when the charset is one of Python's codecs that are not for text, such as hex."""
    with suppress(LookupError, ValueError):
        return to_text(content.decode(response.encoding or "utf-8", "replace"))
    return None


def _data(text: str) -> Any:
    try:
        return decode_json(text.encode())
    except RequestRefused:  # JavaScript escapes the half of an emoji that it has cut off
        return decode_json(to_text(json.dumps(json.loads(text.encode()), ensure_ascii=False)))


def _without(secrets: Iterable[str], text: str) -> str:
    """APIs quote the key that they refuse, and the URL that they redirect."""
    long_enough = [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET]
    forms = {form for s in long_enough for form in (s, encoded(s), json.dumps(s)[1:-1])}
    for form in sorted(forms, key=len, reverse=True):
        text = text.replace(form, "***")
    return text
