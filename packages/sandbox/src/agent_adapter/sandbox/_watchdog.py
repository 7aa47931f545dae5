"""Totals over a tree of processes, which resource limits cannot give."""

from __future__ import annotations

import asyncio
import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from agent_adapter.runtime import call_off_loop

_INTERVAL_S = 0.05


async def overrun(root: int, *, memory_mb: int, pids: int) -> str:
    """Wait until the processes under `root` pass a limit together, and say which."""
    while True:
        await asyncio.sleep(_INTERVAL_S)
        tasks, resident = await call_off_loop(_totals, root)
        if tasks > pids:
            return f"over the limit of {pids} processes and threads"
        if resident > memory_mb << 20:
            return f"over the limit of {memory_mb} MB of memory"


def _totals(root: int) -> tuple[int, int]:
    children: defaultdict[int, list[tuple[int, int, int]]] = defaultdict(list)
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):  # it has just ended
            fields = (entry / "stat").read_bytes().rpartition(b")")[2].split()
            children[int(fields[1])].append((int(entry.name), int(fields[17]), int(fields[21])))
    tasks = pages = 0
    parents = [root]
    while parents:
        for pid, threads, resident in children.pop(parents.pop(), ()):
            tasks, pages = tasks + threads, pages + resident
            parents.append(pid)
    return tasks, pages * os.sysconf("SC_PAGE_SIZE")
