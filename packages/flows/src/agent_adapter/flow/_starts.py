"""The ways into a run: from the beginning, from a checkpoint, or from the store."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from agent_adapter import ToolContext
from agent_adapter.approval import ApprovalRequest, Caller
from agent_adapter.authoring.calls import CURRENT, checked_context, context_for
from agent_adapter.authoring.runners import Durability, Journal, RunLog
from agent_adapter.cache import digest
from agent_adapter.errors import (
    CheckpointConflict,
    ConfigError,
    FlowDefinitionError,
    FlowError,
    StateForgotten,
)
from agent_adapter.runtime import new_id, new_run_id
from agent_adapter.state import Key, MemoryStateStore, Put, failing_closed

from ._driver import Start, result_at
from ._merge import validated
from ._position import FlowCheckpoint, FlowResult, Position
from ._saving import StepWriter, require_flow, require_nodes, stored_position

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ._graph import FlowGraph
    from ._run import Rules

_USED_IN_THIS_PROCESS = MemoryStateStore()


def require_tools(graph: FlowGraph, rules: Rules) -> None:
    def missing(graph: FlowGraph) -> Iterator[str]:
        for name, node in graph.nodes.items():
            tool = node.action.tool if node.kind in ("call", "map") else None
            if isinstance(tool, str) and tool not in rules.executor.registry:
                yield f"node {name!r} calls the tool {tool!r}, which the executor does not have"
            yield from missing(node.child) if node.child else ()

    if problems := list(missing(graph)):
        raise FlowDefinitionError(f"flow {graph.name!r} cannot run", problems=problems)


async def beginning(
    graph: FlowGraph,
    rules: Rules,
    kept: Durability | None,
    state: Any,
    ctx: ToolContext | None,
    key: str = "",
) -> Start:
    model = graph.state_model
    if type(state) is not model:
        given = dict(state or {}) if isinstance(state, Mapping | BaseModel | None) else None
        if given is None:
            raise FlowError(
                f"the state must be a {model.__name__} or a dict, got {type(state).__name__}"
            )
        known = {*graph.rules, *(field.alias for field in model.model_fields.values())}
        keeps_extras = model.model_config.get("extra") == "allow"
        if unknown := [name for name in given if name not in known and not keeps_extras]:
            raise FlowError(f"{model.__name__} has no fields {unknown}", flow=graph.name)
        state = validated(model, given)
    ctx = checked_context(ctx) or CURRENT.get() or ToolContext()
    scope = ctx.scope and ctx.scope.numbering
    # Inside a tool or a node, the same ids each time, so that its approved calls are found again.
    nonce = (scope.inner_id(graph.name)[0] if scope else digest(key or new_id()))[-12:]
    ctx = ctx if ctx.run_id else replace(ctx, run_id=new_run_id(), run=ToolContext().run)
    start = Start(graph, Position(state, (graph.start,)), ctx, nonce, Journal())
    if scope and (journal := scope.journal) is not None and scope.run_id == ctx.run_id:
        start.journal, start.is_nested = journal, True
    elif kept is not None:
        start.writer = StepWriter(graph, rules.codec, {})
        first = {"kind": "flow", "nonce": nonce, **start.writer.entry(start.at)}
        start.journal = Journal(await RunLog.create(kept, ctx, graph.name, first))
    return start


def from_checkpoint(
    graph: FlowGraph, checkpoint: FlowCheckpoint, live: ToolContext | None
) -> Start:
    require_flow(graph, checkpoint.flow)
    data = checkpoint.resume_data
    if "journal" not in data:
        raise ConfigError(
            "this checkpoint's run is in a store: resume it on a runner with that store"
        )
    journal = Journal(None, data["journal"])
    require_nodes(graph, checkpoint.frontier, _own_keys(journal, data["nonce"]))
    ctx = context_for(Caller.model_validate(data["caller"]), checkpoint.run_id, "", None)
    if live is not None:
        ctx.extras, ctx.ledger, ctx.cache, ctx.sink = (
            live.extras,
            live.ledger,
            live.cache,
            live.sink,
        )
    at = Position(
        checkpoint.state,
        checkpoint.frontier,
        dict(checkpoint.visits),
        dict(checkpoint.loops),
        checkpoint.steps,
    )
    return Start(
        graph, at, ctx, data["nonce"], journal, None, dict(checkpoint.decisions), data["counts"]
    )


def _own_keys(journal: Journal, nonce: str) -> list[str]:
    return [key for key in journal.memos if key.partition(":")[2].startswith(f"{nonce}/")]


async def use_up(checkpoint: FlowCheckpoint, rules: Rules, owner: str) -> None:
    """Going on from one checkpoint twice, on any worker, would repeat the rest of the flow."""
    store = rules.executor.state or _USED_IN_THIS_PROCESS
    used = Put(
        Key("used-checkpoint", checkpoint.resume_data["id"]), None, owner=owner, may_shed=True
    )
    with failing_closed(), suppress(StateForgotten):
        if await store.commit([used]):
            return
    raise CheckpointConflict(
        f"this checkpoint of run {checkpoint.run_id!r} was already resumed: "
        "go on from the result of that resume"
    )


def from_log(graph: FlowGraph, rules: Rules, log: RunLog, live: ToolContext | None) -> Start:
    journal = Journal.of(log)
    at, writer = stored_position(
        graph, rules.codec, log, _own_keys(journal, log.entries[0]["nonce"])
    )
    return Start(graph, at, log.context(live), log.entries[0]["nonce"], journal, writer)


def stored_result(start: Start, log: RunLog) -> FlowResult[Any]:
    """Where a stored run stands."""
    head = log.head
    stop = next((entry for entry in reversed(log.entries) if "denied_at" in entry), {})
    waiting = tuple(map(ApprovalRequest.model_validate, stop["waiting"] if head.waiting else ()))
    status = head.status
    denied_at = stop.get("denied_at") if status == "denied" else None
    return result_at(
        start.graph, start.at, status, head.run_id, {"stored_for": head.owner}, waiting, denied_at
    )
