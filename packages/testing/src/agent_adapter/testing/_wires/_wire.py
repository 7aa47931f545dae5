"""What every wire format provides, and the pieces that they share."""

from __future__ import annotations

import base64
import json
import secrets
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from agent_adapter import File, Image, Message, ToolDef

from .._request import Api, ServerRequest
from .._script import Failure, Reply

Json = dict[str, Any]
Part = str | Image | File


class Wire(Protocol):
    """One provider's HTTP format."""

    api: Api
    routes: tuple[str, ...]
    """The endings of its paths."""
    call_prefix: str

    def read(self, request: ServerRequest) -> None:
        """Fill in the neutral fields from `request.body`."""

    def check(self, request: ServerRequest) -> None:
        """Raise `Refused` if the real provider would refuse `request`."""

    def reply(self, request: ServerRequest, reply: Reply) -> Json:
        """The body of the reply when it is not streamed."""

    def frames(self, request: ServerRequest, reply: Reply, whole: Json) -> Iterator[str]:
        """The server-sent events that add up to `whole`."""

    def error(self, failure: Failure) -> Json:
        """The body of an HTTP error."""

    def error_frame(self, failure: Failure) -> str:
        """The event that reports an error inside a stream."""

    def bad_key(self, key: str) -> Failure:
        """The answer to a wrong API key."""


class Refused(Exception):
    """The provider would not accept the request."""

    def __init__(self, message: str, code: str = "", status: int = 400) -> None:
        super().__init__(message)
        self.failure = Failure(status, message, code=code)


def token() -> str:
    """The random part of an id."""
    return secrets.token_hex(12)


def frame(data: Json, *, named: bool = False) -> str:
    """A server-sent event; a `named` one has its `type` as the event's name."""
    name = f"event: {data['type']}\n" if named else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def decode_base64(text: str) -> bytes:
    """The bytes of base64 text in either alphabet, padded or not."""
    return base64.urlsafe_b64decode(text + "==")


def media(data: str, media_type: str, name: str = "") -> Image | File:
    """The image or file in base64 `data`."""
    kind = Image if media_type.startswith("image/") else File
    return kind(decode_base64(data), media_type, name)


def media_at(url: str | None, name: str | None = None) -> Part:
    """The content of a `data:` URL, or a mention of any other; nothing is fetched."""
    if not (url and url.startswith("data:")):
        return f"[{name or url or 'attachment'}]"
    header, _, data = url.partition(",")
    return media(data, header.removeprefix("data:").partition(";")[0], name or "")


def message(role: Any, parts: Iterable[Part], **fields: Any) -> Message:
    """A neutral message from a mix of text and media."""
    parts = list(parts)
    return Message(
        role="system" if role == "developer" else role,
        content="\n".join(part for part in parts if isinstance(part, str) and part),
        parts=tuple(part for part in parts if not isinstance(part, str)),
        **fields,
    )


def with_result_names(messages: Iterable[Message]) -> tuple[Message, ...]:
    """`messages`, with each tool result named after the call that it answers."""
    names: dict[str, str] = {}
    named = []
    for item in messages:
        names.update((call.id, call.name) for call in item.tool_calls)
        if item.role == "tool" and not item.name:
            item = item.model_copy(update={"name": names.get(item.tool_call_id, "")})
        named.append(item)
    return tuple(named)


def tool_def(tool: Json, parameters: Json | None) -> ToolDef:
    """A neutral tool from a provider's declaration."""
    return ToolDef(
        name=tool["name"],
        description=tool.get("description") or "",
        parameters=parameters or {},
        strict=bool(tool.get("strict")),
    )
