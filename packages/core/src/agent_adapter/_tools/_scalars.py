"""Signatures of nothing but strings, numbers and flags, which need no pydantic model to start.

Building a model is most of the cost of defining a tool, and loading pydantic's models most of the
cost of starting a process. So the model is built when a call first needs repair, or fails.
"""

from __future__ import annotations

import math
from functools import cached_property
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, NamedTuple, Self, get_args

from ._plain import REQUIRED, PlainArguments

if TYPE_CHECKING:
    from pydantic import BaseModel

_TYPE_NAMES = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}


class Scalar(NamedTuple):
    """A parameter whose type is a scalar, or a scalar or None."""

    annotation: Any
    default: Any
    description: str | None

    @property
    def types(self) -> tuple[Any, ...]:
        is_union = isinstance(self.annotation, UnionType)
        return get_args(self.annotation) if is_union else (self.annotation,)

    @property
    def is_scalar(self) -> bool:
        first, *others = self.types
        default = None if self.default is REQUIRED else self.default
        return (
            type(first) is type
            and first in _TYPE_NAMES
            and first is not NoneType
            and others in ([], [NoneType])
            and type(default) in _TYPE_NAMES
            and not (type(default) is float and not math.isfinite(default))
        )

    def schema(self) -> dict[str, Any]:
        types = [{"type": _TYPE_NAMES[each]} for each in self.types]
        schema: dict[str, Any] = {"anyOf": types} if len(types) > 1 else types[0]
        if self.default is not REQUIRED:
            schema["default"] = self.default
        if self.description:
            schema["description"] = self.description
        return dict(sorted(schema.items()))


class Scalars:
    """Stands in for the model of such parameters, and gives the same schema and the same values."""

    def __init__(self, tool: str, parameters: dict[str, Scalar]) -> None:
        self._tool, self._parameters = tool, parameters

    def __deepcopy__(self, memo: object) -> Self:
        return self  # as the model's class would be

    @cached_property
    def model(self) -> type[BaseModel]:
        from pydantic import Field

        from ._fields import arguments_model, field_name

        fields: dict[str, Any] = {}
        for name, (annotation, default, description) in self._parameters.items():
            own = field_name(name, {*self._parameters, *fields})
            default, alias = ... if default is REQUIRED else default, None if own == name else name
            fields[own] = annotation, Field(default, alias=alias, description=description or None)
        return arguments_model(self._tool, fields)

    def schema(self) -> dict[str, Any]:
        properties = {name: scalar.schema() for name, scalar in self._parameters.items()}
        required = [name for name, scalar in self._parameters.items() if scalar.default is REQUIRED]
        listed = {"required": required} if required else {}
        return {"additionalProperties": False, "properties": properties, **listed, "type": "object"}

    def plain_arguments(self, max_bytes: int) -> PlainArguments:
        fields = {name: (frozenset(p.types), p.default) for name, p in self._parameters.items()}
        return PlainArguments(fields, max_bytes)
