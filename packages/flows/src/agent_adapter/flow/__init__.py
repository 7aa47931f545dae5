"""Flows: graphs of nodes over a pydantic state, which can pause and survive a crash."""

from ._actions import Call, Join, Map, NodeCache, NodeFn, Route, SubFlow
from ._builder import Flow
from ._continuing import Continued
from ._engines import (
    ApprovalNotice,
    DurableFlows,
    FlowStepReport,
    PendingApproval,
    RunIdentity,
    portable_state,
)
from ._graph import FlowGraph, NodeSpec, RouteSpec
from ._merge import Merge, MergeRule, apply_updates, keyed, merge_rules
from ._node_tools import NodeNotes, node_executor, node_model, node_prompt
from ._position import FlowCheckpoint, FlowResult, FlowStatus
from ._runner import FlowRunner, RunnerOptions
from ._worker import Worker

__all__ = [
    "ApprovalNotice",
    "Call",
    "Continued",
    "DurableFlows",
    "Flow",
    "FlowCheckpoint",
    "FlowGraph",
    "FlowResult",
    "FlowRunner",
    "FlowStatus",
    "FlowStepReport",
    "Join",
    "Map",
    "Merge",
    "MergeRule",
    "NodeCache",
    "NodeFn",
    "NodeNotes",
    "NodeSpec",
    "PendingApproval",
    "Route",
    "RouteSpec",
    "RunIdentity",
    "RunnerOptions",
    "SubFlow",
    "Worker",
    "apply_updates",
    "keyed",
    "merge_rules",
    "node_executor",
    "node_model",
    "node_prompt",
    "portable_state",
]
