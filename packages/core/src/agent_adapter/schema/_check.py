"""Checking one value against a schema."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sized
from itertools import islice
from typing import Any

from ._constraints import broken_constraints, wrong_choice
from ._faults import ANY_KEY, MAX_LISTED, Fault, unknown_key
from ._rules import Rules, schema_for_index, schemas_for_key
from ._shortcut import Shortcut
from ._unevaluated import indices_left, keys_left
from ._values import TYPES, type_of
from ._walk import Schema

_FEW = 16


class Check:
    """One pass over one value; it remembers results, or nested unions take exponential time.

    Unless `is_thorough`, it stops at more faults than a report lists.
    """

    def __init__(
        self, rules: Rules, shortcut: Shortcut | None = None, *, is_thorough: bool = False
    ) -> None:
        self.rules = rules
        self.most = None if is_thorough else MAX_LISTED + 1
        self._shortcut = shortcut or Shortcut(rules)
        self._known: dict[tuple[int, int], tuple[list[Fault], Any]] = {}

    def is_plainly_valid(self, schema: Schema | bool, item: Any, among: Sized) -> bool:
        """A quick yes, for the items of a large list or map."""
        return len(among) > _FEW and self._shortcut.passes(schema, item)

    def faults(self, schema: Schema | bool, value: Any) -> list[Fault]:
        """What `schema` refuses about `value`."""
        if type(value) in self.rules.settled[id(schema)]:
            return []
        key = (id(schema), id(value))
        if key not in self._known:
            # Holding the value keeps its id from being reused.
            found = islice(self._find(schema, value), self.most)
            self._known[key] = (list(dict.fromkeys(found)), value)
        return self._known[key][0]

    def distance(self, schema: Schema | bool, value: Any) -> tuple[bool, int]:
        """A sort key that puts first the branch of a union that `value` was meant for."""
        faults = self.faults(schema, value)
        return any(f.kind == "choice" and len(f.path) == 1 for f in faults), len(faults)

    def _find(self, schema: Any, value: Any) -> Iterator[Fault]:
        kind, allowed = type_of(value), self.rules.types(schema)
        if kind == "number" and not math.isfinite(value):
            yield Fault((), "Input should be a finite number")
            return
        node = {} if isinstance(schema, bool) else self.rules.nodes[id(schema)]
        choice = wrong_choice(node, value)
        if kind not in allowed:
            message = choice or _expected(allowed)
            yield Fault((), message, "boolean" if kind == "boolean" else "")
            return
        if choice:
            yield Fault((), choice, "choice")
        for message in broken_constraints(node, value, kind):
            yield Fault((), message)
        if kind == "object":
            yield from self._in_object(node, value)
        elif kind == "array":
            yield from self._in_array(node, value)
        for part in self.rules.parts(node):
            yield from self.faults(part, value)
        for keyword in ("anyOf", "oneOf"):
            if keyword in node:
                yield from self._in_union(node[keyword], value, only_one=keyword == "oneOf")
        if self.rules.exact and "not" in node and not self.faults(node["not"], value):
            yield Fault((), "Input has a form that the schema excludes")
        if self.rules.exact and "if" in node:
            branch = "else" if self.faults(node["if"], value) else "then"
            yield from self.faults(node.get(branch, True), value)

    def _in_object(self, node: Schema, value: dict[str, Any]) -> Iterator[Fault]:
        properties = node.get("properties", {})
        required = list(node.get("required", ()))
        for key, item in value.items():
            for schema in schemas_for_key(node, key):
                if schema is False and key not in properties:
                    yield unknown_key(key, properties)
                    continue
                if self.is_plainly_valid(schema, item, value):
                    continue
                step = key if key in properties else ANY_KEY
                for fault in self.faults(schema, item):
                    yield fault._replace(path=(step, *fault.path))
        if (rest := node.get("unevaluatedProperties", True)) is not True:
            left, known = keys_left(self, node, value)
            for key in left:
                faults = (
                    f._replace(path=(ANY_KEY, *f.path)) for f in self.faults(rest, value[key])
                )
                yield from [unknown_key(key, known)] if rest is False else faults
        for key in value if "propertyNames" in node else ():
            for fault in self.faults(node["propertyNames"], key):
                yield Fault((ANY_KEY,), f"Invalid key: {fault.message}")
        for key, needed in node.get("dependentRequired", {}).items():
            required += needed if key in value else ()
        for key, schema in node.get("dependentSchemas", {}).items():
            yield from self.faults(schema, value) if key in value else ()
        for key in required:
            if key not in value:
                yield Fault((key,), "Field required")

    def _in_array(self, node: Schema, value: list[Any]) -> Iterator[Fault]:
        for index, item in enumerate(value):
            if not self.is_plainly_valid(schema := schema_for_index(node, index), item, value):
                for fault in self.faults(schema, item):
                    yield fault._replace(path=(index, *fault.path))
        if (rest := node.get("unevaluatedItems", True)) is not True:
            for index in indices_left(self, node, value):
                for fault in self.faults(rest, value[index]):
                    yield fault._replace(path=(index, *fault.path))
        if "contains" in node:
            matches = sum(not self.faults(node["contains"], item) for item in value)
            if matches < (least := node.get("minContains", 1)):
                yield Fault((), f"List should have at least {least} items that match 'contains'")
            if self.rules.exact and matches > (most := node.get("maxContains", math.inf)):
                yield Fault((), f"List should have at most {most} items that match 'contains'")

    def _in_union(self, branches: list[Any], value: Any, *, only_one: bool) -> list[Fault]:
        kind = type_of(value)
        distances = {}
        for index, branch in enumerate(branches):
            if kind in self.rules.types(branch):
                distances[index] = self.distance(branch, value)
        least = min(distances.values())
        nearest = [self.faults(branches[i], value) for i in distances if distances[i] == least]
        if not nearest[0]:
            ambiguous = only_one and len(nearest) > 1 and self.rules.exact
            return [Fault((), "Input should match only one of the alternatives")] * ambiguous
        return _either(nearest)


def _either(alternatives: list[list[Fault]]) -> list[Fault]:
    """One report for branches that a value misses equally narrowly."""
    first = alternatives[0]
    if len(first) > 1 or first[0].kind in ("unknown", "boolean"):
        return first
    faults = list(dict.fromkeys(f for (f,) in alternatives if f.kind != "unknown"))
    if len(faults) == 1 or any(len(f.path) > 1 or ", or " in f.message for f in faults):
        return first
    if len({fault.path for fault in faults}) == 1:
        return [first[0]._replace(message=", or ".join(fault.message for fault in faults))]
    listed = (f"{f.path[0]}: {f.message}" if f.path else f.message for f in faults)
    return [Fault((), ", or ".join(listed))]


def _expected(types: frozenset[str]) -> str:
    names = [t for t in TYPES if t in types and not (t == "integer" and "number" in types)]
    if not names:
        return "No value is allowed here"
    return (
        "Input should be null"
        if names == ["null"]
        else f"Input should be a valid {' or '.join(names)}"
    )
