"""The ports that decide whether a call may run."""

from __future__ import annotations

import os
import time
import weakref
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Protocol, Self, runtime_checkable

from agent_adapter._argument_types import checks_types
from agent_adapter._checks import require_amount
from agent_adapter._digest import digest
from agent_adapter._lazy import lazy_names, names_in
from agent_adapter.errors import (
    ApprovalAlreadyUsed,
    ApprovalPending,
    ApprovalStoreFull,
    ConfigError,
    ToolUsageError,
)
from agent_adapter.runtime._threads import call_off_loop

from ._expiry import lapsed, still_pending
from ._following import FOLLOWERS, runner_of
from ._records import ApprovalDecision, ApprovalRecord, ApprovalRequest, request_digest
from ._state import StateApprovalStore
from ._store import ApprovalStore, as_decision


class Notifier(Protocol):
    """Tells people of a request, and of what becomes of it."""

    async def send(self, notice: Any, /) -> None:
        """Deliver a notice. If this raises, the notice is sent again later.

        Args:
            notice: A `Notice`, which says what happened to which request.
        """


ApprovalCallback = Callable[
    [ApprovalRequest], ApprovalDecision | bool | Awaitable[ApprovalDecision | bool]
]
_Told = Callable[[ApprovalRequest], object] | Notifier
Notify = _Told | Sequence[_Told]
GRANT = "grant"
_from_controls = lazy_names(
    __name__, {}, names_in("controls", "agent_adapter.review", "Outbox granted")
)


@runtime_checkable
class ApprovalPort(Protocol):
    """Decides whether a call may run."""

    async def request(self, request: ApprovalRequest, /) -> ApprovalDecision:
        """Return the decision. Any error stops the call.

        Args:
            request: The call that waits for a decision.

        Raises:
            ApprovalPending: The decision comes later.
        """


@runtime_checkable
class PreparedApproval(Protocol):
    """A port whose decisions wait in a store, so that asking and using one are separate steps."""

    @property
    def store(self) -> ApprovalStore:
        """Where its requests are."""

    async def prepare(self, request: ApprovalRequest, /) -> ApprovalRecord:
        """Find or create the call's record, without using its decision.

        Args:
            request: The call that waits for a decision.
        """

    async def consume(self, approval_id: str, /) -> bool:
        """Use the decision up; true for exactly one caller.

        Args:
            approval_id: The id of the request for approval.
        """


@checks_types
class AutoApprove:
    """Approves every request. For tests.

    Args:
        reason: What each decision says.
    """

    def __init__(self, *, reason: str = "auto") -> None:
        self._reason = reason

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        return as_decision(ApprovalDecision(approved=True, reason=self._reason), "auto")


@checks_types
class AutoDeny:
    """Denies every request.

    Args:
        reason: What each decision says. The model is told of it.
    """

    def __init__(self, *, reason: str = "denied by policy") -> None:
        self._reason = reason

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        return as_decision(ApprovalDecision(approved=False, reason=self._reason), "auto")


class CallbackApproval:
    """Asks a function of yours about each call, and waits for its answer.

    Args:
        fn: Gets the `ApprovalRequest`, and returns a bool or an `ApprovalDecision`; sync or async.

    Raises:
        ConfigError: `fn` cannot be called.

    Examples:
        >>> import agent_adapter as aa
        >>> tools = aa.Registry()
        >>> @tools.tool(confirm=True, effects="write")
        ... def refund(order: str) -> str:
        ...     "Refund an order."
        ...     return f"refunded {order}"
        >>> ask = aa.CallbackApproval(lambda request: request.arguments["order"] == "A7")
        >>> aa.Executor(tools, approval=ask).run_sync("refund", {"order": "A7"})
        'refunded A7'
    """

    def __init__(self, fn: ApprovalCallback) -> None:
        if not callable(fn):
            raise ConfigError(f"CallbackApproval takes a function, got {type(fn).__name__}")
        self._fn = fn

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        return as_decision(await call_off_loop(self._fn, request))


@checks_types
class DeferredApproval:
    """Parks each call in `store` until someone decides it, in this process or another.

    Args:
        store: Where the requests wait.
        notify: A `Notifier`, a function of each new request, or a list of these. Their notices go
            through an outbox in the store, and are sent again until they arrive.
        expires_after_s: When a request with no decision becomes a denial.
        remind_every_s: How often notifiers hear again of a request that still waits.

    Raises:
        ConfigError: `store` is not an approval store, or a time is not a positive number.
    """

    def __init__(
        self,
        store: ApprovalStore,
        *,
        notify: Notify | None = None,
        expires_after_s: float | None = None,
        remind_every_s: float | None = None,
    ) -> None:
        if not isinstance(store, ApprovalStore):
            raise ConfigError(
                f"store must be an ApprovalStore, got {type(store).__name__}; "
                "for a file, use DeferredApproval.sqlite(path)"
            )
        if expires_after_s is not None:
            require_amount("expires_after_s", expires_after_s)
        self.store = store
        self._expires_after_s = expires_after_s
        self.outbox: Any = None
        """The `Outbox`, if there is a `notify`."""
        if notify is not None or remind_every_s is not None:
            self.outbox = _from_controls("Outbox")(store, notify, remind_every_s)
            weakref.finalize(self, self.outbox.stop, 0)

    @classmethod
    @checks_types
    def sqlite(
        cls,
        path: str | os.PathLike[str],
        *,
        max_records: int = 10000,
        timeout: float = 5.0,
        notify: Notify | None = None,
        expires_after_s: float | None = None,
        remind_every_s: float | None = None,
    ) -> Self:
        """Make a port that parks calls in a SQLite file.

        Args:
            path: The file, which is created if need be.
            max_records: Past this many, the record that finished first is dropped.
            timeout: How many seconds a write waits for another process.
            notify: A `Notifier`, a function of each new request, or a list of these.
            expires_after_s: When a request with no decision becomes a denial.
            remind_every_s: How often notifiers hear again of a request that still waits.
        """
        from ._sqlite import SQLiteApprovalStore

        store = SQLiteApprovalStore(path, max_records=max_records, timeout=timeout)
        return cls(
            store, notify=notify, expires_after_s=expires_after_s, remind_every_s=remind_every_s
        )

    async def prepare(self, request: ApprovalRequest) -> ApprovalRecord:
        """Find or create the call's record, without using its decision.

        Args:
            request: The call that waits for a decision.
        """
        if self._expires_after_s is not None and request.expires_at is None:
            request = request.copy_with(expires_at=time.time() + self._expires_after_s)
        request = self._followed(request)
        record = await self._granted(request) or await self._create(request)
        record = await lapsed(self.store, record)
        # Across a deploy, the same call can have other defaults.
        asked = request.resume_data.get("asked")
        is_asked_alike = asked and asked == record.request.resume_data.get("asked")
        if record.args_digest != request_digest(request) and not is_asked_alike:
            raise reused_call_id(request.tool)
        # A flow asks again under the same id, but not with the same due times.
        is_new = record.request.resume_data.get(FOLLOWERS) == request.resume_data.get(FOLLOWERS)
        if self.outbox is not None and is_new and record.decision is None:
            await self.outbox.parked(record.request)
        return record

    async def _granted(self, request: ApprovalRequest) -> ApprovalRecord | None:
        """The call's record, made approved if a reviewer's grant covers it."""
        if request.kind != "tool" or not isinstance(store := self.store, StateApprovalStore):
            return None
        owner, label = request.caller.owner, digest(request.tool)
        if not any(await store.state.find(GRANT, owner=owner, label=label, limit=1)):
            return None
        record: ApprovalRecord | None = await _from_controls("granted")(store, request)
        return record

    def _followed(self, request: ApprovalRequest) -> ApprovalRequest:
        followers = {} if self.outbox is None else self.outbox.followers()
        if runner := runner_of(request.run_id):
            followers[runner] = request.expires_at
        data = request.resume_data | {FOLLOWERS: followers}
        return request.copy_with(resume_data=data) if followers else request

    async def _create(self, request: ApprovalRequest) -> ApprovalRecord:
        try:
            return await self.store.create(request)
        except ApprovalStoreFull:
            if self._expires_after_s is None:
                raise
        await still_pending(self.store, limit=100)  # an expired request can give up its place
        return await self.store.create(request)

    async def consume(self, approval_id: str) -> bool:
        """Use the decision up; true for exactly one caller.

        Args:
            approval_id: The id of the request for approval.
        """
        return await self.store.consume(approval_id)

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        """Park the request, or use up the decision that it already has.

        Args:
            request: The call that waits for a decision.

        Raises:
            ApprovalPending: The request has no decision yet.
            ApprovalAlreadyUsed: Another call has used its decision.
        """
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
