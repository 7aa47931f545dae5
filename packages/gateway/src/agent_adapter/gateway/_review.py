"""Showing what differs from the lock file, and storing what a person accepts."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import click

from agent_adapter.cli import say, say_json

from ._lock import Change, Locked, changes, read_lock, write_lock
from ._source import Source


def review(sources: Sequence[Source], path: Path, *, yes: bool, check: bool, as_json: bool) -> bool:
    """Whether the lock file now agrees with every source. One that is down keeps its entries."""
    locked = read_lock(path)
    asyncio.run(_look(sources))
    down = {source.name: source.problem for source in sources if source.problem}
    offered: Locked = {name: {} for name in locked if name not in down}
    for source in (source for source in sources if not source.problem):
        offered[source.name] = {name: offer.definition for name, offer in source.offers.items()}
        unusable = [f"cannot serve {o.problem}" for o in source.offers.values() if o.problem]
        for line in (*source.missing(), *unusable):
            say(f"{source.name}: {line}", err=True)
    for name, problem in down.items():
        say(f"{name} is down, so it was not compared: {problem}", err=True)
    found = {n: c for n, tools in offered.items() if (c := changes(locked.get(n, {}), tools))}
    accepted = []
    for name, listed in found.items():
        if not as_json:
            _show(name, listed)
        if yes or (not (check or as_json) and _is_accepted(name, len(listed))):
            accepted.append(name)
    if accepted:
        merged = read_lock(path) | {name: offered[name] for name in accepted}
        write_lock(path, {name: tools for name, tools in merged.items() if tools})
    if as_json:
        listing = [{"source": name, **asdict(c)} for name, listed in found.items() for c in listed]
        say_json({"changes": listing, "accepted": accepted, "down": down})
    elif accepted:
        say(f"Accepted {', '.join(accepted)}, in {path.name}.")
    else:
        say(f"{path.name} is unchanged." if found or down else f"{path.name} is up to date.")
    return not down and len(accepted) == len(found)


async def _look(sources: Sequence[Source]) -> None:
    try:
        await asyncio.gather(*(source.refresh() for source in sources))
    finally:
        await asyncio.gather(*(source.close() for source in sources))


def _show(source: str, listed: list[Change]) -> None:
    for change in listed:
        say(f"{source}: {change.tool!r} is {change.change}")
        say("" if change.change == "removed" else f"{change.diff}\n")


def _is_accepted(source: str, count: int) -> bool:
    return click.confirm(f"Accept {count} change{'s' * (count != 1)} to {source}?")
