"""Argument models that hold only scalars, and so run no code of the user's."""

from __future__ import annotations

from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from ._fields import Arguments, visible_name
from ._plain import REQUIRED, PlainArguments

_SCALARS = (str, int, float, bool, NoneType)
_PURE_CHECKS = frozenset({"Gt", "Ge", "Lt", "Le", "MultipleOf", "MinLen", "MaxLen"})


def plain_types(field: FieldInfo) -> frozenset[type] | None:
    """The classes of the values that validation leaves as they are, if the field has no other."""
    if field.default_factory is not None or not all(map(_only_checks, field.metadata)):
        return None
    types: set[type] = set()
    for member in _members(field):
        if get_origin(member) is Literal and all(type(c) is str for c in get_args(member)):
            types.add(str)
        elif member in _SCALARS:
            types.add(member)
        else:
            return None
    return frozenset(types)


def _members(field: FieldInfo) -> tuple[Any, ...]:
    is_union = get_origin(field.annotation) in (Union, UnionType)
    return get_args(field.annotation) if is_union else (field.annotation,)


def _only_checks(item: Any) -> bool:
    cls = type(item)
    return cls is str or (cls.__module__ == "annotated_types" and cls.__name__ in _PURE_CHECKS)


def is_plain(model: type[BaseModel]) -> bool:
    """Whether the model came from a signature of scalars, and so runs no code of the user's."""
    return model.__base__ is Arguments and all(map(plain_types, model.model_fields.values()))


def plain_arguments(model: type[BaseModel], max_bytes: int) -> PlainArguments | None:
    """The fast path for the calls of a plain model; None for any other."""
    if not is_plain(model):
        return None
    fields = {
        visible_name(name, field): (
            plain_types(field) or frozenset(),
            REQUIRED if field.is_required() else field.default,
        )
        for name, field in model.model_fields.items()
    }
    is_constrained = any(
        field.metadata or any(get_origin(member) is Literal for member in _members(field))
        for field in model.model_fields.values()
    )
    is_valid = model.__pydantic_validator__.isinstance_python if is_constrained else None
    return PlainArguments(fields, max_bytes, is_valid)
