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
from ._store import ApprovalStore

if TYPE_CHECKING:
    from agent_adapter.stores.dynamodb import DynamoDBApprovalStore as DynamoDBApprovalStore
    from agent_adapter.stores.redis import RedisApprovalStore as RedisApprovalStore
    from agent_adapter.stores.sqlalchemy import SQLAlchemyApprovalStore as SQLAlchemyApprovalStore

    from ._sqlite import SQLiteApprovalStore
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "._sqlite": ["SQLiteApprovalStore"],
        },
        {
            "DynamoDBApprovalStore": ("dynamodb", "agent_adapter.stores.dynamodb"),
            "RedisApprovalStore": ("redis", "agent_adapter.stores.redis"),
            "SQLAlchemyApprovalStore": ("sqlalchemy", "agent_adapter.stores.sqlalchemy"),
        },
    )

__all__ = [
    "ApprovalCallback",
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
    "ConfirmRule",
    "Decision",
    "DeferredApproval",
    "MemoryApprovalStore",
    "PreparedApproval",
    "SQLiteApprovalStore",
    "ask_each",
    "evaluate_confirm",
    "request_digest",
]
