"""Agents as the tools of other agents."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from agent_adapter._argument_types import checks_types
from agent_adapter._checks import require_count, require_methods, require_type
from agent_adapter._context import ToolContext
from agent_adapter._messages import Message
from agent_adapter._tools._build import build_spec
from agent_adapter._tools._inner import InnerCalls
from agent_adapter._tools._registry import Registry
from agent_adapter.errors import (
    AdapterError,
    AgentDepthExceeded,
    ApprovalPending,
    RecoveryNeedsDecision,
    ToolDefinitionError,
    ToolError,
)
from agent_adapter.runtime._threads import call_off_loop

from .._call.call import AGENT_KIND
from .._executor import Executor
from .._loop.current import CONVERSATION
from .._loop.handoff import HANDOFF_TAG
from .._loop.loop import ToolLoopResult, run_tool_loop
from .delegation import Delegation, ResumableAgent
from .frames import Frame

if TYPE_CHECKING:
    from agent_adapter._tools._spec import ConfirmRule, ToolSpec
    from agent_adapter.models import LLMPort

TaskAgent = (
    Callable[[str], Awaitable[Any] | Any] | Callable[[str, ToolContext], Awaitable[Any] | Any]
)
_depth: ContextVar[int] = ContextVar("agent_adapter.agent_depth", default=0)


@checks_types
@dataclass(frozen=True, slots=True)
class LoopAgent:
    """An agent that is a tool loop: a model, the tools that it may use, and its instructions."""

    model: LLMPort
    """The agent's model."""
    registry: Registry
    """The tools that it may use."""
    instructions: str = ""
    """Its system prompt."""
    max_steps: int = 8
    """The most model calls for one task."""
    request_options: Mapping[str, Any] | None = None
    """Further fields of each `LLMRequest`, such as `temperature`."""

    def __post_init__(self) -> None:
        require_methods("model", self.model, "generate")
        require_type("registry", self.registry, Registry)
        require_count("max_steps", self.max_steps)


def agent_depth() -> int:
    """How many agent tools are running around the current call."""
    return _depth.get()


@checks_types
def agent_tool(
    agent: LoopAgent | ResumableAgent | TaskAgent,
    *,
    name: str,
    description: str,
    executor: Executor | None = None,
    max_depth: int = 3,
    timeout: float | None = None,
    confirm: ConfirmRule = False,
    tags: Iterable[str] = (),
) -> ToolSpec:
    """Make a tool that gives an agent a task, inside the calling run and under its limits.

    When one of the agent's calls parks, so does this call. It later goes on from where the agent
    stopped.

    Args:
        agent: A `LoopAgent`, a `ResumableAgent`, or a function of the task (and the context).
        name: The tool's name.
        description: What the calling model reads.
        executor: Runs the agent's calls; by default, the one that called the tool.
        max_depth: How deeply agents may call agents.
        timeout: How many seconds one task may take.
        confirm: Whether handing it a task needs approval.
        tags: The tool's tags.

    Raises:
        ToolDefinitionError: `agent` is none of those.
    """
    if not isinstance(agent, LoopAgent | ResumableAgent) and not callable(agent):
        got = type(agent).__name__
        raise ToolDefinitionError(f"agent {name!r} must be a LoopAgent or a function, got {got}")
    require_count("max_depth", max_depth)
    if executor is not None:
        require_type("executor", executor, Executor)
    tags = frozenset([tags] if isinstance(tags, str) else tags)

    async def delegate(task: str, ctx: ToolContext) -> Any:
        """Run the agent.

        Args:
            task: What the agent should do, with everything that it needs to know.
        """
        if _depth.get() >= max_depth:
            message = f"agent {name!r} cannot be called more than {max_depth} agents deep"
            raise AgentDepthExceeded(message, tool=name, limit="max_depth")
        token = _depth.set(_depth.get() + 1)
        try:
            if isinstance(agent, LoopAgent | ResumableAgent):
                return await _run_loop(agent, name, task, ctx, executor, HANDOFF_TAG in tags)
            return await call_off_loop(agent, *(task, ctx)[: _arity(agent)])
        finally:
            _depth.reset(token)

    inner = InnerCalls()
    if isinstance(agent, LoopAgent | ResumableAgent):
        hooks = tuple(agent.hooks) if isinstance(agent, ResumableAgent) else ()
        inner = InnerCalls(tools=agent.registry, executor=executor, hooks=hooks)
    return build_spec(
        delegate,
        name=name,
        description=description,
        kind=AGENT_KIND,
        timeout=timeout,
        confirm=confirm,
        tags=tags,
        inner=inner,
    )


@checks_types
def handoff(
    to: LoopAgent | ResumableAgent | TaskAgent,
    *,
    name: str,
    description: str,
    executor: Executor | None = None,
    max_depth: int = 3,
    timeout: float | None = None,
) -> ToolSpec:
    """An agent tool whose answer, under a `HandoffModel`, is the loop's answer.

    A `LoopAgent` also gets what the user and the assistant have said so far.

    Args:
        to: The agent that takes the conversation over.
        name: The tool's name.
        description: What the calling model reads.
        executor: Runs the agent's calls; by default, the one that called the tool.
        max_depth: How deeply agents may call agents.
        timeout: How many seconds the agent may take.
    """
    return agent_tool(
        to,
        name=name,
        description=description,
        executor=executor,
        max_depth=max_depth,
        timeout=timeout,
        tags=[HANDOFF_TAG],
    )


def _arity(agent: Callable[..., Any]) -> int:
    try:
        inspect.signature(agent).bind("task", None)
    except (TypeError, ValueError):
        return 1
    return 2


async def _run_loop(
    agent: LoopAgent | ResumableAgent,
    name: str,
    task: str,
    ctx: ToolContext,
    executor: Executor | None,
    takes_over: bool,
) -> str:
    assert ctx.scope is not None
    caller = (call := ctx.scope.tool_call).setup
    executor = Executor.of(caller if executor is None else executor.setup.called_by(caller))
    deferred = executor.setup.deferred
    frame = None if deferred is None else Frame(call, deferred.store)
    if frame is not None:
        await frame.load()
        if frame.answer is not None:
            return frame.answer
    if isinstance(agent, ResumableAgent):
        said = tuple(_conversation()) if takes_over else ()
        answer = await agent.answer(Delegation(task, ctx, executor, said, frame))
        if frame is not None:
            await frame.keep((), answer)
        return answer
    try:
        result = await run_tool_loop(
            agent.model,
            agent.registry,
            (frame and frame.messages) or _opening(agent, task, takes_over),
            max_steps=agent.max_steps,
            executor=executor,
            ctx=ctx,
            stage=name,
            request_options=agent.request_options,
        )
    except AdapterError as error:
        if frame is not None and error.history:
            await frame.keep(error.history, None)
        raise
    return await _conclude(result, frame, name, agent.max_steps)


async def _conclude(result: ToolLoopResult, frame: Frame | None, name: str, max_steps: int) -> str:
    if result.finish == "pending":
        if frame is not None:
            await frame.park(result.messages, (*result.pending, *result.in_doubt))
        if result.pending:
            raise ApprovalPending(*result.pending)
        raise RecoveryNeedsDecision(
            f"agent {name!r} waits for a call that is in doubt to be settled", calls=result.in_doubt
        )
    answer = result.final.text if result.finish == "stop" else None
    if frame is not None:
        await frame.keep(result.messages, answer)
    if answer is None:
        raise ToolError(f"agent {name!r} had no answer after {max_steps} steps", tool=name)
    return answer


def _opening(agent: LoopAgent, task: str, takes_over: bool) -> list[Message]:
    messages = [Message(role="system", content=agent.instructions)] if agent.instructions else []
    return [*messages, *(_conversation() if takes_over else ()), Message(role="user", content=task)]


def _conversation() -> list[Message]:
    history = CONVERSATION.get()
    return [
        Message(role=said.role, content=said.content, parts=said.parts)
        for said in (() if history is None else history.messages)
        if said.role == "user" or (said.role == "assistant" and not said.tool_calls)
    ]
