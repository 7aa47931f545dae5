"""A flow's position in a checkpoint store, and as a checkpoint that the host keeps."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from agent_adapter.approval import ApprovalDecision, ApprovalRequest
from agent_adapter.authoring.runners import (
    FORMAT_VERSION,
    corrupt,
    is_signed,
    require_known_format,
    sign,
    values_of,
)
from agent_adapter.errors import FlowError

from ._codec import Codec, Packed, changed, changes, spliced
from ._growth import COLLECTIONS, itemwise_fields
from ._position import FlowCheckpoint, Position

if TYPE_CHECKING:
    from agent_adapter.authoring.runners import Entry, RunLog

    from ._graph import FlowGraph


class StepWriter:
    """Turns each step into an entry that holds only what the step changed."""

    def __init__(self, graph: FlowGraph, codec: Codec, saved: Packed) -> None:
        self._graph, self._codec, self._saved = graph, codec, saved
        self._values: dict[str, Any] = {}
        """The state's own values, as they were last saved."""

    def entry(self, at: Position) -> Entry:
        pieces = self._pieces(at) if self._codec.packs_pieces else {}
        packed = _packed(self._graph, self._codec, at, pieces)
        old, whole, grew = self._saved.get("state", {}), {}, {}
        for name, piece in pieces.items():
            if not piece:
                whole[name] = old[name]
            elif found := spliced(old[name], packed["state"][name], at.growth[name].replaced):
                whole[name], grew[name] = found
            else:
                self._values = {}
                return self.entry(at)
        before = self._saved | {"state": old | dict.fromkeys(whole)} if whole else self._saved
        change = changes(before, packed | {"state": packed["state"] | dict.fromkeys(whole)})
        packed["state"] = packed["state"] | whole
        if whole and "to" in change["in"].get("state", ()):  # its fields have changed
            change["in"]["state"] = {"to": packed["state"]}
        elif grew:
            change["in"].setdefault("state", {"in": {}})["in"].update(grew)
        self._saved, self._values = packed, values_of(at.state)
        return {"position": change}

    def _pieces(self, at: Position) -> dict[str, Any]:
        """What is new in each collection that has only grown since it was saved, or not at all."""
        pieces, model = {}, self._graph.state_model
        for name in itemwise_fields(model):
            saved, growth = self._values.get(name), at.growth.get(name)
            if not saved or type(saved) not in COLLECTIONS:
                continue
            if (value := getattr(at.state, name)) is saved:
                pieces[name] = type(saved)()
            elif growth is not None and growth.base is saved and growth.value is value:
                pieces[name] = growth.piece
        return pieces


def _packed(graph: FlowGraph, codec: Codec, at: Position, pieces: dict[str, Any]) -> Packed:
    return {
        "state": codec.pack_state(graph, at.state, pieces),
        "frontier": list(at.frontier),
        "visits": at.visits,
        "loops": at.loops,
        "steps": at.steps,
    }


def _unpacked(graph: FlowGraph, codec: Codec, packed: Packed, journal_keys: list[str]) -> Position:
    require_nodes(graph, packed["frontier"], journal_keys)
    state = codec.unpack_state(graph, packed["state"])
    frontier, visits, loops = (
        tuple(packed["frontier"]),
        dict(packed["visits"]),
        dict(packed["loops"]),
    )
    return Position(state, frontier, visits, loops, packed["steps"])


def stored_position(
    graph: FlowGraph, codec: Codec, log: RunLog, journal_keys: list[str]
) -> tuple[Position, StepWriter]:
    if log.entries[0].get("kind") != "flow" or log.head.name != graph.name:
        message = f"run {log.head.run_id!r} is of {log.head.name!r}, not of flow {graph.name!r}"
        raise FlowError(message, flow=graph.name)
    packed: Packed = {}
    # A copy, since `changed` builds on the entries' own lists and dicts.
    for change in json.loads(json.dumps([e["position"] for e in log.entries if "position" in e])):
        packed = changed(packed, change)
    return _unpacked(graph, codec, packed, journal_keys), StepWriter(graph, codec, packed)


def require_nodes(graph: FlowGraph, frontier: Any, journal_keys: list[str]) -> None:
    """Refuse a flow that has lost a node which the run is at, in a sub-flow too."""
    paths = [[name] for name in frontier]
    for key in journal_keys:
        if key.startswith(("node:", "request:", "input:")):
            paths.append([part.partition(".")[2] for part in key.split("/")[1:]])
    for path in paths:
        inside: FlowGraph | None = graph
        for name in path:
            if inside is None or name not in inside.nodes:
                raise FlowError(
                    f"the checkpoint is at node {'/'.join(path)!r}, which flow {graph.name!r} no "
                    "longer has: put it back to resume the run",
                    flow=graph.name,
                    node=name,
                )
            inside = inside.nodes[name].child


def dump(checkpoint: FlowCheckpoint, graph: FlowGraph, codec: Codec, key: bytes) -> str:
    at = Position(
        checkpoint.state,
        checkpoint.frontier,
        dict(checkpoint.visits),
        dict(checkpoint.loops),
        checkpoint.steps,
    )
    body = json.dumps(
        {
            "format": FORMAT_VERSION,
            "flow": checkpoint.flow,
            "run_id": checkpoint.run_id,
            "position": _packed(graph, codec, at, {}),
            "waiting": [request.model_dump(mode="json") for request in checkpoint.waiting],
            "decisions": {k: d.model_dump(mode="json") for k, d in checkpoint.decisions.items()},
            "resume_data": checkpoint.resume_data,
        }
    )
    return json.dumps({"checkpoint": body, "seal": sign(key, body)})


def load(text: str | bytes, graph: FlowGraph, codec: Codec, key: bytes) -> FlowCheckpoint:
    try:
        outer = json.loads(text)
        is_intact = is_signed(key, outer["checkpoint"], outer["seal"])
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        is_intact = False
    if not is_intact:
        raise corrupt("this checkpoint")
    body = json.loads(outer["checkpoint"])
    require_known_format(body["format"], "this checkpoint")
    require_flow(graph, body["flow"])
    at = _unpacked(graph, codec, body["position"], [])
    waiting = tuple(map(ApprovalRequest.model_validate, body["waiting"]))
    return FlowCheckpoint(
        body["flow"],
        at.state,
        at.frontier,
        at.visits,
        at.loops,
        at.steps,
        pending=waiting[0] if waiting else None,
        decisions={k: ApprovalDecision.model_validate(d) for k, d in body["decisions"].items()},
        waiting=waiting,
        run_id=body["run_id"],
        resume_data=body["resume_data"],
    )


def require_flow(graph: FlowGraph, name: str) -> None:
    if name != graph.name:
        raise FlowError(f"the checkpoint is of flow {name!r}, not {graph.name!r}", flow=graph.name)
