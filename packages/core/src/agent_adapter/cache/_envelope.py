"""The stored form of a cache entry."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass
from typing import Any

_FORMAT = 1
_to_json = json.JSONEncoder(separators=(",", ":")).encode


@dataclass(frozen=True, slots=True)
class Envelope:
    """A cache entry."""

    kind: str
    """What sort of thing it holds, such as "tool" or "llm"."""
    stored_at: float
    """When it was stored, in seconds since 1970."""
    payload: Any
    """What it holds."""


def encode(kind: str, payload: Any) -> bytes:
    """The bytes of an entry that holds the JSON data `payload`.

    Args:
        kind: What sort of thing it holds, such as "tool" or "llm".
        payload: What it holds.
    """
    entry = {"v": _FORMAT, "kind": kind, "stored_at": time.time(), "payload": payload}
    return _to_json(entry).encode()


def decode(data: bytes, kind: str) -> Envelope | None:
    """The entry in `data`; None if it is damaged, of another format or of another kind.

    Args:
        data: What `encode` gave.
        kind: The sort of thing that it must hold.
    """
    try:
        entry = json.loads(data)
        if entry["v"] == _FORMAT and entry["kind"] == kind:
            return Envelope(kind, float(entry["stored_at"]), entry["payload"])
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        pass
    return None
