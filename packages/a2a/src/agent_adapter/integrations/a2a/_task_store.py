"""The SDK's task stores, with bounds, and with their failures kept from clients."""

from __future__ import annotations

import logging
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from a2a.server.context import ServerCallContext
from a2a.server.tasks import InMemoryTaskStore, TaskStore
from a2a.types import ListTasksRequest, ListTasksResponse, Task, TaskState
from a2a.utils.errors import A2AError, InternalError

from agent_adapter.authoring import checks_types, log_failure, require_amount, require_count

T = TypeVar("T")
LIVE = (
    TaskState.TASK_STATE_SUBMITTED,
    TaskState.TASK_STATE_WORKING,
    TaskState.TASK_STATE_INPUT_REQUIRED,
    TaskState.TASK_STATE_AUTH_REQUIRED,
)
_log = logging.getLogger("agent_adapter.a2a")


@dataclass(eq=False, slots=True)
class _Slot:
    id: str
    context: ServerCallContext
    expires: float = 0.0
    is_live: bool = True
    is_saved: bool = False


class BoundedTaskStore(InMemoryTaskStore):
    def __init__(
        self, ttl: float, max_tasks: int, max_per_owner: int, clock: Callable[[], float]
    ) -> None:
        super().__init__()
        self._ttl, self._clock = ttl, clock
        self._max_tasks, self._max_per_owner = max_tasks, max_per_owner
        self._oldest_first: OrderedDict[_Slot, None] = OrderedDict()
        self._by_owner: dict[str, dict[str, _Slot]] = {}

    async def reserve(self, task_id: str, context: ServerCallContext) -> _Slot:
        """Make room for a task, or refuse it. A finished task gives way; a live one never does."""
        await self._expire()
        owner = context.user.user_name
        if (slot := self._by_owner.get(owner, {}).get(task_id)) is None:
            if len(own := self._by_owner.get(owner, {})) >= self._max_per_owner:
                await self._evict(own.values(), "max_per_owner")
            if len(self._oldest_first) >= self._max_tasks:
                await self._evict(self._oldest_first, "max_tasks")
            # Only the user is kept, since the rest of a context holds the request's headers.
            slot = _Slot(task_id, ServerCallContext(user=context.user))
            self._by_owner.setdefault(owner, {})[task_id] = slot
        slot.expires = self._clock() + self._ttl
        self._oldest_first[slot] = None
        self._oldest_first.move_to_end(slot)
        return slot

    async def save(self, task: Task, context: ServerCallContext) -> None:
        slot = await self.reserve(task.id, context)
        slot.is_live, slot.is_saved = task.status.state in LIVE, True
        await super().save(task, context)

    async def get(self, task_id: str, context: ServerCallContext) -> Task | None:
        await self._expire()
        return await super().get(task_id, context)

    async def list(self, params: ListTasksRequest, context: ServerCallContext) -> ListTasksResponse:
        await self._expire()
        return await super().list(params, context)

    async def delete(self, task_id: str, context: ServerCallContext) -> None:
        own = self._by_owner.get(context.user.user_name, {})
        if (slot := own.pop(task_id, None)) is None:
            return
        del self._oldest_first[slot]
        if not own:
            del self._by_owner[context.user.user_name]
        if slot.is_saved:
            await super().delete(task_id, context)

    async def _expire(self) -> None:
        while (slot := next(iter(self._oldest_first), None)) and slot.expires <= self._clock():
            await self.delete(slot.id, slot.context)

    async def _evict(self, slots: Iterable[_Slot], limit: str) -> None:
        if (slot := next((slot for slot in slots if not slot.is_live), None)) is None:
            raise InternalError(f"too many tasks are open ({limit}); finish or cancel some")
        await self.delete(slot.id, slot.context)


@checks_types
def bounded_task_store(
    *,
    ttl: float = 86400.0,
    max_tasks: int = 10000,
    max_per_owner: int = 1000,
    clock: Callable[[], float] = time.monotonic,
) -> TaskStore:
    """Make an SDK `TaskStore` in memory, whose tasks expire.

    Args:
        ttl: For how many seconds a task is kept after its last update.
        max_tasks: The most tasks to hold.
        max_per_owner: The most for one caller.
        clock: Tells when a task has expired.
    """
    return BoundedTaskStore(
        require_amount("ttl", ttl),
        require_count("max_tasks", max_tasks),
        require_count("max_per_owner", max_per_owner),
        clock,
    )


class DiscreetStore(TaskStore):
    """The SDK sends an exception's text to the client, and a database's can hold secrets."""

    def __init__(self, store: TaskStore) -> None:
        self._store = store

    async def save(self, task: Task, context: ServerCallContext) -> None:
        await _discreetly(self._store.save(task, context))

    async def get(self, task_id: str, context: ServerCallContext) -> Task | None:
        return await _discreetly(self._store.get(task_id, context))

    async def list(self, params: ListTasksRequest, context: ServerCallContext) -> ListTasksResponse:
        return await _discreetly(self._store.list(params, context))

    async def delete(self, task_id: str, context: ServerCallContext) -> None:
        await _discreetly(self._store.delete(task_id, context))


async def _discreetly(work: Awaitable[T]) -> T:
    try:
        return await work
    except A2AError:
        raise
    except Exception as error:
        log_failure(_log, "the task store", error)
        raise InternalError("the task store is unavailable; try again") from None
