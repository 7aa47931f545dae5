"""Approvals: confirm rules, the ports that decide, and the stores in which requests wait."""

from typing import TYPE_CHECKING

from agent_adapter._lazy import lazy_names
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
    request_digest,
)
from ._state import StateApprovalStore
from ._store import ApprovalStore

if TYPE_CHECKING:
    from agent_adapter.stores.dynamodb import DynamoDBApprovalStore as DynamoDBApprovalStore
    from agent_adapter.stores.redis import RedisApprovalStore as RedisApprovalStore
    from agent_adapter.stores.sqlalchemy import SQLAlchemyApprovalStore as SQLAlchemyApprovalStore

    from ._console import ConsoleApproval, login_name
    from ._sqlite import SQLiteApprovalStore
    from ._webhook import WebhookNotifier, verify_webhook
    from .advice._history import ApprovalContext, SimilarDecision, approval_context
    from .advice._proposing import propose_rules
    from .advice._rules import (
        AcceptedRule,
        Condition,
        ProposedRule,
        RuleConfirm,
        RuleEvidence,
        accept,
        confirm_from_config,
    )
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "._sqlite": ["SQLiteApprovalStore"],
            "._console": ["ConsoleApproval", "login_name"],
            "._webhook": ["WebhookNotifier", "verify_webhook"],
            ".advice._history": ["ApprovalContext", "SimilarDecision", "approval_context"],
            ".advice._proposing": ["propose_rules"],
            ".advice._rules": [
                "AcceptedRule",
                "Condition",
                "ProposedRule",
                "RuleConfirm",
                "RuleEvidence",
                "accept",
                "confirm_from_config",
            ],
        },
        {
            "DynamoDBApprovalStore": ("dynamodb", "agent_adapter.stores.dynamodb"),
            "RedisApprovalStore": ("redis", "agent_adapter.stores.redis"),
            "SQLAlchemyApprovalStore": ("sqlalchemy", "agent_adapter.stores.sqlalchemy"),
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
    "MemoryApprovalStore",
    "PreparedApproval",
    "ProposedRule",
    "RuleConfirm",
    "RuleEvidence",
    "SQLiteApprovalStore",
    "SimilarDecision",
    "StateApprovalStore",
    "WebhookNotifier",
    "accept",
    "approval_context",
    "ask_each",
    "confirm_from_config",
    "evaluate_confirm",
    "login_name",
    "propose_rules",
    "request_digest",
    "verify_webhook",
]
