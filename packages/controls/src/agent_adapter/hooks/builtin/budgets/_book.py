"""One account as it is stored: its spend, its holds, and the rules that change them."""

from __future__ import annotations

import json
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NotRequired, Self, TypedDict

from agent_adapter.cache import digest
from agent_adapter.state import Delete, Key, OldRecord, Put, Record, Write, version_of

from ._store import LATE_SETTLE_S, MAX_NANOS, Hold, Reservation, admit, rank_of, to_nanos, to_usd

KIND = "budget"
PERIODIC = "periodic"
"""The label of an account that has a period."""
_DOUBT_S = 30.0  # a framework may never say that its call has ended


class Entry(TypedDict):
    """A hold. Amounts are in billionths of a dollar."""

    nanos: int
    expires_at: float
    rank: NotRequired[int]
    is_firm: NotRequired[bool]
    doubt: NotRequired[int]
    doubt_until: NotRequired[float]


def key_of(account: str) -> Key:
    return Key(KIND, digest(account))


@dataclass(slots=True)
class Book:
    """An account. All of it is one record, so that one write changes it."""

    account: str
    settled: int = 0
    holds: dict[str, Entry] = field(default_factory=dict)
    period_end: float | None = None

    @classmethod
    def read(cls, record: Record | None, account: str) -> Self:
        return cls(account) if record is None else cls(**record.body)

    def lost(self, now: float) -> int:
        """What is held by calls that should have ended; their workers may have spent it."""
        return sum(entry["nanos"] for entry in self.holds.values() if entry["expires_at"] <= now)

    def spent(self, now: float) -> int:
        return self.settled + self.lost(now)

    def reserve(self, hold: Hold, max_usd: float | None, now: float, floor: int) -> Reservation:
        for id, entry in list(self.holds.items()):
            if entry["expires_at"] + LATE_SETTLE_S < now:
                self.settle(id, entry["nanos"])
        others = [e for id, e in self.holds.items() if id != hold.id and e["expires_at"] > now]
        lost = self.lost(now)
        spent = max(self.settled + lost, floor)
        if not others:
            self.settled = spent - lost
        held = pinned = 0
        for entry in others:
            if entry.get("rank", 0) >= hold.depth:
                is_in_doubt = (
                    hold.is_model and hold.may_wait and now < entry.get("doubt_until", now)
                )
                held += entry["nanos"] + is_in_doubt * entry.get("doubt", 0)
            elif entry.get("is_firm", True):
                pinned += entry["nanos"]
        answer = admit(spent, held + pinned, to_nanos(hold.usd), max_usd)
        if answer.granted:
            self.holds[hold.id] = _entry(hold, now)
        return replace(answer, pinned_usd=to_usd(pinned), lost_usd=to_usd(lost))

    def settle(self, id: str, nanos: int) -> bool:
        """False if there is no such hold."""
        if self.holds.pop(id, None) is None:
            return False
        self.settled = min(self.settled + nanos, MAX_NANOS)
        return True

    def writes(self, old: Record | None, hold: Hold, now: float) -> list[Write]:
        """What stores this book in place of `old`."""
        if not self.settled and not self.holds:
            return [] if old is None else [Delete(old.key, old.version)]
        if hold.period_end is not None:
            self.period_end = hold.period_end
        body: dict[str, Any] = {name: getattr(self, name) for name in self.__slots__}
        put = Put(
            key_of(self.account),
            body,
            version_of(old),
            owner=hold.owner,
            labels=() if self.period_end is None else (PERIODIC,),
            ttl=self._ttl(hold.kept_until, now),
            may_shed=hold.recoverable and not self.holds,
        )
        return [put]

    def _ttl(self, kept_until: float | None, now: float) -> float | None:
        if not (ends := [end for end in (self.period_end, kept_until) if end is not None]):
            return None
        last_use = max(min(ends), now, *(entry["expires_at"] for entry in self.holds.values()))
        return last_use - now + LATE_SETTLE_S


def from_format_1(old: OldRecord) -> list[Write]:
    book, owner = Book([*old.rows, *old.parts][0]["key"]), ""
    for row in old.rows:
        book.settled = int(row["spent_nanos"])
        book.period_end = None if row["period_end"] is None else float(row["period_end"])
    for row in old.parts:
        book.holds[row["id"]] = Entry(nanos=int(row["nanos"]), expires_at=float(row["expires_at"]))
    with suppress(ValueError, TypeError):  # only a `BudgetHook` puts the owner in the key
        _, scope, who, *_ = json.loads(book.account)
        owner = str(who) if scope in ("run", "thread", "user") else ""
    nothing = Hold(key=book.account, id="", usd=0, expires_at=0, owner=owner)
    return book.writes(None, nothing, time.time())


def _entry(hold: Hold, now: float) -> Entry:
    entry = Entry(nanos=to_nanos(hold.usd), expires_at=hold.expires_at)
    if rank := rank_of(hold.depth, hold.is_model):
        entry["rank"] = rank
    if not hold.is_firm:
        entry["is_firm"] = False
    if hold.doubt_usd:
        entry["doubt"], entry["doubt_until"] = to_nanos(hold.doubt_usd), now + _DOUBT_S
    return entry
