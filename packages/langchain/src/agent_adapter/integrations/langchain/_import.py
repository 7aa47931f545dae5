"""LangChain's tools as ours."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, get_args

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, InjectedToolCallId, ToolException
from langchain_core.tools.base import get_all_basemodel_annotations
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel

from agent_adapter import Registry, ToolContext, ToolSpec, spec_from_schema
from agent_adapter.errors import ToolDefinitionError

from ._content import media_in


def import_langchain(
    registry: Registry, tools: Iterable[Any], *, prefix: str = "", **policy: Any
) -> list[ToolSpec]:
    """Register all of these `BaseTool`s, or none of them.

    Args:
        registry: Where they go.
        tools: LangChain's tools.
        prefix: Goes before each name.
        **policy: Fields of `ToolSpec` for each, such as `confirm` or `timeout`.
    """
    if isinstance(tools, BaseTool):
        raise ToolDefinitionError("import_langchain takes a list of tools: pass [tool]")
    return registry.add_many([_spec(tool, prefix, policy) for tool in tools])


def _spec(tool: object, prefix: str, policy: dict[str, Any]) -> ToolSpec:
    if not isinstance(tool, BaseTool):
        raise ToolDefinitionError(
            f"expected a LangChain BaseTool, got {type(tool).__name__}: "
            "use registry.wrap() for a function, and get_tools() for a toolkit"
        )
    schema = _schema(tool)
    wants_id = _wants_call_id(tool, schema)
    if tool.handle_tool_error or tool.handle_validation_error:
        # These would turn an exception's text into the tool's result.
        tool = tool.model_copy(update={"handle_tool_error": None, "handle_validation_error": None})
    run = tool.arun

    async def call(*, agent_adapter_context: ToolContext, **arguments: Any) -> Any:
        # With an id, LangChain turns the value into a message's text.
        call_id = agent_adapter_context.call_id if wants_id else None
        return _value(await run(arguments, tool_call_id=call_id))

    name, description = prefix + tool.name, tool.description or tool.name
    return spec_from_schema(
        name, description, schema, call, context_param="agent_adapter_context", **policy
    )


def _schema(tool: BaseTool) -> dict[str, Any]:
    if isinstance(tool.args_schema, dict):
        return tool.args_schema
    shown = tool.tool_call_schema
    if tool.args_schema and isinstance(shown, type) and issubclass(shown, BaseModel):
        return shown.model_json_schema()  # the conversion below cuts recursive schemas short
    return dict(convert_to_openai_tool(tool)["function"]["parameters"])


def _wants_call_id(tool: BaseTool, schema: dict[str, Any]) -> bool:
    """Whether the id is injected; any other injection that the tool needs is refused."""
    model = tool.args_schema
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        return False
    ids = {
        name
        for name, annotation in get_all_basemodel_annotations(model).items()
        for mark in get_args(annotation)[1:]
        if mark is InjectedToolCallId or isinstance(mark, InjectedToolCallId)
    }
    needed = {name for name, f in model.model_fields.items() if f.is_required() and not f.alias}
    if missing := sorted(needed - ids - set(schema.get("properties", ()))):
        raise ToolDefinitionError(
            f"tool {tool.name!r} needs {missing} injected by a graph, which an executor cannot "
            "do: wrap it in a function that supplies them"
        )
    return bool(ids)


def _value(output: Any) -> Any:
    if isinstance(output, ToolMessage):
        if output.status == "error":
            raise ToolException(output.text)
        output = output.content
    if not isinstance(output, list) or not any(isinstance(b, dict) and media_in(b) for b in output):
        return output
    return [(media_in(b) or b.get("text", b)) if isinstance(b, dict) else b for b in output]
