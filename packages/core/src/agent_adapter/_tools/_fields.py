"""The pydantic model behind a tool's arguments."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, create_model
from pydantic.fields import FieldInfo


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
