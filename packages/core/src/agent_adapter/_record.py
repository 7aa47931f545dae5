"""The base of the immutable values that cross ports and are stored as JSON."""

from __future__ import annotations

from typing import Any, Self

from pydantic import BaseModel, ConfigDict

_assign = object.__setattr__


class Record(BaseModel):
    """An immutable pydantic model that refuses unknown fields."""

    # Inputs are hidden because they can be tool arguments, which errors never echo.
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    def _with(self, **changes: Any) -> Self:
        """An unvalidated copy; several times faster than `model_copy`, for the call path."""
        copy = object.__new__(type(self))
        _assign(copy, "__dict__", self.__dict__ | changes)
        _assign(copy, "__pydantic_fields_set__", {*self.__pydantic_fields_set__, *changes})
        _assign(copy, "__pydantic_extra__", None)
        _assign(copy, "__pydantic_private__", None)
        return copy
