"""Rewriting references: gathering their targets under `$defs`, or replacing them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from agent_adapter.errors import SchemaNotPortable

from ._drafts import ignores_ref_siblings, modern
from ._walk import (
    DEFINITIONS,
    MAX_LEVELS,
    MAX_NODES,
    Schema,
    bounded_copy,
    map_children,
    nodes,
    resolve,
    too_large,
)
from ._well_formed import checked_copy

PREFIX = "#/$defs/"
_ANNOTATIONS = frozenset({"title", "description", "default", "examples", "deprecated"})
_BOOKKEEPING = frozenset({"$schema", "$id", "$anchor", "$comment", "discriminator", *DEFINITIONS})


def gather(schema: Mapping[str, Any]) -> tuple[Schema, dict[str, Any]]:
    """The schema in 2020-12 form with every `$ref` as `PREFIX + name`, and the targets by name.

    Args:
        schema: A JSON Schema.
    """
    root = checked_copy(schema)
    lone_refs = ignores_ref_siblings(root)
    names: dict[int, str] = {}
    targets: dict[str, Any] = {}
    pending: list[str] = []
    remaining = MAX_NODES

    def name_of(ref: str) -> str:
        target = resolve(root, ref)
        if id(target) not in names:
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", re.split("[/#]", ref)[-1]) or "root"
            while name in targets:
                name += f"_{len(targets)}"
            names[id(target)], targets[name] = name, target
            pending.append(name)
        return names[id(target)]

    def rewrite(node: Any) -> Any:
        nonlocal remaining
        if (remaining := remaining - 1) < 0:
            raise too_large()
        if isinstance(node, bool):
            return node
        node = {k: v for k, v in modern(node, lone_refs=lone_refs).items() if k not in _BOOKKEEPING}
        if "$ref" in node:
            node["$ref"] = PREFIX + name_of(node["$ref"])
        return map_children(node, rewrite)

    rewritten = rewrite(root)
    for name in pending:
        targets[name] = rewrite(targets[name])
    return rewritten, targets


def target_name(node: Schema) -> str:
    """The name that a gathered reference points to.

    Args:
        node: A part of a JSON Schema.
    """
    return str(node["$ref"]).removeprefix(PREFIX)


def referred_names(node: Any) -> list[str]:
    """The names that a gathered schema points to directly, from any depth.

    Args:
        node: A part of a JSON Schema.
    """
    found = nodes(node) if isinstance(node, dict) else ()
    return [target_name(child) for _, child in found if "$ref" in child]


def reachable(node: Any, targets: Mapping[str, Any]) -> dict[str, Any]:
    """The targets that a gathered schema needs, however indirectly.

    Args:
        node: A part of a JSON Schema.
        targets: The schemas that references lead to, as `gather` gives them.
    """
    found: dict[str, Any] = {}
    pending = referred_names(node)
    for name in pending:
        if name not in found:
            found[name] = targets[name]
            pending += referred_names(targets[name])
    return found


def inline_refs(schema: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `schema` with each `$ref` replaced by its target.

    Args:
        schema: A JSON Schema.

    Raises:
        SchemaNotPortable: The schema is recursive, or too large once it is written out.
    """
    root, targets = gather(schema)
    remaining = MAX_NODES

    def inline(node: Any, trail: tuple[str, ...], level: int) -> Any:
        nonlocal remaining
        if (remaining := remaining - 1) < 0 or level > MAX_LEVELS:
            raise too_large()
        if isinstance(node, bool):
            return node
        inlined = map_children(node, lambda child: inline(child, trail, level + 1))
        if inlined.pop("$ref", None) is None:
            return inlined
        name = target_name(node)
        if name in trail:
            cycle = " -> ".join((*trail[trail.index(name) :], name))
            raise SchemaNotPortable(
                "a recursive schema cannot be written without $ref",
                problems=[f"{cycle}; use a type of fixed depth, or a flat list with parent ids"],
            )
        target = inline(targets[name], (*trail, name), level + 1)
        if isinstance(target, dict) and inlined.keys() <= _ANNOTATIONS:
            return target | inlined
        return inlined | {"allOf": [target, *inlined.get("allOf", ())]}

    return bounded_copy(inline(root, (), 0))
