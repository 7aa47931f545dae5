"""Folding combinators into plain schemas, which may accept more but never less."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ._refs import target_name
from ._walk import MAX_LEVELS, MAX_NODES, Schema, is_open_map, too_large

CONDITIONS = ("not", "if", "then", "else", "dependentSchemas", "dependentRequired")
_NOT_AT_ROOT = ("anyOf", "oneOf", "enum", "const", *CONDITIONS)


class Merger:
    """Merges the subschemas of one gathered schema, within a budget of steps.

    Args:
        targets: The schemas that references lead to, as `gather` gives them.
    """

    def __init__(self, targets: Mapping[str, Any]) -> None:
        self._targets = targets
        self._remaining = MAX_NODES

    def flatten(self, node: Any, level: int = 0) -> Schema:
        """`node` with its own `$ref` and `allOf` merged in.

        Args:
            node: A part of a JSON Schema.
            level: How deep that part lies.
        """
        self._remaining -= 1
        if self._remaining < 0 or level > MAX_LEVELS:
            raise too_large()
        if isinstance(node, bool):
            return {}
        flat = {key: value for key, value in node.items() if key not in ("$ref", "allOf")}
        parts = [self._targets[target_name(node)]] if "$ref" in node else []
        for part in (*parts, *node.get("allOf", ())):
            flat = merge(flat, self.flatten(part, level + 1))
        return flat

    def object_root(self, node: Any, level: int = 0) -> Schema:
        """`node` as a plain object with the properties of all its alternatives.

        Args:
            node: A part of a JSON Schema.
            level: How deep that part lies.
        """
        flat = self.flatten(node, level)
        root = {key: value for key, value in flat.items() if key not in _NOT_AT_ROOT}
        groups = [flat[keyword] for keyword in ("anyOf", "oneOf") if keyword in flat]
        conditional = [flat[keyword] for keyword in ("then", "else") if keyword in flat]
        conditional += flat.get("dependentSchemas", {}).values()
        if conditional:
            groups.append([True, *conditional])
        for group in groups:
            _add_alternatives(root, [self.object_root(branch, level + 1) for branch in group])
        return root | {"type": "object"}


def has_alternatives(root: Schema) -> bool:
    """Whether `Merger.object_root` has to leave out a rule of this flattened root.

    Args:
        root: A whole JSON Schema.
    """
    return any(keyword in root for keyword in _NOT_AT_ROOT)


def merge(first: Schema, second: Schema) -> Schema:
    """One schema for values that match both; where a keyword clashes, `first` has its way.

    Args:
        first: A part of a JSON Schema.
        second: Another.
    """
    merged = second | first
    if "properties" in first and "properties" in second:
        merged["properties"] = properties = dict(first["properties"])
        for name, schema in second["properties"].items():
            mine = properties.get(name, schema)
            properties[name] = schema if mine == schema else {"allOf": [mine, schema]}
    if "required" in first and "required" in second:
        merged["required"] = list(dict.fromkeys(first["required"] + second["required"]))
    if isinstance(first.get("type"), list) and "type" in second:
        merged["type"] = second["type"]
    return merged


def _add_alternatives(root: Schema, branches: list[Schema]) -> None:
    variants: dict[str, list[Any]] = {}
    for branch in branches:
        for name, schema in branch.get("properties", {}).items():
            if schema not in variants.setdefault(name, []):
                variants[name].append(schema)
    properties = dict(root.get("properties", {}))
    for name, schemas in variants.items():
        properties.setdefault(name, schemas[0] if len(schemas) == 1 else {"anyOf": schemas})
    if properties or not all(map(is_open_map, branches)):
        root["properties"] = properties
    needs = [branch.get("required", []) for branch in branches]
    always = [name for name in needs[0] if all(name in names for names in needs)]
    if always:
        root["required"] = list(dict.fromkeys([*root.get("required", ()), *always]))
    choices = [" and ".join(name for name in names if name not in always) for names in needs]
    if all(choices):
        note = f"Give {', or '.join(dict.fromkeys(choices))}."
        root["description"] = f"{root.get('description', '')} {note}".lstrip()
