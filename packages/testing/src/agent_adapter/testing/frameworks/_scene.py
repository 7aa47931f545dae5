"""What a framework's driver is asked to do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from agent_adapter import Executor, Registry, ToolContext, govern
from agent_adapter.approval import ApprovalPort

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Scene:
    """One conversation, for the framework's own agent loop and model client to hold."""

    registry: Registry
    """The tools."""
    executor: Executor
    """Runs its calls."""
    url: str
    """The scripted server, for an Anthropic or Gemini client."""
    ctx: ToolContext | None = None
    """Already the current context. Pass it as `ctx=` only if the framework's threads lose that."""
    gate: ApprovalPort | None = None
    """If set, connect the framework's approval gate to it, and go on after each pause.
    Let `ApprovalPending` propagate."""
    misuse: Literal["forge", "repeat"] | None = None
    """`forge`: approve with the framework's own means alone. `repeat`: once `gate` has approved,
    resume the framework from that same state twice."""
    metered: bool = False
    """Install the bridge that records the model's usage; its error may propagate."""
    cached: bool = False
    """Turn on the framework's own cache of tool results, if it has one."""
    streamed: bool = False
    """Have the model's replies streamed, if the framework can."""
    governs: Literal["tools", "agent"] | None = None
    """What goes through `govern`. The methods `tools` and `agent` see to that."""
    governor: Executor | None = None
    """What governs them, if that is not `executor`."""
    own_tools: Sequence[Any] = ()
    """The framework's own tools, which the agent then has."""
    model: str = "gpt-4o-mini"
    """The model's name."""
    api_key: str = "scripted-key"
    """The key to give the framework's model client."""
    prompt: str = "Please help."
    """What the user says."""

    @property
    def openai_url(self) -> str:
        """The scripted server, for an OpenAI client."""
        return f"{self.url}/v1"

    def tools(self, export: Callable[..., Sequence[Any]], **options: Any) -> list[Any]:
        """The agent's tools: the scene's own, and `export(registry, executor=, **options)`.

        Args:
            export: The integration's function for a registry.
            **options: Its further keywords.
        """
        tools = [*self.own_tools, *export(self.registry, executor=self.executor, **options)]
        return govern(tools, self.governor or self.executor) if self.governs == "tools" else tools

    def agent(self, agent: T) -> T:
        """`agent`, governed if the scene says so.

        Args:
            agent: The framework's agent.
        """
        return govern(agent, self.governor or self.executor) if self.governs == "agent" else agent
