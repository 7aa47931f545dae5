"""Finding the durable runs that no decision will announce, such as a dead worker's."""

from __future__ import annotations

import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from agent_adapter.authoring import log_failure
from agent_adapter.authoring.reviews import FOLLOWERS
from agent_adapter.authoring.runners import RunLog
from agent_adapter.errors import AdapterError, ApprovalNotFound, ApprovalStoreCorrupt
from agent_adapter.exec import Backoff
from agent_adapter.exec.checkpoints import StoredRun

from ._continuing import Continued
from ._parked import DurableRuns
from ._runner import FlowRunner

_log = logging.getLogger("agent_adapter.flow")
_BACKOFF = Backoff(base_s=1, max_s=300)


class Sweeping:
    def __init__(
        self,
        runner: FlowRunner,
        runs: Mapping[str, DurableRuns],
        has_agendas: bool,
        extras: dict[str, Any],
        tell: Callable[[Continued], Awaitable[None]],
    ) -> None:
        self._kept, self._port = runner.driving.durable(), runner.executor.setup.deferred
        self._runs, self._has_agendas, self._extras, self._tell = runs, has_agendas, extras, tell
        self._setbacks: dict[tuple[str, str], tuple[int, float]] = {}

    async def due(self, *, with_paused: bool) -> list[StoredRun]:
        store, now = self._kept.store, time.time()
        heads = [*await store.list("running"), *(await store.list("paused") if with_paused else ())]
        if with_paused:
            listed = set(map(key_of, heads))
            self._setbacks = {key: wait for key, wait in self._setbacks.items() if key in listed}
        due = []
        for head in heads:
            not_before = max(head.lease_until, self._setbacks.get(key_of(head), (0, 0))[1])
            try:
                is_free = head.name in self._runs and not_before <= now
                if is_free and (head.status != "paused" or await self._is_answered(head)):
                    due.append(head)
            except ApprovalStoreCorrupt as error:
                self._set_back(head, error)
        return due

    async def take_up(self, head: StoredRun) -> None:
        try:
            ctx = (await RunLog.read(self._kept, head.run_id, head.owner)).context()
            ctx.extras = dict(self._extras)
            if (result := await self._runs[head.name].go_on(None, ctx)) is not None:
                await self._tell(Continued(head.name, ctx, result))
        except Exception as error:
            self._set_back(head, error)

    async def _is_answered(self, head: StoredRun) -> bool:
        """By a decision that no follow-up tells of, or by a request that is gone."""
        for approval_id in head.waiting if self._port else ():
            try:
                record = await self._port.store.get(approval_id)  # type: ignore[union-attr]
            except ApprovalNotFound:  # the run has to ask again
                return True
            followers = record.request.resume_data.get(FOLLOWERS, ())
            is_followed = self._has_agendas and self._runs[head.name].follower in followers
            if not is_followed and (record.decision is not None or record.overdue):
                return True
        return False

    def _set_back(self, head: StoredRun, error: Exception) -> None:
        """Wait longer each time before trying a run that could not go on."""
        failures = self._setbacks.get(key_of(head), (0, 0))[0] + 1
        self._setbacks[key_of(head)] = (failures, time.time() + _BACKOFF.delay(failures))
        if isinstance(error, AdapterError):
            _log.warning("run %r did not go on: %s", head.run_id, error)
        else:
            log_failure(_log, f"going on with run {head.run_id!r}", error)


def key_of(head: StoredRun) -> tuple[str, str]:
    return head.owner, head.run_id
