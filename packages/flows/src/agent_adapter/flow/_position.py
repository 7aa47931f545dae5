"""Where a flow stands between supersteps, and where it goes next."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from pydantic import BaseModel

from agent_adapter.authoring import log_failure
from agent_adapter.errors import FlowError, FlowLoopExceeded

if TYPE_CHECKING:
    from agent_adapter.approval import ApprovalDecision, ApprovalRequest

    from ._graph import FlowGraph, RouteSpec
    from ._growth import Growth

S = TypeVar("S", bound=BaseModel)
FlowStatus = Literal["done", "paused", "denied", "running", "failed", "in_doubt"]
_log = logging.getLogger("agent_adapter.flow")


@dataclass(frozen=True)
class FlowCheckpoint:
    """Where a flow stopped, for `FlowRunner.resume`; `dump_checkpoint` gives it as JSON."""

    flow: str
    """The flow's name."""
    state: BaseModel
    """The state so far."""
    frontier: tuple[str, ...]
    """The nodes that run next."""
    visits: Mapping[str, int]
    """How many times each node has run."""
    loops: Mapping[str, int]
    """How many times each route has led back."""
    steps: int
    """How many supersteps it has taken."""
    pending: ApprovalRequest | None
    """The first request that it waits for."""
    decisions: Mapping[str, ApprovalDecision] = field(default_factory=dict)
    """Answers that no store keeps, by call id."""
    waiting: tuple[ApprovalRequest, ...] = ()
    """Every request that it waits for; `pending` is the first."""
    run_id: str = ""
    """The id of the run."""
    resume_data: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The runner's own JSON, such as the caller and the calls of the unfinished step."""


@dataclass(frozen=True)
class FlowResult(Generic[S]):
    """How a run ended, or where it stands."""

    state: S
    """The last state."""
    status: FlowStatus
    """"done", "paused" or "denied". Only `advance` and `status` give others."""
    steps: int
    """How many supersteps it has taken."""
    visits: Mapping[str, int]
    """How many times each node has run."""
    checkpoint: FlowCheckpoint | None = None
    """Where to go on from, if it has not ended."""
    pending: ApprovalRequest | None = None
    """The request that it waits for, if it is paused."""
    denied_at: str | None = None
    """The node at which it was denied."""
    run_id: str = ""
    """The id of the run."""


@dataclass(slots=True)
class Position:
    state: Any
    frontier: tuple[str, ...]
    visits: dict[str, int] = field(default_factory=dict)
    loops: dict[str, int] = field(default_factory=dict)
    steps: int = 0
    growth: Mapping[str, Growth] = field(default_factory=dict)
    """How each collection in the state last grew."""


def ready_nodes(graph: FlowGraph, frontier: tuple[str, ...]) -> tuple[str, ...]:
    """The nodes of this superstep. A join waits for all others, and for joins that lead to it."""
    if len(frontier) == 1:
        return frontier
    if others := tuple(name for name in frontier if graph.nodes[name].kind != "join"):
        return others
    first = tuple(
        n for n in frontier if not any(n in graph.leads_to(o) for o in frontier if o != n)
    )
    return first or frontier


def next_frontier(
    graph: FlowGraph, at: Position, ran: tuple[str, ...], state: Any, loops: dict[str, int]
) -> tuple[str, ...]:
    following = [name for name in at.frontier if name not in ran]
    for name in ran:
        following += graph.edges.get(name, ())
        if (route := graph.routes.get(name)) is not None:
            following += _follow(graph, route, state, loops)
    if len(following) == 1:
        return (following[0],)
    return tuple(sorted(set(following), key=graph.order.__getitem__))


def _follow(graph: FlowGraph, route: RouteSpec, state: Any, loops: dict[str, int]) -> list[str]:
    source = route.source
    try:
        chosen = route.fn(state)
    except Exception as error:
        what = f"the route of node {source!r}"
        log_failure(_log, what, error)
        message = f"{what} failed with {type(error).__name__}"
        raise FlowError(message, flow=graph.name, node=source) from error
    labels = chosen if isinstance(chosen, Iterable) and not isinstance(chosen, str) else [chosen]
    try:
        targets = [route.targets[label] for label in labels]
    except (KeyError, TypeError):
        message = f"the route of node {source!r} must return labels from {list(route.targets)}"
        raise FlowError(message, flow=graph.name, node=source) from None
    if not targets and source not in graph.ends:
        message = f"the route of node {source!r} chose nothing, and that node is not an end"
        raise FlowError(message, flow=graph.name, node=source)
    if route.max_loops is None:
        return targets
    onward = [to for to in targets if not graph.loops_back(source, to)]
    if len(onward) == len(targets):
        return targets
    if loops.get(source, 0) < route.max_loops:
        loops[source] = loops.get(source, 0) + 1
        return targets
    if route.on_exhausted is None:
        message = f"node {source!r} has looped {route.max_loops} times, which is its max_loops"
        raise FlowLoopExceeded(message, flow=graph.name, node=source)
    return [*onward, route.on_exhausted]
