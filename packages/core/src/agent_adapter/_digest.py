"""Deterministic JSON and its hashes, for cache keys and approvals."""

from __future__ import annotations

import json
from hashlib import sha256
from typing import Any

from pydantic_core import to_jsonable_python


def _simplify(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value, key=canonical_json)
    # An unknown type raises: two different values must never share a digest.
    return to_jsonable_python(value, bytes_mode="base64")


_encode = json.JSONEncoder(
    sort_keys=True, separators=(",", ":"), ensure_ascii=False, default=_simplify
).encode


def canonical_json(obj: Any) -> str:
    """JSON with sorted keys and no spaces, so that equal values give equal text.

    Args:
        obj: JSON data.
    """
    return _encode(obj)


def full_digest(obj: Any) -> str:
    """The SHA-256 of `canonical_json(obj)`, in hex."""
    return sha256(_encode(obj).encode("utf-8", "surrogatepass")).hexdigest()


def digest(obj: Any) -> str:
    """The first 32 hex characters of the SHA-256 of `canonical_json(obj)`.

    Args:
        obj: JSON data.
    """
    return full_digest(obj)[:32]


def call_digest(tool: str, arguments: Any, kind: str = "tool") -> str:
    """Return the digest that binds a decision to a call. It is stored, so it can never change.

    Args:
        tool: The tool's name.
        arguments: The call's arguments, as JSON data.
        kind: Whether it is a "tool", a flow's "node" or a "question".
    """
    return full_digest({"kind": kind, "tool": tool, "arguments": arguments})
