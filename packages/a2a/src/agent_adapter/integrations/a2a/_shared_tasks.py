"""Tasks on a state store, where any worker finds them."""

from __future__ import annotations

from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import AsyncExitStack

from a2a.server.context import ServerCallContext
from a2a.server.tasks import InMemoryTaskStore, TaskStore
from a2a.types import ListTasksRequest, ListTasksResponse, Part, Role, Task, TaskState

from agent_adapter import ToolContext
from agent_adapter.cache import digest
from agent_adapter.runtime import new_id
from agent_adapter.state import (
    Delete,
    Key,
    Lease,
    Put,
    Record,
    StateStore,
    Write,
    scan,
    update,
    version_of,
)

from ._callers import principal_in
from ._task_store import LIVE

LEASE_S = 10.0
_KIND = "a2a-task"
_KEPT_S = 86400.0
_RUNNING = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)


class SharedTasks(TaskStore):
    """A worker holds a lease on each task that it runs. One that nobody holds asks for input."""

    def __init__(self, state: StateStore) -> None:
        self._state = state
        self._held: dict[Key, AsyncExitStack] = {}

    async def save(self, task: Task, context: ServerCallContext) -> None:
        key, owner = _key(task.id, context), _owner(context)
        body = b64encode(task.SerializeToString()).decode()

        def plan(old: Record | None) -> tuple[Sequence[Write], None]:
            if old is not None and _task_in(old).status.state not in LIVE:
                return [], None  # another worker has ended it
            return [Put(key, body, version_of(old), owner=owner, ttl=_KEPT_S)], None

        is_running = task.status.state in _RUNNING
        if is_running and key not in self._held:
            lease = Lease(self._state, _lease_key(key), ttl=LEASE_S, owner=owner)
            if await lease.take():
                await self._held.setdefault(key, AsyncExitStack()).enter_async_context(lease)
        try:
            await update(self._state, [key], plan)
        except BaseException:
            is_running = False  # the SDK gives the task up
            raise
        finally:
            if not is_running and (held := self._held.pop(key, None)) is not None:
                await held.aclose()

    async def get(self, task_id: str, context: ServerCallContext) -> Task | None:
        (record,) = await self._state.get([_key(task_id, context)])
        return None if record is None else await self._shown(record)

    async def list(self, params: ListTasksRequest, context: ServerCallContext) -> ListTasksResponse:
        own = InMemoryTaskStore()  # for the SDK's own filters and pages
        async for record in scan(self._state, _KIND, owner=_owner(context)):
            await own.save(await self._shown(record), context)
        return await own.list(params, context)

    async def delete(self, task_id: str, context: ServerCallContext) -> None:
        def plan(old: Record | None) -> tuple[Sequence[Write], None]:
            return [Delete(old.key, old.version)] if old else [], None

        await update(self._state, [_key(task_id, context)], plan)

    async def aclose(self) -> None:
        while self._held:
            await self._held.popitem()[1].aclose()

    async def _shown(self, record: Record) -> Task:
        task = _task_in(record)
        if task.status.state not in _RUNNING or any(
            await self._state.get([_lease_key(record.key)])
        ):
            return task
        (latest,) = await self._state.get([record.key])
        if latest is not None and latest.version != record.version:  # it has only just ended
            return _task_in(latest)
        task.status.state, told = TaskState.TASK_STATE_INPUT_REQUIRED, task.status.message
        told.Clear()
        told.message_id, told.role = new_id(), Role.ROLE_AGENT
        told.parts.append(Part(text="this task's worker is gone; send any message to go on"))
        return task


def _owner(context: ServerCallContext) -> str:
    return ToolContext(principal=principal_in(context)).owner


def _key(task_id: str, context: ServerCallContext) -> Key:
    return Key(_KIND, digest([_owner(context), task_id]))


def _lease_key(key: Key) -> Key:
    return Key(f"{_KIND}-lease", key.id)


def _task_in(record: Record) -> Task:
    return Task.FromString(b64decode(record.body))
