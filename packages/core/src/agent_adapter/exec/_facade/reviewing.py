"""The executor's methods for calls that wait, or are in doubt."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from agent_adapter._argument_types import checks_types
from agent_adapter._checks import require_type
from agent_adapter._context import Principal
from agent_adapter._tools._registry import Registry

from .._setup import Setup

if TYPE_CHECKING:
    from agent_adapter._results import ToolResult
    from agent_adapter.approval import ApprovalDecision, ApprovalRecord


class Reviewing:
    setup: Setup

    @checks_types
    async def resume(
        self,
        approval_id: str,
        decision: ApprovalDecision | bool | None = None,
        *,
        decided_by: str | Principal = "",
        extras: dict[str, Any] | None = None,
        registry: Registry | None = None,
        replay: bool = False,
    ) -> ToolResult:
        """Run a parked call once, as the caller who made it, or return its denial.

        If it needs more approvers, or is behind an unfinished call of its turn, the decision is
        stored and the result is `pending`. For a question, the call that asked goes on.

        Args:
            approval_id: From `ApprovalPending`, or from `pending()`.
            decision: The reviewer's answer; None uses the one in the store.
            decided_by: The reviewer's name, or a `Principal`, whose `groups` claim counts.
            extras: Live objects for `ctx.extras`, which is never stored.
            registry: Where the tool is, if not in this executor's registry.
            replay: For a request that can arrive twice: a used approval gives its stored outcome,
                as making the call again would.

        Raises:
            ApprovalNotFound: No request has this id, or `decision` comes after it expired.
            ApprovalPending: There is no decision yet.
            ApprovalAlreadyDecided: The stored decision is a different one.
            ApprovalAlreadyUsed: Another resume has used the decision.

        Examples:
            >>> import agent_adapter as aa
            >>> tools = aa.Registry()
            >>> @tools.tool(confirm=True, effects="write")
            ... def refund(order: str) -> str:
            ...     "Refund an order."
            ...     return f"refunded {order}"
            >>> executor = aa.Executor(tools, state="memory://")
            >>> call = aa.ToolCall(name="refund", arguments={"order": "A7"})
            >>> parked = executor.run_call_sync(call)
            >>> parked.status
            'pending'
            >>> executor.resume_sync(parked.approval_id, True, decided_by="ana").value
            'refunded A7'
        """
        from .._review.resume import resume

        require_type("approval_id", approval_id, str)
        setup = self.setup
        return await resume(setup, approval_id, decision, decided_by, extras, registry, replay)

    @checks_types
    async def decide(
        self,
        approval_id: str,
        decision: ApprovalDecision | bool,
        *,
        decided_by: str | Principal = "",
        registry: Registry | None = None,
        extras: dict[str, Any] | None = None,
    ) -> ApprovalRecord:
        """Store a decision without running the call, and return the request's record.

        For a call that needs several approvers, an approval is one vote, and the record stays
        `pending` until there are enough.

        Args:
            approval_id: The id of the request for approval.
            decision: True, False, or an `ApprovalDecision` with a reason or an edit.
            decided_by: Who decides. A `Principal` brings its groups.
            registry: Holds the tool, if the executor's own registry does not.
            extras: Live objects for the hooks and policies that check an edit.

        Raises:
            ApprovalForbidden: The reviewer may not approve this call, or this edit of it.
            ToolArgsInvalid: The edit, or the answer to a question, is not valid.
            ApprovalDenied: The policy or a hook refuses the edit. So is `GuardrailBlocked`.
            ApprovalAlreadyDecided: The request has a decision.
        """
        from .._review.resume import decide

        require_type("approval_id", approval_id, str)
        return await decide(self.setup, approval_id, decision, decided_by, registry, extras)

    @checks_types
    async def withdraw(self, approval_id: str, *, reason: str = "", decided_by: str = "") -> bool:
        """Turn an approval into a denial, if its call has not started; true if that was done.

        Args:
            approval_id: The id of the request for approval.
            reason: Why. The model is told of it.
            decided_by: Who decides, for the audit log.
        """
        from .._review.deciding import withdraw

        return await withdraw(self.setup, approval_id, reason, decided_by)

    @checks_types
    async def pending(self, *, limit: int | None = None) -> list[ApprovalRecord]:
        """The parked calls that have no decision yet, oldest first.

        Args:
            limit: The most to return; None is all.
        """
        from .._review.deciding import pending

        return await pending(self.setup, limit)

    async def in_doubt(self) -> list[ApprovalRecord]:
        """The approved calls and writes that started and have no outcome, running ones included."""
        from .._review.deciding import in_doubt

        return await in_doubt(self.setup)

    @checks_types
    async def settle(
        self,
        approval_id: str,
        *,
        value: Any = ...,
        error: str | None = None,
        rerun: bool = False,
        decided_by: str = "",
    ) -> ApprovalRecord:
        """Say what became of a call in doubt. Give one of `value`, `error` and `rerun`.

        Args:
            approval_id: The id of the request for approval.
            value: What the call gave.
            error: Why it failed. The model is told of it.
            rerun: It had no effect, so the next resume runs it.
            decided_by: Who decides, for the audit log.
        """
        from .._review.deciding import settle

        return await settle(self.setup, approval_id, value, error, rerun, decided_by)
