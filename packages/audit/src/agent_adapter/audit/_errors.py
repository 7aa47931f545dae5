"""Errors of writing and reading the log."""

from agent_adapter.errors import AdapterError


class AuditUnavailable(AdapterError):
    """A log that fails closed cannot store its records, so no tool runs."""

    kind = "audit-unavailable"
    retryable = True


class AuditLogInvalid(AdapterError):
    """A log does not verify, so it is neither read nor added to."""

    kind = "audit-log-invalid"
