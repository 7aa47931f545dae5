"""Tools whose arguments a JSON Schema describes, such as those of MCP servers and HTTP APIs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from pydantic import BaseModel, ConfigDict, Field, create_model

from agent_adapter.errors import ToolDefinitionError
from agent_adapter.schema._names import safe_name
from agent_adapter.schema._portability import portability_problems
from agent_adapter.schema._walk import Schema, bounded_copy, facets

from ._build import not_portable
from ._callables import parameters_of
from ._fields import field_name
from ._input_schema import checked_input_schema, visible_schema
from ._options import POLICY, function_problems, identity_problems, option_problems, unknown_options
from ._spec import ToolSpec

if TYPE_CHECKING:
    from ._keywords import SchemaToolOptions

_OPTIONS = (*POLICY, "fixed", "result", "returns", "context_param")


def spec_from_schema(
    name: str,
    description: str,
    input_schema: Mapping[str, Any],
    func: Callable[..., Any],
    *,
    output_schema: Mapping[str, Any] | None = None,
    portable: bool | None = None,
    context_param: str | None = None,
    **policy: Unpack[SchemaToolOptions],
) -> ToolSpec:
    """Make a tool from a JSON Schema and a function that takes the arguments as keywords.

    Args:
        name: Any name. One that a provider would refuse is made safe, and a registry finds the tool
            by both.
        description: What the model reads.
        input_schema: The schema of the arguments, which every call is checked against.
        func: Gets the arguments that were given, under their names in the schema.
        output_schema: The schema of the result, for surfaces that publish one.
        portable: True refuses a schema that is not portable; None finds out.
        context_param: The keyword under which `func` gets the `ToolContext`.
        **policy: Other fields of `ToolSpec`, such as `confirm`, `timeout` or `fixed`.

    Raises:
        ToolDefinitionError: With every fault of the definition in `problems`.
        SchemaNotPortable: The schema is not portable, and `portable=True` was given.
    """
    safe = safe_name(name) if isinstance(name, str) and name else name
    options: dict[str, Any] = {**policy, "output_schema": output_schema}
    options |= {"context_param": context_param, "fixed": policy.get("fixed") or {}}
    problems = [
        *identity_problems(safe, description),
        *function_problems(func),
        *unknown_options(options, _OPTIONS),
        *option_problems(options),
    ]
    try:
        schema = checked_input_schema(name, input_schema)
    except ToolDefinitionError as error:
        if not problems:
            raise
        problems += error.problems
    if not problems:
        supplied = {*options["fixed"], *filter(None, [context_param])}
        visible = visible_schema(schema, supplied)
        problems += _call_problems(func, schema, supplied, context_param)
    if problems:
        raise ToolDefinitionError(f"cannot define tool {name!r}", problems=problems)
    if portable is None:
        portable = not portability_problems(visible)
    elif portable and (problems := portability_problems(visible)):
        raise not_portable(name, problems)
    return ToolSpec(
        safe,
        description,
        _stand_in_model(safe, visible),
        func,
        input_schema=schema,
        portable=portable,
        original_name=None if safe == name else name,
        **options,
    )


def _properties(schema: Schema) -> dict[str, Any]:
    return {k: v for part in facets(schema, schema) for k, v in part.get("properties", {}).items()}


def _call_problems(
    func: Callable[..., Any], schema: Schema, supplied: set[str], context_param: str | None
) -> Iterator[str]:
    names = _properties(schema).keys()
    if context_param in names:
        yield f"context_param {context_param!r} is also an argument; choose another keyword"
    parameters = parameters_of(func)
    if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        for name in sorted((names | supplied) - parameters.keys()):
            yield f"the function has no parameter {name!r}; add it, or take **arguments"


def _stand_in_model(name: str, schema: Schema) -> type[BaseModel]:
    """A model for frameworks that need one: it shows the schema, and leaves checking to it."""

    class ImportedArguments(BaseModel):
        model_config = ConfigDict(extra="allow", protected_namespaces=(), defer_build=True)

        @classmethod
        def model_json_schema(cls, *args: Any, **kwargs: Any) -> dict[str, Any]:
            return bounded_copy(schema)

    properties = _properties(schema)
    fields: dict[str, Any] = {}
    for key, part in properties.items():
        default = ... if key in schema.get("required", ()) else None
        about = part.get("description") if isinstance(part, dict) else None
        field = Field(default, alias=key, description=about)
        fields[field_name(key, {*properties, *fields})] = (Any, field)
    return create_model(f"{name}_arguments", __base__=ImportedArguments, **fields)
