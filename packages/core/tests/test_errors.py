import pytest

from agent_adapter import errors

KINDS = {
    "Unavailable": "unavailable",
    "StoreUnavailable": "unavailable",
    "StoreFull": "store-full",
    "CallsPaused": "paused",
    "StateForgotten": "state-forgotten",
    "AdapterError": "internal-error",
    "ToolDefinitionError": "tool-definition-invalid",
    "DuplicateTool": "duplicate-tool",
    "ToolNotFound": "tool-not-found",
    "ToolArgsInvalid": "tool-args-invalid",
    "ToolUsageError": "tool-usage-error",
    "SchemaNotPortable": "schema-not-portable",
    "MissingDependency": "missing-dependency",
    "ToolError": "tool-error",
    "ToolTimeout": "tool-timeout",
    "ToolFailed": "tool-failed",
    "ToolCancelled": "tool-cancelled",
    "RunLimitExceeded": "run-limit-exceeded",
    "AgentDepthExceeded": "run-limit-exceeded",
    "CircuitOpen": "circuit-open",
    "RepeatedCall": "repeated-call",
    "PolicyDenied": "approval-denied",
    "ApprovalExpired": "approval-not-found",
    "ApprovalForbidden": "approval-forbidden",
    "GuardrailBlocked": "guardrail-blocked",
    "ApprovalDenied": "approval-denied",
    "ApprovalPending": "approval-pending",
    "ApprovalNotFound": "approval-not-found",
    "ApprovalAlreadyDecided": "approval-already-decided",
    "ApprovalAlreadyUsed": "approval-denied",
    "ApprovalStoreCorrupt": "internal-error",
    "ApprovalStoreFull": "approval-store-full",
    "BudgetExceeded": "budget-exceeded",
    "PlanInvalid": "plan-invalid",
    "FlowError": "flow-error",
    "FlowDefinitionError": "flow-definition-invalid",
    "FlowCompileError": "flow-compile-failed",
    "FlowLoopExceeded": "flow-loop-exceeded",
    "CheckpointNotFound": "checkpoint-not-found",
    "CheckpointConflict": "checkpoint-conflict",
    "CheckpointStoreCorrupt": "checkpoint-store-corrupt",
    "RecoveryNeedsDecision": "recovery-needs-decision",
    "ConfigError": "config-invalid",
    "IntegrationError": "integration-error",
    "AuthError": "auth-error",
    "Unauthorized": "unauthorized",
    "Forbidden": "forbidden",
    "CallerIncomplete": "forbidden",
    "OptimiserError": "optimiser-error",
    "ModelError": "model-error",
    "ModelRateLimited": "model-rate-limited",
    "ModelUnavailable": "model-unavailable",
    "ModelTimeout": "model-timeout",
    "ModelAuthError": "model-auth-failed",
    "ModelBadRequest": "model-bad-request",
    "ModelContextOverflow": "model-context-overflow",
    "ModelContentFiltered": "model-content-filtered",
    "ModelOutputInvalid": "model-output-invalid",
}
CLASSES = {name: getattr(errors, name) for name in errors.__all__ if name != "ErrorInfo"}


def test_every_error_keeps_its_kind():
    assert {name: cls.kind for name, cls in CLASSES.items()} == KINDS
    assert all(issubclass(cls, errors.AdapterError) for cls in CLASSES.values())


def test_only_passing_faults_are_retryable():
    retryable = {name for name, cls in CLASSES.items() if cls.retryable}
    assert retryable == {
        "Unavailable",
        "StoreUnavailable",
        "StoreFull",
        "CallsPaused",
        "ToolTimeout",
        "ModelRateLimited",
        "ModelUnavailable",
        "ModelTimeout",
    }


def test_a_missing_distribution_is_an_import_error_with_an_install_by_path():
    with pytest.raises(ModuleNotFoundError, match=r'pip install "\.\[redis\]"'):
        raise errors.MissingDependency.for_extra("redis", "RedisCache")
