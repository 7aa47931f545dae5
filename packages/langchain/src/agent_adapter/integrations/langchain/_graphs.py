"""Governing a LangChain agent, or any other graph, at its tool nodes.

LangGraph is not a dependency of this distribution, so its objects are known by their attributes.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from langchain_core.tools import BaseTool

from agent_adapter.errors import IntegrationError
from agent_adapter.integrations.base import Governor, override

from ._govern import govern_tool, refuse_hosted

_INSIDE = ("bound", "runnable", "subgraphs", "steps", "fallbacks")
_FUNCTIONS = ("func", "afunc", "coroutine")


def govern_agent(agent: Any, governor: Governor) -> bool:
    """Govern each tool node of a graph, of its subgraphs and of the agents that its tools call."""
    if not (_is_graph(agent) or _is_tool_node(agent)):
        return False
    parts = list(_parts(agent, set()))
    for part in parts:
        for name, value in _variables(part).items():
            # Where `create_agent` keeps the tools that it hands to the model.
            for tool in value if name == "default_tools" else ():
                if isinstance(tool, Mapping):
                    refuse_hosted(tool, governor)
    nodes = [part for part in parts if _is_tool_node(part)]
    ours = [tool for part in parts if _is_our_node(part) for tool in part.tools]
    if not (nodes or ours):
        raise IntegrationError(
            "this graph has no ToolNode, so govern cannot find its tools: govern the list of "
            "them, as in tools = aa.govern([...], executor)"
        )
    for tool in ours:
        if not governor.covers(tool.exported):
            governor.refuse(tool.name, "its tool_node has another executor")
    for node in nodes:
        _govern_node(node, governor)
    return True


def _govern_node(node: Any, governor: Governor) -> None:
    key = getattr(node, "_messages_key", "messages")
    for name, tool in node.tools_by_name.items():
        node.tools_by_name[name] = govern_tool(tool, governor, key)

    def governing(execute: Callable[..., Any]) -> Callable[..., Any]:
        # Inside all middleware, which may bring a tool of its own or change the arguments.
        def method(self: Any, request: Any, *args: Any, **options: Any) -> Any:
            if request.tool is not None:
                request = request.override(tool=govern_tool(request.tool, governor, key))
            return execute(self, request, *args, **options)

        return method

    names = ("_execute_tool_sync", "_execute_tool_async")
    override(node, {name: governing(getattr(type(node), name)) for name in names})


def _is_graph(part: Any) -> bool:
    return isinstance(getattr(part, "nodes", None), Mapping)


def _is_tool_node(part: Any) -> bool:
    return hasattr(type(part), "_execute_tool_sync")


def _is_our_node(part: Any) -> bool:
    return type(part).__module__.startswith("agent_adapter.") and hasattr(part, "tools")


def _parts(part: Any, seen: set[int]) -> Iterator[Any]:
    if id(part) in seen:
        return
    seen.add(id(part))
    yield part
    if _is_our_node(part):
        return
    inside = [*part.nodes.values()] if _is_graph(part) else []
    inside += part.tools_by_name.values() if _is_tool_node(part) else ()
    for value in (getattr(part, name, None) for name in _INSIDE):
        inside += value if isinstance(value, list | tuple) else filter(None, [value])
    inside += (v for v in _variables(part).values() if _is_langgraphs(v))
    for inner in inside:
        yield from _parts(inner, seen)


def _is_langgraphs(value: Any) -> bool:
    is_its = any(base.__module__.startswith("langgraph.") for base in type(value).__mro__)
    return is_its and not isinstance(value, BaseTool) and (_is_graph(value) or _is_tool_node(value))


def _variables(part: Any) -> dict[str, Any]:
    """The outer variables that the function of a node or a tool reads."""
    found: dict[str, Any] = {}
    for function in filter(inspect.isfunction, (getattr(part, n, None) for n in _FUNCTIONS)):
        try:
            variables = inspect.getclosurevars(inspect.unwrap(function))
        except (ValueError, TypeError):  # a variable that is not set yet
            continue
        found |= {**variables.globals, **variables.nonlocals}
    return found
