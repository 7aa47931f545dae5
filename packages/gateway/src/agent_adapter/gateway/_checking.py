"""`gateway check`: all that can be known to be wrong without starting a program or a store."""

from __future__ import annotations

import asyncio
from collections.abc import Collection
from pathlib import Path

import agent_adapter as aa
from agent_adapter.errors import ConfigError

from ._catalogue import choose, vet
from ._lineup import Lineup, is_tool
from ._lock import read_lock
from ._logins import authenticator
from ._notifying import notifiers
from ._settings import Settings
from ._sources import sources_in
from ._wiring import feeds


def check(
    settings: Settings, lock: Path, callers: Collection[aa.Principal] | None
) -> tuple[int, list[str]]:
    """How many tools would be served, and any warnings. A fault is a `ConfigError`."""
    authenticator(settings, {})
    notifiers(settings.approvals.notify)
    if settings.audit:
        list(feeds(settings.audit))
    locked, sources = read_lock(lock), sources_in(settings, lock)
    lineup = Lineup(settings, sources, aa.Executor(aa.Registry()), callers)
    if unlocked := [source.name for source in sources if source.name not in locked]:
        fix = "run `agent-adapter gateway lock`"
        raise ConfigError(f"{lock.name} has nothing of {', '.join(unlocked)}: {fix}")

    async def recall() -> None:
        for source in sources:
            await source.recall(locked[source.name])

    asyncio.run(recall())
    choice = choose(lineup, locked)
    if choice.warnings:
        raise ConfigError("\n".join(choice.warnings))
    vet(lineup, choice)
    registry = aa.Registry([*lineup.own, *choice.remote.values()])
    return sum(map(is_tool, registry)), list(lineup.idle_settings(registry))
