"""A worker that keeps durable runs going."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from agent_adapter.authoring import log_failure, require_amount, require_count
from agent_adapter.authoring.runners import RunLog, run_all
from agent_adapter.errors import AdapterError, ApprovalStoreCorrupt, CheckpointConflict
from agent_adapter.exec import Backoff

from ._answers import any_is_decided

if TYPE_CHECKING:
    from agent_adapter import ToolContext
    from agent_adapter.exec.checkpoints import StoredRun

    from ._builder import Flow
    from ._runner import FlowRunner

_log = logging.getLogger("agent_adapter.flow")
_BACKOFF = Backoff(base_s=1, max_s=300)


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
        self._runner, self._kept = runner, runner.driving.durable()
        self._flows = {flow.name: flow for flow in flows}
        self._loops = dict(loops or {})
        self._concurrency = require_count("concurrency", concurrency)
        self._setbacks: dict[tuple[str, str], tuple[int, float]] = {}

    async def run_once(self) -> list[Any]:
        """Take up the runs that are due now, and give their results. Failures are logged."""
        jobs = [partial(self._take_up, head) for head in await self._due()]
        tasks = await run_all(jobs, self._concurrency)
        return [result for task in tasks if (result := task.result()) is not None]

    async def run_forever(self, *, interval_s: float = 1.0) -> None:
        """Take up runs as they fall due, until cancelled; it outlasts a store that is down."""
        require_amount("interval_s", interval_s)
        working: dict[tuple[str, str], asyncio.Task[Any]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                working = {key: task for key, task in working.items() if not task.done()}
                try:
                    for head in await self._due() if len(working) < self._concurrency else ():
                        if len(working) < self._concurrency and _key(head) not in working:
                            working[_key(head)] = group.create_task(self._take_up(head))
                except Exception as error:
                    log_failure(_log, "listing the runs", error)
                await asyncio.sleep(interval_s)

    async def _due(self) -> list[StoredRun]:
        store, port, now = self._kept.store, self._runner.executor.setup.deferred, time.time()
        heads = [*await store.list("running"), *await store.list("paused")]
        listed = set(map(_key, heads))
        self._setbacks = {key: wait for key, wait in self._setbacks.items() if key in listed}
        due = []
        for head in heads:
            is_ours = head.name in self._flows or head.name in self._loops
            if (
                not is_ours
                or max(head.lease_until, self._setbacks.get(_key(head), (0, 0))[1]) > now
            ):
                continue
            try:
                if head.status != "paused" or (
                    port and await any_is_decided(port.store, head.waiting)
                ):
                    due.append(head)
            except ApprovalStoreCorrupt as error:
                self._set_back(head, error)
        return due

    async def _take_up(self, head: StoredRun) -> Any:
        try:
            if (flow := self._flows.get(head.name)) is not None:
                return await self._runner.driving.recover(flow, head.run_id, head.owner, None, True)
            log = await RunLog.read(self._kept, head.run_id, head.owner)
            return await self._loops[head.name](log.context())
        except CheckpointConflict:
            return None
        except Exception as error:
            return self._set_back(head, error)

    def _set_back(self, head: StoredRun, error: Exception) -> None:
        """Wait longer each time before trying a run that could not go on."""
        failures = self._setbacks.get(_key(head), (0, 0))[0] + 1
        self._setbacks[_key(head)] = (failures, time.time() + _BACKOFF.delay(failures))
        if isinstance(error, AdapterError):
            _log.warning("run %r did not go on: %s", head.run_id, error)
        else:
            log_failure(_log, f"going on with run {head.run_id!r}", error)


def _key(head: StoredRun) -> tuple[str, str]:
    return head.owner, head.run_id
