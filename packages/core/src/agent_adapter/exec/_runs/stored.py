"""A run's record in the state store."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from agent_adapter._context import ToolContext
from agent_adapter._digest import digest
from agent_adapter._run_state import RunState
from agent_adapter.errors import StateForgotten
from agent_adapter.runtime._ids import end_of_run, ttl_of_run
from agent_adapter.state import ABSENT, Change, Key, Put, Record, StateStore, Write

from .standing import NOTHING, Saved, Standing, holds_of, saved_of, standing_of

Edit = Callable[[Standing], object]
"""Changes a run's standing in place, or raises to refuse."""


def key_of(ctx: ToolContext) -> Key:
    return Key("run", digest([ctx.owner, ctx.run_id]))


def learn(run: RunState, store: StateStore, record: Record | None) -> None:
    """Merge in the run's record, as it was just read."""
    if record is not None:
        run.restore(record.body["marks"], record.body["counters"])
    with run.lock:
        if record is None or saved_of(run).store is not store:
            run.unsaved_holds = holds_of(run)  # this store has not heard of them
        if record is None:
            run.saved = Saved(store, ABSENT, NOTHING.standing)
        else:
            run.saved = Saved(store, record.version, record.body)
            run.calls, run.known_since = max(run.calls, record.body["calls"]), 0.0


def may_be_forgotten(ctx: ToolContext) -> bool:
    """Whether the run had ended before this process knew anything of it."""
    return (end := end_of_run(ctx.run_id)) is not None and end < ctx.run.known_since


def require_remembered(ctx: ToolContext) -> None:
    """Refuse a run whose record may have expired, since it would get its limits back."""
    if may_be_forgotten(ctx):
        raise StateForgotten(
            f"run {ctx.run_id!r} began over 90 days ago, and its state has expired: start a new "
            "run, and name a run yourself if it has to last longer"
        )


def saving(
    ctx: ToolContext, store: StateStore, edits: Sequence[Edit]
) -> Change[Callable[[], None]]:
    """The change that stores what this process knows, edited. Call its value once it is made."""
    run, key = ctx.run, key_of(ctx)

    async def change(is_retry: bool) -> tuple[Sequence[Write], Callable[[], None]]:
        if is_retry or (run.saved is not None and run.saved.store is not store):
            learn(run, store, (await store.get([key]))[0])
        saved, merged, standing = saved_of(run), run.unsaved_holds, standing_of(run)
        for edit in edits:
            edit(standing)
        kept = {"owner": ctx.owner, "ttl": ttl_of_run(ctx.run_id), "may_shed": True}
        put = Put(key, standing, saved.version, **kept)  # type: ignore[arg-type]
        is_news = standing != saved.standing

        def note() -> None:
            run.restore(standing["marks"], {})
            with run.lock:
                run.saved = Saved(store, put.version if is_news else saved.version, standing)
                run.calls = max(run.calls, standing["calls"])
                run.unsaved_holds = {k: v for k, v in run.unsaved_holds.items() if k not in merged}

        return [put] if is_news else [], note

    return change
