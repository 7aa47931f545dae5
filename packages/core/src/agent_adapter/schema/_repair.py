"""Undoing the harmless mistakes that models make, without touching what is already valid."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sized
from typing import Any

from pydantic_core import from_json

from ._check import Check
from ._rules import schema_for_index, schemas_for_key
from ._values import type_of
from ._walk import Schema


class Repair:
    """One pass over one value, which is never changed in place."""

    def __init__(self, check: Check, *, coerce: bool) -> None:
        self._check = check
        self._rules = check.rules
        self._coerce = coerce
        self._known: dict[tuple[int, int], tuple[Any, Any]] = {}

    def apply(self, schema: Schema | bool, value: Any) -> Any:
        """`value` as near to `schema` as a repair brings it; the same object if none applies."""
        if isinstance(schema, bool) or type(value) in self._rules.settled[id(schema)]:
            return value
        key = (id(schema), id(value))
        if key not in self._known:
            self._known[key] = (self._repaired(schema, value), value)
        return self._known[key][0]

    def _repaired(self, schema: Schema, value: Any) -> Any:
        if not isinstance(value, dict | list):
            return self._scalar(schema, value) if self._coerce else value
        node = self._rules.nodes[id(schema)]
        value = self._object(node, value) if isinstance(value, dict) else self._array(node, value)
        for part in self._rules.parts(node):
            value = self.apply(part, value)
        for keyword in ("anyOf", "oneOf"):
            if keyword in node:
                value = self._union(node[keyword], value)
        return value

    def _scalar(self, schema: Schema, value: Any) -> Any:
        types = self._rules.types(schema)
        if isinstance(value, float) and value.is_integer() and "number" not in types:
            return int(value)
        if not isinstance(value, str):
            return value
        if "string" in types and not self._check.faults(schema, value):
            return value
        decoded = value
        with contextlib.suppress(ValueError):
            decoded = from_json(value, allow_inf_nan=False)
        overflowed = isinstance(decoded, float) and math.isinf(decoded)
        if overflowed or isinstance(decoded, str) or type_of(decoded) not in types:
            return value
        decoded = self.apply(schema, decoded)
        return value if "string" in types and self._check.faults(schema, decoded) else decoded

    def _object(self, node: Schema, value: dict[str, Any]) -> dict[str, Any]:
        repaired, wrong = value, 0
        for key, given in value.items():
            if given is None and self._means_absent(node, key):
                repaired = value.copy() if repaired is value else repaired
                del repaired[key]
                continue
            item = given
            for schema in schemas_for_key(node, key):
                item, faults = self._item(schema, item, value)
                wrong += faults
            if item is not given:
                repaired = value.copy() if repaired is value else repaired
                repaired[key] = item
            if self._is_hopeless(wrong):
                break
        return repaired

    def _means_absent(self, node: Schema, key: str) -> bool:
        optional = key in node.get("properties", ()) and key not in node.get("required", ())
        return optional and bool(self._check.faults(node["properties"][key], None))

    def _array(self, node: Schema, value: list[Any]) -> list[Any]:
        repaired, wrong = value, 0
        for index, given in enumerate(value):
            item, faults = self._item(schema_for_index(node, index), given, value)
            if item is not given:
                repaired = value.copy() if repaired is value else repaired
                repaired[index] = item
            if faults and self._is_hopeless(wrong := wrong + faults):
                break
        return repaired

    def _item(self, schema: Schema | bool, given: Any, among: Sized) -> tuple[Any, int]:
        """The repaired item, and how many faults it still has."""
        if self._check.is_plainly_valid(schema, given, among):
            return given, 0
        item = self.apply(schema, given)
        return item, len(self._check.faults(schema, item)) if self._coerce else 0

    def _is_hopeless(self, faults: int) -> bool:
        return self._check.most is not None and faults >= self._check.most

    def _union(self, branches: list[Any], value: Any) -> Any:
        fitting = [branch for branch in branches if type_of(value) in self._rules.types(branch)]
        if len(fitting) > 1:
            fitting = [b for b in fitting if not self._check.faults(b, value)][:1] or fitting
        if len(fitting) < 2:
            return self.apply(fitting[0], value) if fitting else value
        attempts = [(branch, self.apply(branch, value)) for branch in fitting]
        return min(attempts, key=lambda attempt: self._check.distance(*attempt))[1]
