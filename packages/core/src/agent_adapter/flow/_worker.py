"""A worker that keeps durable runs going."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from agent_adapter._checks import require_amount, require_count
from agent_adapter._logs import log_failure
from agent_adapter.errors import AdapterError, CheckpointConflict
from agent_adapter.exec._tasks import run_all
from agent_adapter.exec.checkpoints._log import RunLog

from ._answers import any_is_decided

if TYPE_CHECKING:
    from agent_adapter._context import ToolContext
    from agent_adapter.exec.checkpoints import StoredRun

    from ._builder import Flow
    from ._runner import FlowRunner

_log = logging.getLogger("agent_adapter.flow")


class Worker:
    """Goes on with each parked run once it has a decision, and each run whose worker died.

    Any number of workers can share the stores; one of them gets each run.

    Args:
        runner: Has the checkpoint store, and the port in whose store decisions arrive.
        flows: The flows whose runs it takes.
        loops: A tool loop's `stage` -> a function of the run's context, which calls
            `recover_tool_loop(..., ctx.run_id, ctx=ctx, only_if_free=True)`.
        concurrency: How many runs it works on at once.
    """

    def __init__(
        self,
        runner: FlowRunner,
        flows: Sequence[Flow[Any]] = (),
        *,
        loops: Mapping[str, Callable[[ToolContext], Awaitable[Any]]] | None = None,
        concurrency: int = 8,
    ) -> None:
        self._runner, self._kept = runner, runner._durable()
        self._flows = {flow.name: flow for flow in flows}
        self._loops = dict(loops or {})
        self._concurrency = require_count("concurrency", concurrency)

    async def run_once(self) -> list[Any]:
        """Take up the runs that are due now, and give their results. Failures are logged."""
        store, now = self._kept.store, time.time()
        heads = [*await store.list("running"), *await store.list("paused")]
        ours = [
            h for h in heads if h.lease_until <= now and h.name in {**self._flows, **self._loops}
        ]
        tasks = await run_all([partial(self._take_up, head) for head in ours], self._concurrency)
        return [result for task in tasks if (result := task.result()) is not None]

    async def run_forever(self, *, interval_s: float = 1.0) -> None:
        """`run_once`, again and again until it is cancelled; it outlasts a store that is down."""
        require_amount("interval_s", interval_s)
        while True:
            try:
                await self.run_once()
            except Exception as error:
                log_failure(_log, "listing the runs", error)
            await asyncio.sleep(interval_s)

    async def _take_up(self, head: StoredRun) -> Any:
        port = self._runner.executor._setup.deferred
        try:
            if head.status == "paused" and not (
                port and await any_is_decided(port.store, head.waiting)
            ):
                return None
            if (flow := self._flows.get(head.name)) is not None:
                return await self._runner._recover(flow, head.run_id, head.owner, None, True)
            log = await RunLog.read(self._kept, head.run_id, head.owner)
            return await self._loops[head.name](log.context())
        except CheckpointConflict:
            pass
        except AdapterError as error:
            _log.warning("run %r did not go on: %s", head.run_id, error)
        except Exception as error:
            log_failure(_log, f"going on with run {head.run_id!r}", error)
        return None
