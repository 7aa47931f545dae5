"""Validation against a JSON Schema, with no dependency."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ._check import Check
from ._faults import Fault, describe
from ._repair import Repair
from ._rules import Rules
from ._well_formed import checked_copy


class SchemaValidator:
    """Checks JSON values against one schema; a malformed schema is a `ToolDefinitionError`.

    Args:
        schema: A JSON Schema.
    """

    def __init__(self, schema: Mapping[str, Any]) -> None:
        self._rules = Rules(checked_copy(schema))

    def errors(self, value: Any) -> list[dict[str, str]]:
        """A `field` and a `message` for each fault; no message repeats a value.

        Args:
            value: JSON data.
        """
        try:
            return describe(Check(self._rules).faults(self._rules.root, value))
        except RecursionError:
            return describe([Fault((), "Input is nested too deeply")])

    def repair(self, value: Any) -> Any:
        """`value` without the nulls that stand for optional properties which cannot be null.

        Args:
            value: JSON data.
        """
        try:
            return Repair(Check(self._rules), coerce=False).apply(self._rules.root, value)
        except RecursionError:
            return value
