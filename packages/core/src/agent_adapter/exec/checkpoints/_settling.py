"""Saying what became of a durable run's call that is in doubt."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from agent_adapter._argument_types import checks_types
from agent_adapter.errors import ErrorInfo, ToolError, ToolUsageError
from agent_adapter.tracing import EventType, emit, make_event

from .._default import runner_for
from ._journal import Journal
from ._log import Durability, RunLog, checkpoints_on

if TYPE_CHECKING:
    from agent_adapter._context import ToolContext

    from .._executor import Executor
    from ._store import CheckpointStore


@checks_types
async def settle_call(
    run_id: str,
    call_id: str,
    *,
    checkpoints: CheckpointStore | None = None,
    checkpoint_key: bytes | None,
    executor: Executor | None = None,
    ctx: ToolContext | None = None,
    value: Any = ...,
    error: str | None = None,
    rerun: bool = False,
    decided_by: str = "",
) -> None:
    """Say what became of a durable run's call in doubt. Recover the run after that.

    Give one of `value`, `error` and `rerun`. The run must not be in a worker's hands.

    Args:
        run_id: The id of the run.
        call_id: The id of a call in `RecoveryNeedsDecision.calls`.
        checkpoints: Where the run is kept; by default, the executor's `state=`.
        checkpoint_key: The key that the run was signed with.
        executor: The run's executor; by default, the default one.
        ctx: Says whose run it is, if several callers have that id.
        value: What the call gave.
        error: Why it failed. The model is told of it.
        rerun: It had no effect, and is to run again.
        decided_by: Who decides, for the audit log.

    Raises:
        ToolUsageError: Not exactly one of `value`, `error` and `rerun` was given.
    """
    if sum((value is not ..., error is not None, rerun)) != 1:
        raise ToolUsageError("settle takes exactly one of value=, error= and rerun=True")
    runner = runner_for(executor)
    kept = Durability.of(checkpoints or checkpoints_on(runner.setup), checkpoint_key)
    log = await RunLog.read(kept, run_id, await kept.owner_of(run_id, ctx))
    _started(Journal.of(log), call_id)
    log = await log.take(only_if_free=True)
    status, waiting = log.head.status, log.head.waiting
    try:
        journal = Journal.of(log)
        started = _started(journal, call_id)
        if approval_id := started.get("approval_id"):
            await runner.settle(
                approval_id, value=value, error=error, rerun=rerun, decided_by=decided_by
            )
        else:
            failure = None if error is None else ErrorInfo.from_exception(ToolError(error))
            journal.settle(call_id, None if failure else value, failure, rerun, decided_by)
            how = "rerun" if rerun else "error" if failure else "ok"
            facts = {"tool": started["tool"], "approval_id": "", "decided_by": decided_by}
            event = make_event(
                EventType.APPROVAL_SETTLED, log.context(), call_id=call_id, status=how, **facts
            )
            emit(runner.sink, event)
        status = "running" if status == "in_doubt" else status
    finally:
        await log.flush(status, waiting, release=True)


def _started(journal: Journal, call_id: str) -> dict[str, Any]:
    entry: dict[str, Any] | None = journal.calls.get(call_id)
    if entry is None or "outcome" in entry:
        doubted = [known for known, other in journal.calls.items() if "outcome" not in other]
        raise ToolUsageError(f"call {call_id!r} is not in doubt; those that are: {doubted}")
    return entry
