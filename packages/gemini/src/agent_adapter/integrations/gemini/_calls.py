"""Running the function calls that Gemini makes."""

from __future__ import annotations

import asyncio
import inspect
import keyword
from collections.abc import Awaitable, Callable, Iterable
from copy import deepcopy
from typing import Any

from google.genai import types
from pydantic import BaseModel

from agent_adapter import Message, Registry, ToolContext, ToolResult, ToolSpec
from agent_adapter.authoring import checks_types
from agent_adapter.errors import ErrorInfo, ToolNotFound, ToolUsageError
from agent_adapter.exec import default_executor
from agent_adapter.integrations.base import ToolRunner, exportable, model_visible_error, run_tool
from agent_adapter.models.gemini._history import Json, response_part
from agent_adapter.schema import safe_name

from ._tools import INTEGRATION, function_declaration


async def run_function_calls(
    calls: Iterable[Any],
    *,
    executor: ToolRunner | None = None,
    ctx: ToolContext | None = None,
    registry: Registry | None = None,
) -> list[Any]:
    """A function-response `types.Part` for each call, in order; a failure is one too.

    Args:
        calls: Such as `response.function_calls`. They run at once if all are `parallel_safe`.
        executor: By default, the default executor.
        ctx: The run that the calls belong to.
        registry: The tools; by default, the executor's.

    Raises:
        ToolUsageError: There is no `registry`, and the executor has none.
    """
    if registry is None:
        registry = getattr(default_executor() if executor is None else executor, "registry", None)
    if registry is None:
        raise ToolUsageError("run_function_calls needs registry=, as this executor has none")
    specs = {safe_name(spec.name): spec for spec in registry.for_target(INTEGRATION.name)}
    asked = [types.FunctionCall.model_validate(call) for call in calls or ()]

    async def answer(call: types.FunctionCall) -> types.Part:
        name, call_id = call.name or "", call.id or ""
        if name in specs:
            spec, arguments = specs[name], call.args or {}
            result = await run_tool(spec, arguments, executor=executor, ctx=ctx, call_id=call_id)
        else:
            error = ToolNotFound(f"there is no such tool; the tools are {', '.join(specs)}")
            result = ToolResult(call_id, name, "error", error=ErrorInfo.from_exception(error))
        message = Message.from_result(result)
        return types.Part.model_validate(response_part(message, name, call_id, send_media=True))

    if all(specs[call.name].parallel_safe for call in asked if call.name in specs):
        return list(await asyncio.gather(*map(answer, asked)))
    return [await answer(call) for call in asked]


def afc_callable(
    spec: ToolSpec, *, executor: ToolRunner | None = None
) -> Callable[..., Awaitable[Any]]:
    """A function for the async SDK's automatic function calling; it joins the current run.

    Args:
        spec: The tool.
        executor: Runs the calls; by default, the default executor.
    """
    declaration = function_declaration(spec)
    schema = declaration["parameters_json_schema"]
    own_names = {_identifier(name): name for name in schema.get("properties", {})}

    async def call(**arguments: Any) -> Any:
        given = {own_names.get(name, name): value for name, value in arguments.items()}
        try:
            result = await run_tool(spec, given, executor=executor)
        except Exception as error:  # the SDK would send its text to the model
            return model_visible_error(error)
        if result.error is not None:
            failure = {"error": {"kind": result.error.kind, "message": result.error.message}}
            return failure if result.edited is None else {**failure, "note": result.edit_notice}
        return result.text

    parameters = [
        inspect.Parameter(shown, inspect.Parameter.KEYWORD_ONLY, annotation=_shown(schema, name))
        for shown, name in own_names.items()
    ]
    call.__name__ = call.__qualname__ = declaration["name"]
    call.__doc__ = spec.description
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    call.__dict__["__signature__"] = inspect.Signature(parameters)
    return call


@checks_types
def afc_callables(
    registry: Registry, *, executor: ToolRunner | None = None
) -> list[Callable[..., Awaitable[Any]]]:
    """`afc_callable` for each tool that `registry` offers to Gemini.

    Args:
        registry: The tools.
        executor: Runs the calls; by default, the default executor.
    """
    specs = exportable(registry, INTEGRATION.name, executor)
    return [afc_callable(spec, executor=executor) for spec in specs]


class _AcceptsAnything(type(BaseModel)):  # type: ignore[misc]
    """The SDK checks each argument against its annotation; that is the executor's job."""

    def __instancecheck__(cls, value: object) -> bool:
        return True

    def __call__(cls, /, **fields: Any) -> Json:
        return fields


def _shown(schema: Json, name: str) -> type:
    """An annotation from which the SDK reads the parameter's own schema."""
    own = dict(schema["properties"][name])
    if name not in schema.get("required", ()):
        own.setdefault("default", None)  # how the SDK tells that it is optional
    if "$defs" in schema:
        own["$defs"] = schema["$defs"]
    members = {"__module__": __name__, "model_json_schema": staticmethod(lambda: deepcopy(own))}
    return _AcceptsAnything("Argument", (BaseModel,), members)


def _identifier(name: str) -> str:
    if name.isidentifier() and not keyword.iskeyword(name):
        return name
    return safe_name(f"{name} ").replace("-", "_")
