"""Names that every provider accepts, and suggestions for misspelt ones."""

from __future__ import annotations

import re
from collections.abc import Iterable

MAX_NAME_LENGTH = 64
_HASH_LENGTH = 10


def is_safe_name(name: str) -> bool:
    """Whether every provider accepts `name` for a tool."""
    plain = name.isascii() and name.replace("-", "_").isidentifier()
    return plain and name[0] != "-" and len(name) <= MAX_NAME_LENGTH


def safe_name(name: str) -> str:
    """`name` if every provider accepts it, else a cleaned form that ends in a hash of it.

    Args:
        name: A tool's or a property's name, in any script.
    """
    if is_safe_name(name):
        return name
    from hashlib import sha256

    suffix = sha256(name.encode("utf-8", "surrogatepass")).hexdigest()[:_HASH_LENGTH]
    stem = re.sub(r"[^A-Za-z0-9_-]+", "_", name)
    if not is_safe_name(stem[:1]):
        stem = f"_{stem}"
    return f"{stem[: MAX_NAME_LENGTH - _HASH_LENGTH - 1]}_{suffix}"


def shorten(name: str) -> str:
    """A name that a model sent, cut to a length that suits an error message."""
    return name if len(name) <= 2 * MAX_NAME_LENGTH else f"{name[:MAX_NAME_LENGTH]}..."


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of an error message that offers the nearest known name, if one is near.

    Args:
        name: What the user wrote.
        known: The names that exist.
    """
    from difflib import get_close_matches

    by_lower = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(shorten(name).lower(), by_lower, n=1)
    return f"; did you mean {by_lower[nearest[0]]!r}?" if nearest else ""
