"""A tool call's budgets as part of the commits that the executor makes before and after it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from agent_adapter import ToolResult
from agent_adapter.hooks import ToolInvocation
from agent_adapter.state import MAX_WRITES, Change, Write

from ._claim import Claim

_MOST_ACCOUNTS = MAX_WRITES // 2  # the rest of a commit is the executor's


@dataclass(frozen=True, slots=True)
class Member:
    """One budget's part."""

    claim: Claim
    reserving: Callable[[], Awaitable[Sequence[Write]]]
    """Gives the writes that keep its hold, or raises to refuse the call."""
    charge: Callable[[ToolResult], float | None]


class Joint:
    """The budgets of one call that are in its executor's state store.

    They make one change, since two of them may share an account, which a commit writes only once.
    """

    def __init__(self) -> None:
        self._members: list[Member] = []

    @classmethod
    def join(cls, inv: ToolInvocation, member: Member) -> bool:
        """False if the budget has to make commits of its own."""
        view = member.claim.steps.view
        if view is None or view.state is not inv.ctx.store:
            return False
        joint: Joint | None = inv.scratch.get(cls)
        if joint is None:
            joint = inv.scratch[cls] = cls()
            inv.commit_with_start(view.state, joint.reserving)
            inv.commit_with_outcome(view.state, joint.settling)
        return joint.add(member)

    def add(self, member: Member) -> bool:
        accounts = {each.claim.account.key for each in (*self._members, member)}
        if has_room := len(accounts) <= _MOST_ACCOUNTS:
            self._members.append(member)
        return has_room

    async def reserving(self, is_retry: bool) -> tuple[Sequence[Write], None]:
        planned = [await member.reserving() for member in self._members]
        return list({write.key: write for writes in planned for write in writes}.values()), None

    def settling(self, result: ToolResult) -> Change[None]:
        async def change(is_retry: bool) -> tuple[Sequence[Write], None]:
            writes: dict[str, Sequence[Write]] = {}
            for member in self._members:
                claim, view = member.claim, member.claim.steps.view
                if claim.is_held and view is not None and claim.account.key not in writes:
                    settle = view.settling(claim.hold, member.charge(result) or 0.0, now=claim.now)
                    writes[claim.account.key] = (await settle(is_retry))[0]
            return [write for each in writes.values() for write in each], None

        return change
