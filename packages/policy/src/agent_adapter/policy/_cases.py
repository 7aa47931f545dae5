"""A call as a policy's conditions see it, with its caller, its facts and its past."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

from agent_adapter import ToolContext, ToolSpec
from agent_adapter.state import MemoryStateStore, StateStore, failing_closed

from ._callers import Callers
from ._facts import Facts, plain
from ._history.sealed import Calls, Sealed, Shelf, earlier
from ._history.series import Place, Series
from ._history.visit import Addition, Visit
from ._language.case import Case
from ._language.parsing import Node
from ._language.past import Use
from ._language.values import Need, Undecided

T = TypeVar("T")

MAX_FACTS = 100


@dataclass(eq=False, repr=False)
class World:
    """What all the calls under one policy share."""

    callers: Callers
    facts: Facts
    clock: Callable[[], float]
    folder: Path
    uses: dict[Node, Use]
    series: dict[Use, Series]
    shelf: Shelf = field(default_factory=Shelf)

    @cached_property
    def memory(self) -> StateStore:
        """For the calls of executors that have no state store."""
        return MemoryStateStore(clock=self.clock)

    def store_for(self, ctx: ToolContext) -> StateStore:
        return self.memory if ctx.store is None else ctx.store


class CallCase(Case):
    known_facts: dict[str, Any] | None = None
    visit: Visit | None = None
    has_seen_running = False
    counts_running = True
    _now: float | None = None

    def __init__(self, world: World, arguments: Mapping[str, Any], ctx: ToolContext) -> None:
        self.world, self.arguments, self.ctx = world, arguments, ctx

    @property
    def folder(self) -> Path:
        return self.world.folder

    async def settled(self, evaluate: Callable[[], T]) -> T:
        """The result of `evaluate()`, once all that it needs has been fetched."""
        while True:
            try:
                return evaluate()
            except Need as need:
                fetch = need.fetch
            await fetch()

    def caller(self) -> Mapping[str, Any]:
        return self.world.callers.describe(self.ctx)

    def state(self) -> Any:
        return plain(self.ctx.state)

    def now(self) -> float:
        if self._now is None:
            self._now = self.world.clock()
        return self._now

    def fact(self, name: str, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        known, key = self.known_facts, repr((name, arguments, sorted(keywords.items())))
        assert known is not None
        if key not in known:
            if len(known) >= MAX_FACTS:
                raise Undecided(f"it reads over {MAX_FACTS} facts")

            async def fetch() -> None:
                # A copy, so that the host's function cannot change the call.
                given = plain(arguments), plain(keywords)
                known[key] = await self.world.facts.read(name, *given, self.ctx)

            raise Need(fetch)
        if isinstance(found := known[key], Undecided):
            raise found.with_traceback(None)
        return found

    def calls(self, node: Node, by: Any) -> Sequence[Any]:
        use, visit = self.world.uses[node], self.visit
        assert visit is not None
        place = self._place(self.world.series[use], by)
        if place.key not in visit.heads:
            raise Need(partial(visit.read, place.key))
        head = visit.head(place.key)
        sealed = self.world.shelf.sealed(place, head["epoch"]) if head["chunks"] else Sealed("")
        if sealed.chunks < head["chunks"]:
            raise Need(partial(self._catch_up, sealed, place, head["chunks"]))
        since = -math.inf if use.within_s is None else self.now() - use.within_s
        entries = visit.others(place.key)
        self.has_seen_running |= any("running" in entry for entry in entries)
        latest = [earlier(e) for e in entries if self.counts_running or "running" not in e]
        return Calls(use, since, sealed, head["chunks"], latest)

    def additions(self, spec: ToolSpec, kept_in: Sequence[tuple[Series, Any]]) -> list[Addition]:
        """What this call adds to each series. One that no rule could find is `Undecided`."""
        found = []
        for series, reads in kept_in:
            self.steps = 0
            try:
                by = None if series.by is None else series.by(self)
            except Undecided:
                if series.is_enforced:
                    raise
                continue
            try:
                place = self._place(series, by)
            except Undecided:  # it is in no thread or team, so no call could count it
                continue
            entry = {"tool": spec.name, "at": self.now()}
            entry |= {"original": spec.original_name} if spec.original_name else {}
            found.append(Addition(place, entry, set(reads)))
        return found

    def _place(self, series: Series, by: Any) -> Place:
        team = self.world.callers.team(self.ctx) if series.per == "team" else ""
        return series.place(self.ctx, team, by)

    async def _catch_up(self, sealed: Sealed, place: Place, chunks: int) -> None:
        assert self.visit is not None
        with failing_closed():
            await sealed.catch_up(self.visit.store, place, chunks, self.now())
