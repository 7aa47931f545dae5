"""An agent's input and output types."""

from __future__ import annotations

import json
from functools import cached_property
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from agent_adapter.authoring import to_jsonable
from agent_adapter.errors import ConfigError
from agent_adapter.models import OutputSchema

_MAX_FAULTS = 10


class Shape:
    def __init__(self, setting: str, annotation: Any) -> None:
        try:
            self._adapter: TypeAdapter[Any] = TypeAdapter(annotation)
            self.json_schema = self._adapter.json_schema()
        except (PydanticUserError, TypeError, NameError, SyntaxError) as error:
            raise ConfigError(
                f"{setting} must be a type that pydantic can give a JSON Schema, got {annotation!r}"
            ) from error
        # Providers take only an object with named fields at the root.
        self._is_wrapped = "properties" not in self.json_schema

    @cached_property
    def output_schema(self) -> OutputSchema:
        schema = dict(self.json_schema)
        if self._is_wrapped:
            shared = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
            schema = {"type": "object", "properties": {"value": schema}, "required": ["value"]}
            schema |= shared
        return OutputSchema(name="answer", json_schema=schema)

    def unwrap(self, parsed: Any) -> Any:
        return parsed["value"] if self._is_wrapped else parsed

    def check(self, value: Any) -> Any:
        """`value`, or the JSON in it, as the type; a `ValueError` names the faults, not values."""
        try:
            return self._adapter.validate_python(value)
        except ValidationError:
            pass
        try:
            text = value if isinstance(value, str) else json.dumps(to_jsonable(value))
            return self._adapter.validate_json(text)
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, fault['loc'])) or 'the value'}: {fault['msg']}"
                for fault in error.errors()[:_MAX_FAULTS]
            )
            raise ValueError("; ".join(faults)) from None

    def as_json(self, value: Any) -> Any:
        """JSON that `check` takes back."""
        return self._adapter.dump_python(value, mode="json", by_alias=True, round_trip=True)
