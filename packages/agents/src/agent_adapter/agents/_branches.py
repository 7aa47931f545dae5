"""Agents that pick another agent."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass

from agent_adapter import Flow, ToolContext
from agent_adapter.authoring import checks_types
from agent_adapter.errors import ConfigError, ModelOutputInvalid
from agent_adapter.flow import Route
from agent_adapter.models import LLMPort
from agent_adapter.runtime import call_off_loop

from ._agent import Agent
from ._base import BaseAgent
from ._core import Callback, require_instructions
from ._flows import Updates, Work, ask, in_node, member
from ._prompt import Instructions, rendered
from ._setting import setting
from ._workflow import Workflow, checked_agents


@dataclass(eq=False, repr=False)
class _Branch(Workflow):
    @abstractmethod
    async def _pick(self, work: Work, ctx: ToolContext) -> BaseAgent | None: ...

    def _distinct(self, what: str, *agents: BaseAgent | None) -> Sequence[BaseAgent]:
        given = list({id(agent): agent for agent in agents if agent is not None}.values())
        first, *others = checked_agents(what, given)
        if (
            self.output_type is None
            and others
            and all(agent.output_type == first.output_type for agent in others)
        ):
            self.output_type = first.output_type
        return given

    def _compile(self, flow: Flow[Work]) -> Flow[Work]:
        async def choose(work: Work, ctx: ToolContext) -> Updates:
            agent = await self._pick(work, in_node(work, ctx))
            return {"route": "" if agent is None else agent.name}

        names = [agent.name for agent in self._members]
        flow.node("_choose", choose).route("_choose", Route(lambda work: work.route or [], names))
        for agent in self._members:
            flow.node(agent.name, member(agent))
        return flow.end("_choose", *names)


@checks_types
@dataclass(eq=False, repr=False)
class Conditional(_Branch):
    """Runs one agent or another, by a test of the input."""

    condition: Callback
    """A function of `(input, ctx)`, sync or async."""
    then: BaseAgent
    """Runs if the condition is true."""
    otherwise: BaseAgent | None = None
    """Runs if it is false. Without one, the input is the output."""

    def _checked_members(self) -> Sequence[BaseAgent]:
        if not callable(self.condition):
            raise ConfigError("condition must be a function of the input and the context")
        return self._distinct("then and otherwise", self.then, self.otherwise)

    async def _pick(self, work: Work, ctx: ToolContext) -> BaseAgent | None:
        holds = await call_off_loop(self.condition, self._typed_input(work.output), ctx)
        return self.then if holds else self.otherwise


@checks_types
@dataclass(eq=False, repr=False)
class Router(_Branch):
    """Lets a model pick the agent for the input, by its label and `description`."""

    routes: Sequence[BaseAgent] | Mapping[str, BaseAgent]
    """The agents by label. Those in a list are labelled by their names."""
    _: KW_ONLY
    model: LLMPort | str
    """The model that picks, or its name."""
    instructions: Instructions = ""
    """Advice for that model."""
    default: BaseAgent | None = None
    """Runs if the reply names no label, or several. Without one, that is `ModelOutputInvalid`."""

    def _checked_members(self) -> Sequence[BaseAgent]:
        routes = self.routes
        if not isinstance(routes, Mapping):
            routes = {agent.name: agent for agent in checked_agents("routes", routes)}
        self._routes = {str(label).strip().casefold(): agent for label, agent in routes.items()}
        if len(self._routes) != len(routes) or not routes or "" in self._routes:
            raise ConfigError(
                "routes needs labels that are not empty, and differ in more than case"
            )
        require_instructions("instructions", self.instructions)
        return self._distinct("routes", *self._routes.values(), self.default)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._chooser = Agent(
            f"{self.name[:41]}_route", model=self.model, instructions=self._task, redact=self.redact
        )

    async def _task(self, ctx: ToolContext) -> str:
        own = await rendered(self.instructions, ctx, self.redact, self.name)
        listed = (f"- {label}: {a.description or a.name}" for label, a in self._routes.items())
        task = "Pick who should handle the last message, and reply with that label alone."
        return "\n".join(filter(None, [own, task, *listed]))

    async def _pick(self, work: Work, ctx: ToolContext) -> BaseAgent:
        with setting(skills=None):
            reply = str(await ask(self._chooser, work, ctx)).casefold()
        named = set()
        for label in sorted(self._routes, key=len, reverse=True):  # "tech support", then "support"
            reply, found = re.subn(rf"(?<!\w){re.escape(label)}(?!\w)", " ", reply)
            if found:
                named.add(self._routes[label])
        if (agent := named.pop() if len(named) == 1 else self.default) is None:
            raise ModelOutputInvalid(
                f"the model of router {self.name!r} did not pick one of {list(self._routes)}: "
                "give the router a default=, or its agents clearer descriptions"
            )
        return agent
