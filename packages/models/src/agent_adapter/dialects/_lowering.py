"""Rewriting a schema into the subset of JSON Schema that one provider reads.

A rule that the subset lacks moves into the description, where the model still sees it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from agent_adapter.authoring.schemas import (
    CONDITIONS,
    Merger,
    Schema,
    declared_types,
    is_open_map,
    merge,
    referred_names,
    target_name,
    type_of,
)

_MAX_LEVELS = 30
_MAX_INLINED_CHARACTERS = 2000
_ANNOTATIONS = ("description", "default")
_NUMERIC = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_CONSTRAINTS = {
    "string": ("format", "pattern", "minLength", "maxLength"),
    "integer": _NUMERIC,
    "number": _NUMERIC,
    "array": ("minItems", "maxItems", "uniqueItems"),
    "object": ("minProperties", "maxProperties"),
}
_IMPLIED_TYPES = {"properties": "object", "items": "array", "prefixItems": "array"}
# Backreferences, lookaround, word boundaries and large repeats do not compile to a grammar.
_HARD_PATTERN = re.compile(r"\\[1-9bBk]|\(\?<?[=!]|\(\?P=|\{(\d*,)?\d{3,}")


class Inexpressible(Exception):
    """The strict subset has no way to say what the schema says."""


@dataclass(frozen=True)
class Subset:
    """What one provider reads."""

    keywords: frozenset[str]
    formats: frozenset[str]
    enum_types: frozenset[str]
    strict: bool
    """Every object is closed and every value has a type."""
    requires_all: bool = False
    """No property is optional, so null stands for one that is left out."""
    max_min_items: int | None = None

    def keeps(self, keyword: str, value: Any) -> bool:
        """Whether the provider accepts this keyword with this value."""
        if keyword == "format":
            return value in self.formats
        if keyword == "pattern" and _HARD_PATTERN.search(value):
            return False
        if keyword == "minItems" and self.max_min_items is not None:
            return bool(value <= self.max_min_items)
        return keyword in self.keywords


class Lowering:
    """The rewriting of one gathered schema."""

    def __init__(self, subset: Subset, targets: Mapping[str, Any]) -> None:
        self._subset = subset
        self._targets = targets
        self._merger = Merger(targets)

    def run(self, root: Schema) -> Schema:
        """The rewritten root, with the definitions that it still needs."""
        lowered = self._lower(root, 0)
        definitions: dict[str, Schema] = {}
        pending = referred_names(lowered)
        for name in pending:
            if name not in definitions:
                definitions[name] = self._lower(self._targets[name], 1)
                pending += referred_names(definitions[name])
        return lowered | {"$defs": definitions} if definitions else lowered

    def _give_up_if_strict(self) -> None:
        if self._subset.strict:
            raise Inexpressible

    def _lower(self, node: Any, level: int) -> Schema:
        if isinstance(node, bool) or level > _MAX_LEVELS:
            self._give_up_if_strict()
            return {}
        if self._stays_a_reference(node):
            # No provider reads keywords beside `$ref`.
            reference = {"$ref": node["$ref"]}
            annotated = self._carry({}, node, _ANNOTATIONS)
            return {"anyOf": [reference], **annotated} if annotated else reference
        node = self._merger.flatten(node)
        if any(keyword in node for keyword in CONDITIONS):
            self._give_up_if_strict()
        branches = []
        for branch in self._branches(node, level):
            for option in branch["anyOf"] if branch.keys() == {"anyOf"} else [branch]:
                if option not in branches:
                    branches.append(option)
        if not branches:
            self._give_up_if_strict()
        lowered = {"anyOf": branches} if branches else {}
        if len(branches) == 1 and "$ref" not in branches[0]:
            lowered = branches[0]
        return self._carry(lowered, node, _ANNOTATIONS)

    def _stays_a_reference(self, node: Schema) -> bool:
        if "$ref" not in node or not node.keys() <= {"$ref", "title", *_ANNOTATIONS}:
            return False
        target = self._targets[target_name(node)]
        if len(node) == 1 or referred_names(target):
            return True
        return len(str(target)) > _MAX_INLINED_CHARACTERS

    def _branches(self, node: Schema, level: int) -> list[Schema]:
        if union := node.get("anyOf") or node.get("oneOf"):
            shared = {
                k: v for k, v in node.items() if k not in ("anyOf", "oneOf", "title", *_ANNOTATIONS)
            }
            options = [option for option in union if option is not False]
            if shared:
                options = [merge(self._merger.flatten(option), shared) for option in options]
            return [self._lower(option, level + 1) for option in options]
        types = declared_types(node)
        choices = [node["const"]] if "const" in node else node.get("enum")
        if choices is None:
            types = types or [kind for word, kind in _IMPLIED_TYPES.items() if word in node][:1]
            return [self._typed(node, kind, level) for kind in types]
        by_type: dict[str, list[Any]] = {}
        for choice in choices:
            kind = type_of(choice)
            kind = "number" if kind == "integer" and "number" in types else kind
            if not types or kind in types:
                by_type.setdefault(kind, []).append(choice)
        return [self._choices(kind, values) for kind, values in by_type.items()]

    def _choices(self, kind: str, values: list[Any]) -> Schema:
        if kind in self._subset.enum_types:
            return {"type": kind, "enum": values}
        if kind == "null":
            return {"type": kind}
        self._give_up_if_strict()
        untyped_items: Schema = {"items": {}} if kind == "array" else {}
        return self._carry({"type": kind, **untyped_items}, {"enum": values}, ("enum",))

    def _typed(self, node: Schema, kind: str, level: int) -> Schema:
        lowered: Schema = {"type": kind}
        if kind == "object":
            lowered |= self._object(node, level + 1)
        elif kind == "array":
            lowered |= self._array(node, level + 1)
        return self._carry(lowered, node, _CONSTRAINTS.get(kind, ()))

    def _object(self, node: Schema, level: int) -> Schema:
        declared = {k: v for k, v in node.get("properties", {}).items() if v is not False}
        required = list(dict.fromkeys(node.get("required", ())))
        if is_open_map(node) or not declared.keys() >= set(required):
            self._give_up_if_strict()
        declared |= {name: True for name in required if name not in declared}
        properties = {name: self._lower(schema, level) for name, schema in declared.items()}
        if self._subset.requires_all:
            for name in declared:
                if name not in required:
                    properties[name] = self._or_null(declared[name], properties[name])
            required = list(properties)
        lowered: Schema = {"properties": properties, "required": required}
        extra = node.get("additionalProperties", True)
        if self._subset.strict:
            lowered["additionalProperties"] = False
        elif extra is not True and not node.get("patternProperties"):
            lowered["additionalProperties"] = extra if extra is False else self._lower(extra, level)
        elif is_open_map(node):
            lowered["additionalProperties"] = True
        return lowered

    def _or_null(self, original: Schema, lowered: Schema) -> Schema:
        if self._accepts_null(original):
            if "default" not in original:
                # Null and absence may differ here, as "clear it" does from "leave it".
                raise Inexpressible
            return lowered
        rules = {key: value for key, value in lowered.items() if key not in _ANNOTATIONS}
        notes = {key: value for key, value in lowered.items() if key in _ANNOTATIONS}
        return {"anyOf": [*rules.get("anyOf", [rules]), {"type": "null"}], **notes}

    def _accepts_null(self, schema: Any) -> bool:
        node = self._merger.flatten(schema)
        union = node.get("anyOf") or node.get("oneOf")
        return (
            schema is not False
            and "null" in (declared_types(node) or ["null"])
            and None in node.get("enum", [None])
            and node.get("const") is None
            and (not union or any(map(self._accepts_null, union)))
        )

    def _array(self, node: Schema, level: int) -> Schema:
        leading = [self._lower(schema, level) for schema in node.get("prefixItems", ())]
        rest = node.get("items", True)
        if not leading:
            return {"items": self._lower(rest, level)}
        bounded = rest is False or node.get("maxItems", len(leading) + 1) <= len(leading)
        options = [*node["prefixItems"], *([] if bounded else [rest])]
        lowered = {"items": self._lower({"anyOf": options}, level)}
        if "prefixItems" in self._subset.keywords or "anyOf" in lowered["items"]:
            return self._carry(lowered, {"prefixItems": leading}, ("prefixItems",))
        return lowered

    def _carry(self, lowered: Schema, node: Schema, keywords: tuple[str, ...]) -> Schema:
        """`lowered` with these keywords of `node`, as they are or else in its description."""
        carried, notes = dict(lowered), []
        for keyword in keywords:
            if keyword not in node or keyword == "description":
                continue
            if self._subset.keeps(keyword, node[keyword]):
                carried[keyword] = node[keyword]
            elif node[keyword] is not None:
                notes.append(f"{keyword}: {json.dumps(node[keyword], ensure_ascii=False)}")
        texts = [
            node.get("description") if "description" in keywords else "",
            lowered.get("description"),
            f"({', '.join(notes)})" if notes else "",
        ]
        if description := " ".join(filter(None, texts)):
            carried["description"] = description
        return carried
