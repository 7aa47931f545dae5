"""Taking over a durable tool loop."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from agent_adapter._argument_types import checks_types
from agent_adapter._context import ToolContext
from agent_adapter._messages import OutputSchema
from agent_adapter._tools._registry import Registry

from .._default import runner_for
from .._executor import Executor
from ..checkpoints._journal import Journal
from ..checkpoints._log import Durability, RunLog, checkpoints_on
from .durable import TAKEN, stored_messages
from .loop import ToolLoopResult, run_tool_loop

if TYPE_CHECKING:
    from agent_adapter.models import LLMPort

    from ..checkpoints import CheckpointStore
    from .replies import EventCallback, TextCallback


@checks_types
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
    """Take a durable loop over and go on with it. Finished calls are not repeated.

    Args:
        model: The loop's model.
        registry: The loop's tools.
        run_id: The run to go on with.
        checkpoints: Where the run is kept; by default, the executor's `state=`.
        checkpoint_key: The key that the run was signed with.
        rerun_in_doubt: Whether calls that started and left no outcome run again.
        max_steps: The most model calls from here on.
        executor: Runs the calls; by default, the default executor.
        ctx: Says whose run it is, if several callers have that id, and supplies `extras`.
        output_schema: The JSON Schema that the last reply must match.
        tool_choice: "auto", "none", "required" or a tool's name.
        concurrency: The most calls to run at once.
        stage: The name of this step in the ledger.
        request_options: Further fields of each `LLMRequest`, such as `temperature`.
        compression: Shortens the history before each model call.
        on_text: Streams the replies, and gets each piece of text.
        on_event: Streams the replies, and gets every other stream event.
        only_if_free: Leaves the run alone while another worker holds its lease.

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
