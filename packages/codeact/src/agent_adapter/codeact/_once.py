"""Going on from a snapshot only once.

An approval covers one call, not the calls that the script makes after it. So each snapshot gets a
record of its own in the approval store, whose `consume` is atomic across processes.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from agent_adapter import ApprovalDecision, ApprovalRequest, ToolContext
from agent_adapter.approval import ApprovalRecord, ApprovalStore, Caller, CallOutcome
from agent_adapter.authoring import log_failure
from agent_adapter.errors import ApprovalAlreadyDecided, RecoveryNeedsDecision, ToolError
from agent_adapter.runtime import new_id

_log = logging.getLogger("agent_adapter.codeact")


class NotStarted(Exception):
    """The store failed before the script went on."""


async def once(
    store: ApprovalStore, ctx: ToolContext, after: str, work: Callable[[], Awaitable[Any]]
) -> Any:
    """The JSON that `work`, the part of a script after the call `after`, gives or gave."""
    try:
        has_won, record = await _claim(store, ctx, after)
    except Exception as error:
        log_failure(_log, "the approval store", error)
        raise NotStarted("the script is still paused, as the store failed: resume again") from error
    if record.status != "approved":
        raise ToolError("the rest of the script was denied")
    if has_won:
        value = await work()
        try:
            await store.finish(
                record.approval_id, CallOutcome(value=value, finished_at=time.time())
            )
        except Exception as error:  # it stays in doubt for others, but this caller has the outcome
            log_failure(_log, f"storing the outcome of approval {record.approval_id}", error)
        return value
    if record.outcome is None:
        raise RecoveryNeedsDecision(
            "the rest of the script is running elsewhere or was cut short, so it was not run "
            f"again; resume later, or settle approval {record.approval_id!r}",
            calls=[record.request],
        )
    if record.outcome.error is not None:
        raise ToolError(record.outcome.error.message)
    return record.outcome.result


async def _claim(store: ApprovalStore, ctx: ToolContext, after: str) -> tuple[bool, ApprovalRecord]:
    wanted = ApprovalRequest(
        approval_id=new_id("script_"),
        run_id=ctx.run_id,
        call_id=f"{after}.rest",
        tool="continue_script",
        arguments={"after": after},
        created_at=time.time(),
        caller=Caller(owner=ctx.owner, user_id=ctx.user_id, thread_id=ctx.thread_id),
    )
    request = (await store.create(wanted)).request
    granted = ApprovalDecision(approved=True, reason="its call has ended", decided_at=time.time())
    with suppress(ApprovalAlreadyDecided):
        await store.decide(request.approval_id, granted)
    return await store.consume(request.approval_id), await store.get(request.approval_id)
