"""The executor's methods for sync code."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from agent_adapter.runtime._bridge import shared_loop

from .calling import Calling
from .reviewing import Reviewing

if TYPE_CHECKING:
    from agent_adapter._calls import ToolCall
    from agent_adapter._context import Principal, ToolContext
    from agent_adapter._results import ToolResult
    from agent_adapter._tools._registry import Registry
    from agent_adapter._tools._spec import ToolSpec
    from agent_adapter.approval import ApprovalDecision, ApprovalRecord

    from .._call.external import Admission
    from .._many.plan import Step
    from .._many.tasks import OnError


class SyncTwins(Calling, Reviewing):
    """Each method waits for its async twin, on one event loop that the process shares.

    They are safe in any thread, inside a tool, and where a loop already runs. Past `timeout`
    seconds the work is cancelled and `TimeoutError` is raised. A single call of a sync tool that
    has nothing to wait for stays in the caller's thread.
    """

    def run_sync(
        self,
        name: str,
        args: Mapping[str, Any] | str | None = None,
        ctx: ToolContext | None = None,
        *,
        timeout: float | None = None,
    ) -> Any:
        """`run`, for sync code.

        Args:
            timeout: After this many seconds the work is cancelled and `TimeoutError` is raised.
        """
        return shared_loop.run_call(lambda: self.run(name, args, ctx), timeout)

    def run_call_sync(
        self, call: ToolCall, ctx: ToolContext | None = None, *, timeout: float | None = None
    ) -> ToolResult:
        """`run_call`, for sync code.

        Args:
            timeout: After this many seconds the work is cancelled and `TimeoutError` is raised.
        """
        return shared_loop.run_call(lambda: self.run_call(call, ctx), timeout)

    def run_many_sync(
        self,
        calls: Iterable[ToolCall],
        ctx: ToolContext | None = None,
        *,
        concurrency: int | None = None,
        on_error: OnError = "collect",
        timeout: float | None = None,
    ) -> list[ToolResult]:
        """`run_many`, for sync code.

        Args:
            timeout: After this many seconds the work is cancelled and `TimeoutError` is raised.
        """
        listed = list(calls)  # here: a lazy query must not run on the loop's thread
        return shared_loop.run(
            lambda: self.run_many(listed, ctx, concurrency=concurrency, on_error=on_error),
            timeout=timeout,
        )

    def run_plan_sync(
        self,
        steps: Sequence[Step],
        ctx: ToolContext | None = None,
        *,
        concurrency: int | None = None,
        on_error: OnError = "collect",
        done: Mapping[str, ToolResult] | None = None,
        timeout: float | None = None,
    ) -> dict[str, ToolResult]:
        """`run_plan`, for sync code.

        Args:
            timeout: After this many seconds the work is cancelled and `TimeoutError` is raised.
        """
        return shared_loop.run(
            lambda: self.run_plan(
                steps, ctx, concurrency=concurrency, on_error=on_error, done=done
            ),
            timeout=timeout,
        )

    def admit_sync(
        self, call: ToolCall, ctx: ToolContext | None = None, *, spec: ToolSpec | None = None
    ) -> Admission:
        """`admit`, for sync code."""
        return shared_loop.run(lambda: self.admit(call, ctx, spec=spec))

    def record_sync(
        self,
        admission: Admission,
        value: Any = None,
        *,
        error: BaseException | None = None,
        spec: ToolSpec | None = None,
    ) -> ToolResult:
        """`record`, for sync code."""
        return shared_loop.run(lambda: self.record(admission, value, error=error, spec=spec))

    def resume_sync(
        self,
        approval_id: str,
        decision: ApprovalDecision | bool | None = None,
        *,
        decided_by: str | Principal = "",
        extras: dict[str, Any] | None = None,
        registry: Registry | None = None,
        timeout: float | None = None,
    ) -> ToolResult:
        """`resume`, for sync code.

        Args:
            timeout: After this many seconds the work is cancelled and `TimeoutError` is raised.
        """
        return shared_loop.run(
            lambda: self.resume(
                approval_id, decision, decided_by=decided_by, extras=extras, registry=registry
            ),
            timeout=timeout,
        )

    def decide_sync(
        self,
        approval_id: str,
        decision: ApprovalDecision | bool,
        *,
        decided_by: str | Principal = "",
        registry: Registry | None = None,
        extras: dict[str, Any] | None = None,
    ) -> ApprovalRecord:
        """`decide`, for sync code."""
        return shared_loop.run(
            lambda: self.decide(
                approval_id, decision, decided_by=decided_by, registry=registry, extras=extras
            )
        )

    def withdraw_sync(self, approval_id: str, *, reason: str = "", decided_by: str = "") -> bool:
        """`withdraw`, for sync code."""
        return shared_loop.run(
            lambda: self.withdraw(approval_id, reason=reason, decided_by=decided_by)
        )

    def pending_sync(self, *, limit: int | None = None) -> list[ApprovalRecord]:
        """`pending`, for sync code."""
        return shared_loop.run(lambda: self.pending(limit=limit))

    def in_doubt_sync(self) -> list[ApprovalRecord]:
        """`in_doubt`, for sync code."""
        return shared_loop.run(self.in_doubt)

    def settle_sync(
        self,
        approval_id: str,
        *,
        value: Any = ...,
        error: str | None = None,
        rerun: bool = False,
        decided_by: str = "",
    ) -> ApprovalRecord:
        """`settle`, for sync code."""
        return shared_loop.run(
            lambda: self.settle(
                approval_id, value=value, error=error, rerun=rerun, decided_by=decided_by
            )
        )
