"""An agent whose work is a flow of other agents."""

from __future__ import annotations

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from agent_adapter import Executor, Flow, FlowRunner, Hook, Message, Registry, ToolContext, ToolSpec
from agent_adapter.authoring import to_jsonable
from agent_adapter.errors import (
    AdapterError,
    ApprovalDenied,
    ApprovalPending,
    ConfigError,
    FlowError,
    RecoveryNeedsDecision,
)
from agent_adapter.flow import FlowResult
from agent_adapter.runtime import new_id

from ._base import BaseAgent
from ._flows import Work
from ._job import Job, Outcome, changes
from ._notes import Notes
from ._thread import dumped, loaded

# No secret: the checkpoint lies in the thread or the approval store, and is as safe as those are.
_SEAL = b"agent_adapter.agents"


@dataclass(eq=False, repr=False)
class Workflow(BaseAgent):
    def __post_init__(self) -> None:
        self._members = tuple(self._checked_members())
        super().__post_init__()
        # The thread's copy of the input reaches the members as history.
        self.redact = (*self.redact, *(name for agent in self._members for name in agent.redact))
        self._flow = self._compile(Flow(self.name, state=Work, description=self.description))
        self._flow.graph()

    @abstractmethod
    def _checked_members(self) -> Sequence[BaseAgent]: ...

    @abstractmethod
    def _compile(self, flow: Flow[Work]) -> Flow[Work]: ...

    def _most_steps(self) -> int:
        return len(self._members) + 3

    def to_mermaid(self) -> str:
        """Its flow as a Mermaid flowchart."""
        return self._flow.to_mermaid()

    def known_tools(self) -> Registry:
        return _merged([agent.known_tools() for agent in self._members])

    async def tools_for(self, executor: Executor, ctx: ToolContext) -> Registry:
        own = [await agent.tools_for(executor, ctx) for agent in self._members]
        return _merged(own) if own else executor.registry

    def inner_hooks(self) -> Sequence[Hook]:
        return [*self.hooks, *(hook for agent in self._members for hook in agent.inner_hooks())]

    async def _work(self, job: Job, notes: Notes) -> Outcome:
        runner = FlowRunner(job.executor, max_steps=self._most_steps())
        before = to_jsonable(job.state)
        try:
            result = await self._drive(runner, job, notes)
        except ApprovalPending as parked:  # inside a node, whose own run keeps this flow
            return Outcome(status="pending", pending=parked.requests)
        except RecoveryNeedsDecision as doubt:
            return Outcome(status="pending", in_doubt=tuple(doubt.calls))
        except FlowError as error:
            if isinstance(cause := error.__cause__, AdapterError):
                raise cause from cause.__cause__
            raise
        if result.status == "denied":
            raise ApprovalDenied(f"a call of agent {result.denied_at!r} was denied", tool=self.name)
        if (checkpoint := result.checkpoint) is not None:
            job.progress["checkpoint"] = _sealer().dump_checkpoint(self._flow, checkpoint)
            return Outcome(status="pending", pending=checkpoint.waiting)
        job.state.update(changes(before, result.state.state))
        return Outcome(result.state.output)

    async def _drive(self, runner: FlowRunner, job: Job, notes: Notes) -> FlowResult[Work]:
        if (saved := job.progress.get("checkpoint")) is not None:
            checkpoint = _sealer().load_checkpoint(self._flow, saved)
            # Whoever keeps the progress says whether it is used up; after an error it is not.
            again = replace(checkpoint, resume_data={**checkpoint.resume_data, "id": new_id()})
            return await runner.resume(self._flow, again, ctx=job.ctx)
        attached = [Message(role="user", content="Attached:", parts=job.parts)] if job.parts else []
        key = ""
        if notes.is_top:  # any other is inside a call or a node, which gives its calls their ids
            notes.set("start", notes.get("start") or [new_id(), dumped(attached)])
            key, attached = notes.get("start")[0], list(loaded(notes.get("start")[1]))
        # Not validated, since that would take each round of a loop through all earlier answers.
        start = Work.model_construct(
            input=job.earlier[0][1] if job.earlier else job.input,
            output=job.input,
            answers=[*job.earlier[1:], ["", job.input]] if job.earlier else [],
            state=to_jsonable(job.state),
            history=job.history + tuple(attached),
        )
        return await runner.run(self._flow, start, job.ctx, key=key)


@cache
def _sealer() -> FlowRunner:
    """Not the runner itself: with a key, that would keep the flow in its executor's state store."""
    return FlowRunner(Executor(Registry()), checkpoint_key=_SEAL)


def checked_agents(setting: str, agents: Sequence[BaseAgent]) -> Sequence[BaseAgent]:
    if not isinstance(agents, Sequence) or not agents:
        raise ConfigError(f"{setting} must be a list of at least one agent")
    for agent in agents:
        if not isinstance(agent, BaseAgent):
            raise ConfigError(
                f"{setting} must hold agents, got {type(agent).__name__}: "
                "make one of a function with Custom(name, function)"
            )
    if twice := [name for name, n in Counter(agent.name for agent in agents).items() if n > 1]:
        raise ConfigError(
            f"{setting} has two agents named {twice[0]!r}: use dataclasses.replace(agent, name=...)"
        )
    return agents


def _merged(registries: Sequence[Registry]) -> Registry:
    """Without the names that stand for different tools, since either could be the wrong one."""
    by_name: dict[str, list[ToolSpec]] = {}
    for registry in registries:
        for spec in registry:
            by_name.setdefault(spec.name, []).append(spec)
    return Registry(
        first
        for first, *others in by_name.values()
        if all((other.func, other.fixed) == (first.func, first.fixed) for other in others)
    )
