"""Defining a flow."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, Generic, Self, TypeVar

from pydantic import BaseModel

from agent_adapter.authoring import checks_types
from agent_adapter.errors import FlowDefinitionError

from ._actions import Call, Join, Map, NodeCache, NodeFn, Route, SubFlow
from ._graph import FlowGraph, NodeKind, NodeSpec, RouteSpec
from ._merge import merge_rules
from ._problems import graph_problems

S = TypeVar("S", bound=BaseModel)
_KINDS: dict[type, NodeKind] = {Call: "call", Map: "map", Join: "join", SubFlow: "subflow"}


@checks_types
class Flow(Generic[S]):
    """A graph of nodes over a pydantic state. Each method that builds it returns the flow.

    Args:
        name: Stored runs know the flow by it.
        state: The pydantic model that the nodes read and update.
        description: What the flow is for.

    Raises:
        FlowDefinitionError: `name` is not text, or `state` is not a pydantic model class.

    Examples:
        >>> import agent_adapter as aa
        >>> from pydantic import BaseModel
        >>> class Order(BaseModel):
        ...     total: int = 0
        >>> flow = aa.Flow("checkout", state=Order)
        >>> flow = flow.node("add_tax", lambda order: {"total": order.total + 20}).end("add_tax")
        >>> aa.run_sync(aa.FlowRunner(aa.Executor()).run(flow, {"total": 100})).state
        Order(total=120)
    """

    def __init__(self, name: str, *, state: type[S], description: str = "") -> None:
        if not (isinstance(state, type) and issubclass(state, BaseModel)):
            raise FlowDefinitionError(f"the state of flow {name!r} must be a pydantic model class")
        if not isinstance(name, str) or not name:
            raise FlowDefinitionError("a flow's name must be text")
        self.name = name
        self.state = state
        self.description = description
        self._nodes: dict[str, NodeSpec] = {}
        self._edges: list[tuple[str, str]] = []
        self._routes: dict[str, RouteSpec] = {}
        self._ends: list[str] = []
        self._start = ""
        self._problems: list[str] = []
        self._built: FlowGraph | None = None

    def node(
        self,
        name: str,
        action: NodeFn[S] | Call | Map | Join | SubFlow,
        *,
        concurrency: int | None = None,
        timeout: float | None = None,
        retries: int = 0,
        pause: bool | Callable[..., Mapping[str, Any]] = False,
        prompt: str | None = None,
        cache: NodeCache | None = None,
    ) -> Self:
        """Add a node; the first is the start.

        Args:
            name: Checkpoints know the node by it.
            action: A function of the state, or one of the actions.
            concurrency: For a `Map`, how many items run at once.
            timeout: Seconds for each attempt.
            retries: More attempts after a failure; calls that finished are not repeated.
            pause: Ask for approval first. A function of the state gives what the reviewer sees.
            prompt: Text for the node's function to read with `node_prompt`.
            cache: Reuses the node's updates; the executor needs a cache.
        """
        if not self._are_names("node() takes a name first", name):
            return self._changed()
        if name in self._nodes:
            self._problems.append(f"there are two nodes named {name!r}")
        kind = _KINDS.get(type(action), "fn")
        self._nodes[name] = NodeSpec(
            name, kind, action, concurrency, timeout, retries, pause, prompt, cache
        )
        return self._changed()

    def start(self, name: str) -> Self:
        """Start at this node.

        Args:
            name: A node's name.
        """
        if self._are_names("start() takes one node's name", name):
            self._start = name
        return self._changed()

    def edge(self, source: str, target: str) -> Self:
        """Run `target` after `source`. A node with several edges starts them all at once.

        Args:
            source: The node that runs first.
            target: The node that follows it.
        """
        if self._are_names("edge() takes two names; call it once for each edge", source, target):
            self._edges.append((source, target))
        return self._changed()

    def route(
        self,
        source: str,
        route: Route[S],
        *,
        max_loops: int | None = None,
        on_exhausted: str | None = None,
    ) -> Self:
        """Let a route pick what runs after a node.

        Args:
            source: The node's name.
            route: Picks from the state.
            max_loops: How many times the route may lead back into a loop.
            on_exhausted: The node to go to after that. Without one, the run fails with
                `FlowLoopExceeded`.
        """
        if not self._are_names("route() takes one node's name first", source):
            return self._changed()
        if source in self._routes:
            self._problems.append(f"node {source!r} has two routes")
        if not isinstance(route, Route) or not callable(route.fn) or not _is_list(route.targets):
            self._problems.append(f"the route of {source!r} must be Route(function, [targets])")
            return self._changed()
        given = route.targets
        targets = dict(given) if isinstance(given, Mapping) else {name: name for name in given}
        self._routes[source] = RouteSpec(source, route.fn, targets, max_loops, on_exhausted)
        return self._changed()

    def end(self, *names: str) -> Self:
        """Say that a branch may stop at these nodes.

        Args:
            *names: The nodes' names.
        """
        if self._are_names("end() takes names, as in end('a', 'b')", *names):
            self._ends += names
        return self._changed()

    def with_prompts(self, prompts: Mapping[str, str]) -> Self:
        """A copy of the flow in which these nodes have other prompts.

        Args:
            prompts: The new prompts, by the nodes' names.

        Raises:
            FlowDefinitionError: The flow has no such node.
        """
        if unknown := [f"there is no node {name!r}" for name in prompts if name not in self._nodes]:
            raise FlowDefinitionError(
                f"cannot set the prompts of flow {self.name!r}", problems=unknown
            )
        changed = copy.copy(self)
        vars(changed).update(
            {name: copy.copy(v) for name, v in vars(self).items() if name[0] == "_"}
        )
        for name, prompt in prompts.items():
            Flow._set_prompt(changed, name, prompt)
        return changed

    def to_mermaid(self) -> str:
        """The flow as a Mermaid flowchart."""
        return self.graph().to_mermaid()

    def graph(self) -> FlowGraph:
        """The checked graph, or a `FlowDefinitionError` that lists every problem."""
        return self._graph(())

    def _set_prompt(self, name: str, prompt: str) -> None:
        self._nodes[name] = replace(self._nodes[name], prompt=prompt)
        self._changed()

    def _are_names(self, rule: str, *names: Any) -> bool:
        wrong = [type(name).__name__ for name in names if not isinstance(name, str)]
        self._problems += [f"{rule}, got {kind}" for kind in wrong]
        return not wrong

    def _changed(self) -> Self:
        self._built = None
        return self

    def _graph(self, around: tuple[Flow[Any], ...]) -> FlowGraph:
        if self._built is not None:
            return self._built
        problems, nodes, edges = list(self._problems), dict(self._nodes), list(self._edges)
        for name, node in self._nodes.items():
            if node.kind == "join":
                sources = node.action.sources
                if isinstance(sources, str) or _is_list(sources):
                    edges += [
                        (s, name) for s in ([sources] if isinstance(sources, str) else sources)
                    ]
                else:
                    problems.append(
                        f"node {name!r}: Join takes a list of the nodes that it follows"
                    )
            elif node.kind == "subflow":
                nodes[name] = replace(node, child=self._child(node, around, problems))
        by_source: dict[str, tuple[str, ...]] = {}
        for source, target in dict.fromkeys(edges):
            by_source[source] = (*by_source.get(source, ()), target)
        graph = FlowGraph(
            name=self.name,
            state_model=self.state,
            start=self._start or next(iter(nodes), ""),
            nodes=nodes,
            edges=by_source,
            routes=dict(self._routes),
            ends=frozenset(self._ends),
            rules=merge_rules(self.state),
        )
        if problems := [*problems, *graph_problems(graph)]:
            raise FlowDefinitionError(f"flow {self.name!r} is invalid", problems=problems)
        # An inner flow can still be changed, without this one hearing of it.
        self._built = None if any(node.child for node in nodes.values()) else graph
        return graph

    def _child(
        self, node: NodeSpec, around: tuple[Flow[Any], ...], problems: list[str]
    ) -> FlowGraph | None:
        inner = node.action.flow
        if not isinstance(inner, Flow):
            problems.append(f"node {node.name!r}: SubFlow takes a Flow")
        elif inner is self or inner in around:
            problems.append(f"node {node.name!r}: flow {inner.name!r} contains itself")
        else:
            try:
                return Flow._graph(inner, (*around, self))
            except FlowDefinitionError as error:
                problems += [f"in node {node.name!r}: {problem}" for problem in error.problems]
        return None


def _is_list(names: Any) -> bool:
    """Whether `names` lists the names of nodes, or maps labels to them."""
    listed = names.values() if isinstance(names, Mapping) else names
    is_collection = isinstance(listed, Collection) and not isinstance(listed, str)
    return is_collection and all(isinstance(name, str) for name in listed)
