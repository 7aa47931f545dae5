"""A flow whose definition has been checked."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel

from ._merge import MergeRule

NodeKind = Literal["fn", "call", "map", "join", "subflow"]


@dataclass(frozen=True)
class NodeSpec:
    """A node: its action and how to run it."""

    name: str
    """The node's name."""
    kind: NodeKind
    """What sort of action it has."""
    action: Any
    """The function, `Call`, `Map`, `Join` or `SubFlow`."""
    concurrency: int | None
    """For a `Map`, how many items run at once."""
    timeout: float | None
    """The seconds for each attempt."""
    retries: int
    """How many more attempts follow a failure."""
    pause: bool | Callable[..., Mapping[str, Any]]
    """Whether it asks for approval first, or what it shows the reviewer."""
    prompt: str | None
    """What `node_prompt` gives it."""
    cache: Any = None
    """Its `NodeCache`, if it has one."""
    child: FlowGraph | None = None
    """For a `SubFlow`, the inner flow's graph."""


@dataclass(frozen=True)
class RouteSpec:
    """A node's exit that depends on the state."""

    source: str
    """The node's name."""
    fn: Callable[..., Any]
    """Gets the state, and gives one label or several."""
    targets: Mapping[str, str]
    """The node for each label."""
    max_loops: int | None
    """How many times it may lead back into a loop."""
    on_exhausted: str | None
    """The node to go to after that."""


@dataclass(frozen=True)
class FlowGraph:
    """The nodes of a flow in the order of their definition, and what connects them."""

    name: str
    """The flow's name."""
    state_model: type[BaseModel]
    """The class of its state."""
    start: str
    """The first node."""
    nodes: Mapping[str, NodeSpec]
    """The nodes, by name."""
    edges: Mapping[str, tuple[str, ...]]
    """For each node, those that always follow it."""
    routes: Mapping[str, RouteSpec]
    """For each node that has one, its route."""
    ends: frozenset[str]
    """The nodes at which a branch may stop."""
    rules: Mapping[str, MergeRule]
    """For each field of the state, how its updates merge."""

    def successors(self, node: str) -> Iterator[str]:
        """The nodes that can run directly after `node`.

        Args:
            node: The node's name.
        """
        yield from self.edges.get(node, ())
        if (route := self.routes.get(node)) is not None:
            yield from route.targets.values()
            yield from filter(None, [route.on_exhausted])

    def leads_to(self, node: str) -> frozenset[str]:
        """The nodes that can run at any time after `node`.

        Args:
            node: The node's name.
        """
        if node not in self._reach:
            found = list(dict.fromkeys(self.successors(node)))
            seen = set(found)
            for current in found:
                found += (
                    new := [n for n in dict.fromkeys(self.successors(current)) if n not in seen]
                )
                seen.update(new)
            self._reach[node] = frozenset(seen)
        return self._reach[node]

    def to_mermaid(self) -> str:
        """The graph as a Mermaid flowchart."""
        return "\n".join(["flowchart TD", *self.mermaid_lines("n", "    ")]) + "\n"

    @cached_property
    def outline(self) -> dict[str, Any]:
        """The graph as JSON, for whoever draws a run."""
        edges = [{"from": a, "to": b, "label": ""} for a, ends in self.edges.items() for b in ends]
        for source, route in self.routes.items():
            exits = {
                **route.targets,
                "exhausted": route.on_exhausted or route.targets.get("exhausted"),
            }
            edges += ({"from": source, "to": to, "label": why} for why, to in exits.items() if to)
        nodes = [
            {
                "name": n.name,
                "kind": n.kind,
                "pause": bool(n.pause),
                "child": n.child and n.child.outline,
            }
            for n in self.nodes.values()
        ]
        return {"name": self.name, "start": self.start, "nodes": nodes, "edges": edges}

    def loops_back(self, source: str, target: str) -> bool:
        """Return whether a step leads back into a loop.

        Going on to a later node is no loop, even if an outer loop comes back from there.

        Args:
            source: The node that has run.
            target: The node that is to follow it.
        """
        return self._depth[target] <= self._depth[source] and source in self.leads_to(target)

    @cached_property
    def _depth(self) -> dict[str, int]:
        depth, found = {self.start: 0}, [self.start]
        for node in found:
            for following in (n for n in self.successors(node) if n not in depth):
                depth[following] = depth[node] + 1
                found.append(following)
        return depth

    @cached_property
    def _reach(self) -> dict[str, frozenset[str]]:
        return {}

    @cached_property
    def order(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.nodes)}

    def mermaid_lines(self, prefix: str, indent: str) -> Iterator[str]:
        """Return the graph as lines of a Mermaid flowchart.

        Args:
            prefix: Starts each node's id, to keep an inner flow's apart.
            indent: Starts each line.
        """
        ids = {name: f"{prefix}{index}" for name, index in self.order.items()}
        for name, node in self.nodes.items():
            label = _quoted(f"{name} (pauses)" if node.pause else name)
            if node.child is not None:
                yield f"{indent}subgraph {ids[name]}[{label}]"
                yield from node.child.mermaid_lines(f"{ids[name]}_", indent + "    ")
                yield f"{indent}end"
            else:
                shape = {"map": "[[{}]]", "join": "(({}))"}.get(node.kind, "[{}]")
                yield indent + ids[name] + shape.format(label)
        yield f"{indent}{prefix}start([start]) --> {ids[self.start]}"
        for name in self.nodes:
            yield from (f"{indent}{ids[name]} --> {ids[to]}" for to in self.edges.get(name, ()))
            if (route := self.routes.get(name)) is not None:
                exhausted = [("exhausted", route.on_exhausted)] if route.on_exhausted else []
                for label, to in [*route.targets.items(), *exhausted]:
                    yield f"{indent}{ids[name]} -.->|{_quoted(label)}| {ids[to]}"
            if name in self.ends:
                yield f'{indent}{ids[name]} --> {prefix}finish(["end"])'


def _quoted(text: str) -> str:
    return '"' + "".join(f"#{ord(c)};" if c in '"#<>&`\n' else c for c in str(text)) + '"'
