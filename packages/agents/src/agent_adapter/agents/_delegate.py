"""An agent behind `agent_tool` or `handoff`."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from dataclasses import replace

from agent_adapter import Hook, Registry, ToolResult, ToolSpec
from agent_adapter.authoring import to_text
from agent_adapter.errors import AdapterError, ApprovalPending, RecoveryNeedsDecision, ToolError
from agent_adapter.exec import Delegation, ResumableAgent
from agent_adapter.hooks import ToolInvocation

from ._core import AgentCore
from ._errors import AgentInputInvalid
from ._job import Job
from ._setting import setting

MAX_DEPTH = 5


class _Effects(Hook):
    """The tools, other than reads, whose calls have succeeded."""

    blocking = False

    def __init__(self) -> None:
        self._tools: dict[str, None] = {}

    def on_tool_end(self, inv: ToolInvocation, result: ToolResult, /) -> None:
        if result.ok and inv.spec.effects != "read" and inv.spec.inner is None:
            self._tools[result.name] = None

    def tell(self, error: AdapterError) -> None:
        """A model that hears only of the failure would ask for all of the work again."""
        if self._tools and not isinstance(error, ApprovalPending | RecoveryNeedsDecision):
            done = f"before that, the agent's calls of {', '.join(self._tools)} had their effects"
            error.args = (f"{error}; {done}",)


class Delegate(ResumableAgent):
    def __init__(self, agent: AgentCore) -> None:
        self._agent = agent
        self._transfers: tuple[ToolSpec, ...] = ()
        self.registry = Registry(agent.known_tools())
        self.hooks = agent.inner_hooks()

    @property
    def description(self) -> str:
        agent = self._agent
        about = agent.description or f"Give a task to the agent {agent.name}."
        if agent.input_form is None:
            return about
        return (
            f"{about}\nThe task is JSON with this schema: {to_text(agent.input_form.json_schema)}"
        )

    def may_transfer(self, ways: Iterable[ToolSpec]) -> None:
        self._transfers = tuple(way for way in ways if way.name not in self.registry)
        self.registry.add_many(self._transfers)

    async def answer(self, call: Delegation, /) -> str:
        agent, ctx, effects = self._agent, call.ctx, _Effects()
        job = Job(
            input=call.task,
            executor=call.executor.derive(hooks=[effects]),
            ctx=ctx if isinstance(ctx.state, dict) else replace(ctx, state=dict(ctx.state)),
            history=call.conversation,
            transfers=self._transfers,
            progress=copy.deepcopy(call.progress or {}),
        )
        try:
            with setting(skills=None):
                outcome = await agent.perform(job)
        except AgentInputInvalid as error:
            raise ToolError(str(error)) from error
        except AdapterError as error:
            effects.tell(error)
            await call.save(job.progress)
            raise
        if outcome.status != "done":
            await call.save(job.progress, (*outcome.pending, *outcome.in_doubt))
        try:
            return to_text(agent.as_json(agent.output_form, outcome.answer(agent.name)))
        except ToolError as error:
            effects.tell(error)
            raise
