"""Agents in a row, side by side and in a loop, and an agent that is a function."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any

from agent_adapter import Flow, ToolContext
from agent_adapter.authoring import checks_types, require_count, to_jsonable
from agent_adapter.errors import ConfigError
from agent_adapter.flow import Join, Route
from agent_adapter.runtime import call_off_loop, use_context

from ._base import BaseAgent
from ._core import Callback, require_function
from ._flows import Node, Updates, Work, ask, in_node, member
from ._job import changes
from ._workflow import Workflow, checked_agents

_EXIT = "_exit_loop"


@checks_types
@dataclass(eq=False, repr=False)
class Sequential(Workflow):
    """Each agent gets the output of the one before; the last one's is the output."""

    agents: Sequence[BaseAgent]
    """The agents, in the order in which they run."""

    def _checked_members(self) -> Sequence[BaseAgent]:
        last = checked_agents("agents", self.agents)[-1]
        self.output_type = last.output_type if self.output_type is None else self.output_type
        return self.agents

    def _compile(self, flow: Flow[Work]) -> Flow[Work]:
        for agent in self.agents:
            flow.node(agent.name, member(agent))
        for first, second in pairwise(self.agents):
            flow.edge(first.name, second.name)
        return flow.end(self.agents[-1].name)


@checks_types
@dataclass(eq=False, repr=False)
class Parallel(Workflow):
    """All the agents get the input at once; the output has each one's under its name."""

    agents: Sequence[BaseAgent]
    """The agents, each with a name of its own."""

    def _checked_members(self) -> Sequence[BaseAgent]:
        return checked_agents("agents", self.agents)

    def _compile(self, flow: Flow[Work]) -> Flow[Work]:
        names = [agent.name for agent in self.agents]

        async def fork(work: Work) -> None:
            """A flow has one start."""

        async def join(work: Work) -> Updates:
            return {"output": dict(work.answers[-len(names) :])}

        flow.node("_fork", fork)
        for agent in self.agents:
            flow.node(agent.name, member(agent)).edge("_fork", agent.name)
        return flow.node("_join", Join(names, join)).end("_join")


def exit_loop(ctx: ToolContext) -> str:
    """End the loop that you are in. Call it when the work is good enough, and then answer.

    Args:
        ctx: The context of the call.
    """
    if isinstance(ctx.state, dict):
        ctx.state[_EXIT] = True
    return "The loop ends after your answer."


@checks_types
@dataclass(eq=False, repr=False)
class Loop(Workflow):
    """The agents in a row, again and again; the output is the last answer.

    It ends after `max_iterations` rounds, after a round for which `until(output, ctx)` is true,
    or after an agent that called the tool `exit_loop`.
    """

    agents: Sequence[BaseAgent]
    """The agents of one round, in order."""
    _: KW_ONLY
    until: Callback | None = None
    """A function of `(output, ctx)` that says whether to stop after a round."""
    max_iterations: int = 10
    """The most rounds."""

    def _checked_members(self) -> Sequence[BaseAgent]:
        require_function("until", self.until)
        require_count("max_iterations", self.max_iterations)
        return checked_agents("agents", self.agents)

    def _most_steps(self) -> int:
        return self.max_iterations * len(self.agents) + 1

    def _compile(self, flow: Flow[Work]) -> Flow[Work]:
        names = [agent.name for agent in self.agents]
        for agent, following in zip(self.agents, [*names[1:], names[0]], strict=True):
            flow.node(agent.name, self._node(agent, following)).end(agent.name)
            flow.route(agent.name, Route(lambda work: work.route or [], [following]))
        return flow

    def _node(self, agent: BaseAgent, following: str) -> Node:
        async def node(work: Work, ctx: ToolContext) -> Updates:
            own = in_node(work, ctx)
            output, is_last = await ask(agent, work, own), agent is self.agents[-1]
            rounds = work.rounds + is_last
            ends = own.state.get(_EXIT) or rounds == self.max_iterations
            if is_last and not ends and self.until is not None:
                ends = await call_off_loop(self.until, agent.typed_output(output), own)
            state = changes(work.state, own.state)
            state.pop(_EXIT, None)  # it ends only the nearest loop
            updates = {"output": output, "state": state, "answers": [[agent.name, output]]}
            return updates | {"rounds": rounds, "route": "" if ends else following}

        return node


@checks_types
@dataclass(eq=False, repr=False)
class Custom(Workflow):
    """An agent that is `function(input, ctx)`, sync or async.

    It is a flow's node, so after a pause it starts over, and the calls and agents that it had
    finished are replayed. Reach the tools through `current_executor()`.
    """

    function: Callback
    """Gets `(input, ctx)`, and returns the output."""

    def _checked_members(self) -> Sequence[BaseAgent]:
        if not callable(self.function):
            raise ConfigError("a custom agent is a function of the input and the context")
        return ()

    def _compile(self, flow: Flow[Work]) -> Flow[Work]:
        async def node(work: Work, ctx: ToolContext) -> Updates:
            with use_context(own := in_node(work, ctx)):
                output: Any = await call_off_loop(
                    self.function, self._typed_input(work.output), own
                )
            if self.output_form is not None and output is not None:
                output = self.output_form.as_json(self.typed_output(output))
            return {"output": to_jsonable(output), "state": changes(work.state, own.state)}

        return flow.node(self.name, node).end(self.name)
