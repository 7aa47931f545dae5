"""Hiding the values of secret-named keys."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

MASK = "***"
DEFAULT_REDACT = (
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "api_key",
    "access_key",
    "private_key",
    "authorization",
    "credential",
    "cookie",
    "card_number",
    "cvv",
)
_SCALARS = frozenset({str, int, float, bool, type(None)})
_MAX_DEPTH = 100
# `max_tokens` and `input_tokens` are counts that a reviewer needs to see.
_TOKEN_COUNT = re.compile(r"(max|min|num|total|input|output|prompt|completion|reasoning)tokens$")
_PAGING = re.compile(r"(?i)page|next|cursor|continuation")


def _squash(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).lower()


@lru_cache(maxsize=64)
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    needles = [needle for needle in map(_squash, patterns) if needle]

    @lru_cache(maxsize=4096)
    def matches(key: str) -> bool:
        name = _squash(key)
        if name in needles:
            return True
        name = _TOKEN_COUNT.sub("", name)
        return any(needle in name for needle in needles)

    return matches


is_secret = _matcher(DEFAULT_REDACT)


def redact(
    value: Any,
    patterns: Iterable[str] = DEFAULT_REDACT,
    *,
    match: Callable[[str], bool] | None = None,
) -> Any:
    """Return a copy of `value` in which every secret key, at any depth, holds `***`.

    Args:
        value: JSON data.
        patterns: A key is secret if it contains one of these, ignoring case and punctuation.
        match: Says whether a key is secret, in place of the patterns.
    """
    if match is None and patterns is DEFAULT_REDACT:
        if type(value) is dict and _is_flat_and_public(value):
            return value.copy()
        match = is_secret
    elif match is None:
        match = _matcher((patterns,) if isinstance(patterns, str) else tuple(patterns))
    return _redact(value, match, ())


def _is_flat_and_public(mapping: dict[Any, Any]) -> bool:
    return _SCALARS.issuperset(map(type, mapping.values())) and _are_public(*mapping)


@lru_cache(maxsize=1024)
def _are_public(*keys: Any) -> bool:
    return not any(isinstance(key, str) and is_secret(key) for key in keys)


def _redact(value: Any, match: Callable[[str], bool], parents: tuple[int, ...]) -> Any:
    if type(value) in _SCALARS:
        return value
    if id(value) in parents or len(parents) > _MAX_DEPTH:
        return MASK
    parents = (*parents, id(value))
    if type(value) is dict or isinstance(value, Mapping):
        return {
            key: MASK
            if isinstance(key, str) and match(key)
            else (item if type(item) in _SCALARS else _redact(item, match, parents))
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        items = [_redact(item, match, parents) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


def secret_properties(schema: Any, *, by_name: bool = False) -> Iterator[str]:
    """The properties of a JSON Schema that hold passwords, as pydantic's `SecretStr` does."""
    pending: list[tuple[str, Any]] = [("", schema)]
    for name, node in pending:
        if isinstance(node, list):
            pending += [(name, item) for item in node]
        elif isinstance(node, Mapping):
            is_named_so = by_name and is_secret(name) and not _PAGING.search(name)
            if name and (node.get("format") == "password" or is_named_so):
                yield name
            for key, inner in node.items():
                is_named = key == "properties" and isinstance(inner, Mapping)
                pending += inner.items() if is_named else [(name, inner)]
