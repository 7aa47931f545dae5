"""Values as the parts of a message, and back."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from typing import Any

from a2a.types import Artifact, Part
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.struct_pb2 import Value

from agent_adapter import File, Image
from agent_adapter.authoring import to_jsonable, to_text

JSON = "application/json"
# A data part holds every number as a double, and protobuf stops at 100 of its own levels.
_EXACT_BELOW = 2**53
_MAX_DEPTH = 24


def is_exact(data: Any, depth: int = _MAX_DEPTH) -> bool:
    """Whether a data part carries this JSON without loss."""
    if isinstance(data, dict | list):
        items = data.values() if isinstance(data, dict) else data
        return depth > 0 and all(is_exact(item, depth - 1) for item in items)
    return not isinstance(data, int | float) or abs(data) < _EXACT_BELOW


def data_part(value: Any) -> Part:
    """A data part, or JSON text where that would lose something."""
    data = to_jsonable(value)
    if data is None or not is_exact(data):
        return Part(text=json.dumps(data), media_type=JSON)
    return Part(data=ParseDict(data, Value()), media_type=JSON)


def data_of(part: Part) -> Any:
    return _with_integers(MessageToDict(part.data))


def _with_integers(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _with_integers(data[key]) for key in sorted(data)}
    if isinstance(data, list):
        return [_with_integers(item) for item in data]
    is_whole = isinstance(data, float) and data.is_integer() and abs(data) < _EXACT_BELOW
    return int(data) if is_whole else data


def parts_of(value: Any) -> list[Part]:
    if isinstance(value, list | tuple) and any(isinstance(item, Image | File) for item in value):
        parts = [_part(item) for item in value]
        for position, part in enumerate(parts):  # so that neighbours are not read as chunks
            part.metadata.update({"position": position})
        return parts
    return [_part(value)]


def _part(value: Any) -> Part:
    if isinstance(value, Image | File):
        return Part(raw=value.data, media_type=value.media_type, filename=value.name)
    return Part(text=to_text(value)) if isinstance(value, str) else data_part(value)


def whole_parts(artifact: Artifact) -> list[Part]:
    """An artifact's parts, with each text that was appended in chunks as one."""
    whole: list[Part] = []
    for (is_text, media_type, *_), run in groupby(artifact.parts, _kind):
        parts = list(run)
        are_values = media_type == JSON and all(isinstance(_item(p), dict | list) for p in parts)
        if is_text and not are_values:
            parts = [Part(text="".join(part.text for part in parts), media_type=media_type)]
        whole += parts
    return whole


def _kind(part: Part) -> tuple[bool, str, str, object]:
    position = MessageToDict(part.metadata).get("position")
    return part.HasField("text"), part.media_type, part.filename, position


def value_of(parts: Iterable[Part]) -> Any:
    """One part's value, the text of several, or else a list. A link is never fetched."""
    items = [_item(part) for part in parts]
    if all(isinstance(item, str) for item in items):
        return "\n".join(items)
    return items[0] if len(items) == 1 else items


def _item(part: Part) -> Any:
    match part.WhichOneof("content"):
        case "data":
            return data_of(part)
        case "url":
            return f"[link {part.filename}: {part.url}]" if part.filename else f"[link: {part.url}]"
        case "raw":
            kind = Image if part.media_type.startswith("image/") else File
            with suppress(ValueError):
                return kind(part.raw, part.media_type, part.filename)
            return File(part.raw, "application/octet-stream", part.filename)
    if part.media_type == JSON:
        with suppress(ValueError, RecursionError):
            return json.loads(part.text)
    return part.text
