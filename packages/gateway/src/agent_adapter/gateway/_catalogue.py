"""The tools that are served: those that the sources offer, as the lock file has them."""

from __future__ import annotations

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from agent_adapter import Registry, ToolSpec
from agent_adapter.authoring import printable
from agent_adapter.cache import digest
from agent_adapter.errors import ConfigError

from ._lock import read_lock
from ._sources import Source

_START_WITHIN_S = 10.0
_LOCK_POLL_S = 0.5
log = logging.getLogger("agent_adapter.gateway")


class Catalogue:
    """Keeps the remote tools in `registry` current; `prepare` has the last word on each.

    `vet` runs once every source has given all its tools. If it raises, no tool is served again.
    """

    def __init__(
        self,
        registry: Registry,
        sources: Sequence[Source],
        lock: Path,
        prepare: Callable[[ToolSpec], ToolSpec],
        refresh_s: float,
        vet: Callable[[], None],
    ) -> None:
        self._registry, self._sources, self._prepare = registry, sources, prepare
        self._lock, self._refresh_s = lock, refresh_s
        self._lock_stamp = _stamp(lock)
        self._locked, self._lock_problem = read_lock(lock), ""
        self._served: dict[str, ToolSpec] = {}
        self.definitions: dict[str, str] = {}
        """A digest of each accepted tool's source and definition, by its name here."""
        self._seen: set[Source] = set()
        self._warned: list[str] = []
        self._vet, self.is_vetted = vet, False
        self._is_refused = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Follow the sources and the lock file. Child processes end with the block."""
        firsts = [asyncio.create_task(self._look(source)) for source in self._sources]
        tasks = [*firsts, asyncio.create_task(self._follow_lock())]
        tasks += map(asyncio.create_task, map(self._follow, self._sources, firsts))
        try:
            if firsts:  # a slow source joins later
                await asyncio.wait(firsts, timeout=_START_WITHIN_S)
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await asyncio.gather(*(source.close() for source in self._sources))

    async def _look(self, source: Source) -> None:
        await source.refresh()
        self._seen.add(source)
        self._update()

    async def _follow(self, source: Source, first: asyncio.Task[None]) -> None:
        await first
        while True:
            await asyncio.sleep(self._refresh_s)
            await self._look(source)

    async def _follow_lock(self) -> None:
        while True:
            await asyncio.sleep(_LOCK_POLL_S)
            if (stamp := _stamp(self._lock)) != self._lock_stamp:
                self._lock_stamp = stamp
                try:
                    self._locked, self._lock_problem = read_lock(self._lock), ""
                except ConfigError as error:
                    self._locked, self._lock_problem = {}, str(error)
                self._update()

    def _update(self) -> None:
        if self._is_refused:
            return
        warnings = [self._lock_problem] if self._lock_problem else []
        specs = [spec for source in self._sources for spec in self._accepted(source, warnings)]
        own = (name for name in self._registry.names if name not in self._served)
        uses = Counter([*own, *(spec.name for spec in specs)])
        for name in (name for name, count in uses.items() if count > 1):
            warnings.append(f"withheld: two sources have a tool {name}; give one a prefix")
        wanted = {spec.name: spec for spec in specs if uses[spec.name] == 1}
        for name, spec in self._served.items():
            if wanted.get(name) is not spec:
                self._registry.remove(name)
        fresh = (spec for name, spec in wanted.items() if self._served.get(name) is not spec)
        self._registry.add_many(map(self._prepare, fresh))
        self._served = wanted
        for warning in (warning for warning in warnings if warning not in self._warned):
            log.warning("%s", printable(warning))
        self._warned = warnings
        offered = sum(len(source.offers) for source in self._sources)
        are_up = all(source in self._seen and not source.problem for source in self._sources)
        if are_up and len(wanted) == offered and not self.is_vetted:
            self._vet_tools()

    def _vet_tools(self) -> None:
        self.is_vetted = True
        try:
            self._vet()
        except ConfigError as error:
            self._is_refused = True
            for name in list(self._registry.names):
                self._registry.remove(name)
            log.error("no tool is served until this is mended and the gateway restarts: %s", error)

    def _accepted(self, source: Source, warnings: list[str]) -> Iterator[ToolSpec]:
        if source.problem:
            warnings.append(f"{source.name} is down, and will be tried again: {source.problem}")
        elif source in self._seen:
            warnings += (f"{source.name}: {line}" for line in source.missing())
        locked, withheld = self._locked.get(source.name, {}), []
        for name, offer in source.offers.items():
            if not source.is_as_locked(name, locked.get(name)):
                withheld.append(name)
            elif offer.spec is None:
                warnings.append(f"{source.name}: cannot serve {offer.problem}")
            else:
                self.definitions[offer.spec.name] = digest([source.name, offer.definition])
                yield offer.spec
        if withheld:
            warnings.append(
                f"{source.name}: withheld until `agent-adapter gateway lock` accepts them, "
                f"as new or changed: {', '.join(withheld)}"
            )


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_mtime_ns, found.st_size
