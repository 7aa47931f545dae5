"""The pydantic model behind a tool's arguments."""

from __future__ import annotations

from collections.abc import Container, Mapping
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic import AliasChoices, BaseModel, ConfigDict, create_model
from pydantic.fields import FieldInfo

from ._plain import REQUIRED, PlainArguments

_SCALARS = (str, int, float, bool, NoneType)
_PURE_CHECKS = frozenset({"Gt", "Ge", "Lt", "Le", "MultipleOf", "MinLen", "MaxLen"})


class Arguments(BaseModel):
    """The base of the models that are made from signatures."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, protected_namespaces=())


def arguments_model(tool: str, fields: Mapping[str, Any]) -> type[BaseModel]:
    """The model of a tool's arguments, from fields as `create_model` takes them."""
    model: type[BaseModel] = create_model(f"{tool}_arguments", __base__=Arguments, **fields)
    return model


def field_name(name: str, taken: Container[str]) -> str:
    """`name`, or a neutral one where pydantic would drop it, refuse it or warn about it."""
    plain = name.isascii() and name.isidentifier() and not name.startswith("_")
    if plain and name != "Config" and not hasattr(Arguments, name):
        return name
    neutral = "arg_" + "".join(c if c.isascii() and c.isalnum() else "_" for c in name)
    while neutral in taken:
        neutral += "_"
    return neutral


def visible_name(name: str, field: FieldInfo) -> str:
    """The name under which the schema shows a field."""
    alias = field.validation_alias
    if isinstance(alias, AliasChoices):
        return next((choice for choice in alias.choices if isinstance(choice, str)), name)
    return alias if isinstance(alias, str) else name


def has_static_default(field: FieldInfo) -> bool:
    """Whether the field's default is the same for every call."""
    return not field.is_required() and field.default_factory is None


def python_names(model: type[BaseModel], llm_to_python: Mapping[str, str]) -> dict[str, str]:
    """The function's keyword for each of the model's fields."""
    visible = {name: visible_name(name, field) for name, field in model.model_fields.items()}
    # A field that was made from a parameter may have a neutral name, which no function knows.
    is_ours = model.__base__ is Arguments
    return {name: llm_to_python.get(as_, as_ if is_ours else name) for name, as_ in visible.items()}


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
