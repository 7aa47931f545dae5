"""The errors of calls that wait for a person."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ._approvals import AboutApproval
from ._base import AdapterError

if TYPE_CHECKING:
    from agent_adapter.approval._records import ApprovalRequest


class ApprovalPending(AboutApproval):
    """The call waits for a decision that arrives later; keep `approval_id` to resume it.

    An agent tool can wait for several decisions: `requests` has them all, `request` the first.

    Args:
        request: The call that waits for a decision.
        *others: Further requests, if an agent tool waits for several.
    """

    kind = "approval-pending"
    _details = ("tool", "approval_id")

    def __init__(self, request: ApprovalRequest, *others: ApprovalRequest) -> None:
        super().__init__(
            f"tool {request.tool!r} has not run: it is waiting for approval",
            approval_id=request.approval_id,
        )
        self.request = request
        self.requests = (request, *others)
        self.tool = request.tool
        self.run_id = request.run_id
        self.call_id = request.call_id


class RecoveryNeedsDecision(AdapterError):
    """Some calls started and left no outcome. A person must say what became of them.

    Args:
        message: What went wrong, and how to mend it.
        calls: The calls in doubt.
    """

    kind = "recovery-needs-decision"

    def __init__(self, message: str = "", *, calls: Iterable[ApprovalRequest] = ()) -> None:
        super().__init__(message)
        self.calls = tuple(calls)
