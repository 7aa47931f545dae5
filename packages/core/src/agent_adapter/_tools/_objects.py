"""The JSON form of Python objects, as validation reads it back.

Serialisers play no part: they may mask, round, exclude or add fields.
"""

from __future__ import annotations

import dataclasses
import re
from collections import deque
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import BaseModel, RootModel, Secret, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

from ._arguments import NotJson
from ._fields import visible_name

SECRETS = (SecretStr, SecretBytes, Secret)
_AS_TEXT = (Decimal, Fraction, UUID, PurePath, IPv4Address, IPv6Address, IPv4Network, IPv6Network)


def is_instance(value: Any) -> bool:
    """Whether `value` is an instance of a pydantic model or a dataclass."""
    return isinstance(value, BaseModel) or dataclasses.is_dataclass(type(value))


def simplify(value: Any) -> Any:
    """`value` one step nearer to JSON data, or `NotJson`."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, SECRETS):
        return value.get_secret_value()
    if isinstance(value, RootModel):
        return value.root
    if is_instance(value):
        return fields_of(value, given_only=True)
    if isinstance(value, tuple | deque | range):
        return list(value)
    return _simplify_scalar(value)


def _simplify_scalar(value: Any) -> Any:
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, bytes | bytearray):
        text = value.decode(errors="replace")
        if text.encode() != value:
            raise NotJson("Input should be UTF-8; pass binary data as base64, to `Base64Bytes`")
        return text
    if isinstance(value, date | time | timedelta):
        return to_jsonable_python(value)
    if isinstance(value, re.Pattern):
        return value.pattern
    # pydantic's URL and address types are matched by module, which saves importing them.
    homes = {cls.__module__ for cls in type(value).__mro__}
    if isinstance(value, _AS_TEXT) or homes & {"pydantic.networks", "zoneinfo"}:
        return str(value)
    if "numpy" in homes and hasattr(value, "tolist"):
        return value.tolist()
    raise NotJson(f"Input should be JSON data, not {type(value).__name__}")


def fields_of(instance: Any, *, given_only: bool = False) -> dict[str, Any]:
    """The fields of a model or dataclass instance, under the names that validation reads."""
    declared = getattr(type(instance), "__pydantic_fields__", {})
    if not isinstance(instance, BaseModel):
        names = [field.name for field in dataclasses.fields(instance) if field.init]
        return {
            visible_name(name, declared[name]) if name in declared else name: getattr(
                instance, name
            )
            for name in names
        }
    # A field that was left unset stays so, for functions that use `exclude_unset`.
    return {
        visible_name(name, declared[name]): value
        for name, value in vars(instance).items()
        if name in declared
        and (not given_only or name in instance.model_fields_set or value != declared[name].default)
    } | (instance.model_extra or {})
