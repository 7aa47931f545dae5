"""Running a graph: every ready node at once, then one merge of their updates."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from agent_adapter.authoring.runners import MAX_TASKS, run_all, values_of
from agent_adapter.errors import FlowError, FlowLoopExceeded

from ._merge import Merge, merge_step, validated
from ._nodes import Updates, Visit
from ._position import Position, next_frontier, ready_nodes
from ._run import most_pressing

if TYPE_CHECKING:
    from agent_adapter import ToolContext

    from ._graph import FlowGraph
    from ._node_tools import NodeScope
    from ._run import Run


async def superstep(
    run: Run,
    graph: FlowGraph,
    at: Position,
    outer: ToolContext,
    path: str,
    *,
    is_inner: bool = False,
) -> tuple[Position, list[Updates], Updates]:
    """The position after one step, its updates and its reviewers' edits. `at` is not changed."""
    if at.steps >= run.rules.max_steps:
        raise FlowLoopExceeded(
            f"flow {graph.name!r} has taken {at.steps} steps, which is the runner's max_steps",
            flow=graph.name,
            node=at.frontier[0],
        )
    ready = ready_nodes(graph, at.frontier)
    visits = [
        Visit(
            run, graph, graph.nodes[name], f"{path}/{at.steps}.{name}", at.state, outer, _run_child
        )
        for name in ready
    ]
    try:
        if len(visits) == 1:
            updates = [await (_once(visits[0]) if is_inner else visits[0].updates())]
        else:
            updates = await _together(run, visits)
    except Exception:
        run.journal.check()
        raise
    run.journal.check()
    state, counts, loops = at.state, at.visits.copy(), at.loops.copy()
    edits: Updates = {}
    try:
        for visit in visits:
            edits |= visit.edits
            counts[visit.node.name] = counts.get(visit.node.name, 0) + 1
        if edits:
            state = validated(graph.state_model, values_of(state) | edits)
        state, growth = merge_step(state, updates, graph.rules, at.growth)
    except FlowError as error:
        message = f"the updates of {list(ready)} in flow {graph.name!r} do not fit: {error}"
        raise FlowError(message, flow=graph.name, node=ready[0]) from error.__cause__
    frontier = next_frontier(graph, at, ready, state, loops)
    return Position(state, frontier, counts, loops, at.steps + 1, growth), updates, edits


async def _together(run: Run, visits: list[Visit]) -> list[Updates]:
    # A node that fails or parks does not cancel the others, which would leave their calls in doubt.
    tasks = await run_all(
        [partial(_once, visit) for visit in visits], run.rules.concurrency or MAX_TASKS
    )
    ends = [asyncio.CancelledError() if task.cancelled() else task.exception() for task in tasks]
    if errors := [error for error in ends if error is not None]:
        raise most_pressing(errors)
    return [task.result() for task in tasks]


async def _once(visit: Visit) -> Updates:
    """The node's updates; from the journal if it finished before its step was cut short."""
    journal, codec, key = visit.run.journal, visit.run.rules.codec, f"node:{visit.scope.id}"
    if key in journal.memos:
        visit.edits, updates = map(codec.unpack_fields, journal.recall(key))
        return updates
    updates = await visit.updates()
    journal.remember(key, [codec.pack_fields(visit.edits), codec.pack_fields(updates)])
    return updates


async def _run_child(scope: NodeScope, graph: FlowGraph, state: Any) -> Updates:
    """A sub-flow is one node of the outer flow, so going on with it replays its finished nodes."""
    run, action, child = scope.run, scope.node.action, scope.node.child
    assert child is not None
    shared = [name for name in child.rules if name in graph.rules]
    if (key := f"input:{scope.id}") in run.journal.memos:
        first = run.rules.codec.unpack_state(child, run.journal.recall(key))
    else:
        names = {name: name for name in shared} if action.input is None else action.input
        given = (
            {i: getattr(state, o) for i, o in names.items()}
            if isinstance(names, Mapping)
            else names(state)
        )
        first = validated(child.state_model, given)
        run.journal.remember(key, run.rules.codec.pack_fields(values_of(first)))
    at = Position(first, (child.start,))
    edited: Updates = {}
    written: list[Updates] = []
    while at.frontier:
        at, updates, edits = await superstep(run, child, at, scope.ctx, scope.id, is_inner=True)
        edited |= edits
        if edits:
            written = [{k: v for k, v in old.items() if k not in edits} for old in written]
        written += updates
    if isinstance(action.into, str):
        return {action.into: at.state}
    if isinstance(action.into, Mapping):
        return {outer: getattr(at.state, inner) for outer, inner in action.into.items()}
    if action.into is not None:
        return dict(action.into(at.state))
    scope.edits = {name: value for name, value in edited.items() if name in shared}
    return _shared_updates(graph, shared, first, at.state, written)


def _shared_updates(
    graph: FlowGraph, shared: list[str], first: Any, last: Any, written: list[Updates]
) -> Updates:
    updates = {}
    for name in shared:
        rule, values = graph.rules[name], [update[name] for update in written if name in update]
        if rule is Merge.replace and (values or getattr(last, name) != getattr(first, name)):
            updates[name] = getattr(last, name)
        elif values:
            # Only what the inner flow added: its final value would add the outer one a second time.
            updates[name] = rule.merge(None, values)
    return updates
