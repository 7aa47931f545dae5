"""Conditions that cannot depend on the call, and literals that cannot mean what they say."""

from __future__ import annotations

from collections.abc import Iterator
from zoneinfo import ZoneInfo

from agent_adapter.authoring import suggestion

from .functions import BUILT_IN, OF_THE_CALL
from .parsing import Node
from .values import as_duration, as_time


def constant_faults(tree: Node) -> Iterator[str]:
    parts = list(tree.walk())
    tests = [tree, *(node for node in parts if node.kind == "compare")]
    tests += [part for node in parts if node.kind in ("and", "or", "not") for part in node.parts]
    if (fixed := next(filter(_is_constant, tests), None)) is not None:
        is_quoted = any(
            isinstance(node.value, str) and node.kind == "constant" for node in fixed.walk()
        )
        hint = "; an argument's name has no quotes" if is_quoted else ""
        yield f"{fixed.text} is the same for every call{hint}"
    for node in parts:
        if node.kind == "call":
            yield from _literal_faults(node)


def _is_constant(node: Node) -> bool:
    if node.kind == "compare":
        left, right = node.parts
        is_empty = node.value.endswith("in") and right.kind == "list" and not right.parts
        if is_empty or left.shape == right.shape or _is_never_negative(node):
            return True
    return not any(
        part.kind == "name"
        or (part.kind == "call" and (part.value in OF_THE_CALL or part.value not in BUILT_IN))
        for part in node.walk()
    )


def _is_never_negative(node: Node) -> bool:
    left, right = node.parts
    is_size = left.kind == "call" and left.value in ("len", "abs")
    if not is_size or right.kind != "constant" or type(right.value) not in (int, float):
        return False
    return bool(right.value < 0 or (right.value == 0 and node.value in ("<", ">=")))


def _literal_faults(node: Node) -> Iterator[str]:
    def texts(*parts: Node) -> list[str]:
        found = (
            inner
            for part in parts
            for inner in (part.parts if part.kind in ("list", "keyword") else [part])
        )
        return [
            part.value for part in found if part.kind == "constant" and isinstance(part.value, str)
        ]

    first, rest = texts(*node.parts[:1]), texts(*node.parts[1:])
    if node.value in ("under", "host_in", "matches", "sql", "shell", "as_typed") and first:
        yield f"in {node.text}, the first value is a text: an argument's name has no quotes"
    if node.value == "date" and first and as_time(first[0]) is None:
        yield f"{node.text} is no date: write one like '2026-12-31' or '2026-12-31T09:00Z'"
    if node.value == "duration" and first and as_duration(first[0]) is None:
        yield f"{node.text} is no duration: write one like '90s', '15m', '24h', '7d' or '2w'"
    if node.value == "host_in" and (odd := [t for t in rest if "://" in t or _has_path_or_port(t)]):
        yield f"in {node.text}, {odd[0]!r} is not a host: leave out the scheme, port and path"
    if node.value == "now" and first:
        try:
            ZoneInfo(first[0])
        except (KeyError, ValueError, OSError):
            from zoneinfo import available_timezones

            yield f"unknown time zone {first[0]!r}{suggestion(first[0], available_timezones())}"
    if node.value == "sql" and rest:
        from .sql import DIALECTS

        if rest[0] not in DIALECTS:
            yield f"unknown SQL dialect {rest[0]!r}{suggestion(rest[0], DIALECTS)}"


def _has_path_or_port(pattern: str) -> bool:
    host, _, tail = pattern.partition("/")
    return host.count(":") == 1 or ("/" in pattern and not tail.isdigit())
