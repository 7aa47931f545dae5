"""The kinds of agent that an eval can run."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Protocol, runtime_checkable

from pydantic import BaseModel

from agent_adapter import Executor, Flow, FlowRunner, Message, Registry, ToolContext, run_tool_loop
from agent_adapter.authoring import checks_types, require_type, to_text
from agent_adapter.chat import ChatMessage, ChatSession, reply_pieces
from agent_adapter.errors import ConfigError
from agent_adapter.models import LLMPort, OutputSchema
from agent_adapter.runtime import call_off_loop

from ._cases import EvalCase, name_of

_WAITING = "it stopped to wait for an approval"


@dataclass(frozen=True, slots=True)
class Outcome:
    """What a target came to."""

    output: Any
    """Its answer."""
    unfinished: str = ""
    """Why it did not finish, if so. The case then fails with that reason."""


@runtime_checkable
class Target(Protocol):
    """Runs cases; a `name` attribute names its reports."""

    async def run_case(self, case: EvalCase, ctx: ToolContext, executor: Executor, /) -> Any:
        """The output, or an `Outcome`. Calls that use `ctx` count towards the case.

        Args:
            case: The case to run.
            ctx: The run and the caller.
            executor: Runs the calls.
        """


def _parameters(fn: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(fn).parameters
    except ValueError:  # a built-in
        return {}


class CallableTarget:
    """A function as the target of an eval.

    Args:
        fn: Gets a case's input; sync or async. With a parameter `ctx`, it gets the context too.
        name: What the report calls it.

    Raises:
        ConfigError: `fn` cannot be called.
    """

    def __init__(self, fn: Callable[..., Any], *, name: str = "") -> None:
        if not callable(fn):
            raise ConfigError(
                f"an eval's target is a function or an agent, got {type(fn).__name__}"
            )
        self._fn, self.name = fn, name or name_of(fn)
        self.is_opaque = "ctx" not in _parameters(fn)
        """It may make calls that the eval cannot see."""

    async def run_case(self, case: EvalCase, ctx: ToolContext, executor: Executor, /) -> Any:
        fn = self._fn if self.is_opaque else partial(self._fn, ctx=ctx)
        return await call_off_loop(fn, copy.deepcopy(case.input))


class ChatTarget:
    """A chat agent; each case is the first turn of a new conversation.

    Args:
        agent: A function of `(message, session)`.
        name: What the report calls it.
    """

    is_opaque = True

    def __init__(self, agent: Callable[..., Any], *, name: str = "") -> None:
        self._agent, self.name = agent, name or name_of(agent)

    async def run_case(self, case: EvalCase, ctx: ToolContext, executor: Executor, /) -> str:
        session = ChatSession(ctx.thread_id, (), {}, executor, ctx.run_id)
        pieces = reply_pieces(self._agent, ChatMessage(to_text(case.input)), session)
        return "".join([piece async for piece in pieces])


@checks_types
@dataclass(frozen=True)
class ToolLoopTarget:
    """The tool loop on `registry`. The output is the answer; with a schema, its JSON."""

    model: LLMPort
    """The loop's model."""
    registry: Registry
    """Its tools."""
    _: KW_ONLY
    system: str = ""
    """Its instructions."""
    max_steps: int = 8
    """The most model calls for one case."""
    output_schema: OutputSchema | None = None
    """The JSON Schema that the answer must match."""
    name: str = "tool_loop"
    """What the report calls it."""

    def __post_init__(self) -> None:
        require_type("registry", self.registry, Registry)

    async def run_case(self, case: EvalCase, ctx: ToolContext, executor: Executor, /) -> Outcome:
        messages = [Message(role="system", content=self.system)] * bool(self.system)
        result = await run_tool_loop(
            self.model,
            self.registry,
            [*messages, Message(role="user", content=to_text(case.input))],
            max_steps=self.max_steps,
            executor=executor,
            ctx=ctx,
            output_schema=self.output_schema,
        )
        why = {"stop": "", "pending": _WAITING, "max_steps": f"no answer in {self.max_steps} steps"}
        output = result.final.text if self.output_schema is None else result.final.parsed
        return Outcome(output, why[result.finish])


@checks_types
class FlowTarget:
    """A flow as the target of an eval.

    Args:
        flow: What to run.
        initial_state: Makes the first state from a case.
        output: Takes the answer from the last state; by default, that state is the answer.
        model: What `node_model` gives to nodes.
        name: What the report calls it.
    """

    def __init__(
        self,
        flow: Flow[Any],
        *,
        initial_state: Callable[[EvalCase], BaseModel | Mapping[str, Any]],
        output: Callable[[Any], Any] | None = None,
        model: LLMPort | None = None,
        name: str = "",
    ) -> None:
        self._flow, self._initial_state, self._output = flow, initial_state, output
        self._model, self.name = model, name or flow.name

    async def run_case(self, case: EvalCase, ctx: ToolContext, executor: Executor, /) -> Outcome:
        runner = FlowRunner(executor, model=self._model)
        result = await runner.run(self._flow, self._initial_state(case), ctx=ctx)
        if result.status != "done":
            return Outcome(None, _WAITING if result.status == "paused" else "the flow was denied")
        return Outcome(result.state if self._output is None else self._output(result.state))


class _AgentTarget:
    def __init__(self, agent: Any) -> None:
        self._agent, self.name = agent, name_of(agent)

    async def run_case(self, case: EvalCase, ctx: ToolContext, executor: Executor, /) -> Outcome:
        result = await self._agent.run(copy.deepcopy(case.input), executor=executor, ctx=ctx)
        why = {"pending": _WAITING, "max_steps": "no answer within the agent's max_steps"}
        return Outcome(result.output, why.get(getattr(result, "status", ""), ""))


def as_target(target: object) -> Target:
    """A `Target`, an `Agent`, a chat agent of `(message, session)` or a function, as a target.

    Args:
        target: What to measure.
    """
    if isinstance(target, Target):
        return target
    if callable(run := getattr(target, "run", None)) and {"executor", "ctx"} <= {*_parameters(run)}:
        return _AgentTarget(target)
    given = _parameters(target).values() if callable(target) else ()
    positional = (p for p in given if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD))
    is_chat = sum(p.default is p.empty and p.name != "ctx" for p in positional) == 2
    kind: Callable[[Any], Target] = ChatTarget if is_chat else CallableTarget
    return kind(target)
