"""Temporal: a flow as a workflow, with its state and its approvals in your own stores."""

from agent_adapter.flow import (
    ApprovalNotice,
    DurableFlows,
    FlowStepReport,
    PendingApproval,
    RunIdentity,
)

from ._client import notify, pending, result, start_flow
from ._worker import flow_activities, flow_worker
from ._workflow import ADVANCE, NOTIFY, PENDING, RESUME, WORKFLOW, FlowWorkflow, flow_workflow

__all__ = [
    "ADVANCE",
    "NOTIFY",
    "PENDING",
    "RESUME",
    "WORKFLOW",
    "ApprovalNotice",
    "DurableFlows",
    "FlowStepReport",
    "FlowWorkflow",
    "PendingApproval",
    "RunIdentity",
    "flow_activities",
    "flow_worker",
    "flow_workflow",
    "notify",
    "pending",
    "result",
    "start_flow",
]
