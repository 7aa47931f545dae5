"""The ports that decide whether a call may run."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable
from typing import Protocol, Self, runtime_checkable

from agent_adapter.errors import (
    ApprovalAlreadyUsed,
    ApprovalPending,
    ConfigError,
    ToolUsageError,
)
from agent_adapter.runtime._threads import call_off_loop

from ._records import ApprovalDecision, ApprovalRecord, ApprovalRequest, request_digest, verified
from ._store import ApprovalStore, as_decision

ApprovalCallback = Callable[
    [ApprovalRequest], ApprovalDecision | bool | Awaitable[ApprovalDecision | bool]
]


@runtime_checkable
class ApprovalPort(Protocol):
    """Decides whether a call may run."""

    async def request(self, request: ApprovalRequest, /) -> ApprovalDecision:
        """The decision; raise `ApprovalPending` if it comes later. Any other error denies."""


@runtime_checkable
class PreparedApproval(Protocol):
    """A port whose decisions wait in a store, so that asking and using one are separate steps."""

    @property
    def store(self) -> ApprovalStore:
        """Where its requests are."""

    async def prepare(self, request: ApprovalRequest, /) -> ApprovalRecord:
        """Find or create the call's record, without using its decision."""

    async def consume(self, approval_id: str, /) -> bool:
        """Use the decision up; true for exactly one caller."""


class AutoApprove:
    """Approves every request. For tests."""

    def __init__(self, *, reason: str = "auto") -> None:
        self._reason = reason

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        return as_decision(ApprovalDecision(approved=True, reason=self._reason), "auto")


class AutoDeny:
    """Denies every request."""

    def __init__(self, *, reason: str = "denied by policy") -> None:
        self._reason = reason

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        return as_decision(ApprovalDecision(approved=False, reason=self._reason), "auto")


class CallbackApproval:
    """Asks `fn(request)`, sync or async, which returns a bool or an `ApprovalDecision`."""

    def __init__(self, fn: ApprovalCallback) -> None:
        if not callable(fn):
            raise ConfigError(f"CallbackApproval takes a function, got {type(fn).__name__}")
        self._fn = fn

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        return as_decision(await call_off_loop(self._fn, request))


class DeferredApproval:
    """Parks each call in `store` until someone decides it, in this process or another."""

    def __init__(self, store: ApprovalStore) -> None:
        if not isinstance(store, ApprovalStore):
            raise ConfigError(
                f"DeferredApproval takes an ApprovalStore, got {type(store).__name__}; "
                "for a file, use DeferredApproval.sqlite(path)"
            )
        self.store = store

    @classmethod
    def sqlite(
        cls, path: str | os.PathLike[str], *, max_records: int = 10000, timeout: float = 5.0
    ) -> Self:
        """A port on a `SQLiteApprovalStore` at `path`."""
        from ._sqlite import SQLiteApprovalStore

        return cls(SQLiteApprovalStore(path, max_records=max_records, timeout=timeout))

    async def prepare(self, request: ApprovalRequest) -> ApprovalRecord:
        """Find or create the call's record, without using its decision."""
        record = verified(await self.store.create(request))
        if record.args_digest != request_digest(request):
            raise reused_call_id(request.tool)
        return record

    async def consume(self, approval_id: str) -> bool:
        """Use the decision up; true for exactly one caller."""
        return await self.store.consume(approval_id)

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        """Park the request, or use up the decision that it already has."""
        record = await self.prepare(request)
        if record.decision is None:
            raise ApprovalPending(record.request)
        approval_id = record.request.approval_id
        if not await self.consume(approval_id) and record.decision.approved:
            raise ApprovalAlreadyUsed(
                tool=request.tool, approval_id=approval_id, in_doubt=record.outcome is None
            )
        return record.decision


def reused_call_id(tool: str) -> ToolUsageError:
    return ToolUsageError(
        "call id reused with different tool/arguments: give each call its own id, and put a "
        "reviewer's changes in Decision(edited_args=...)",
        tool=tool,
    )
