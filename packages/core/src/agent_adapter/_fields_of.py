"""Models as their own fields, for storing state."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, SecretBytes, SecretStr

_PLAIN = frozenset({str, int, float, bool, type(None)})


def fields_of(value: Any, secret: Callable[[Any], Any] = lambda s: s.get_secret_value()) -> Any:
    """Turn each pydantic model in `value` into a dict of its fields.

    A dump would mask, rename or omit some of them.

    Args:
        value: Any data.
        secret: Gives what to put in place of each secret; by default, its value.
    """
    kind = type(value)
    if kind in _PLAIN:
        return value
    if kind in (list, tuple):
        return kind(fields_of(item, secret) for item in value)
    if kind is dict:
        return {key: fields_of(item, secret) for key, item in value.items()}
    if isinstance(value, SecretStr | SecretBytes):
        return secret(value)
    if isinstance(value, BaseModel):
        fields = values_of(value)
        return fields_of(fields["root"] if value.__pydantic_root_model__ else fields, secret)
    if dataclasses.is_dataclass(kind):
        return {f.name: fields_of(getattr(value, f.name), secret) for f in dataclasses.fields(kind)}
    return value


def values_of(model: BaseModel) -> dict[str, Any]:
    """A new dict of the model's fields and extras, without what `cached_property` left.

    Args:
        model: Any pydantic model.
    """
    values, fields = model.__dict__, type(model).__pydantic_fields__
    own = values if len(values) == len(fields) else {name: values[name] for name in fields}
    return own | (model.__pydantic_extra__ or {})
