"""Who may approve a call that a rule keeps for certain people."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from ._records import ApprovalDecision

Approvers = tuple[Sequence[str], Sequence[str]]
"""Globs of users and of groups; a reviewer needs to be in one."""


def objection(
    wanted: Iterable[Approvers], decision: ApprovalDecision, requester: Iterable[str | None]
) -> str:
    """Why `decision` cannot approve the call, if it cannot. Anyone may deny one."""
    by = decision.decided_by
    for users, groups in wanted if decision.approved else ():
        named = " or ".join([*users, *(f"the group {group}" for group in groups)])
        if not by or by.casefold() in (name.casefold() for name in requester if name):
            return f"it needs the approval of {named}, by name, and never its own caller's"
        pairs = [(by, user) for user in users] + [(g, w) for g in decision.groups for w in groups]
        if not any(fnmatchcase(name, glob) for name, glob in pairs):
            return f"it needs the approval of {named}"
    return ""
