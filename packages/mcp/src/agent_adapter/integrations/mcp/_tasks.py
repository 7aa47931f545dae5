"""The tasks extension: making a call a task, and `tasks/get`, `tasks/update` and `tasks/cancel`."""

from __future__ import annotations

import asyncio
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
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
from agent_adapter.stores.base import other_format

from ._call import Call, is_yes, stop
from ._callers import Callers, Request
from ._meta import TASKS_EXTENSION
from ._progress import Progress
from ._results import Wire
from ._task import CANCEL, FORMAT, Task, answer_flag, failure
from ._task_options import TaskOptions
from ._task_store import MemoryTaskStore

LIVE = ("working", "input_required")
_log = logging.getLogger("agent_adapter.mcp")


class TaskParams(RequestParams):
    task_id: str = Field(max_length=200)
    input_responses: dict[str, Any] | None = None


def accepts_tasks(request: Request) -> bool:
    extensions = getattr(request.session.client_capabilities, "extensions", None) or ()
    return request.protocol_version in MODERN_PROTOCOL_VERSIONS and TASKS_EXTENSION in extensions


class Tasks:
    def __init__(self, options: TaskOptions, callers: Callers) -> None:
        self._options, self._callers = options, callers
        self._store = MemoryTaskStore() if options.store is None else options.store
        self._supervisors: set[asyncio.Task[None]] = set()
        self._running: Counter[str] = Counter()
        self._lifespans = 0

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
        elicitation = getattr(request.session.client_capabilities, "elicitation", None)
        by_url = getattr(elicitation, "url", None) is not None
        task = Task(call, self._options, self._store, progress, by_url)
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

    async def _accept(self, task: Task) -> Wire | None:
        owner, running, options = task.call.ctx.owner, self._running, self._options
        if running.total() >= options.max_tasks or running[owner] >= options.max_per_principal:
            return None

        def release(_: object = None) -> None:
            self._running -= Counter([owner])

        running[owner] += 1
        status, created = task.status(), None
        try:
            created = await task.save(status)
        except Exception as error:
            log_failure(_log, "storing a new task", error)
            return None
        finally:
            if created is None:
                release()
        supervisor = asyncio.create_task(task.supervise(status))
        self._supervisors.add(supervisor)
        supervisor.add_done_callback(self._supervisors.discard)
        supervisor.add_done_callback(release)
        return created

    async def _get(self, request: Request, params: TaskParams) -> Wire:
        if not accepts_tasks(request):
            needed: Wire = {"requiredCapabilities": {"extensions": {TASKS_EXTENSION: {}}}}
            message = f"declare the extension {TASKS_EXTENSION} to use tasks"
            raise MCPError(MISSING_REQUIRED_CLIENT_CAPABILITY, message, needed)
        if request.request is not None:
            named = decode_header_value(request.request.headers.get("mcp-name"))
            if named != params.task_id:
                raise MCPError(HEADER_MISMATCH, "the Mcp-Name header must be the task's id")
        owner = ToolContext(principal=await self._callers.identify(request)).owner
        with _hiding_failures():
            state = await self._store.get(params.task_id)
        if state is not None and state.get("format") != FORMAT:
            newer = other_format("the task store", state.get("format"), FORMAT)
            raise MCPError(INTERNAL_ERROR, str(newer))
        if state is None or state["owner"] != owner:
            raise MCPError(INVALID_PARAMS, "no task of yours has this id; it may have expired")
        task: Wire = state["task"]
        if task["status"] in LIVE and time.time() > state["lease"]:
            task.pop("inputRequests", None)
            task |= failure("the worker that ran the task is gone; it may have had its effect")
        return task

    async def _update(self, request: Request, params: TaskParams) -> Wire:
        asked = (await self._get(request, params)).get("inputRequests", ())
        for key, answer in (params.input_responses or {}).items():
            if key in asked:
                with _hiding_failures():
                    await self._store.flag(params.task_id, answer_flag(key, is_yes(answer)))
        return {}

    async def _cancel(self, request: Request, params: TaskParams) -> Wire:
        if (await self._get(request, params))["status"] in LIVE:
            with _hiding_failures():
                await self._store.flag(params.task_id, CANCEL)
        return {}


@contextmanager
def _hiding_failures() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log_failure(_log, "the task store", error)
        raise MCPError(INTERNAL_ERROR, "the task store is unavailable; try again") from None
