"""Errors of writing and reading the log."""

from agent_adapter.errors import AdapterError, Unavailable


class AuditUnavailable(Unavailable):
    """The log cannot store its records, so no tool runs."""

    kind = "audit-unavailable"


class AuditLogInvalid(AdapterError):
    """A log does not verify, so it is neither read nor added to."""

    kind = "audit-log-invalid"
