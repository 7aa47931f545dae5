"""Finding a parked call again for a client that keeps no ids."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from agent_adapter.authoring import log_failure
from agent_adapter.authoring.calls import call_digest
from agent_adapter.errors import ToolArgsInvalid
from agent_adapter.exec import Executor, runner_for

if TYPE_CHECKING:
    from agent_adapter import ToolContext, ToolSpec

    from ._protocols import ToolRunner

_log = logging.getLogger("agent_adapter.approval")


async def parked_run(
    spec: ToolSpec, arguments: Mapping[str, Any], executor: ToolRunner | None, ctx: ToolContext
) -> str:
    """The run in which this caller has an identical call with an unused request, or "".

    Made in that run with no id, the call rejoins its request.

    Args:
        spec: The tool.
        arguments: The call's arguments, as the framework has them.
        executor: Has the approval store; by default, the default executor.
        ctx: The run and the caller.
    """
    runner = runner_for(executor)
    if not isinstance(runner, Executor) or (port := runner.setup.deferred) is None:
        return ""
    try:
        key = f"{call_digest(spec.name, spec.bind(arguments).json)}:0"
        records = await port.store.list(owner=ctx.owner, rejoin_key=key)
        if spec.inner is not None:  # the request is that of a call inside it
            mine = await port.store.list(owner=ctx.owner)
            records = [*records, *(r for r in mine if r.request.resume_data.get("inside") == key)]
    except ToolArgsInvalid:
        return ""
    except Exception as error:  # the executor meets the same store next, and denies the call
        log_failure(_log, "looking for a parked call", error)
        return ""
    return next((record.request.run_id for record in records if not record.consumed), "")
