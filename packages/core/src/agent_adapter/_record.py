"""The base of the immutable values that cross ports and are stored as JSON."""

from __future__ import annotations

from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict

R = TypeVar("R", bound="Record")

# The slots' own setters take half the time of `object.__setattr__`.
_set_fields, _set_given, _set_extra, _set_private = (
    vars(BaseModel)[slot].__set__
    for slot in (
        "__dict__",
        "__pydantic_fields_set__",
        "__pydantic_extra__",
        "__pydantic_private__",
    )
)
_all_fields: dict[type, set[str]] = {}


class Record(BaseModel):
    """An immutable pydantic model that refuses unknown fields."""

    # Inputs are hidden because they can be tool arguments, which errors never echo.
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    def copy_with(self, **changes: Any) -> Self:
        """Return a copy without validating it, which is several times faster than `model_copy`.

        Args:
            **changes: The fields to replace.
        """
        return unvalidated(type(self), self.__dict__ | changes)


def unvalidated(cls: type[R], fields: dict[str, Any]) -> R:
    """A record of `fields`, which are all of its fields and known to be right."""
    record = object.__new__(cls)
    _set_fields(record, fields)
    # Shared, since a frozen model never changes it.
    _set_given(record, _all_fields.get(cls) or _all_fields.setdefault(cls, set(fields)))
    _set_extra(record, None)
    _set_private(record, None)
    return record
