"""Keeping media apart while guards read a message, since they would mangle base64."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from .._results import Wire

_MARK = re.compile(r"\[media (\d+)\]")


def without_media(message: Wire, media: list[str]) -> Wire:
    """Move its media to `media`, and leave a mark for each."""
    for part, key in _media_in(message):
        media.append(part[key])
        part[key] = f"[media {len(media) - 1}]"
    return message


def with_media(message: Wire, media: list[str]) -> Wire:
    for part, key in _media_in(message):
        if (found := _MARK.fullmatch(part[key])) and int(found[1]) < len(media):
            part[key] = media[int(found[1])]
    return message


def _media_in(part: Any) -> Iterator[tuple[Wire, str]]:
    if isinstance(part, list):
        for item in part:
            yield from _media_in(item)
    elif isinstance(part, dict):
        key = "data" if part.get("type") in ("image", "audio") else "blob" if "uri" in part else ""
        if key and isinstance(part.get(key), str):
            yield part, key
        for inner in ("messages", "content", "contents", "resource"):
            yield from _media_in(part.get(inner))
