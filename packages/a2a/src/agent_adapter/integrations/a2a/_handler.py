"""The SDK's request handler, set up for a `ToolAgent`."""

from __future__ import annotations

from typing import Any

from a2a.server.agent_execution import RequestContext, SimpleRequestContextBuilder
from a2a.server.context import ServerCallContext
from a2a.server.id_generator import IDGenerator, IDGeneratorContext
from a2a.server.request_handlers import DefaultRequestHandlerV2
from a2a.server.routes.common import DefaultServerCallContextBuilder
from a2a.server.tasks import TaskStore
from a2a.types import AgentCard, CancelTaskRequest, Task
from starlette.requests import Request

from agent_adapter.runtime import new_run_id

from ._agent import ToolAgent
from ._callers import PRINCIPAL_STATE, SdkUser
from ._task_store import BoundedTaskStore, DiscreetStore

# After this a parked task lives only in the store, and holds no queues.
_RELEASE_AFTER_S = 30.0


class Handler(DefaultRequestHandlerV2):
    def __init__(self, agent: ToolAgent, store: Any, card: AgentCard) -> None:
        super().__init__(
            agent,
            DiscreetStore(store) if isinstance(store, TaskStore) else store,
            card,
            request_context_builder=_Admitting(store),
            interrupted_task_timeout=_RELEASE_AFTER_S,
        )
        self._agent = agent

    async def on_cancel_task(
        self, params: CancelTaskRequest, context: ServerCallContext
    ) -> Task | None:
        # The SDK tells the agent only about a task that this worker still holds.
        task: Task | None = await super().on_cancel_task(params, context)
        if task is not None:
            await self._agent.give_up(task)
        return task


class _RunIds(IDGenerator):
    """A context is a run, and the state of a run with such an id expires."""

    def generate(self, context: IDGeneratorContext) -> str:
        return new_run_id()


class _Admitting(SimpleRequestContextBuilder):
    """The SDK stores a task while its call starts, which is too late to refuse it."""

    def __init__(self, store: object) -> None:
        super().__init__(context_id_generator=_RunIds())
        self._bounded = store if isinstance(store, BoundedTaskStore) else None

    async def build(self, *args: Any, **options: Any) -> RequestContext:
        request = await super().build(*args, **options)
        if self._bounded is not None and request.task_id:
            await self._bounded.reserve(request.task_id, request.call_context)
        return request


class CallContexts(DefaultServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        context = super().build(request)
        context.state[PRINCIPAL_STATE] = request.scope[PRINCIPAL_STATE]
        return context

    def build_user(self, request: Request) -> SdkUser:
        return SdkUser(request.scope[PRINCIPAL_STATE])
