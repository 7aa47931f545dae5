"""Every error that Agent Adapter raises; each is an `AdapterError` with a stable `kind`."""

from typing import TYPE_CHECKING

from ._approvals import (
    ApprovalAlreadyDecided,
    ApprovalAlreadyUsed,
    ApprovalDenied,
    ApprovalExpired,
    ApprovalForbidden,
    ApprovalNotFound,
    ApprovalStoreCorrupt,
    ApprovalStoreFull,
    PolicyDenied,
)
from ._base import (
    AdapterError,
    AuthError,
    ConfigError,
    Forbidden,
    IntegrationError,
    MissingDependency,
    OptimiserError,
    Unauthorized,
)
from ._flows import (
    CheckpointConflict,
    CheckpointNotFound,
    CheckpointStoreCorrupt,
    FlowCompileError,
    FlowDefinitionError,
    FlowError,
    FlowLoopExceeded,
)
from ._models import (
    ModelAuthError,
    ModelBadRequest,
    ModelContentFiltered,
    ModelContextOverflow,
    ModelError,
    ModelOutputInvalid,
    ModelRateLimited,
    ModelTimeout,
    ModelUnavailable,
)
from ._stores import CallsPaused, StateForgotten, StoreFull, StoreUnavailable, Unavailable
from ._tools import (
    AgentDepthExceeded,
    BudgetExceeded,
    CallerIncomplete,
    CircuitOpen,
    DuplicateTool,
    GuardrailBlocked,
    PlanInvalid,
    RepeatedCall,
    RunLimitExceeded,
    SchemaNotPortable,
    ToolArgsInvalid,
    ToolCancelled,
    ToolDefinitionError,
    ToolError,
    ToolFailed,
    ToolNotFound,
    ToolTimeout,
    ToolUsageError,
)
from ._waiting import ApprovalPending, RecoveryNeedsDecision

if TYPE_CHECKING:
    from ._info import ErrorInfo
else:

    def __getattr__(name: str) -> type:
        # It needs pydantic's models, which take longer to load than all the rest of a first call.
        if name != "ErrorInfo":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from ._info import ErrorInfo

        globals()[name] = ErrorInfo
        return ErrorInfo


__all__ = [
    "AdapterError",
    "AgentDepthExceeded",
    "ApprovalAlreadyDecided",
    "ApprovalAlreadyUsed",
    "ApprovalDenied",
    "ApprovalExpired",
    "ApprovalForbidden",
    "ApprovalNotFound",
    "ApprovalPending",
    "ApprovalStoreCorrupt",
    "ApprovalStoreFull",
    "AuthError",
    "BudgetExceeded",
    "CallerIncomplete",
    "CallsPaused",
    "CheckpointConflict",
    "CheckpointNotFound",
    "CheckpointStoreCorrupt",
    "CircuitOpen",
    "ConfigError",
    "DuplicateTool",
    "ErrorInfo",
    "FlowCompileError",
    "FlowDefinitionError",
    "FlowError",
    "FlowLoopExceeded",
    "Forbidden",
    "GuardrailBlocked",
    "IntegrationError",
    "MissingDependency",
    "ModelAuthError",
    "ModelBadRequest",
    "ModelContentFiltered",
    "ModelContextOverflow",
    "ModelError",
    "ModelOutputInvalid",
    "ModelRateLimited",
    "ModelTimeout",
    "ModelUnavailable",
    "OptimiserError",
    "PlanInvalid",
    "PolicyDenied",
    "RecoveryNeedsDecision",
    "RepeatedCall",
    "RunLimitExceeded",
    "SchemaNotPortable",
    "StateForgotten",
    "StoreFull",
    "StoreUnavailable",
    "ToolArgsInvalid",
    "ToolCancelled",
    "ToolDefinitionError",
    "ToolError",
    "ToolFailed",
    "ToolNotFound",
    "ToolTimeout",
    "ToolUsageError",
    "Unauthorized",
    "Unavailable",
]
