"""Request bodies: which media type to send, and its bytes."""

from __future__ import annotations

import base64
import mimetypes
from dataclasses import dataclass, field
from secrets import token_hex
from typing import Any
from urllib.parse import unquote

from ._styles import Style, as_json, as_text

FORM = "application/x-www-form-urlencoded"
BINARY = "application/octet-stream"
FILE_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "content": {"type": "string"},
        "encoding": {"type": "string", "enum": ["text", "base64"]},
        "filename": {"type": "string"},
        "media_type": {"type": "string", "pattern": "^[a-z]+/[A-Za-z0-9.+_-]+$"},
    },
    "required": ["content", "encoding"],
    "additionalProperties": False,
}
"""How a model, which writes only JSON, gives a file."""
JSON_PATCH, MERGE_PATCH = "application/json-patch+json", "application/merge-patch+json"
_POINTER = {"type": "string", "description": "A JSON pointer, such as /address/city."}
PATCH_SCHEMA: dict[str, Any] = {
    "type": "array",
    "items": {
        "type": "object",
        "properties": {
            "op": {"type": "string", "enum": ["add", "remove", "replace", "move", "copy", "test"]},
            "path": _POINTER,
            "from": _POINTER,
            "value": {},
        },
        "required": ["op", "path"],
        "additionalProperties": False,
    },
}
_PREFERRED = ("json", "form", "multipart", "text", "binary")
_IN_QUOTES = {ord('"'): "%22", ord("\\"): "%5C", **{n: f"%{n:02X}" for n in range(32)}}


class Unsendable(Exception):
    """A value fits its schema, and still cannot go into a request."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


def essence(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def is_json(media_type: str) -> bool:
    return essence(media_type).endswith(("/json", "+json"))


def is_text(media_type: str) -> bool:
    name = essence(media_type)
    return name.startswith("text/") or name.endswith(("xml", "yaml", "ndjson", "jsonl", "graphql"))


def kind_of(media_type: str) -> str:
    if is_json(media_type):
        return "json"
    if essence(media_type) == FORM:
        return "form"
    if essence(media_type).startswith("multipart/"):
        return "multipart"
    return "text" if is_text(media_type) else "binary"


def preference(media_type: str) -> tuple[int, int]:
    """Lower is better. A JSON Patch comes after any JSON that can be the object itself."""
    name = essence(media_type)
    rank = 0 if name in ("application/json", MERGE_PATCH) else 2 if name == JSON_PATCH else 1
    return _PREFERRED.index(kind_of(media_type)), rank


@dataclass(slots=True)
class Body:
    media_type: str
    kind: str
    required: bool
    argument: str | None = None
    """The argument that is the whole body, unless each of `fields` is one."""
    fields: dict[str, str] = field(default_factory=dict)
    """The property that each argument gives."""
    removing: str = ""
    """In a merge patch: the argument that lists the properties to remove."""
    files: set[str] = field(default_factory=set)
    styles: dict[str, Style] = field(default_factory=dict)
    part_types: dict[str, str] = field(default_factory=dict)

    def encode(self, arguments: dict[str, Any]) -> tuple[str, bytes] | None:
        """The media type and the content; None when the call has no body."""
        if self.argument is None:
            value: Any = {n: arguments[a] for a, n in self.fields.items() if a in arguments}
            if both := value.keys() & {*arguments.get(self.removing, ())}:
                raise Unsendable(self.removing, f"{min(both)} is also given a value")
            value |= dict.fromkeys(arguments.get(self.removing, ()))
            if not value and not self.required:
                return None
        elif self.argument in arguments:
            value = arguments[self.argument]
        else:
            return None
        if self.kind == "json":
            return self.media_type, as_json(value).encode()
        if self.kind == "text":
            return self.media_type, as_text(value).encode()
        if self.kind == "binary":
            chosen = value.get("media_type", BINARY) if "*" in self.media_type else self.media_type
            return chosen.strip(), _content(self.argument or "", value)
        if not isinstance(value, dict):
            raise Unsendable(self.argument or "", "must be an object of the form's fields")
        given = {name: item for name, item in value.items() if item is not None}
        return self._multipart(given) if self.kind == "multipart" else self._form(given)

    def _form(self, given: dict[str, Any]) -> tuple[str, bytes]:
        pairs = [p for n, v in given.items() for p in self.styles.get(n, Style()).pairs(n, v)]
        return self.media_type, "&".join(map("=".join, pairs)).encode()

    def _multipart(self, given: dict[str, Any]) -> tuple[str, bytes]:
        # httpx writes no multipart body without a file, and keeps none for a redirect.
        boundary, content = token_hex(16), b""
        for name, value in given.items():
            is_one_part = not isinstance(value, list) or is_json(self.part_types.get(name, ""))
            if (style := self.styles.get(name)) and not (
                is_one_part or style.explode or name in self.files
            ):
                value = [unquote(text) for _, text in style.pairs(name, value)]
            for item in [value] if is_one_part else value:
                head, data = self._part(name, item)
                content += f"--{boundary}\r\n{head}\r\n\r\n".encode() + data + b"\r\n"
        closing = f"--{boundary}--\r\n".encode()
        return f"{essence(self.media_type)}; boundary={boundary}", content + closing

    def _part(self, name: str, value: Any) -> tuple[str, bytes]:
        head = f'Content-Disposition: form-data; name="{name.translate(_IN_QUOTES)}"'
        media_type = self.part_types.get(name, "")
        if name in self.files:
            filename = value.get("filename") or name
            head += f'; filename="{filename.translate(_IN_QUOTES)}"'
            guessed = mimetypes.guess_type(filename)[0] or BINARY
            media_type, data = value.get("media_type", media_type or guessed), _content(name, value)
        elif is_json(media_type) or isinstance(value, dict | list):
            media_type, data = media_type or "application/json", as_json(value).encode()
        else:
            data = as_text(value).encode()
        return head + (f"\r\nContent-Type: {media_type.strip()}" if media_type else ""), data


def _content(name: str, file: dict[str, str]) -> bytes:
    if file["encoding"] == "text":
        return file["content"].encode()
    try:
        return base64.b64decode("".join(file["content"].split()), validate=True)
    except ValueError:
        raise Unsendable(name, "the content is not base64; for text, set encoding 'text'") from None
