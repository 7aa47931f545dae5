"""A signed, tamper-evident log of approvals, denials, guards, budgets and erasures."""

from ._entries import AuditEntry
from ._errors import AuditLogInvalid, AuditUnavailable
from ._export import export, export_to, read_entries
from ._files import FileAuditStore
from ._signing import KEY_ENV, AuditRecord
from ._sink import AuditSink, audit
from ._stores import AuditStore, CallableAuditStore
from ._verify import AuditVerification, verify, verify_records

__all__ = [
    "KEY_ENV",
    "AuditEntry",
    "AuditLogInvalid",
    "AuditRecord",
    "AuditSink",
    "AuditStore",
    "AuditUnavailable",
    "AuditVerification",
    "CallableAuditStore",
    "FileAuditStore",
    "audit",
    "export",
    "export_to",
    "read_entries",
    "verify",
    "verify_records",
]
