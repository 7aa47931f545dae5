"""Where a run stands: its count of calls, its marks and counters, and what its calls hold."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, TypedDict

from agent_adapter._gate import Gate
from agent_adapter._run_state import RunState

ONCE = "once:"
"""Before a tool's name: the hold on its single use, whose value is the holder's call id."""
ASKING = "asking:"
"""Before a tool's name: the call that took its single use to ask for approval, and has not run."""
WAITING = "waiting:"
"""Before a call's id: it was counted, and waits for something other than a request of its own."""
RECORDED = "recorded:"
"""Before a tool's name and its schema's digest: the mark that calls of it are on record."""

_CALLS = "calls"


class Standing(TypedDict):
    """The body of a run's record. Unlike a mark, a hold can be given back."""

    calls: int
    marks: list[str]
    counters: dict[str, float]
    holds: dict[str, str]


class Saved(NamedTuple):
    store: object
    version: str
    standing: Standing


NOTHING = Saved(None, "", {"calls": 0, "marks": [], "counters": {}, "holds": {}})


def saved_of(run: RunState) -> Saved:
    saved: Saved = run.saved or NOTHING
    return saved


def holds_of(run: RunState) -> dict[str, str]:
    return {**run.unsaved_holds, **saved_of(run).standing["holds"]}


def standing_of(run: RunState) -> Standing:
    with run.lock:
        marks, counters = sorted(run.marks), dict(run.counters)
        return {"calls": run.calls, "marks": marks, "counters": counters, "holds": holds_of(run)}


def is_unsaved(run: RunState) -> bool:
    """Whether this process knows something that limits the run, and the store does not."""
    saved = saved_of(run).standing
    has_more = len(run.marks) > len(saved["marks"]) or run.counters != saved["counters"]
    return has_more or bool(run.unsaved_holds)


def snapshot(run: RunState, *, with_holds: bool = True) -> dict[str, Any]:
    """Return a run's marks and counts as JSON, for a request or a checkpoint.

    Those may be taken up where the run's own record is not.

    Args:
        run: A context's `run`.
        with_holds: Whether to list the `once_per_run` tools that it has used.
    """
    standing = standing_of(run)
    used = sorted(hold for hold in standing["holds"] if with_holds and hold.startswith(ONCE))
    counters = standing["counters"] | ({_CALLS: standing["calls"]} if standing["calls"] else {})
    return {"marks": standing["marks"] + used, "counters": counters}


def restore(run: RunState, kept: Mapping[str, Any] | None) -> None:
    """Merge a `snapshot` in.

    Args:
        run: A context's `run`.
        kept: What `snapshot` gave, if anything.
    """
    if not kept:
        return
    counters = dict(kept["counters"])
    calls = int(counters.pop(_CALLS, 0))
    run.restore((mark for mark in kept["marks"] if not mark.startswith(ONCE)), counters)
    with run.lock:
        known = holds_of(run)
        used = {mark: "" for mark in kept["marks"] if mark.startswith(ONCE) and mark not in known}
        run.calls, run.known_since = max(run.calls, calls), 0.0
        run.unsaved_holds = {**used, **run.unsaved_holds}


def gate_of(run: RunState, holder: Any, name: tuple[str, int]) -> Gate:
    """The gate `(what, size)` of `holder`, which is the run or one of its calls."""
    if holder.gates is None or name not in holder.gates:
        with run.lock:
            holder.gates = {name: Gate(name[1]), **(holder.gates or {})}
    gate: Gate = holder.gates[name]
    return gate
