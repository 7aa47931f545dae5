"""A reviewer's answer to a paused flow."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict, create_model

from agent_adapter import Registry
from agent_adapter.approval import as_decision
from agent_adapter.authoring.calls import store_decision
from agent_adapter.authoring.reviews import any_is_decided, require_same_answer
from agent_adapter.authoring.runners import values_of
from agent_adapter.errors import (
    ApprovalAlreadyDecided,
    ApprovalNotFound,
    FlowError,
    ToolNotFound,
    ToolUsageError,
)

from ._merge import validated
from ._pauses import edits_in

if TYPE_CHECKING:
    from collections.abc import Iterator

    from agent_adapter import Principal, ToolSpec
    from agent_adapter.approval import ApprovalDecision, ApprovalRequest

    from ._driver import Start
    from ._graph import FlowGraph
    from ._run import Rules


async def note_answer(
    rules: Rules,
    start: Start,
    waiting: tuple[ApprovalRequest, ...],
    answer: ApprovalDecision | bool,
    approval_id: str,
    decided_by: str | Principal,
) -> None:
    """Check the answer, and put it where the paused node or call will look for it."""
    decision, setup = as_decision(answer, decided_by), rules.executor.setup
    if (request := next((r for r in waiting if approval_id in ("", r.approval_id)), None)) is None:
        raise ApprovalNotFound("the run does not wait for that approval", approval_id=approval_id)
    spec = (
        _tool(rules, list(_graphs(start.graph)), request.tool) if request.kind == "tool" else None
    )
    if request.kind == "node" and decision.approved and decision.edited_args is not None:
        _check_edit(start, request, decision)
    if setup.deferred is not None and spec is not None:
        try:  # through the executor, whose rules see an edit and whose audit log hears of a vote
            await rules.executor.decide(request.approval_id, decision, registry=Registry([spec]))
        except ApprovalAlreadyDecided:
            require_same_answer(await setup.deferred.store.get(request.approval_id), decision)
    elif setup.deferred is not None:
        await store_decision(setup.deferred.store, request.approval_id, decision)
    elif request.kind == "node":
        start.decisions[request.call_id] = decision
    else:
        raise ToolUsageError("this call waits for the runner's port: answer it there, then resume")


def _check_edit(start: Start, request: ApprovalRequest, decision: ApprovalDecision) -> None:
    # The first decision stands, so a bad edit would leave the run stuck for good.
    graphs = list(_graphs(start.graph))
    if (graph := next((g for g in graphs if g.name == request.metadata["flow"]), None)) is None:
        return  # a flow that a node's own code runs
    edits = edits_in(decision, request)
    if unknown := [name for name in edits if name not in graph.rules]:
        raise FlowError(
            f"an edit sets fields of the state, and {unknown} are none", flow=graph.name
        )
    if graph is start.graph:
        validated(graph.state_model, values_of(start.at.state) | edits)
    else:  # a sub-flow's state is not at hand, so the edited fields are checked alone
        fields: Any = {
            n: (f.annotation, f) for n, f in graph.state_model.model_fields.items() if n in edits
        }
        config = ConfigDict(arbitrary_types_allowed=True)
        validated(create_model(graph.state_model.__name__, __config__=config, **fields), edits)


def _graphs(graph: FlowGraph) -> Iterator[FlowGraph]:
    yield graph
    for node in graph.nodes.values():
        yield from _graphs(node.child) if node.child else ()


def _tool(rules: Rules, graphs: list[FlowGraph], name: str) -> ToolSpec | None:
    given = (
        getattr(node.action, "tool", None) for graph in graphs for node in graph.nodes.values()
    )
    spec: ToolSpec | None = next(
        (tool for tool in given if getattr(tool, "name", "") == name), None
    )
    try:
        return spec or rules.executor.registry.get(name)
    except ToolNotFound:
        return None


async def has_an_answer(rules: Rules, start: Start, waiting: tuple[ApprovalRequest, ...]) -> bool:
    """Whether going on could get any further."""
    setup = rules.executor.setup
    if setup.deferred is None or not waiting:
        return not waiting or bool(start.decisions) or setup.approval is not None
    return await any_is_decided(setup.deferred.store, [request.approval_id for request in waiting])
