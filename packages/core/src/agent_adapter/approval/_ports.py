"""The ports that decide whether a call may run."""

from __future__ import annotations

import asyncio
import logging
import os
import time
from collections.abc import Awaitable, Callable
from typing import Protocol, Self, runtime_checkable

from agent_adapter._checks import require_amount
from agent_adapter._logs import log_failure
from agent_adapter.errors import (
    ApprovalAlreadyUsed,
    ApprovalPending,
    ApprovalStoreFull,
    ConfigError,
    ToolUsageError,
)
from agent_adapter.runtime._threads import call_off_loop

from ._expiry import lapsed, still_pending
from ._records import ApprovalDecision, ApprovalRecord, ApprovalRequest, request_digest
from ._store import ApprovalStore, as_decision

ApprovalCallback = Callable[
    [ApprovalRequest], ApprovalDecision | bool | Awaitable[ApprovalDecision | bool]
]
Notifier = Callable[[ApprovalRequest], object]
_NOTIFIED = "notified"
_NOTIFY_TIMEOUT_S = 15.0
_log = logging.getLogger("agent_adapter.approval")


@runtime_checkable
class ApprovalPort(Protocol):
    """Decides whether a call may run."""

    async def request(self, request: ApprovalRequest, /) -> ApprovalDecision:
        """The decision; raise `ApprovalPending` if it comes later. Other errors stop the call."""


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
    """Parks each call in `store` until someone decides it, in this process or another.

    Args:
        store: Where the requests wait.
        notify: Gets each request once it is stored; sync or async. If it fails or takes over
            15 s, that is logged and the call stays parked.
        expires_after_s: When a request with no decision becomes a denial.
    """

    def __init__(
        self,
        store: ApprovalStore,
        *,
        notify: Notifier | None = None,
        expires_after_s: float | None = None,
    ) -> None:
        if not isinstance(store, ApprovalStore):
            raise ConfigError(
                f"DeferredApproval takes an ApprovalStore, got {type(store).__name__}; "
                "for a file, use DeferredApproval.sqlite(path)"
            )
        if notify is not None and not callable(notify):
            raise ConfigError(
                f"notify must be a function of the request, got {type(notify).__name__}"
            )
        if expires_after_s is not None:
            require_amount("expires_after_s", expires_after_s)
        self.store = store
        self._notify, self._expires_after_s = notify, expires_after_s

    @classmethod
    def sqlite(
        cls,
        path: str | os.PathLike[str],
        *,
        max_records: int = 10000,
        timeout: float = 5.0,
        notify: Notifier | None = None,
        expires_after_s: float | None = None,
    ) -> Self:
        """A port on a `SQLiteApprovalStore` at `path`."""
        from ._sqlite import SQLiteApprovalStore

        store = SQLiteApprovalStore(path, max_records=max_records, timeout=timeout)
        return cls(store, notify=notify, expires_after_s=expires_after_s)

    async def prepare(self, request: ApprovalRequest) -> ApprovalRecord:
        """Find or create the call's record, without using its decision."""
        if self._expires_after_s is not None and request.expires_at is None:
            request = request.copy_with(expires_at=time.time() + self._expires_after_s)
        record = await lapsed(self.store, await self._create(request))
        # Across a deploy, the same call can have other defaults.
        asked = request.resume_data.get("asked")
        is_asked_alike = asked and asked == record.request.resume_data.get("asked")
        if record.args_digest != request_digest(request) and not is_asked_alike:
            raise reused_call_id(request.tool)
        is_new = record.approval_id == request.approval_id and _NOTIFIED not in record.notes
        if self._notify is not None and is_new and record.decision is None:
            await self._tell(self._notify, record.request)
        return record

    async def _create(self, request: ApprovalRequest) -> ApprovalRecord:
        try:
            return await self.store.create(request)
        except ApprovalStoreFull:
            if self._expires_after_s is None:
                raise
        await still_pending(self.store, limit=100)  # an expired request can give up its place
        return await self.store.create(request)

    async def _tell(self, notify: Notifier, request: ApprovalRequest) -> None:
        try:
            async with asyncio.timeout(_NOTIFY_TIMEOUT_S):
                await call_off_loop(notify, request.model_copy(deep=True))
            await self.store.annotate(request.approval_id, {_NOTIFIED: True})
        except Exception as error:
            log_failure(_log, f"notifying of approval {request.approval_id}", error)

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
