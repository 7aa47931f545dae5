"""Which account a call is charged to."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import Literal

from agent_adapter import ToolContext
from agent_adapter.errors import CallerIncomplete
from agent_adapter.hooks.builtin._homes import kept_until
from agent_adapter.runtime import call_off_loop

BudgetScope = Literal["run", "thread", "user", "principal", "team", "global"]
Per = Literal["day", "month"]
ScopeKey = Callable[[ToolContext], str | Awaitable[str | None] | None]
_as_key = json.JSONEncoder(separators=(",", ":")).encode
_EPOCH = date(1970, 1, 1)


@dataclass(frozen=True, slots=True)
class Account:
    key: str
    period_end: float | None
    counter: str
    """For a run's account: the name of its total in `ctx.run.counters`."""
    owner: str
    kept_until: float | None


@dataclass(frozen=True, slots=True)
class Accounts:
    """The accounts of one budget."""

    budget: str
    scope: BudgetScope
    per: Per | None
    scope_key: ScopeKey | None
    stops: bool = True
    """If not, the calls that name nobody share one account, since it must refuse none."""

    async def of(self, ctx: ToolContext, now: float) -> Account:
        """The account of a call at `now`; it raises if `ctx` does not say whose call it is."""
        label, end = ("", None) if self.per is None else _period(self.per, int(now // 86400))
        if self.scope_key is None:
            who = self._named_by(ctx)
        else:
            who = [self._require(await call_off_loop(self.scope_key, ctx), "its scope_key")]
        is_run = self.scope == "run" and self.scope_key is None
        counter = f"budget:{self.budget}:{label}" if is_run else ""
        is_own = self.scope in ("run", "thread", "user") and self.scope_key is None
        return Account(
            _as_key([self.budget, self.scope, *who, label]),
            end,
            counter,
            ctx.owner if is_own else "",
            kept_until(ctx.run_id) if is_run else None,
        )

    def _named_by(self, ctx: ToolContext) -> list[str]:
        if self.scope == "run":
            return [ctx.owner, self._require(ctx.run_id, "ctx.run_id")]
        if self.scope == "thread":
            return [ctx.owner, self._require(ctx.thread_id, "ctx.thread_id")]
        if self.scope == "user":
            self._require(ctx.owner, "ctx.user_id")  # a server's caller is only a principal
            return [ctx.owner]
        if self.scope == "principal":
            return [self._require(ctx.principal and ctx.principal.id, "ctx.principal")]
        return []

    def _require(self, name: object, source: str) -> str:
        if isinstance(name, str) and name:
            return name
        if not self.stops:
            return ""
        raise CallerIncomplete(
            f"budget {self.budget!r} counts per {self.scope}, and {source} names none for this "
            "call: make it give a non-empty string"
        )


@lru_cache(maxsize=8)
def _period(per: Per, day_number: int) -> tuple[str, float]:
    """The name and the end of the UTC period that holds a day."""
    day = _EPOCH + timedelta(day_number)
    if per == "day":
        label, following = day.isoformat(), day + timedelta(1)
    else:
        label, following = f"{day:%Y-%m}", (day.replace(day=1) + timedelta(32)).replace(day=1)
    return label, datetime.combine(following, time(), UTC).timestamp()
