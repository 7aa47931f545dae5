"""The kinds of value, and the selectors, that the parts of a policy file share."""

from __future__ import annotations

from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
)
from pydantic_core import CoreSchema, core_schema

T = TypeVar("T")


def listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


def _one_name(value: Any) -> Any:
    # Read as one name, a list in a text would match nothing, and a rule would silently not hold.
    if isinstance(value, str) and "," in value:
        raise ValueError(f"{value!r} is one name with a comma: write a list, as in [a, b]")
    return value


def not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("this takes a number, not true or false")
    return value


def _text(*_: Any) -> CoreSchema:
    return core_schema.str_schema(strip_whitespace=True, min_length=1)


def _name(*_: Any) -> CoreSchema:
    return core_schema.no_info_before_validator_function(_one_name, _text())


def _names(*_: Any) -> CoreSchema:
    names = core_schema.list_schema(_name(), min_length=1)
    return core_schema.no_info_before_validator_function(listed, names)


# From annotations, pydantic would work these out again for each field, at every import.
Text = Annotated[str, GetPydanticSchema(_text)]
Name = Annotated[str, GetPydanticSchema(_name)]
Names = Annotated[list[str], GetPydanticSchema(_names)]
OneOrMore = Annotated[list[T], Field(min_length=1), BeforeValidator(listed)]
Count = Annotated[int, Field(ge=0), BeforeValidator(not_a_flag)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(not_a_flag)]
Span = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(not_a_flag)]


class Part(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,
        arbitrary_types_allowed=True,
    )


# It has no instances of its own, so its validator is never built.
class Selection(Part, defer_build=True):
    """A rule holds where every selector that it has matches; any one item of a list is enough."""

    tools: Names = Field(default_factory=lambda: ["*"])
    """Tool names or globs, such as `get_*`."""
    kinds: Names | None = None
    """The tools' `kind`."""
    tags: Names | None = None
    """The tools' tags."""
    envs: Names | None = None
    """The environments in which it holds."""
    teams: Names | None = None
    """The callers' teams, or globs of them."""
    users: Names | None = None
    """The callers' user ids or principal ids, or globs such as `*@example.com`."""
    effects: OneOrMore[Literal["read", "write", "destructive", "unknown"]] | None = None
    """The tools' declared `effects`; `unknown` for those that declare none."""
    groups: Names | None = None
    """The callers' groups, or globs of them."""
    optional: bool = False
    """The tools or callers that it names may be absent. Otherwise that refuses the file."""
