"""The sizes of a rewritten schema that providers put limits on."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from agent_adapter.authoring.schemas import MAX_LEVELS, Schema, children, nodes, target_name

_LARGE_ENUM = 250


def fits_openai(root: Schema) -> bool:
    """Whether the schema is within the limits of OpenAI's strict mode."""
    properties = choices = 0
    characters = sum(map(len, root.get("$defs", ())))
    for _, node in nodes(root):
        names, values = node.get("properties", ()), node.get("enum", ())
        value_characters = sum(len(str(value)) for value in values)
        if len(values) > _LARGE_ENUM and value_characters > 15_000:
            return False
        properties += len(names)
        choices += len(values)
        characters += sum(map(len, names)) + value_characters
    levels = _fold(root, lambda node: node.get("type") in ("object", "array"), _deepest, cycle=0)
    return properties <= 5000 and choices <= 1000 and characters <= 120_000 and levels <= 10


def fits_anthropic(root: Schema) -> bool:
    """Whether the schema has no recursion, and is within what one strict request may hold."""

    def optional(node: Schema) -> int:
        return len(node.get("properties", ())) - len(node.get("required", ()))

    unions = _fold(root, lambda node: "anyOf" in node, sum, cycle=float("inf"))
    return unions <= 16 and _fold(root, optional, sum, cycle=0) <= 24


def _deepest(levels: Iterable[float]) -> float:
    return max(levels, default=0)


def _fold(
    root: Schema,
    own: Callable[[Schema], int],
    combine: Callable[[list[float]], float],
    *,
    cycle: float,
) -> float:
    """A measure of the schema as if its references were written out; a cycle counts `cycle`."""
    known: dict[str, float] = {}

    def measure(node: Schema, level: int) -> float:
        if level > MAX_LEVELS:
            return float("inf")
        if "$ref" not in node:
            below = [c for word, _, c in children(node) if word != "$defs" and isinstance(c, dict)]
            return own(node) + combine([measure(child, level + 1) for child in below])
        name = target_name(node)
        if name not in known:
            known[name] = cycle
            known[name] = measure(root["$defs"][name], level + 1)
        return known[name]

    return measure(root, 0)
