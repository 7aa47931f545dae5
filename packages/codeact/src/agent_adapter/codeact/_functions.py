"""Tools as the functions of a script."""

from __future__ import annotations

import json
import keyword
import re
from collections.abc import Iterable, Mapping
from typing import Any

from agent_adapter import ToolSpec
from agent_adapter.errors import ConfigError, ToolError

from ._runtime import ScriptCall
from ._values import as_arguments

_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}


def by_function_name(tools: Iterable[ToolSpec]) -> dict[str, ToolSpec]:
    found: dict[str, ToolSpec] = {}
    for tool in tools:
        name = _identifier(tool.name)
        if found.setdefault(name, tool) is not tool:
            raise ConfigError(
                f"tools {found[name].name!r} and {tool.name!r} would both be {name}() in a "
                "script: rename one"
            )
    return found


def described(name: str, tool: ToolSpec) -> str:
    schema = tool.tool_def().parameters
    required, properties = schema.get("required", ()), _properties(tool)
    parameters = [
        f"{_identifier(key)}: {_TYPES.get(str(_keywords(value).get('type')), 'Any')}"
        + ("" if key in required else " = ...")
        for key, value in properties.items()
    ]
    lines = [f"{name}({', '.join(parameters)})", tool.description, tool.prompt_hint]
    if "Any" in "".join(parameters) or any(
        _keywords(value).keys() - {"type", "title"} for value in properties.values()
    ):
        lines.append(f"Arguments: {json.dumps(schema, ensure_ascii=False)}")
    if tool.output_schema:
        lines.append(f"Returns: {json.dumps(tool.output_schema, ensure_ascii=False)}")
    return "\n  ".join(filter(None, lines))


def arguments_of(call: ScriptCall, tool: ToolSpec) -> dict[str, Any]:
    """Each argument under its name in the tool's schema; the executor checks the rest."""
    names = list(_properties(tool))
    if len(call.args) > len(names):
        raise ToolError(f"{call.name}() takes {len(names)} arguments, got {len(call.args)}")
    arguments = dict(zip(names, call.args, strict=False))
    original = {_identifier(name): name for name in names}
    for key, value in call.kwargs.items():
        name = key if key in names else original.get(key, key)
        if name in arguments:
            raise ToolError(f"{call.name}() got {key!r} twice")
        arguments[name] = value
    return as_arguments(arguments)


def _properties(tool: ToolSpec) -> Mapping[str, Any]:
    return _keywords(tool.tool_def().parameters.get("properties"))


def _keywords(schema: Any) -> Mapping[str, Any]:
    return schema if isinstance(schema, Mapping) else {}


def _identifier(name: str) -> str:
    name = re.sub(r"\W|^(?=\d)", "_", name)
    return name + "_" if keyword.iskeyword(name) else name
