"""Everything that can be wrong with a flow's definition."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from agent_adapter.authoring import require_amount, require_count
from agent_adapter.errors import ConfigError

from ._actions import Map, NodeCache
from ._graph import FlowGraph, NodeSpec


def graph_problems(graph: FlowGraph) -> Iterator[str]:
    if not graph.nodes:
        yield "it has no nodes"
        return
    named = [("the start", graph.start), *(("an end", name) for name in sorted(graph.ends))]
    for source in dict.fromkeys([*graph.edges, *graph.routes]):
        named += [("an edge or route's source", source)]
        named += [(f"a target of {source!r}", target) for target in graph.successors(source)]
    yield from (
        f"{role}, {name!r}, is not a node" for role, name in named if name not in graph.nodes
    )
    reachable = {graph.start, *graph.leads_to(graph.start)}
    for name, node in graph.nodes.items():
        yield from (f"node {name!r}: {problem}" for problem in _node_problems(graph, node))
        if name not in reachable and graph.start in graph.nodes:
            yield f"nothing leads to node {name!r}"
        if name not in graph.ends and not any(graph.successors(name)):
            yield f"nothing follows node {name!r}: add an edge or a route, or call end({name!r})"
        elif (
            graph.ends
            and not graph.ends & {name, *graph.leads_to(name)}
            and name in graph.leads_to(name)
        ):
            yield f"node {name!r} is in a loop that leads to no end"
    if not graph.ends:
        yield "it has no end: call end(name)"
    for source, route in graph.routes.items():
        yield from _setting(require_count, f"max_loops of {source!r}", route.max_loops, minimum=0)
        if route.on_exhausted is not None and route.max_loops is None:
            yield f"the route of {source!r} has on_exhausted but no max_loops"


def _setting(check: Callable[..., Any], name: str, value: Any, **bounds: Any) -> Iterator[str]:
    try:
        if value is not None:
            check(name, value, **bounds)
    except ConfigError as error:
        yield str(error)


def _node_problems(graph: FlowGraph, node: NodeSpec) -> Iterator[str]:
    action = node.action
    yield from _setting(require_count, "concurrency", node.concurrency)
    yield from _setting(require_amount, "timeout", node.timeout)
    yield from _setting(require_count, "retries", node.retries, minimum=0)
    if not node.name or "/" in node.name:
        yield "its name must be text without a '/'"
    if not isinstance(node.pause, bool):
        yield from _function_problems("pause", node.pause)
    if node.cache is not None and not isinstance(node.cache, NodeCache):
        yield "cache must be a NodeCache"
    elif node.cache is not None:
        yield from _unknown_fields(graph, node.cache.reads or ())
    if node.kind == "fn":
        yield from _function_problems("its action", action)
    elif node.kind == "join" and action.fn is not None:
        yield from _function_problems("fn", action.fn)
    elif node.kind == "call":
        yield from _unknown_fields(graph, filter(None, [action.into]))
    elif node.kind == "map":
        yield from _map_problems(graph, action)
    elif node.child is not None:
        given, into = action.input, action.into
        pairs = given.items() if isinstance(given, Mapping) else ()
        back = into.items() if isinstance(into, Mapping) else ()
        outer = [*(o for _, o in pairs), *(o for o, _ in back), *[into] * isinstance(into, str)]
        yield from _unknown_fields(graph, outer)
        yield from _unknown_fields(node.child, [*(i for i, _ in pairs), *(i for _, i in back)])


def _map_problems(graph: FlowGraph, action: Map) -> Iterator[str]:
    yield from _unknown_fields(graph, filter(None, [action.over, action.into]))
    if sum(way is not None for way in (action.tool, action.tool_from, action.fn)) != 1:
        yield "Map takes exactly one of tool=, tool_from= and fn="
    if action.fn is not None:
        yield from _function_problems("fn", action.fn)
    if action.on_error not in ("fail", "skip"):
        yield f"on_error must be 'fail' or 'skip', got {action.on_error!r}"


def _unknown_fields(graph: FlowGraph, names: Iterable[str]) -> Iterator[str]:
    model = graph.state_model.__name__
    unknown = (name for name in names if not isinstance(name, str) or name not in graph.rules)
    return (f"{name!r} is not a field of {model}" for name in unknown)


def _function_problems(what: str, function: Any) -> Iterator[str]:
    if not callable(function):
        yield f"{what} must be a function, got {type(function).__name__}"
    elif arity(function) == 0:
        yield f"{what} must take the state, or the state and a context"


def arity(function: Callable[..., Any]) -> int:
    """How many of (value, context) to pass; 0 if the function takes neither."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return 1
    second = [*signature.parameters.values()][1:2]
    # A second parameter with a default, as in `lambda state, n=n`, is not for the context.
    wants_context = any(p.name == "ctx" or "ToolContext" in str(p.annotation) for p in second)
    for count in (2, 1) if wants_context else (1, 2):
        try:
            signature.bind(*range(count))
        except TypeError:
            continue
        return count
    return 0
