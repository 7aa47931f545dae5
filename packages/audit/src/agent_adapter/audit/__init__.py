"""A signed, tamper-evident log of approvals, denials, guards, budgets and erasures."""

from typing import TYPE_CHECKING

from agent_adapter.authoring import lazy_names

from ._entries import AuditEntry
from ._errors import AuditLogInvalid, AuditUnavailable
from ._files import FileAuditStore
from ._signing import KEY_ENV, AuditRecord
from ._sink import AuditSink, audit
from ._stores import AuditStore, CallableAuditStore

if TYPE_CHECKING:
    from ._export import export, export_to, read_entries
    from ._feeds import AuditFeed, JsonLinesFeed, OtlpFeed, SyslogFeed
    from ._names import CallerNames
    from ._search import AuditedCall, search
    from ._shared import StateAuditStore
    from ._verify import AuditVerification, verify, verify_records
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "._export": ["export", "export_to", "read_entries"],
            "._feeds": ["AuditFeed", "JsonLinesFeed", "OtlpFeed", "SyslogFeed"],
            "._names": ["CallerNames"],
            "._search": ["AuditedCall", "search"],
            "._shared": ["StateAuditStore"],
            "._verify": ["AuditVerification", "verify", "verify_records"],
        },
    )

__all__ = [
    "KEY_ENV",
    "AuditEntry",
    "AuditFeed",
    "AuditLogInvalid",
    "AuditRecord",
    "AuditSink",
    "AuditStore",
    "AuditUnavailable",
    "AuditVerification",
    "AuditedCall",
    "CallableAuditStore",
    "CallerNames",
    "FileAuditStore",
    "JsonLinesFeed",
    "OtlpFeed",
    "StateAuditStore",
    "SyslogFeed",
    "audit",
    "export",
    "export_to",
    "read_entries",
    "search",
    "verify",
    "verify_records",
]
