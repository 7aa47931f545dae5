"""A tool loop whose history and calls are in a checkpoint store."""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from agent_adapter._messages import Message
from agent_adapter._scope import carrying
from agent_adapter.approval._following import parking_for
from agent_adapter.errors import CheckpointConflict, CheckpointNotFound, ConfigError

from ..checkpoints._journal import Journal
from ..checkpoints._log import Durability, RunLog
from .history import History

if TYPE_CHECKING:
    from agent_adapter._context import ToolContext

    from ..checkpoints import CheckpointStore
    from .steps import LoopFinish, Steps
    from .turns import Turns

_KIND = "tool_loop"
# How `recover_tool_loop` hands the run that it has taken to `run_tool_loop`, once.
TAKEN: ContextVar[list[Journal] | None] = ContextVar("agent_adapter.taken_loop", default=None)


async def run_durably(
    steps: Steps,
    turns: Turns,
    max_steps: int,
    ctx: ToolContext,
    history: History,
    store: CheckpointStore,
    key: bytes | None,
    name: str,
) -> LoopFinish:
    if taken := TAKEN.get():
        journal = taken.pop()
    else:
        journal = Journal.of(await _begin(Durability.of(store, key), ctx, name, history))
    log, ctx.scope = journal.log, carrying(ctx.scope, ctx.run_id, journal=journal)
    assert log is not None

    def save() -> None:
        # Each message is written once, and a reply before any of its calls starts.
        if history.added:
            log.add({"messages": _dumped(history.added)})
            history.added.clear()
        journal.check()
        if not history.unanswered:
            journal.end_step()

    async with log.held(ctx.run):
        with parking_for(f"run:{log.head.name}", ctx.run_id):
            finish = await steps.run(turns, max_steps, save)
        status: Any = "paused" if turns.waiting else "in_doubt" if turns.in_doubt else "done"
        await log.flush(status, (request.approval_id for request in turns.waiting))
    return finish


async def _begin(kept: Durability, ctx: ToolContext, name: str, history: History) -> RunLog:
    """The log of a new run, or of one that the host goes on with: a parked loop or a next turn."""
    given = history.all
    try:
        log = await RunLog.read(kept, ctx.run_id, ctx.owner)
    except CheckpointNotFound:
        return await RunLog.create(kept, ctx, name, {"kind": _KIND, "messages": _dumped(given)})
    _new_messages(log, given)
    log = await log.take(only_if_free=True)
    try:
        log.add({"messages": _dumped(_new_messages(log, given))})
    except CheckpointConflict:
        await log.flush(log.head.status, log.head.waiting, release=True)
        raise
    return log


def _new_messages(log: RunLog, given: tuple[Message, ...]) -> tuple[Message, ...]:
    stored = _dumped(History(stored_messages(log)).all)
    if _dumped(given[: len(stored)]) != stored:
        # Going on from an older history would make its calls again.
        raise CheckpointConflict(
            f"run {log.head.run_id!r} holds other or later messages than these: go on from its "
            "last result or with recover_tool_loop, or use a new run id"
        )
    return given[len(stored) :]


def _dumped(messages: Sequence[Message]) -> list[Any]:
    return [message.model_dump(mode="json") for message in messages]


def stored_messages(log: RunLog) -> list[Message]:
    """Return the conversation of a durable tool loop.

    Args:
        log: The stored run.

    Raises:
        ConfigError: The run is a flow's.
    """
    if log.entries[0].get("kind") != _KIND:
        raise ConfigError(f"run {log.head.run_id!r} is of flow {log.head.name!r}, not a tool loop")
    return [Message.model_validate(m) for entry in log.entries for m in entry.get("messages", ())]
