"""LangChain's own tools, under an executor."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool, ToolException
from langchain_core.tools import tool as as_tool

from agent_adapter.integrations.base import Governor, Manner, Passage, overridden

from ._context import bind_context, task_of
from ._import import schema_of, split_arguments
from ._outputs import retold, value_of
from ._replies import is_cut_off, messages_of

_MANNER = Manner(value=value_of, told=(ToolException,))


def govern_tool(tool: Any, governor: Governor, messages_key: str = "messages") -> Any:
    """A copy of `tool` whose `run` and `arun`, to which each way of calling it leads, admit."""
    if isinstance(tool, Mapping):
        refuse_hosted(tool, governor)
        return tool
    original: BaseTool = tool if isinstance(tool, BaseTool) else as_tool(tool)
    if governor.covers(original):
        return original
    schema = schema_of(original)
    governed = governor.tool(original.name, original.description, schema, _MANNER)

    def begin(given: Any, options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        if isinstance(given, str):  # the only argument
            given = {next(iter(schema.get("properties", ())), "input"): given}
        arguments, injected = split_arguments(original, given)
        config, call_id = ensure_config(options.get("config")), options.get("tool_call_id") or ""
        messages = messages_of(config, messages_key)
        native = bind_context(config, messages)
        native.call_id = call_id
        cut_off = is_cut_off(messages, call_id)
        call = {"arguments": arguments, "native": native, "turn": task_of(config)}
        return {**call, "cut_off": cut_off}, injected

    def run(self: BaseTool, tool_input: Any, *args: Any, **options: Any) -> Any:
        call, injected = begin(tool_input, options)
        passage = governed.admit_sync(**call)
        given = _input(tool_input, passage, injected)
        return _output(passage.run_sync(lambda _: original.run(given, *args, **options)), options)

    async def arun(self: BaseTool, tool_input: Any, *args: Any, **options: Any) -> Any:
        call, injected = begin(tool_input, options)
        passage = await governed.admit(**call)
        given = _input(tool_input, passage, injected)
        return _output(await passage.run(lambda _: original.arun(given, *args, **options)), options)

    return overridden(original, {"run": run, "arun": arun, "exported": governed})


def refuse_hosted(tool: Mapping[str, Any], governor: Governor) -> None:
    """A dict describes a tool that the provider, or a middleware, runs."""
    name = tool.get("name") or tool.get("function", {}).get("name") or tool.get("type")
    governor.refuse(str(name or next(iter(tool), "")))


def _input(given: Any, passage: Passage, injected: dict[str, Any]) -> Any:
    is_bare = isinstance(given, str) and not passage.is_changed
    return given if is_bare else passage.arguments | injected


def _output(passage: Passage, options: dict[str, Any]) -> Any:
    if passage.is_intact:
        return passage.output
    return retold(passage.output, passage.result, options.get("tool_call_id") or "")
