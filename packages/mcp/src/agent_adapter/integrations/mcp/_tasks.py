"""The tasks extension: making a call a task, and `tasks/get`, `tasks/update` and `tasks/cancel`."""

from __future__ import annotations

import asyncio
import logging
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

from mcp import MCPError
from mcp.server import Server
from mcp.shared.inbound import decode_header_value
from mcp.types import (
    HEADER_MISMATCH,
    INTERNAL_ERROR,
    INVALID_PARAMS,
    MISSING_REQUIRED_CLIENT_CAPABILITY,
    RequestParams,
)
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import Field

from agent_adapter import ToolContext
from agent_adapter.authoring import log_failure
from agent_adapter.errors import ApprovalNotFound
from agent_adapter.integrations.base import may_come_back
from agent_adapter.runtime import new_id, new_run_id
from agent_adapter.state import Key, Lease, StateStore
from agent_adapter.stores.base import other_format

from ._call import Call, stop
from ._callers import Callers, Request
from ._forms import is_yes
from ._meta import TASKS_EXTENSION
from ._progress import Progress
from ._results import Wire
from ._task import CANCEL, FORMAT, LIVE, Task, answer_flag, failure
from ._task_options import TaskOptions
from ._task_store import MemoryTaskStore, StateTaskStore, TaskStore

LEASE_S = 10.0
"""How long after a worker's last sign of life another may take its tasks."""
Remake = Callable[[Request, str, dict[str, Any], ToolContext], Call | None]
_GONE = failure("the worker that ran the task is gone; it may have had its effect")
_log = logging.getLogger("agent_adapter.mcp")


class TaskParams(RequestParams):
    task_id: str = Field(max_length=200)
    input_responses: dict[str, Any] | None = None


def accepts_tasks(request: Request) -> bool:
    extensions = getattr(request.session.client_capabilities, "extensions", None) or ()
    return request.protocol_version in MODERN_PROTOCOL_VERSIONS and TASKS_EXTENSION in extensions


class Tasks:
    """`state` gives the executor's store, and `remake` the call of a task that is taken over."""

    def __init__(
        self,
        options: TaskOptions,
        callers: Callers,
        state: Callable[[], StateStore | None],
        remake: Remake,
    ) -> None:
        self._options, self._callers, self._state, self._remake = options, callers, state, remake
        self._default: StateTaskStore = MemoryTaskStore()
        self._supervisors: set[asyncio.Task[None]] = set()
        self._running: Counter[str] = Counter()
        self._lifespans = 0

    @property
    def _store(self) -> TaskStore:
        if self._options.store is not None:
            return self._options.store
        if (state := self._state()) is not None and state is not self._default.state:
            self._default = StateTaskStore(state)
        return self._default

    def add_to(self, server: Server[Any]) -> None:
        server.extensions[TASKS_EXTENSION] = {}
        server.lifespan = self._lifespan
        server.add_request_handler("tasks/get", TaskParams, self._get)
        server.add_request_handler("tasks/update", TaskParams, self._update)
        server.add_request_handler("tasks/cancel", TaskParams, self._cancel)

    @asynccontextmanager
    async def _lifespan(self, _: Server[Any]) -> AsyncIterator[dict[str, Any]]:
        self._lifespans += 1  # each connection that is not over HTTP has one
        try:
            yield {}
        finally:
            self._lifespans -= 1
            if not self._lifespans:
                await stop(*self._supervisors)

    async def run(self, request: Request, call: Call, progress: Progress) -> Wire:
        """The call's result if it comes soon, or else its task."""
        if not (call.tool.spec.confirm or call.is_back) and self._has_room(call.ctx.owner):
            # So that another worker can ask what became of it. One that parks gets ids then.
            call.ctx.run_id = call.ctx.run_id or new_run_id()
            call.ctx.call_id = call.ctx.call_id or new_id("call_")
        task = Task(call, self._options, self._store, progress, _opens_urls(request))
        relay = asyncio.create_task(progress.relay(request.session, task.work))
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._options.threshold_s):
                    await task.has_parked.wait()
            created = None if task.work.done() else await self._accept(task)
            task.accepted.set_result(created is not None)
            if created is not None:
                created.pop("inputRequests", None)
                return created | {"resultType": "task"}
            await asyncio.wait([relay, task.work])
            return task.work.result()
        except BaseException:
            await stop(task.work)
            raise
        finally:
            await stop(relay)

    def _has_room(self, owner: str) -> bool:
        running, options = self._running, self._options
        return running.total() < options.max_tasks and running[owner] < options.max_per_principal

    async def _accept(self, task: Task) -> Wire | None:
        if not self._has_room(owner := task.call.ctx.owner):
            return None
        self._running[owner] += 1
        status, task.lease = task.status(), self._lease(task.id, owner)
        try:
            if task.lease is not None:
                await task.lease.take()
            created = await task.save(status)
        except Exception as error:
            log_failure(_log, "storing a new task", error)
            return None
        finally:
            self._running -= Counter([owner])
        self._supervise(task, status)
        return created

    def _supervise(self, task: Task, saved: Wire) -> None:
        def release(supervisor: asyncio.Task[None]) -> None:
            self._supervisors.discard(supervisor)
            self._running -= Counter([task.call.ctx.owner])

        self._running[task.call.ctx.owner] += 1
        self._supervisors.add(supervisor := asyncio.create_task(task.supervise(saved)))
        supervisor.add_done_callback(release)

    def _lease(self, task_id: str, owner: str) -> Lease | None:
        store = self._store
        state = store.state if isinstance(store, StateTaskStore) else self._state()
        key = Key("mcp-task-lease", task_id)
        return None if state is None else Lease(state, key, ttl=LEASE_S, owner=owner)

    async def _take_over(self, request: Request, ctx: ToolContext, task_id: str) -> None:
        """Go on with a live task, if no worker holds it."""
        lease = self._lease(task_id, ctx.owner)
        if lease is None or not await lease.take():
            return None
        state = await self._store.get(task_id)
        if state is not None and (made := state.get("call")):
            ctx.run_id, ctx.call_id = made["run_id"], made["call_id"]
            call = self._remake(request, made["tool"], made["arguments"], ctx)
            if await self._store.flagged(task_id, CANCEL):
                if call is not None and made["approval_id"]:
                    await call.withdraw(made["approval_id"])
                ending: Wire = {"status": "cancelled"}
            elif call is None or not await self._may_come_back(call, made["approval_id"]):
                ending = _GONE
            else:
                call.ctx.sink = progress = Progress()
                task = Task(call, self._options, self._store, progress, _opens_urls(request), state)
                task.lease = lease
                task.accepted.set_result(True)
                return self._supervise(task, {})
            ended = {"format": FORMAT, "owner": ctx.owner, "task": _ended(state["task"], ending)}
            await self._store.put(task_id, ended, self._options.ttl_s)
        await lease.commit(release=True)
        return None

    async def _may_come_back(self, call: Call, approval_id: str) -> bool:
        store = self._store
        if approval_id and call.store is not None:
            with suppress(ApprovalNotFound):
                return bool(await call.store.get(approval_id))
        is_shared = isinstance(store, StateTaskStore) and store.state is self._state()
        has_ids = bool(call.ctx.run_id and call.ctx.call_id)
        return may_come_back(call.tool.spec, shares_records=is_shared and has_ids)

    async def _get(self, request: Request, params: TaskParams) -> Wire:
        task, ctx = await self._read(request, params)
        if task["status"] in LIVE:
            with _hiding_failures():
                await self._take_over(request, ctx, params.task_id)
        return task

    async def _read(self, request: Request, params: TaskParams) -> tuple[Wire, ToolContext]:
        if not accepts_tasks(request):
            needed: Wire = {"requiredCapabilities": {"extensions": {TASKS_EXTENSION: {}}}}
            message = f"declare the extension {TASKS_EXTENSION} to use tasks"
            raise MCPError(MISSING_REQUIRED_CLIENT_CAPABILITY, message, needed)
        if request.request is not None:
            named = decode_header_value(request.request.headers.get("mcp-name"))
            if named != params.task_id:
                raise MCPError(HEADER_MISMATCH, "the Mcp-Name header must be the task's id")
        ctx = ToolContext(principal=await self._callers.identify(request))
        with _hiding_failures():
            state = await self._store.get(params.task_id)
        if state is not None and state.get("format") not in (1, FORMAT):
            newer = other_format("the task store", state.get("format"), FORMAT)
            raise MCPError(INTERNAL_ERROR, str(newer))
        if state is None or state["owner"] != ctx.owner:
            raise MCPError(INVALID_PARAMS, "no task of yours has this id; it may have expired")
        task: Wire = state["task"]
        # Format 1 holds no call to go on with, only the time until which its worker was alive.
        if task["status"] in LIVE and time.time() > state.get("lease", math.inf):
            task = _ended(task, _GONE)
        return task, ctx

    async def _update(self, request: Request, params: TaskParams) -> Wire:
        asked = (await self._get(request, params)).get("inputRequests", ())
        for key, answer in (params.input_responses or {}).items():
            if key in asked:
                with _hiding_failures():
                    if not await self._answers_question(request, params.task_id, key, answer):
                        await self._store.flag(params.task_id, answer_flag(key, is_yes(answer)))
        return {}

    async def _answers_question(
        self, request: Request, task_id: str, key: str, reply: object
    ) -> bool:
        """A flag cannot carry an answer, so this worker stores it where the task's will look."""
        if not (made := (await self._store.get(task_id) or {}).get("call")):
            return False
        ctx = ToolContext(principal=await self._callers.identify(request))
        call = self._remake(request, made["tool"], made["arguments"], ctx)
        with suppress(ApprovalNotFound):
            if call and call.store and (await call.store.get(key)).request.question is not None:
                await call.take_reply(key, reply)
                return True
        return False

    async def _cancel(self, request: Request, params: TaskParams) -> Wire:
        task, ctx = await self._read(request, params)
        if task["status"] in LIVE:
            with _hiding_failures():
                await self._store.flag(params.task_id, CANCEL)
                await self._take_over(request, ctx, params.task_id)
        return {}


def _opens_urls(request: Request) -> bool:
    elicitation = getattr(request.session.client_capabilities, "elicitation", None)
    return getattr(elicitation, "url", None) is not None


def _ended(task: Wire, ending: Wire) -> Wire:
    return {k: v for k, v in task.items() if k not in ("inputRequests", "statusMessage")} | ending


@contextmanager
def _hiding_failures() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log_failure(_log, "the task store", error)
        raise MCPError(INTERNAL_ERROR, "the task store is unavailable; try again") from None
