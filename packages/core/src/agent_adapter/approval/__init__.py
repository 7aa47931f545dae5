"""Approvals: confirm rules, the ports that decide, and the stores in which requests wait."""

from typing import TYPE_CHECKING

from agent_adapter._approvers import Approvers
from agent_adapter._lazy import lazy_names, names_in
from agent_adapter._tools._spec import ConfirmRule
from agent_adapter.errors import ApprovalStoreCorrupt

from ._asking import ask_each
from ._confirm import evaluate_confirm
from ._memory import MemoryApprovalStore
from ._ports import (
    ApprovalCallback,
    ApprovalPort,
    AutoApprove,
    AutoDeny,
    CallbackApproval,
    DeferredApproval,
    Notifier,
    Notify,
    PreparedApproval,
)
from ._records import (
    ApprovalDecision,
    ApprovalRecord,
    ApprovalRequest,
    ApprovalStatus,
    Caller,
    CallOutcome,
    Decision,
    Question,
    Vote,
    request_digest,
)
from ._state import StateApprovalStore
from ._store import ApprovalStore, as_decision

if TYPE_CHECKING:
    from agent_adapter.review import (
        AcceptedRule,
        ApprovalContext,
        Condition,
        ConsoleApproval,
        Grant,
        Grants,
        Notice,
        Pause,
        Pauses,
        ProposedRule,
        RuleConfirm,
        RuleEvidence,
        SimilarDecision,
        WebhookNotifier,
        accept,
        approval_context,
        confirm_from_config,
        propose_rules,
        verify_webhook,
    )
    from agent_adapter.stores.dynamodb import DynamoDBApprovalStore as DynamoDBApprovalStore
    from agent_adapter.stores.redis import RedisApprovalStore as RedisApprovalStore
    from agent_adapter.stores.sqlalchemy import SQLAlchemyApprovalStore as SQLAlchemyApprovalStore

    from ._sqlite import SQLiteApprovalStore
else:
    __getattr__ = lazy_names(
        __name__,
        {"._sqlite": ["SQLiteApprovalStore"]},
        {
            "DynamoDBApprovalStore": ("dynamodb", "agent_adapter.stores.dynamodb"),
            "RedisApprovalStore": ("redis", "agent_adapter.stores.redis"),
            "SQLAlchemyApprovalStore": ("sqlalchemy", "agent_adapter.stores.sqlalchemy"),
            **names_in(
                "controls",
                "agent_adapter.review",
                "AcceptedRule ApprovalContext Condition ConsoleApproval ProposedRule "
                "Grant Grants Notice Pause Pauses "
                "RuleConfirm RuleEvidence SimilarDecision WebhookNotifier accept "
                "approval_context confirm_from_config propose_rules verify_webhook",
            ),
        },
    )

__all__ = [
    "AcceptedRule",
    "ApprovalCallback",
    "ApprovalContext",
    "ApprovalDecision",
    "ApprovalPort",
    "ApprovalRecord",
    "ApprovalRequest",
    "ApprovalStatus",
    "ApprovalStore",
    "ApprovalStoreCorrupt",
    "Approvers",
    "AutoApprove",
    "AutoDeny",
    "CallOutcome",
    "CallbackApproval",
    "Caller",
    "Condition",
    "ConfirmRule",
    "ConsoleApproval",
    "Decision",
    "DeferredApproval",
    "Grant",
    "Grants",
    "MemoryApprovalStore",
    "Notice",
    "Notifier",
    "Notify",
    "Pause",
    "Pauses",
    "PreparedApproval",
    "ProposedRule",
    "Question",
    "RuleConfirm",
    "RuleEvidence",
    "SQLiteApprovalStore",
    "SimilarDecision",
    "StateApprovalStore",
    "Vote",
    "WebhookNotifier",
    "accept",
    "approval_context",
    "as_decision",
    "ask_each",
    "confirm_from_config",
    "evaluate_confirm",
    "propose_rules",
    "request_digest",
    "verify_webhook",
]
