"""A call that may outlast its request."""

from __future__ import annotations

import asyncio
import logging
from contextlib import nullcontext
from datetime import UTC, datetime

from mcp.types import INTERNAL_ERROR

from agent_adapter.approval import ApprovalDecision, ApprovalRequest
from agent_adapter.authoring import log_failure
from agent_adapter.errors import StoreUnavailable
from agent_adapter.runtime import new_id
from agent_adapter.state import Lease, failing_closed, wait_for

from ._call import Call, stop
from ._forms import DECLINED, elicitation
from ._progress import Progress
from ._results import Wire
from ._task_options import TaskOptions
from ._task_store import TaskStore

FORMAT = 2
CANCEL = "cancel"
LIVE = ("working", "input_required")
_MAX_POLL_S = 0.5
_log = logging.getLogger("agent_adapter.mcp")


def answer_flag(key: str, approved: bool) -> str:
    return f"{'approve' if approved else 'decline'}:{key}"


def failure(message: str) -> Wire:
    error = {"code": INTERNAL_ERROR, "message": message}
    return {"status": "failed", "statusMessage": message, "error": error}


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Task:
    """It starts as a plain call, and is a task once it is stored and `accepted`.

    With `earlier`, the stored state of a task whose worker is gone, it goes on with that task.
    """

    def __init__(
        self,
        call: Call,
        options: TaskOptions,
        store: TaskStore,
        progress: Progress,
        by_url: bool,
        earlier: Wire | None = None,
    ) -> None:
        self.id, self.call = earlier["task"]["taskId"] if earlier else new_id("task_"), call
        self._options, self._store, self._progress = options, store, progress
        self._url = options.approval_url if by_url else None
        self._poll_s = min(options.poll_interval_s, _MAX_POLL_S)
        self._created = earlier["task"]["createdAt"] if earlier else _now()
        self._approval_id: str = earlier["call"]["approval_id"] if earlier else ""
        self._waiting: Wire = {}
        self.lease: Lease | None = None
        self.has_parked = asyncio.Event()
        self.accepted: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self.work = asyncio.create_task(call.run(self._wait))
        self.work.add_done_callback(lambda _: self.has_parked.set())

    def status(self) -> Wire:
        message = self._progress.latest
        return self._waiting or {"status": "working"} | (
            {"statusMessage": message} if message else {}
        )

    async def save(self, status: Wire) -> Wire:
        task = {
            "taskId": self.id,
            "createdAt": self._created,
            "lastUpdatedAt": _now(),
            "ttlMs": round(self._options.ttl_s * 1000),
            "pollIntervalMs": max(1, round(self._options.poll_interval_s * 1000)),
            **status,
        }
        call, ttl_s = self.call, self._options.ttl_s
        state: Wire = {"format": FORMAT, "owner": call.ctx.owner, "task": task}
        if status["status"] in LIVE:  # all that another worker needs to go on with it
            ttl_s *= 2
            state["call"] = {
                "tool": call.tool.spec.name,
                "arguments": call.arguments,
                "run_id": call.ctx.run_id,
                "call_id": call.ctx.call_id,
                "approval_id": self._approval_id,
            }
        if self.lease is None or await self.lease.commit():
            await self._store.put(self.id, state, ttl_s)
        return task

    async def _wait(self, request: ApprovalRequest) -> bool:
        key = self._approval_id = request.approval_id
        waiting: Wire = {"status": "working", "statusMessage": f"waiting for approval {key}"}
        if self.call.is_for_client(request):
            waiting |= {"status": "input_required", "inputRequests": {key: elicitation(request)}}
        elif self._url is not None and request.question is None:
            url = self._url.replace("{approval_id}", key)
            params = {"mode": "url", "url": url, "message": f"{request.tool} needs an approval"}
            visit = {"method": "elicitation/create", "params": params}
            waiting |= {"status": "input_required", "inputRequests": {key: visit}}
        self._waiting = waiting
        self.has_parked.set()
        try:
            if not await asyncio.shield(self.accepted):
                return False
            return await wait_for(lambda: self._is_decided(request), every_s=self._poll_s)
        finally:
            self._waiting = {}

    async def _is_decided(self, request: ApprovalRequest) -> bool | None:
        try:
            with failing_closed("a store"):
                await self._take_answer(request)
                return await self.call.is_decided(request) or None
        except StoreUnavailable:  # the task outlasts it
            return None

    async def _take_answer(self, request: ApprovalRequest) -> None:
        key = request.approval_id
        for approved in (False, True) if "inputRequests" in self._waiting else ():
            if not await self._store.flagged(self.id, answer_flag(key, approved)):
                continue
            if self.call.is_for_client(request):
                await self.call.decide(
                    key, ApprovalDecision(approved=True) if approved else DECLINED
                )
            else:  # the user has seen the link; only a reviewer decides
                self._waiting = {
                    "status": "working",
                    "statusMessage": f"waiting for approval {key}",
                }

    async def supervise(self, saved: Wire) -> None:
        """Keep the stored state current until the call ends."""
        # Under a lease, a task that its server stops stays as it is, for another to take over.
        stopped = failure("the server stopped while the task ran; it may have had its effect")
        ending = None if self.lease else stopped
        age = datetime.now(UTC) - datetime.fromisoformat(self._created)
        async with self.lease or nullcontext():
            try:
                async with asyncio.timeout(self._options.ttl_s - age.total_seconds()):
                    await self._follow(saved)
                ending = {"status": "cancelled"}
            except TimeoutError:
                ending = failure("the task ran out of time (ttl_s); it may have had its effect")
            finally:
                await self._end(ending)

    async def _end(self, ending: Wire | None) -> None:
        parked = self.call.parked
        await stop(self.work)
        if not self.work.cancelled():
            ending = {"status": "completed", "result": self.work.result()}
        try:
            if parked is not None and ending == {"status": "cancelled"}:
                await self.call.withdraw(parked.approval_id)
            await self.save(ending or self.status())
        except Exception as error:
            log_failure(_log, f"storing the end of task {self.id}", error)

    async def _follow(self, saved: Wire) -> None:
        while not self.work.done():
            try:
                if await self._store.flagged(self.id, CANCEL):
                    return
                if (status := self.status()) != saved:
                    await self.save(status)
                    saved = status
            except Exception as error:  # the call goes on while the store is away
                log_failure(_log, f"storing the state of task {self.id}", error)
            await asyncio.wait([self.work], timeout=self._poll_s)
