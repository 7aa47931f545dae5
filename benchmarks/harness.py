"""Measuring the product beside a peer, in one run."""

from __future__ import annotations

import gc
import resource
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

Work = Callable[[], Awaitable[object]]


@dataclass(frozen=True)
class Row:
    """One comparison; it is met when `ours / theirs` is at most `target`."""

    work: str
    peer: str
    ours: float
    theirs: float
    target: float
    unit: str = "µs"

    @property
    def is_met(self) -> bool:
        return self.ours / self.theirs <= self.target

    def __str__(self) -> str:
        figures = f"{self.ours:,.1f} {self.unit} | {self.theirs:,.1f} {self.unit}"
        verdict = f"{self.target}x{'' if self.is_met else ' MISSED'}"
        ratio = f"{self.ours / self.theirs:.2f}x"
        return f"| {self.work} | {self.peer} | {figures} | {ratio} | {verdict} |"


HEADER = "| Work | Peer | Ours | Theirs | Ratio | Target |\n|---|---|---|---|---|---|"


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


async def race(
    *works: Work, calls: int = 1, rounds: int = 25, is_warm: bool = False
) -> list[float]:
    """The CPU microseconds of one call of each work: the best of interleaved rounds."""
    best = [float("inf")] * len(works)
    for work in () if is_warm else works:
        await work()
    for _ in range(rounds):
        for index, work in enumerate(works):
            gc.collect()
            began = _cpu_seconds()
            for _ in range(calls):
                await work()
            best[index] = min(best[index], (_cpu_seconds() - began) / calls * 1e6)
    return best
