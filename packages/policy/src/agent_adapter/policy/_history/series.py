"""Which calls are kept together, and for how long."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from agent_adapter import ToolContext, ToolSpec
from agent_adapter.authoring import to_jsonable
from agent_adapter.cache import digest
from agent_adapter.runtime import end_of_run
from agent_adapter.state import Key

from .._language.evaluating import Compiler, Evaluate
from .._language.functions import whole
from .._language.past import Use
from .._language.values import LIST, NUMBER, OBJECT, Undecided, as_number, kind_of

HEAD = "history"
_SLACK_S = 3600.0


@dataclass(eq=False, repr=False)
class Series:
    """The calls that all the `calls(...)` with one `per` and `by` read, with a window or without.

    No key depends on the tools or the window, so changing those in a rule loses nothing.
    """

    per: str
    name: Any
    by: Evaluate | None
    uses: list[Use] = field(default_factory=list)
    is_enforced: bool = False

    @property
    def keep_s(self) -> float | None:
        spans = [use.within_s for use in self.uses if use.within_s is not None]
        return max(spans) if spans else None

    def reads_of(self, spec: ToolSpec) -> set[tuple[str, ...]] | None:
        """What rules read of this tool's calls; None if they are not in the series."""
        uses = [use for use in self.uses if use.names(spec.name, spec.original_name)]
        return set().union(*(use.reads for use in uses)) if uses else None

    def place(self, ctx: ToolContext, team: str, by: Any) -> Place:
        """Where the calls of this caller, with this value of `by`, are."""
        principal = "" if ctx.principal is None else ctx.principal.id
        named = {"run": ctx.run_id, "thread": ctx.thread_id, "principal": principal, "team": team}
        if named.get(self.per) == "":
            raise Undecided(f"the call has no {self.per}")
        owner = ctx.owner if self.per in ("run", "thread", "user") else ""
        id = digest([self.name, owner, named.get(self.per), _canonical(by)])
        spans = [self.keep_s]
        if self.per == "run" and (end := end_of_run(ctx.run_id)) and end > time.time():
            spans.append(end - time.time())
        ttl = min((span + _SLACK_S for span in spans if span is not None), default=None)
        return Place(Key(HEAD, id), owner, ttl, self.keep_s)


class Place(NamedTuple):
    key: Key
    owner: str
    ttl: float | None
    keep_s: float | None

    def kept_for(self, keep_s: float | None) -> Place:
        """The same place, with its calls kept for at least this long."""
        if keep_s is None or self.keep_s is None or self.ttl is None or keep_s <= self.keep_s:
            return self
        return self._replace(ttl=self.ttl + keep_s - self.keep_s, keep_s=keep_s)

    def chunk(self, epoch: str, number: int) -> Key:
        return Key("history-chunk", f"{self.key.id}.{epoch}.{number}")


def _canonical(value: Any) -> Any:
    """One form for values that are equal, such as 7 and 7.0, or one time in two zones."""
    kind = kind_of(value)
    if kind == NUMBER:
        return str(as_number(value).normalize())  # type: ignore[union-attr]
    if kind == LIST:
        return [_canonical(item) for item in whole(value)]
    if kind == OBJECT and isinstance(value, dict):
        return {name: _canonical(part) for name, part in value.items()}
    return to_jsonable(value.astimezone(UTC) if isinstance(value, datetime) else value)


def series_of(uses: Iterable[tuple[Use, bool]]) -> dict[Use, Series]:
    """The series of each use, which comes with whether its rule is enforced."""
    known: dict[str, Series] = {}
    found = {}
    for use, is_enforced in uses:
        name = [use.per, use.by and use.by.shape, use.within_s is not None]
        if (series := known.get(key := repr(name))) is None:
            series = known[key] = Series(use.per, name, use.by and Compiler().value(use.by))  # type: ignore[arg-type]
        series.uses.append(use)
        series.is_enforced |= is_enforced
        found[use] = series
    return found


def kept_of(value: Any, paths: Iterable[tuple[str, ...]]) -> Any:
    """The parts of a JSON value that `paths` lead to."""
    paths = list(paths)
    if () in paths or not isinstance(value, Mapping):
        return value
    names = {path[0] for path in paths} & value.keys()
    return {name: kept_of(value[name], (p[1:] for p in paths if p[0] == name)) for name in names}
