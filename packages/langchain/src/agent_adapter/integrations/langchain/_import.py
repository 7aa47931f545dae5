"""LangChain's tools as ours."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack, get_args

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolCallId, ToolException
from langchain_core.tools.base import get_all_basemodel_annotations
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel

from agent_adapter import Registry, ToolContext, ToolError, ToolSpec, spec_from_schema
from agent_adapter.authoring import checks_types
from agent_adapter.errors import ToolDefinitionError

from ._content import media_in
from ._context import TARGET
from ._outputs import value_of

if TYPE_CHECKING:
    from agent_adapter.authoring import ImportOptions

HOSTED_KEY = "langchain_call"


@dataclass
class HostedCall:
    """In `ctx.extras`, for an imported tool that LangChain itself calls."""

    tool: BaseTool
    injected: dict[str, Any]
    call_id: str
    output: Any = None
    value: Any = None
    """What the executor got for `output`."""


class Imported:
    """The function of an imported tool."""

    def __init__(self, tool: BaseTool, schema: dict[str, Any]) -> None:
        self._handler = tool.handle_tool_error
        if tool.handle_tool_error or tool.handle_validation_error:
            # These would make a failure look like a result.
            off = {"handle_tool_error": None, "handle_validation_error": None}
            tool = tool.model_copy(update=off)
        self.tool = tool
        self._ids, self._needed = _injections(tool, schema)

    async def __call__(self, /, *, agent_adapter_context: ToolContext, **arguments: Any) -> Any:
        ctx, tool = agent_adapter_context, self.tool
        call = ctx.extras.get(HOSTED_KEY)
        if not (isinstance(call, HostedCall) and call.tool is tool):
            # With an id, LangChain turns the value into a message's text.
            call = HostedCall(tool, {}, ctx.call_id if self._ids else "")
        if missing := sorted(self._needed - call.injected.keys()):
            raise ToolError(
                f"tool {tool.name!r} needs {missing}, which only a LangChain graph injects"
            )
        config: RunnableConfig | None = ctx.extras.get(TARGET) or ctx.extras.get("langgraph")
        try:
            call.output = await tool.arun(
                arguments | call.injected, config=config, tool_call_id=call.call_id or None
            )
        except ToolException as error:
            if not (handler := self._handler):
                raise
            said = handler(error) if callable(handler) else error if handler is True else handler
            raise ToolError(str(said)) from error
        if isinstance(value := value_of(call.output), ToolError):
            raise value
        call.value = _with_media(value)
        return call.value


@checks_types
def import_langchain(
    registry: Registry, tools: Iterable[Any], *, prefix: str = "", **policy: Unpack[ImportOptions]
) -> list[ToolSpec]:
    """Register all of these `BaseTool`s, or none of them.

    Exported to LangChain again, a tool keeps its injected arguments, config, artifact, `Command`
    and `return_direct`.

    Args:
        registry: Where they go.
        tools: LangChain's tools.
        prefix: Goes before each name.
        **policy: Fields of `ToolSpec` for each, such as `confirm` or `timeout`.

    Raises:
        ToolDefinitionError: `tools` is not a list, or one of them cannot be used.
    """
    if isinstance(tools, BaseTool):
        raise ToolDefinitionError("import_langchain takes a list of tools: pass [tool]")
    return registry.add_many([_spec(tool, prefix, policy) for tool in tools])


def _spec(tool: object, prefix: str, policy: Mapping[str, Any]) -> ToolSpec:
    if not isinstance(tool, BaseTool):
        raise ToolDefinitionError(
            f"expected a LangChain BaseTool, got {type(tool).__name__}: "
            "use registry.wrap() for a function, and get_tools() for a toolkit"
        )
    name, description, schema = prefix + tool.name, tool.description or tool.name, schema_of(tool)
    call = Imported(tool, schema)
    return spec_from_schema(
        name, description, schema, call, context_param="agent_adapter_context", **policy
    )


def schema_of(tool: BaseTool) -> dict[str, Any]:
    """The schema of the arguments that are the model's to give."""
    if isinstance(tool.args_schema, dict):
        return tool.args_schema
    shown = tool.tool_call_schema
    if tool.args_schema and isinstance(shown, type) and issubclass(shown, BaseModel):
        return shown.model_json_schema()  # the conversion below cuts recursive schemas short
    return dict(convert_to_openai_tool(tool)["function"]["parameters"])


def split_arguments(tool: BaseTool, given: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A call's arguments as the model's, and those that LangChain has injected."""
    shown = tool._filter_injected_args(given)  # noqa: SLF001
    return shown, {name: value for name, value in given.items() if name not in shown}


def _injections(tool: BaseTool, schema: dict[str, Any]) -> tuple[set[str], set[str]]:
    """The parameters that get the call's id, and the others that must be injected."""
    model = tool.args_schema
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        return set(), set()
    ids = {
        name
        for name, annotation in get_all_basemodel_annotations(model).items()
        for mark in get_args(annotation)[1:]
        if mark is InjectedToolCallId or isinstance(mark, InjectedToolCallId)
    }
    needed = {name for name, f in model.model_fields.items() if f.is_required() and not f.alias}
    return ids, needed - ids - set(schema.get("properties", ()))


def _with_media(value: Any) -> Any:
    if not isinstance(value, list) or not any(isinstance(b, dict) and media_in(b) for b in value):
        return value
    return [(media_in(b) or b.get("text", b)) if isinstance(b, dict) else b for b in value]
