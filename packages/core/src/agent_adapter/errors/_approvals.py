"""Errors of asking for, storing and using approvals."""

from __future__ import annotations

from typing import ClassVar

from ._base import AdapterError


class AboutApproval(AdapterError):
    """An error that concerns one approval, named in `approval_id`.

    Args:
        message: What went wrong, and how to mend it.
        approval_id: The id of the request for approval.
    """

    approval_id: str = ""
    _details: ClassVar[tuple[str, ...]] = ("approval_id",)

    def __init__(self, message: str = "", *, approval_id: str = "") -> None:
        super().__init__(message)
        self.approval_id = approval_id


class ApprovalDenied(AboutApproval):
    """The call was refused, by a reviewer or for want of one.

    Args:
        reason: Why it was refused. The model is told of it.
        tool: The tool's name.
        approval_id: The id of the request for approval.
    """

    kind = "approval-denied"
    _details: ClassVar[tuple[str, ...]] = ("tool", "reason", "approval_id")

    def __init__(self, reason: str = "", *, tool: str = "", approval_id: str = "") -> None:
        message = "approval denied" + (f" for tool {tool!r}" if tool else "")
        super().__init__(message + (f": {reason}" if reason else ""), approval_id=approval_id)
        self.reason = reason
        self.tool = tool


class PolicyDenied(ApprovalDenied):
    """The policy, or a permission that the tool requires, rules the call out; nobody is asked.

    Args:
        reason: Why it was refused. The model is told of it.
        tool: The tool's name.
        rule: The name of the rule that refused it.
    """

    _details = ("tool", "reason", "approval_id", "rule")

    def __init__(self, reason: str = "", *, tool: str = "", rule: str = "") -> None:
        super().__init__(reason, tool=tool)
        self.rule = rule
        self.args = (f"tool {tool!r} is denied" + (f": {reason}" if reason else ""),)


class ApprovalNotFound(AboutApproval):
    """No approval request has this id."""

    kind = "approval-not-found"


class ApprovalExpired(ApprovalNotFound):
    """The request was not decided in time, so its call is denied and has to be made anew."""

    was_known = False
    """Whether the store already held the denial."""


class ApprovalForbidden(AboutApproval):
    """The approval is kept for other people, or the call was edited since. It stays open."""

    kind = "approval-forbidden"


class ApprovalAlreadyDecided(AboutApproval):
    """The request already has a decision, and the first one stands."""

    kind = "approval-already-decided"


class ApprovalAlreadyUsed(ApprovalDenied, ApprovalAlreadyDecided):
    """Another resume has used this decision.

    Args:
        tool: The tool's name.
        approval_id: The id of the request for approval.
        in_doubt: Whether that resume's call has no outcome yet.
    """

    _details = ("tool", "reason", "approval_id", "in_doubt")

    def __init__(self, *, tool: str = "", approval_id: str = "", in_doubt: bool = False) -> None:
        reason = "approval already used by an earlier resume, whose outcome is stored"
        if in_doubt:
            reason = (
                "approval already used by a concurrent request, or by one that crashed: "
                "the call is in doubt until it finishes or is settled"
            )
        super().__init__(reason, tool=tool, approval_id=approval_id)
        self.args = (f"tool {tool!r} was not run again: {reason}",)
        self.in_doubt = in_doubt


class ApprovalStoreCorrupt(AboutApproval):
    """A stored approval is unreadable or disagrees with itself; its call does not run."""


class ApprovalStoreFull(AdapterError):
    """The store holds only open requests, so it has no room for another."""

    kind = "approval-store-full"
