"""A tool loop whose history and calls are in a checkpoint store."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Literal

from agent_adapter._messages import Message, OutputSchema
from agent_adapter.errors import CheckpointConflict, CheckpointNotFound, ConfigError

from ._history import History
from ._journal import Journal
from ._loop import ToolLoopResult, run_tool_loop
from .checkpoints._log import Durability, RunLog

if TYPE_CHECKING:
    from agent_adapter._context import ToolContext
    from agent_adapter._tools._registry import Registry
    from agent_adapter.models import LLMPort

    from ._executor import Executor
    from ._replies import EventCallback, TextCallback
    from ._steps import LoopFinish, Steps
    from ._turns import Turns
    from .checkpoints import CheckpointStore

_KIND = "tool_loop"
# How `recover_tool_loop` hands the run that it has taken to `run_tool_loop`, once.
_taken: ContextVar[list[Journal] | None] = ContextVar("agent_adapter.taken_loop", default=None)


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
    if taken := _taken.get():
        journal = taken.pop()
    else:
        journal = Journal.of(await _begin(Durability.of(store, key), ctx, name, history))
    log, ctx._journal = journal.log, journal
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
    stored = _dumped(History(_stored_messages(log)).all)
    if _dumped(given[: len(stored)]) != stored:
        # Going on from an older history would make its calls again.
        raise CheckpointConflict(
            f"run {log.head.run_id!r} holds other or later messages than these: go on from its "
            "last result or with recover_tool_loop, or use a new run id"
        )
    return given[len(stored) :]


def _dumped(messages: Sequence[Message]) -> list[Any]:
    return [message.model_dump(mode="json") for message in messages]


def _stored_messages(log: RunLog) -> list[Message]:
    if log.entries[0].get("kind") != _KIND:
        raise ConfigError(f"run {log.head.run_id!r} is of flow {log.head.name!r}, not a tool loop")
    return [Message.model_validate(m) for entry in log.entries for m in entry.get("messages", ())]


async def recover_tool_loop(
    model: LLMPort,
    registry: Registry,
    run_id: str,
    *,
    checkpoints: CheckpointStore,
    checkpoint_key: bytes | None = None,
    rerun_in_doubt: bool = False,
    max_steps: int = 8,
    executor: Executor | None = None,
    ctx: ToolContext | None = None,
    output_schema: OutputSchema | None = None,
    tool_choice: Literal["auto", "none", "required"] | str = "auto",
    concurrency: int | None = None,
    stage: str = "tool_loop",
    request_options: Mapping[str, Any] | None = None,
    compression: Any = None,
    on_text: TextCallback | None = None,
    on_event: EventCallback | None = None,
    only_if_free: bool = False,
) -> ToolLoopResult:
    """Take a durable loop over and go on with it, as its caller; finished calls are not repeated.

    The other arguments are those of `run_tool_loop`. `ctx` says whose run it is, if several
    callers have that id, and supplies `extras`. With `only_if_free`, a run whose worker still
    holds its lease is left alone.

    Raises:
        RecoveryNeedsDecision: Calls are in doubt, and `rerun_in_doubt` is not set.
        CheckpointConflict: The run is done, or another worker took it first.
    """
    kept = Durability.of(checkpoints, checkpoint_key)
    log = await RunLog.read(kept, run_id, await kept.owner_of(run_id, ctx))
    _stored_messages(log)
    log = await log.take_unfinished(only_if_free=only_if_free)
    journal = Journal.of(log)
    journal.reruns_in_doubt = rerun_in_doubt
    token = _taken.set(handed := [journal])
    try:
        return await run_tool_loop(
            model,
            registry,
            _stored_messages(log),
            max_steps=max_steps,
            executor=executor,
            ctx=log.context(ctx),
            output_schema=output_schema,
            tool_choice=tool_choice,
            concurrency=concurrency,
            stage=stage,
            request_options=request_options,
            compression=compression,
            on_text=on_text,
            on_event=on_event,
            checkpoints=checkpoints,
            checkpoint_key=checkpoint_key,
        )
    finally:
        _taken.reset(token)
        if handed:  # a wrong argument stopped it before it began
            await log.flush(log.head.status, log.head.waiting, release=True)
