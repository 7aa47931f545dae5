"""The stored form of summaries and saved results."""

from __future__ import annotations

import json

_VERSION = 1


def pack(text: str) -> bytes:
    return json.dumps({"version": _VERSION, "text": text}).encode()


def unpack(data: bytes | None) -> str | None:
    """None for a missing or damaged value, and for one of another version."""
    try:
        stored = json.loads(data or b"")
    except ValueError:
        return None
    if not isinstance(stored, dict) or stored.get("version") != _VERSION:
        return None
    text = stored.get("text")
    return text if isinstance(text, str) else None
