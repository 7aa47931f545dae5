"""What every kind of agent does around its own work."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from agent_adapter import Executor, Hook, Message, Registry, ToolContext
from agent_adapter.authoring import require_type, to_jsonable, to_text
from agent_adapter.errors import ConfigError, ErrorInfo, ModelOutputInvalid
from agent_adapter.runtime import call_off_loop, use_context
from agent_adapter.tracing import EventType, emit, make_event

from ._errors import AgentInputInvalid
from ._job import Job, Outcome
from ._meter import Meter
from ._notes import Notes
from ._prompt import Instructions, shown
from ._screening import Guard, Screen
from ._setting import SETTING, setting
from ._skills import Skills
from ._store import ThreadStore
from ._stores import DefaultThreads
from ._types import Shape

Callback = Callable[[Any, ToolContext], Any]
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,47}")


@dataclass(eq=False, repr=False)
class AgentCore(ABC):
    name: str
    """What traces, transfers and the agent's tool call it."""
    _: KW_ONLY
    description: str = ""
    """Tells another agent or a router what it is for."""
    global_instructions: Instructions = ""
    """They come first, for this agent and for every agent inside it."""
    input_type: Any = None
    """A type that the input must fit."""
    output_type: Any = None
    """A type that the output must fit, such as a pydantic model."""
    output_key: str = ""
    """The key of the state that gets the output."""
    redact: Sequence[str] = ()
    """Fields of the input and the state that a prompt masks, besides the secret-named ones."""
    hooks: Sequence[Hook] = ()
    """On top of the executor's, here and in every agent inside."""
    before: Callback | None = None
    """`before(input, ctx)`; anything but None is the output, and the agent does not run."""
    after: Callback | None = None
    """`after(output, ctx)`; anything but None replaces the output."""
    input_guards: Sequence[Guard] = ()
    """Inspect the input before the agent runs."""
    output_guards: Sequence[Guard] = ()
    """Inspect the output before it is returned."""
    skills: Skills | None = None
    """Instructions that are added to a turn when they fit it."""
    threads: ThreadStore = field(default_factory=DefaultThreads)
    """By default, the executor's state store, or else this process's memory."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not _NAME.fullmatch(self.name):
            raise ConfigError(
                "an agent's name is a letter and up to 47 more letters, digits, _ or -, "
                f"got {self.name!r}"
            )
        for name in ("before", "after"):
            require_function(name, getattr(self, name))
        require_instructions("global_instructions", self.global_instructions)
        require_type("threads", self.threads, ThreadStore)
        if self.skills is not None:
            require_type("skills", self.skills, Skills)
        self.hooks = Executor(Registry(), hooks=self.hooks).hooks
        self.redact = (self.redact,) if isinstance(self.redact, str) else tuple(self.redact)
        self.input_form = None if self.input_type is None else Shape("input_type", self.input_type)
        is_text = self.output_type in (None, str)
        self.output_form = None if is_text else Shape("output_type", self.output_type)
        self._way_in = Screen(self.input_guards, "llm_request")
        self._way_out = Screen(self.output_guards, "llm_response")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @abstractmethod
    async def _work(self, job: Job, notes: Notes) -> Outcome:
        """Do the job, or go on with it. Its input is JSON that has passed the checks."""

    @abstractmethod
    async def tools_for(self, executor: Executor, ctx: ToolContext) -> Registry:
        """The tools that a parked call of this run may be of.

        Args:
            executor: Runs the calls.
            ctx: The run and the caller.
        """

    @abstractmethod
    def known_tools(self) -> Registry:
        """Those of them that are known without a run."""

    def inner_hooks(self) -> Sequence[Hook]:
        return self.hooks

    async def perform(self, job: Job, meter: Meter | None = None) -> Outcome:
        """Run one job under this agent's hooks, guards and callbacks. Workflows call it.

        Args:
            job: The input, the executor and the progress so far.
            meter: Counts the tokens of its model calls.
        """
        meter, around = meter or Meter(), SETTING.get()
        hooks = [hook for hook in self.hooks if hook not in job.executor.hooks]
        job.executor = job.executor.derive(hooks=[*hooks, meter])
        shared = [self.global_instructions] if self.global_instructions else []
        facts: dict[str, Any] = {"status": "cancelled"}
        try:
            with (
                use_context(job.ctx),
                setting(
                    executor=job.executor,
                    instructions=tuple(dict.fromkeys([*around.instructions, *shared])),
                    skills=self.skills or around.skills,
                ),
            ):
                outcome = await self._turn(job)
            facts = {"status": outcome.status}
            if outcome.status == "done":
                facts["text"] = shown(outcome.output, self.redact)
            return outcome
        except Exception as error:
            facts = {"status": "error", "error_kind": ErrorInfo.from_exception(error).kind}
            raise
        finally:
            if "input" in job.progress:
                facts["input"] = shown(job.progress["input"], self.redact)
            usage = meter.usage
            facts |= {"agent": self.name, "model_calls": meter.calls, "cached_calls": meter.cached}
            facts["tokens"] = usage.total_input_tokens + usage.output_tokens
            emit(job.ctx.sink, make_event(EventType.AGENT_RUN, job.ctx, **facts))

    async def _turn(self, job: Job) -> Outcome:
        notes, early = Notes(job.ctx, self.name, SETTING.get().journal, job.is_top), None
        job.progress.update(notes.get("admitted") or {})
        if "input" not in job.progress:
            given = self.as_json(self.input_form, self._typed_input(job.input))
            job.progress["input"] = await self._way_in.passed(given, job.ctx)
            typed = self._typed_input(job.progress["input"])
            if self.before is not None:
                early = await call_off_loop(self.before, typed, job.ctx)
            if early is None:
                notes.set("admitted", {"input": job.progress["input"]})
        job.input = job.progress["input"]
        outcome = await self._work(job, notes) if early is None else Outcome(early)
        if not outcome.messages:
            asked = Message(role="user", content=shown(job.input, self.redact), parts=job.parts)
            outcome.messages = (asked,)
        if outcome.status == "done":
            await self._conclude(job, outcome)
        return outcome

    async def _conclude(self, job: Job, outcome: Outcome) -> None:
        output = self.typed_output(outcome.output)
        first = self.as_json(self.output_form, output)
        if self.after is not None:
            replacement = await call_off_loop(self.after, output, job.ctx)
            output = output if replacement is None else self.typed_output(replacement)
        data = self.as_json(self.output_form, output)
        if (passed := await self._way_out.passed(data, job.ctx)) is not data:
            data, output = passed, self.typed_output(passed)
        if self.output_key:
            job.state[self.output_key] = data
        said = outcome.messages
        if said[-1].role != "assistant" or data != first:
            kept = said[:-1] if said[-1].role == "assistant" else said
            outcome.messages = (*kept, Message(role="assistant", content=to_text(data)))
        outcome.output = output

    def _typed_input(self, value: Any) -> Any:
        try:
            return value if self.input_form is None else self.input_form.check(value)
        except ValueError as faults:
            message = f"the input of agent {self.name!r} does not fit its input_type: {faults}"
            raise AgentInputInvalid(message) from None

    def typed_output(self, value: Any) -> Any:
        """Return a value as the agent's `output_type`.

        Args:
            value: What the agent came to.

        Raises:
            ModelOutputInvalid: It does not fit that type.
        """
        try:
            return value if self.output_form is None else self.output_form.check(value)
        except ValueError as faults:
            message = f"the output of agent {self.name!r} does not fit its output_type: {faults}"
            raise ModelOutputInvalid(message) from None

    @staticmethod
    def as_json(shape: Shape | None, value: Any) -> Any:
        """Return an input or an output as JSON data.

        Args:
            shape: Its declared type, if it has one.
            value: The input or the output.
        """
        return to_jsonable(value) if shape is None else shape.as_json(value)


def require_function(name: str, value: object) -> None:
    if value is not None and not callable(value):
        raise ConfigError(f"{name} must be a function, got {type(value).__name__}")


def require_instructions(name: str, value: object) -> None:
    if not isinstance(value, str) and not callable(value):
        raise ConfigError(f"{name} must be text or a function of the context")
