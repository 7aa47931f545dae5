"""Taking over a durable tool loop."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from agent_adapter._messages import OutputSchema

from .._default import runner_for
from ..checkpoints._journal import Journal
from ..checkpoints._log import Durability, RunLog, checkpoints_on
from .durable import TAKEN, stored_messages
from .loop import ToolLoopResult, run_tool_loop

if TYPE_CHECKING:
    from agent_adapter._context import ToolContext
    from agent_adapter._tools._registry import Registry
    from agent_adapter.models import LLMPort

    from .._executor import Executor
    from ..checkpoints import CheckpointStore
    from .replies import EventCallback, TextCallback


async def recover_tool_loop(
    model: LLMPort,
    registry: Registry,
    run_id: str,
    *,
    checkpoints: CheckpointStore | None = None,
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
    kept = Durability.of(checkpoints or checkpoints_on(runner_for(executor).setup), checkpoint_key)
    log = await RunLog.read(kept, run_id, await kept.owner_of(run_id, ctx))
    stored_messages(log)
    log = await log.take_unfinished(only_if_free=only_if_free)
    journal = Journal.of(log)
    journal.reruns_in_doubt = rerun_in_doubt
    token = TAKEN.set(handed := [journal])
    try:
        return await run_tool_loop(
            model,
            registry,
            stored_messages(log),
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
            checkpoints=kept.store,
            checkpoint_key=checkpoint_key,
        )
    finally:
        TAKEN.reset(token)
        if handed:  # a wrong argument stopped it before it began
            await log.flush(log.head.status, log.head.waiting, release=True)
