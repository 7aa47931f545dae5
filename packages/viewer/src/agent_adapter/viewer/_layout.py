"""Where to draw each node of a flow."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import fmean
from typing import Any

MAX_DEPTH = 8


def layout(graph: Mapping[str, Any], *, depth: int = 0) -> dict[str, Any]:
    """A copy of a `flow.start` event's graph, in layers from top to bottom.

    Each node gets `layer`, `order` and `x`, in columns from the middle. An edge that loops gets
    `back`; any other gets `via`, its `x` in each layer that it passes.

    Args:
        graph: The `graph` in the event's data.
        depth: How deeply it is nested in other flows.
    """
    nodes = {node["name"]: dict(node) for node in graph["nodes"]}
    edges = [dict(edge) for edge in graph["edges"] if {edge["from"], edge["to"]} <= nodes.keys()]
    _mark_loops([graph.get("start", ""), *nodes], edges)
    before: dict[Any, list[Any]] = {name: [] for name in nodes}
    for edge in (edge for edge in edges if not edge["back"]):
        before[edge["to"]].append(edge["from"])
    layer: dict[Any, int] = {}
    for name in TopologicalSorter(before).static_order():
        layer[name] = max((layer[earlier] + 1 for earlier in before[name]), default=0)

    above, bends = defaultdict[Any, list[Any]](list), []
    for number, edge in enumerate(edges):
        passed = () if edge["back"] else range(layer[edge["from"]] + 1, layer[edge["to"]])
        bends.append([(number, level) for level in passed])
        layer |= {bend: bend[1] for bend in bends[-1]}
        for upper, lower in (
            () if edge["back"] else pairwise([edge["from"], *bends[-1], edge["to"]])
        ):
            above[lower].append(upper)
    rows = defaultdict[int, list[Any]](list)
    for item in (*nodes, *(bend for some in bends for bend in some)):
        rows[layer[item]].append(item)
    x: dict[Any, float] = {}
    for level, row in sorted(rows.items()):
        row.sort(key=lambda item: fmean([x[upper] for upper in above[item]] or [0]))
        for order, item in enumerate(row):
            x[item] = order - (len(row) - 1) / 2
            nodes.get(item, {}).update(layer=level, order=order, x=x[item])
    for edge, some in zip(edges, bends, strict=True):
        edge["via"] = [x[bend] for bend in some]
    for node in (node for node in nodes.values() if node.get("child")):
        node["child"] = layout(node["child"], depth=depth + 1) if depth < MAX_DEPTH else None
    return {**graph, "nodes": list(nodes.values()), "edges": edges}


def _mark_loops(roots: list[str], edges: list[dict[str, Any]]) -> None:
    leaving = defaultdict(list)
    for edge in edges:
        leaving[edge["from"]].append(edge)
    seen = set()
    for root in roots:
        path = {} if root in seen else {root: iter(leaving[root])}
        seen.add(root)
        while path:
            if (step := next(path[next(reversed(path))], None)) is None:
                path.popitem()
                continue
            step["back"] = step["to"] in path
            if step["to"] not in seen:
                seen.add(step["to"])
                path[step["to"]] = iter(leaving[step["to"]])
