"""The tools that are served: those that the sources offer, as the lock file has them."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agent_adapter import Executor, ToolSpec
from agent_adapter.authoring import printable
from agent_adapter.cache import digest
from agent_adapter.errors import ConfigError

from ._lineup import Lineup, is_tool
from ._lock import Locked, changes, read_lock
from ._log import log, tell
from ._source import Source
from ._watching import POLL_S, Watch

START_WITHIN_S = 10.0


@dataclass
class Choice:
    """What a lineup comes to, with its sources and the lock as they are now."""

    remote: dict[str, ToolSpec] = field(default_factory=dict)
    definitions: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    is_whole: bool = False
    """Every source is up, and no tool is withheld."""
    withheld: list[ToolSpec] = field(default_factory=list)
    """The prompts and resources that are not locked, which need not hold up the policy's check."""


def choose(lineup: Lineup, locked: Locked) -> Choice:
    choice, sources = Choice(), lineup.sources
    specs = [spec for it in sources for spec in _accepted(it, locked, choice)]
    uses = Counter(spec.name for spec in (*lineup.own, *specs))
    for name in (name for name, count in uses.items() if count > 1):
        choice.warnings.append(f"withheld: two sources have a tool {name}; give one a prefix")
    choice.remote = {spec.name: spec for spec in specs if uses[spec.name] == 1}
    are_up = all(source.is_seen and not source.problem for source in sources)
    offered = sum(len(source.offers) for source in sources)
    choice.is_whole = are_up and len(choice.remote) + len(choice.withheld) == offered
    return choice


def vet(lineup: Lineup, choice: Choice) -> None:
    """Check the policy against the tools, once they are all known."""
    if choice.is_whole and not lineup.is_vetted:
        lineup.vet([*lineup.own, *map(lineup.prepared, choice.remote.values()), *choice.withheld])


def _accepted(source: Source, locked: Locked, choice: Choice) -> Iterator[ToolSpec]:
    warnings, withheld = choice.warnings, []
    if source.problem:
        warnings.append(f"{source.name} is down, and will be tried again: {source.problem}")
    elif source.is_seen:
        warnings += (f"{source.name}: {line}" for line in source.missing())
    for name, offer in source.offers.items():
        if not source.is_as_locked(name, locked.get(source.name, {}).get(name)):
            withheld.append(name)
            choice.withheld += [offer.spec] if offer.spec and not is_tool(offer.spec) else []
        elif offer.spec is None:
            warnings.append(f"{source.name}: cannot serve {offer.problem}")
        else:
            choice.definitions[offer.spec.name] = digest([source.name, offer.definition])
            choice.definitions[f"{offer.spec.name} at"] = source.address
            yield offer.spec
    if withheld:
        warnings.append(
            f"{source.name}: withheld until `agent-adapter gateway lock` accepts them, "
            f"as new or changed: {', '.join(withheld)}"
        )


class Catalogue:
    """Keeps the executor's registry current, as the sources, the lock and the lineup change."""

    lineup: Lineup

    def __init__(self, executor: Executor, lock: Path) -> None:
        self._executor, self._lock, self._watch = executor, lock, Watch([lock])
        self.locked, self._lock_problem = read_lock(lock), ""
        self.definitions: dict[str, str] = {}
        """A digest of each accepted tool by its name here, and of its source's by `NAME at`."""
        self._served: dict[str, ToolSpec] = {}
        self._warned: list[str] = []
        self._following: dict[Source, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def adopt(self, lineup: Lineup) -> None:
        self.lineup, self._served = lineup, {}
        self._update()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Follow the sources and the lock file. Child processes end with the block."""
        self._start(self._follow_lock())
        try:
            await self.meet(self.lineup)
            yield
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks)

    async def meet(self, lineup: Lineup) -> None:
        """Follow its sources too, and wait for their tools. A slow one joins later."""
        firsts = []
        for source in (source for source in lineup.sources if source not in self._following):
            firsts.append(first := self._start(self._look(source)))
            self._following[source] = self._start(self._follow(source, first))
        if firsts:
            await asyncio.wait(firsts, timeout=START_WITHIN_S)

    def drop_unused(self) -> None:
        for source in self._following.keys() - set(self.lineup.sources):
            source.is_retired = True
            self._following.pop(source).cancel()

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def _look(self, source: Source) -> None:
        await source.refresh()
        self._update()

    async def _follow(self, source: Source, first: asyncio.Task[None]) -> None:
        try:
            await first
            while True:
                await source.until_changed(self.lineup.settings.refresh_s)
                await self._look(source)
        finally:
            await source.close()

    async def _follow_lock(self) -> None:
        while True:
            await asyncio.sleep(POLL_S)
            if self._watch.has_changed():
                self._read_lock()
                self._update()

    def _read_lock(self) -> None:
        old = self.locked
        try:
            self.locked, self._lock_problem = read_lock(self._lock), ""
        except ConfigError as error:
            self.locked, self._lock_problem = {}, str(error)
        names = {source.name: source.served_name for source in self.lineup.sources}
        whole = digest(self.locked)
        for source in sorted(old.keys() | self.locked.keys()):
            for found in changes(old.get(source, {}), self.locked.get(source, {})):
                tool = names[source](found.tool) if source in names else found.tool
                facts = {"source": source, "tool": tool, "change": found.change}
                tell(self._executor, "lock.changed", **facts, digest=whole)

    def _update(self) -> None:
        lineup, registry = self.lineup, self._executor.registry
        choice = choose(lineup, self.locked)
        try:
            vet(lineup, choice)
        except ConfigError as error:
            lineup.refusal = str(error)
            log.error("no tool is served until this is mended: %s", error)
        own = {spec.name: spec for spec in lineup.own}
        wanted = {} if lineup.refusal else own | choice.remote
        kept = {name for name, spec in wanted.items() if self._served.get(name) is spec}
        for name in set(registry.names) - kept:
            registry.remove(name)
        fresh = (spec for name, spec in wanted.items() if name not in kept)
        registry.add_many(spec if spec.name in own else lineup.prepared(spec) for spec in fresh)
        self._served = wanted
        self.definitions |= choice.definitions
        warnings = [self._lock_problem] * bool(self._lock_problem) + choice.warnings
        for warning in (warning for warning in warnings if warning not in self._warned):
            log.warning("%s", printable(warning))
        self._warned = warnings
