"""DBOS: a flow as a workflow, with its state and its approvals in your own stores."""

from agent_adapter.flow import (
    ApprovalNotice,
    DurableFlows,
    FlowStepReport,
    PendingApproval,
    RunIdentity,
)

from ._flows import ADVANCE, NOTIFY_TOPIC, PENDING_EVENT, RESUME, WORKFLOW, DbosFlows, StepRetry

__all__ = [
    "ADVANCE",
    "NOTIFY_TOPIC",
    "PENDING_EVENT",
    "RESUME",
    "WORKFLOW",
    "ApprovalNotice",
    "DbosFlows",
    "DurableFlows",
    "FlowStepReport",
    "PendingApproval",
    "RunIdentity",
    "StepRetry",
]
