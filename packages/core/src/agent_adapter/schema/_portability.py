"""Finding what some provider refuses, or what no provider's strict mode can express."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from agent_adapter.errors import ToolDefinitionError

from ._merging import CONDITIONS, Merger, has_alternatives, merge
from ._names import is_safe_name
from ._refs import gather, target_name
from ._walk import Schema, child_path, children, declared_types, is_open_map

_MAX_LEVELS = 10
_CONTENTS = ("properties", "items", "prefixItems")


def portability_problems(schema: Mapping[str, Any]) -> list[str]:
    """Each part of `schema` that is not portable, as `$.path: problem; fix`.

    Args:
        schema: A JSON Schema.
    """
    try:
        root, targets = gather(schema)
        return list(dict.fromkeys(_Survey(targets).of_root(root)))
    except ToolDefinitionError as error:
        return error.problems


class _Survey:
    def __init__(self, targets: Mapping[str, Any]) -> None:
        self._merger = Merger(targets)
        self._visited: set[str] = set()

    def of_root(self, root: Schema) -> Iterator[str]:
        flat = self._merger.flatten(root)
        if "object" not in (declared_types(flat) or ["object"]):
            yield "$: a root that is not an object is not portable; make it a property of one"
            return
        if has_alternatives(flat):
            yield "$: a union or condition at the root is not portable; move it into a property"
        flat = self._merger.object_root(flat)
        for name in flat.get("properties", ()):
            if not is_safe_name(name) or "-" in name:
                yield (
                    f"$.{name}: this name is not portable; use up to 64 ASCII letters, digits "
                    "and underscores, with no digit first"
                )
        yield from self._of(flat, "$", 1)

    def _of(self, schema: Any, path: str, level: int) -> Iterator[str]:
        if schema is False:
            return
        if isinstance(schema, dict) and "$ref" in schema:
            if target_name(schema) in self._visited:
                return
            self._visited.add(target_name(schema))
        node = self._merger.flatten(schema)
        if any(keyword in node for keyword in CONDITIONS):
            yield f"{path}: a condition (not, if, dependent keys) is not portable; use a union"
        if union := node.get("anyOf") or node.get("oneOf"):
            shared = {key: node[key] for key in ("type", *_CONTENTS) if key in node}
            for option in union:
                merged = merge(self._merger.flatten(option), shared) if shared else option
                yield from self._of(merged, path, level)
        elif "enum" not in node and "const" not in node:
            yield from self._of_typed(node, path, level)

    def _of_typed(self, node: Schema, path: str, level: int) -> Iterator[str]:
        types = declared_types(node)
        contents = [child for child in children(node) if child[0] in _CONTENTS]
        if ("object" in types or "properties" in node) and is_open_map(node):
            yield f"{path}: open map (dict) is not portable; use a model with named fields"
        elif not types and not contents:
            yield f"{path}: a value of any type is not portable; give it a type"
        if "array" in types and "items" not in node and "prefixItems" not in node:
            yield f"{path}[]: a value of any type is not portable; give it a type"
        if contents and level > _MAX_LEVELS:
            yield f"{path}: nesting beyond {_MAX_LEVELS} levels is not portable; flatten it"
            return
        for keyword, key, child in contents:
            yield from self._of(child, child_path(path, keyword, key), level + 1)
