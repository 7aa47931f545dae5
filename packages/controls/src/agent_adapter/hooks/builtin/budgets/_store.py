"""The protocol of a budget store, and the rule by which every store admits a call."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

LATE_SETTLE_S = 7 * 86400.0
"""For how long after it expires a hold can still be settled."""
_NANOS = 10**9
MAX_NANOS = 9 * 10**18  # fits a 64-bit column


@dataclass(frozen=True, slots=True, kw_only=True)
class Hold:
    """Money set aside in one account while one call runs."""

    key: str
    """The account: one budget, for one scope, in one period."""
    id: str
    """Tells it from the account's other holds."""
    usd: float
    """The amount."""
    expires_at: float
    """When its call is taken for lost, in seconds since the epoch."""
    period_end: float | None = None
    """When the account stops being used, if it has a period."""
    recoverable: bool = False
    """The account is a run's, whose caller keeps the total too and passes it as `floor_usd`."""
    owner: str = ""
    """The `ToolContext.owner` whose account it is; empty for one that callers share."""
    kept_until: float | None = None
    """When the account's run has ended for good, if it ever does."""
    is_firm: bool = True
    """False if `usd` is a worst case, which the call is unlikely to cost."""
    doubt_usd: float = 0.0
    """How much more a model call whose prompt is unseen could cost. Other model calls wait."""
    is_model: bool = False
    """Whether it is for a model call."""
    depth: int = 0
    """How deep the call is inside others in flight. It never waits for one that may wait for it."""
    may_wait: bool = True
    """False for a call that others in flight can only refuse, and so not on a mere doubt."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Reservation:
    """A store's answer to `reserve`."""

    granted: bool
    """Whether the hold was kept."""
    spent_usd: float
    """What the account has spent, and at least the floor."""
    held_usd: float
    """What other calls in flight hold."""
    pinned_usd: float = 0.0
    """The part of `held_usd` that this call cannot wait for."""
    lost_usd: float = 0.0
    """The part of `spent_usd` that was held by calls which never ended."""


@runtime_checkable
class BudgetStore(Protocol):
    """Counts spend by account. Each method is one atomic step, exact to a billionth of a dollar."""

    async def reserve(
        self, hold: Hold, /, *, max_usd: float | None, now: float, floor_usd: float = 0.0
    ) -> Reservation:
        """Keep `hold`, in place of any with its key and id, if the account has room for it.

        There is room if `max_usd` is None, or if spend plus the other unexpired holds is below
        `max_usd` and adding `hold.usd` does not pass it. Spend counts as at least `floor_usd`.
        The floor is stored as the spend only when there is no other unexpired hold, since it may
        include a call that is about to be settled. An expired hold should count as spend until it
        is settled, since its worker may have died after the money went.

        Args:
            hold: The money that is set aside for one call.
            max_usd: The account's cap; None is no cap.
            now: The time, in seconds since 1970.
            floor_usd: The least that the account is known to have spent.
        """

    async def settle(self, hold: Hold, cost_usd: float, /, *, now: float) -> float:
        """Turn the hold into `cost_usd` of spend, and return the account's spend.

        It works for a week after the hold expired, and adds nothing if the hold is gone, so it
        is safe to repeat.

        Args:
            hold: The money that is set aside for one call.
            cost_usd: What the call cost.
            now: The time, in seconds since 1970.
        """

    async def release(self, hold: Hold, /) -> None:
        """Drop the hold, if it is there.

        Args:
            hold: The money that is set aside for one call.
        """

    async def spent(self, key: str, /) -> float:
        """The account's spend, without its holds; 0 for an unknown one.

        Args:
            key: The account's name.
        """

    async def purge(self, *, before: float | None = None) -> int:
        """Delete the accounts whose period has ended, by `before` if given, and count them.

        An account stays while one of its holds can still be settled.

        Args:
            before: The time by which the period must have ended, in seconds since 1970.
        """


def rank_of(depth: int, is_model: bool) -> int:
    """A call may wait for the holds whose rank is at least its own depth.

    A call inside this one has this rank plus one as its depth, so waiting can never go round in a
    circle. Model calls rank far above tool calls, because they seldom have a call inside them.
    """
    return depth + 1000 * is_model


def purge_limits(before: float | None) -> tuple[float, float]:
    """The latest period end that `purge` deletes, and the earliest hold expiry that stops it.

    Args:
        before: What `purge` was given.
    """
    now = time.time()
    return now if before is None else min(before, now), now - LATE_SETTLE_S


def to_nanos(usd: float) -> int:
    """Whole billionths of a dollar, which add up exactly where floats would not.

    Args:
        usd: An amount in dollars.
    """
    return round(min(usd * _NANOS, MAX_NANOS))


def to_usd(nanos: float) -> float:
    """Convert billionths of a dollar to dollars.

    Args:
        nanos: What `to_nanos` gave, or a sum of those.
    """
    return nanos / _NANOS


def admit(spent: int, held: int, wanted: int, max_usd: float | None) -> Reservation:
    """Return the answer to a request for a hold. The amounts are in billionths of a dollar.

    Args:
        spent: What the account has spent.
        held: What its other holds set aside.
        wanted: What this hold sets aside.
        max_usd: The account's cap in dollars; None is no cap.
    """
    left = None if max_usd is None else to_nanos(max_usd) - spent - held
    granted = left is None or (left > 0 and wanted <= left)
    return Reservation(granted=granted, spent_usd=to_usd(spent), held_usd=to_usd(held))
