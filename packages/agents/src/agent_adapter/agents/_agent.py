"""The agent that a model drives."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from agent_adapter import (
    Executor,
    LLMResponse,
    Message,
    Registry,
    ToolContext,
    ToolSpec,
    run_tool_loop,
)
from agent_adapter.approval import ConfirmRule
from agent_adapter.authoring import (
    checks_types,
    require_amount,
    require_count,
    require_methods,
    to_jsonable,
)
from agent_adapter.errors import ConfigError, MissingDependency
from agent_adapter.exec import HandoffModel, ToolLoopResult, handoff
from agent_adapter.models import LLMPort, load_model
from agent_adapter.runtime import call_off_loop

from ._base import BaseAgent
from ._core import Callback, require_function, require_instructions
from ._delegate import MAX_DEPTH, Delegate
from ._job import Job, Outcome, changes
from ._notes import Notes
from ._progress import Conversation, progress_of
from ._prompt import Instructions, rendered, shown, start_of_recent
from ._setting import SETTING
from ._stepper import Stepper
from ._toolbox import Defaults, Tool, entries, resolved
from ._workflow import checked_agents

_CONCURRENCY = {"auto": None, "sequential": 1, "parallel": 64}


@checks_types
@dataclass(eq=False, repr=False)
class Agent(BaseAgent):
    """A model with instructions and tools, run by the tool loop.

    Examples:
        >>> import agent_adapter as aa
        >>> from agent_adapter.agents import Agent
        >>> model = aa.CallableModel(lambda request: "Hello!")  # or a name: "openai:gpt-5.4"
        >>> Agent("greeter", model=model, instructions="Be brief.").run_sync("Hi").output
        'Hello!'
    """

    _: KW_ONLY
    model: LLMPort | str
    """A port, or a name such as `openai:gpt-5.4`."""
    instructions: Instructions = ""
    """Text with `{state.key}`, or `{state.key?}` if it may be missing; or a function of `ctx`."""
    tools: Tool = ()
    """Functions, specs, registries, agents, and names in the executor's registry."""
    toolsets: Sequence[Callable[[ToolContext], Any]] = ()
    """Functions of `ctx` that give more tools, asked at each `run` and `resume`."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """`LLMRequest` fields, such as `temperature`."""
    max_steps: int = 25
    """The most model calls in one turn."""
    output_retries: int = 1
    """How often the model may correct an answer that does not fit `output_type`."""
    dispatch: Literal["auto", "sequential", "parallel"] = "auto"
    """Whether a reply's calls run one by one or at once. With "auto", only tools that are
    `parallel_safe` run at once.
    """
    tool_timeout: float | None = None
    """For the tools that have none of their own, like `tool_retries`."""
    tool_retries: int = 0
    """How many more attempts a failed call gets, for the tools that set none."""
    confirm: ConfirmRule | Iterable[str] = False
    """All tools, those named, or a rule; on top of each tool's own."""
    on_step: Callback | None = None
    """`on_step(reply, ctx)`, after each reply and before its calls."""
    history: bool | int = True
    """Whether the model sees earlier turns, or how many."""
    compression: Any = None
    """A `CompressionPolicy` for each request; the thread stays whole."""
    memory: Any = None
    """A memory, for the tools `remember`, `recall` and `forget`."""
    sub_agents: Sequence[BaseAgent] = ()
    """Those that it may transfer the turn to."""
    transfer_to_parent: bool = True
    """Whether it may hand the conversation back to the agent above it."""
    transfer_to_peers: bool = True
    """Whether it may hand the conversation to that agent's other sub-agents."""
    max_transfers: int = MAX_DEPTH
    """How many agents deep a transfer to one of `sub_agents`, or back, may be made."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check()
        self._port = load_model(self.model) if isinstance(self.model, str) else self.model
        confirm = self.confirm
        if not isinstance(confirm, bool) and not callable(confirm):
            if not isinstance(confirm, Iterable):
                raise ConfigError("confirm must be True, False, a list of tool names or a rule")
            confirm = frozenset([confirm] if isinstance(confirm, str) else confirm)
        self._defaults = Defaults(self.tool_timeout, self.tool_retries, confirm)
        self._entries = list(entries([self.tools, self._memory_tools()]))
        self._transfers: list[ToolSpec] = []
        self._known = Registry(
            self._defaults.on(tool) for tool, _ in self._entries if isinstance(tool, ToolSpec)
        )
        if self.sub_agents:
            self._connect(checked_agents("sub_agents", self.sub_agents))

    def _check(self) -> None:
        if not isinstance(self.model, str):
            require_methods("model", self.model, "generate")
        if self.model is None or isinstance(self.model, type):
            raise ConfigError("model must be a model port, or a name such as 'openai:gpt-5.4'")
        require_instructions("instructions", self.instructions)
        require_function("on_step", self.on_step)
        if not isinstance(self.toolsets, Sequence) or not all(map(callable, self.toolsets)):
            raise ConfigError("toolsets must be a list of functions of the context")
        if self.dispatch not in _CONCURRENCY:
            raise ConfigError(
                f"dispatch must be one of {list(_CONCURRENCY)}, got {self.dispatch!r}"
            )
        require_count("max_steps", self.max_steps)
        require_count("max_transfers", self.max_transfers)
        for name in ("output_retries", "tool_retries", "history"):
            if not isinstance(value := getattr(self, name), int) or value < 0:
                raise ConfigError(f"{name} must be a whole number, 0 or more, got {value!r}")
        if self.tool_timeout is not None:
            require_amount("tool_timeout", self.tool_timeout)

    def _memory_tools(self) -> list[ToolSpec]:
        if self.memory is None:
            return []
        try:
            from agent_adapter.memory import memory_tools
        except ModuleNotFoundError as error:
            raise MissingDependency.for_extra("memory", "Agent(memory=)") from error
        return memory_tools(self.memory)

    def _connect(self, members: Sequence[BaseAgent]) -> None:
        """Make the transfers down, back and sideways. Sub-agents stay as they are, for reuse."""
        inner = {agent: Delegate(agent) for agent in (*members, self)}
        ways = {
            agent: handoff(
                delegate,
                name=f"transfer_to_{agent.name}",
                description=f"Let {agent.name} take over and answer. {delegate.description}",
                max_depth=self.max_transfers,
            )
            for agent, delegate in inner.items()
        }
        self._transfers = self._known.add_many(ways[agent] for agent in members)
        inner[self].registry.add_many(self._transfers)
        for agent in members:
            if isinstance(agent, Agent):
                peers = [ways[peer] for peer in members if peer is not agent]
                back = [ways[self]] if agent.transfer_to_parent else []
                inner[agent].may_transfer(back + peers if agent.transfer_to_peers else back)

    def offered_tools(
        self, tools: Registry, executor: Executor | None, ctx: ToolContext | None
    ) -> Registry:
        """For subclasses: return the tools that the model gets.

        Args:
            tools: The agent's own tools.
            executor: The run's executor, or None outside a run.
            ctx: The run and the caller, or None outside a run.
        """
        return tools

    def known_tools(self) -> Registry:
        return self.offered_tools(self._known, None, None)

    async def tools_for(self, executor: Executor, ctx: ToolContext) -> Registry:
        given = list(self._entries)
        for toolset in self.toolsets:
            given += entries(await call_off_loop(toolset, ctx))
        specs = list(resolved(given, executor.registry))
        self._defaults.require_named(specs, self.name, may_vary=bool(self.toolsets))
        tools = Registry([*map(self._defaults.on, specs), *self._transfers])
        return self.offered_tools(tools, executor, ctx)

    async def _work(self, job: Job, notes: Notes) -> Outcome:
        before = to_jsonable(job.state)
        job.state.update(notes.get("state") or {})  # what calls that are now replayed had set
        tools = await self.tools_for(job.executor, job.ctx)
        tools.add_many(job.transfers)
        if "messages" not in job.progress:
            job.progress.update(notes.get("opening") or await self._opening(job, tools))
            notes.set("opening", dict(job.progress))
        conversation = Conversation(job, notes)

        async def on_reply(reply: LLMResponse) -> None:
            if self.on_step is not None:
                await call_off_loop(self.on_step, reply, job.ctx)
            notes.set("state", changes(before, job.state))

        # Work that failed after the model had answered must not ask it again.
        if "answer" in job.progress:
            return Outcome(job.progress["answer"], messages=conversation.turn)
        try:
            with notes.following("state", lambda: changes(before, job.state)):
                loop = await self._loop(job, tools, notes, conversation, on_reply)
        except Exception as error:
            if history := getattr(error, "history", ()):
                conversation.keep(history)
            raise
        notes.set("state", changes(before, job.state))
        conversation.keep(loop.messages)
        if loop.finish != "stop":
            return Outcome(None, loop.finish, conversation.turn, loop.pending, loop.in_doubt)
        shape, reply = self.output_form, loop.final
        # The answer of a transfer is text, which is checked against the type afterwards.
        answer = shape.unwrap(reply.parsed) if shape and reply.parsed is not None else reply.text
        job.progress["answer"] = answer
        return Outcome(answer, messages=conversation.turn, was_streamed=job.on_text is not None)

    async def _loop(
        self,
        job: Job,
        tools: Registry,
        notes: Notes,
        conversation: Conversation,
        on_reply: Callable[[LLMResponse], Any],
    ) -> ToolLoopResult:
        can_transfer = any("handoff" in tool.tags for tool in tools)
        stepping = (
            notes,
            self.output_form,
            self.output_retries,
            on_reply,
            conversation.steps_taken,
        )
        return await run_tool_loop(
            HandoffModel(self._port, tools) if can_transfer else self._port,
            tools,
            conversation.messages,
            max_steps=self.max_steps,
            executor=job.executor,
            ctx=job.ctx,
            concurrency=_CONCURRENCY[self.dispatch],
            stage=self.name,
            request_options=self.settings,
            compression=self.compression,
            on_text=job.on_text,
            on_event=job.on_event,
            around_model=lambda model: Stepper(model, *stepping),
            on_history=conversation.note if notes.is_top else None,
        )

    async def _opening(self, job: Job, tools: Registry) -> dict[str, Any]:
        """The first request's messages, and where this turn begins among them."""
        around, hidden = SETTING.get(), self.redact
        texts = [
            await rendered(instructions, job.ctx, hidden, self.name)
            for instructions in (*around.instructions, self.instructions)
        ]
        texts += [t.prompt_hint or "" for t in job.executor.visible_tools(job.ctx, registry=tools)]
        system = "\n\n".join(filter(None, texts))
        prefix = [Message(role="system", content=system)] if system else []
        seen = [len(prefix), start_of_recent(job.history, self.history), len(job.history)]
        prefix += job.history[seen[1] :]
        for who, said in job.earlier if self.history else ():
            label = f"[{who} answered]\n" if who else ""
            prefix.append(Message(role="user", content=label + shown(said, hidden)))
        asked = shown(job.input, hidden)
        skills = around.skills.prompt(asked, prefix) if around.skills else ""
        turn = [Message(role="user", content=skills)] if skills else []
        turn.append(Message(role="user", content=asked, parts=job.parts))
        return progress_of([*prefix, *turn], len(prefix), seen)
