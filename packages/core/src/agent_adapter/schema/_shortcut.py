"""A quick test for the usual call, which needs neither repair nor a report."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import combinations
from typing import Any

from ._constraints import broken_constraints, wrong_choice
from ._rules import ANNOTATIONS, Rules
from ._walk import DEFINITIONS, Schema

Test = Callable[[Any], bool]

_BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
_UNDERSTOOD = {
    "string": {"enum", "const", "minLength", "maxLength", "pattern"},
    "integer": {"enum", "const", *_BOUNDS},
    "number": _BOUNDS,
    "boolean": set(),
    "null": set(),
    "array": {"items", "minItems", "maxItems"},
    "object": {"properties", "required", "additionalProperties"},
}
_CLASSES = {"string": str, "integer": int, "boolean": bool, "null": type(None)}


class Shortcut:
    """Says yes only for JSON data that is valid as it stands; a no decides nothing."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._tests: dict[int, Test] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Shortcut, (self._rules,)

    def passes(self, schema: Schema | bool, value: Any) -> bool:
        """Whether `value` certainly matches `schema`."""
        return self._test(schema)(value)

    def _test(self, schema: Schema | bool) -> Test:
        if isinstance(schema, bool):
            return lambda value: schema
        if id(schema) not in self._tests:
            self._tests[id(schema)] = self._compile(self._rules.nodes[id(schema)])
        return self._tests[id(schema)]

    def _compile(self, node: Schema) -> Test:
        keywords = node.keys() - ANNOTATIONS - {*DEFINITIONS, "$schema"}
        if keywords == {"$ref"}:
            target = self._rules.targets[node["$ref"]]
            return lambda value: self.passes(target, value)
        if keywords == {"anyOf"} and self._are_disjoint(node["anyOf"]):
            branches = list(map(self._test, node["anyOf"]))
            return lambda value: any(test(value) for test in branches)
        kind = node.get("type")
        if not isinstance(kind, str) or not keywords - {"type"} <= _UNDERSTOOD[kind]:
            return self._test(not keywords)
        if kind == "object":
            return self._object(node)
        has_type = self._array(node) if kind == "array" else _scalar(kind)
        if keywords <= {"type", "items"}:
            return has_type
        return lambda value: (
            has_type(value)
            and not wrong_choice(node, value)
            and not any(broken_constraints(node, value, kind))
        )

    def _are_disjoint(self, branches: list[Any]) -> bool:
        # Trying one branch after another on the same container can take exponential time.
        return not any(a & b for a, b in combinations(map(self._rules.types, branches), 2))

    def _array(self, node: Schema) -> Test:
        item = self._test(node.get("items", True))
        return lambda value: type(value) is list and all(map(item, value))

    def _object(self, node: Schema) -> Test:
        properties = {name: self._test(part) for name, part in node.get("properties", {}).items()}
        other = self._test(node.get("additionalProperties", True))
        required = set(node.get("required", ()))
        return lambda value: (
            type(value) is dict
            and value.keys() >= required
            and all(properties.get(key, other)(item) for key, item in value.items())
        )


def _scalar(kind: str) -> Test:
    if kind == "number":
        return lambda value: type(value) is int or (type(value) is float and math.isfinite(value))
    cls = _CLASSES[kind]
    return lambda value: type(value) is cls
