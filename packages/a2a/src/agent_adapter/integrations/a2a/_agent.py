"""The agent: a task is one call, and its context is the run."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.tasks import TaskUpdater
from a2a.types import Message, Part, Task, TaskState, TaskStatus

from agent_adapter import Executor, Principal, Registry, ToolContext, ToolResult, ToolSpec
from agent_adapter.approval import (
    ApprovalDecision,
    ApprovalStore,
)
from agent_adapter.authoring import (
    checks_types,
    log_failure,
    require_count,
    require_methods,
    require_type,
)
from agent_adapter.errors import (
    AdapterError,
    ApprovalAlreadyDecided,
    ApprovalDenied,
    ApprovalNotFound,
    ApprovalPending,
    AuthError,
    ConfigError,
    Forbidden,
    RecoveryNeedsDecision,
    ToolArgsInvalid,
    Unavailable,
)
from agent_adapter.exec import default_executor
from agent_adapter.integrations.base import (
    ToolRunner,
    WaitingRoom,
    exportable,
    model_visible_error,
    served_result,
)
from agent_adapter.integrations.base.serving import RequestRefused
from agent_adapter.runtime import call_off_loop

from ._callers import Authorizer, principal_in
from ._card import TARGET
from ._messages import call_in, decision_in
from ._parts import data_part, parts_of

APPROVAL_ID = "agent-adapter/approval_id"
"""In a task's metadata, which only the server writes."""
_ANSWER_WITHIN_S = 3600.0
_MAX_ID_LENGTH = 200
_log = logging.getLogger("agent_adapter.a2a")


class ToolAgent(AgentExecutor):
    """Runs the `{"tool", "arguments"}` of a task's first message through the executor.

    A parked call leaves its task `input-required`, and any message to that task makes the call
    again. With `client_approval`, a message of `{"approve": true}` or false decides it first.
    A tool's question is answered with a message of `{"answer": ...}`.

    Args:
        registry: The tools.
        executor: Runs the calls; by default, the default executor.
        client_approval: Whether the client decides approvals, in place of the executor's port.
        authorize: Says which tools a caller sees, and which calls they may make.
        max_data_bytes: The largest data part of a message.
        approval_store: Where calls wait for that client's answer.

    Raises:
        ConfigError: `client_approval` has no `Executor`, or `approval_store` is given without it.
    """

    def __init__(
        self,
        registry: Registry,
        executor: ToolRunner | None = None,
        *,
        client_approval: bool = False,
        authorize: Authorizer | None = None,
        max_data_bytes: int = 262144,
        approval_store: ApprovalStore | None = None,
    ) -> None:
        self._registry = require_type("registry", registry, Registry)
        self._executor = require_methods("executor", executor, "run_spec")
        self._authorize = require_methods("authorize", authorize, "__call__")
        self._max_bytes = require_count("max_data_bytes", max_data_bytes)
        self.is_shared = False
        """Other workers can take its tasks over."""
        self._client_port = None
        if require_type("client_approval", client_approval, bool):
            if not isinstance(executor, Executor | None):
                raise ConfigError("client_approval needs an Executor, since it replaces its port")
            self._client_port = WaitingRoom(approval_store, _ANSWER_WITHIN_S)
        elif approval_store is not None:
            raise ConfigError(
                "approval_store is for client_approval=True; to park calls for a reviewer, "
                "give the executor approval=DeferredApproval(store)"
            )

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        task, message = context.current_task, context.message
        assert context.task_id and context.context_id and message is not None
        if task is None:
            status = TaskStatus(state=TaskState.TASK_STATE_SUBMITTED)
            new = Task(id=context.task_id, context_id=context.context_id, status=status)
            new.history.append(message)
            await event_queue.enqueue_event(new)
        elif task.status.state != TaskState.TASK_STATE_INPUT_REQUIRED:
            return  # another worker is running the call
        first, approval_id = (task.history[0], _approval_of(task)) if task else (message, "")
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        await updater.start_work()
        notes: list[Part] = []
        try:
            ctx = _context_of(context, updater)
            if approval_id:
                await self._take_answer(approval_id, message, ctx)
            result = await self._call(first, ctx)
            notes = [Part(text=result.edit_notice)] if result.edited is not None else []
            if result.exception is not None:
                raise result.exception
        except ApprovalPending as parked:
            await self._park(updater, parked)
        except Exception as error:
            if not isinstance(error, AdapterError):
                log_failure(_log, f"task {context.task_id}", error)
            is_refusal = isinstance(error, ApprovalDenied | Forbidden | RequestRefused)
            told = model_visible_error(error)
            parts = [Part(text=told["error"]["message"]), data_part(told), *notes]
            # The call has a past, which a new task would know nothing of.
            may_go_on = (isinstance(error, Unavailable) and task is not None) or (
                isinstance(error, RecoveryNeedsDecision) and bool(error.calls)
            )
            end = updater.reject if is_refusal else updater.failed
            await (updater.requires_input if may_go_on else end)(updater.new_agent_message(parts))
        else:
            await updater.add_artifact(parts_of(result.value), name=result.name, last_chunk=True)
            await updater.complete(updater.new_agent_message(notes) if notes else None)

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.task_id and context.context_id
        if context.current_task is not None:
            await self.give_up(context.current_task)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

    def _runner(self) -> ToolRunner:
        runner = default_executor() if self._executor is None else self._executor
        if not isinstance(runner, Executor):
            return runner
        port = None if self._client_port is None else self._client_port.port_for(runner)
        # A task that loses its worker is made again.
        return runner.derive(approval=port, records_undeclared=self.is_shared)

    async def visible(self, ctx: ToolContext) -> list[ToolSpec]:
        specs = exportable(self._registry, TARGET, self._executor, ctx)
        return [spec for spec in specs if await self._allows(ctx, spec, None)]

    async def _allows(
        self, ctx: ToolContext, spec: ToolSpec, arguments: Mapping[str, Any] | None
    ) -> bool:
        if self._authorize is None:
            return True
        try:
            caller = ctx.principal or Principal("")
            answer: bool = await call_off_loop(self._authorize, caller, spec, arguments)
            return answer is True
        except Exception as error:
            log_failure(_log, "authorize", error)
            if isinstance(error, AuthError):
                return False
            raise Unavailable(f"authorize failed with {type(error).__name__}: try again") from error

    async def _call(self, message: Message, ctx: ToolContext) -> ToolResult:
        name, arguments = call_in(message, self._max_bytes)
        spec = self._registry.get(name) if name in self._registry else None
        if spec is None or (spec.targets is not None and TARGET not in spec.targets):
            # Its error lists the tools, so it comes from those that the caller may see.
            spec = Registry(await self.visible(ctx)).get(name)
        if self._authorize is not None:
            is_allowed = await self._allows(ctx, spec, None)
            with suppress(ToolArgsInvalid):  # the executor refuses those, and records it
                is_allowed = is_allowed and await self._allows(ctx, spec, spec.bind(arguments).json)
            if not is_allowed:
                raise Forbidden(f"this caller may not make this call of tool {spec.name!r}")
        return await served_result(self._runner(), spec, arguments, ctx)

    async def _park(self, updater: TaskUpdater, parked: ApprovalPending) -> None:
        request = parked.request
        about: dict[str, Any] = {"approval_id": request.approval_id, "tool": request.tool}
        how = "once a reviewer has decided, send any message to this task"
        if request.question is not None:
            about |= {"question": request.question.text, "schema": request.question.answer_schema}
            how = f'it asks "{request.question.text}": send {{"answer": ...}} to this task'
        elif self._client_port is not None and not request.approvers:
            about |= {"arguments": request.shown_arguments, "hint": request.hint}
            how = 'send {"approve": true} or {"approve": false} to this task'
        parts = [Part(text=f"{parked}; {how}"), data_part(model_visible_error(parked) | about)]
        await updater.update_status(
            TaskState.TASK_STATE_INPUT_REQUIRED,
            updater.new_agent_message(parts),
            metadata={APPROVAL_ID: request.approval_id},
        )

    async def _take_answer(self, approval_id: str, message: Message, ctx: ToolContext) -> None:
        runner, decision = self._runner(), decision_in(message, self._max_bytes)
        if decision is None or not isinstance(runner, Executor) or runner.setup.deferred is None:
            return
        who = "a2a-client" + (f":{ctx.principal.id}" if ctx.principal else "")
        # An earlier answer stands, a lost request is made afresh, and a misfit is asked again.
        with suppress(ApprovalAlreadyDecided, ApprovalNotFound, ToolArgsInvalid):
            request = (await runner.setup.approvals.get(approval_id)).request
            is_an_approval = decision.answer is None and not request.approvers
            if request.question is not None or (self._client_port is not None and is_an_approval):
                await runner.decide(approval_id, decision, decided_by=who)

    async def give_up(self, task: Task) -> None:
        """Deny or withdraw the request of a cancelled task, so that its call never runs.

        Args:
            task: The task that was cancelled.
        """
        runner, approval_id = self._runner(), _approval_of(task)
        if not (approval_id and isinstance(runner, Executor)):
            return
        denial = ApprovalDecision(approved=False, reason="the caller cancelled the task")
        try:
            with suppress(ApprovalAlreadyDecided):
                await runner.decide(approval_id, denial)
            await runner.withdraw(approval_id, reason=denial.reason)
        except Exception as error:
            log_failure(_log, f"withdrawing approval {approval_id}", error)


def _approval_of(task: Task) -> str:
    return str(task.metadata[APPROVAL_ID]) if APPROVAL_ID in task.metadata else ""


def _context_of(context: RequestContext, ids: TaskUpdater) -> ToolContext:
    if len(ids.context_id) > _MAX_ID_LENGTH or not ids.context_id.isprintable():
        raise RequestRefused(f"contextId must be at most {_MAX_ID_LENGTH} printable characters")
    principal = principal_in(context.call_context)
    return ToolContext(ids.context_id, ids.task_id, thread_id=ids.context_id, principal=principal)


@checks_types
def a2a_executor(
    registry: Registry,
    *,
    executor: ToolRunner | None = None,
    client_approval: bool = False,
    authorize: Authorizer | None = None,
    max_data_bytes: int = 262144,
    approval_store: ApprovalStore | None = None,
) -> AgentExecutor:
    """A `ToolAgent`, for an A2A server that you build with the SDK.

    Args:
        registry: The tools.
        executor: Runs the calls; by default, the default executor.
        client_approval: Whether the client decides approvals, in place of the executor's port.
        authorize: Says which tools a caller sees, and which calls they may make.
        max_data_bytes: The largest data part of a message.
        approval_store: Where calls wait for that client's answer.
    """
    return ToolAgent(
        registry,
        executor,
        client_approval=client_approval,
        authorize=authorize,
        max_data_bytes=max_data_bytes,
        approval_store=approval_store,
    )
