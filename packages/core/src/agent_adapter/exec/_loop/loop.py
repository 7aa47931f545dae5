"""The tool loop: call the model, run its calls, and repeat until it answers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from pydantic import ValidationError

from agent_adapter._argument_types import checks_types
from agent_adapter._checks import require_count, require_methods
from agent_adapter._context import ToolContext
from agent_adapter._messages import NO_USAGE, LLMRequest, LLMResponse, Message, OutputSchema, Usage
from agent_adapter._tools._registry import Registry
from agent_adapter.errors import ConfigError
from agent_adapter.models._instrumented import port_name
from agent_adapter.models._port import LLMPort
from agent_adapter.runtime._current import use_context
from agent_adapter.tracing import EventType, emit, make_event
from agent_adapter.tracing._sinks import is_heard

from .._default import runner_for
from .._executor import Executor
from .._runs.contexts import in_run
from .history import History
from .replies import EventCallback, TextCallback
from .steps import LoopFinish, Steps
from .turns import Turns

if TYPE_CHECKING:
    from agent_adapter._results import ToolResult
    from agent_adapter.approval import ApprovalRequest

    from ..checkpoints import CheckpointStore

_SET_BY_THE_LOOP = ("messages", "tools", "tool_choice", "output_schema", "stage")


@dataclass(frozen=True, slots=True)
class ToolLoopResult:
    """Where a tool loop ended."""

    messages: tuple[Message, ...]
    """The whole history; pass it back, with `run_id`, to go on."""
    final: LLMResponse
    """The model's last reply."""
    steps: int
    """The model calls that were made."""
    finish: LoopFinish
    """Why the loop ended."""
    tool_results: tuple[ToolResult, ...]
    """The outcome of each call, in order."""
    usage: Usage
    """The tokens of all its model calls."""
    pending: tuple[ApprovalRequest, ...] = ()
    """The requests that wait for a decision."""
    in_doubt: tuple[ApprovalRequest, ...] = ()
    """The requests whose calls were cut short, and wait to be settled."""
    run_id: str = ""
    """The run. Pass it with `messages` to go on after an approval."""


@checks_types
async def run_tool_loop(
    model: LLMPort,
    registry: Registry,
    messages: Sequence[Message],
    *,
    max_steps: int = 8,
    executor: Executor | None = None,
    ctx: ToolContext | None = None,
    output_schema: OutputSchema | None = None,
    tool_choice: Literal["auto", "none", "required"] | str = "auto",
    concurrency: int | None = None,
    stage: str = "tool_loop",
    request_options: Mapping[str, Any] | None = None,
    compression: Any = None,
    on_text: TextCallback | None = None,
    on_event: EventCallback | None = None,
    run_id: str | None = None,
    checkpoints: CheckpointStore | None = None,
    checkpoint_key: bytes | None = None,
    around_model: Callable[[LLMPort], LLMPort] | None = None,
    on_history: Callable[[Sequence[Message]], None] | None = None,
) -> ToolLoopResult:
    """Let `model` call the tools of `registry` until it answers, parks or runs out of steps.

    A parked loop goes on when it is called again with `result.messages` and `result.run_id`,
    for the same caller; only the unanswered calls run. An error that ends the loop carries the
    conversation so far in its `history`, with its `run_id`.

    Args:
        model: The model; the executor's hooks, ledger and sinks apply to it.
        registry: The only tools that it sees and can call.
        messages: The conversation so far.
        max_steps: The most model calls to make.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller.
        output_schema: The JSON that the answer must be; see `result.final.parsed`.
        tool_choice: A forced choice holds until the model has a tool result.
        concurrency: How many of a turn's calls run at once. By default neighbouring
            `parallel_safe` calls run together, and any other call runs alone.
        stage: The ledger's label for the model calls.
        request_options: More `LLMRequest` fields, such as `temperature`.
        compression: A `CompressionPolicy` for each request; `result.messages` stays whole.
        on_text: Streams the replies, and gets each piece of text.
        on_event: Streams the replies, and gets every other stream event.
        run_id: The run to join, in place of that of `ctx`.
        checkpoints: Makes the run durable: after a crash, `recover_tool_loop` goes on with it.
        checkpoint_key: Signs what is stored. Alone, it keeps the run in the executor's `state=`.
        around_model: Wraps the model outside the hooks and the ledger, so that those see each
            call that the wrapper makes, and none that it answers itself.
        on_history: For a host that stores the history itself, without `checkpoints`. It gets it
            after each reply, before that reply's calls start, and again after those calls.

    Examples:
        >>> import agent_adapter as aa
        >>> tools = aa.Registry()
        >>> @tools.tool
        ... def add(a: int, b: int) -> int:
        ...     "Add two numbers."
        ...     return a + b
        >>> replies = iter([{"tool_calls": [{"name": "add", "arguments": {"a": 1, "b": 2}}]}, "3"])
        >>> model = aa.CallableModel(lambda request: next(replies))
        >>> asked = [aa.Message(role="user", content="What is 1 + 2?")]
        >>> result = aa.run_sync(aa.run_tool_loop(model, tools, asked))
        >>> result.tool_results[0].value, result.final.text
        (3, '3')
    """
    require_count("max_steps", max_steps)
    require_methods("checkpoints", checkpoints, "create", "append")
    runner = runner_for(executor)
    history = History(messages)
    if checkpoints is None and checkpoint_key is not None:
        from ..checkpoints._log import checkpoints_on

        checkpoints = checkpoints_on(runner.setup)
    with in_run(runner.setup, ctx, run_id) as run, use_context(run):
        turns = Turns(runner.setup, registry, run, history, concurrency)
        tools = tuple(spec.tool_def() for spec in runner.visible_tools(run, registry=registry))
        template = _request_template(request_options, tools, tool_choice, output_schema, stage)
        if compression is not None:
            template = template.copy_with(compression=compression)
        watched = _instrumented(model, runner, run, template)
        if around_model is not None:
            watched = around_model(watched)
        loop = Steps(model, watched, template, history, on_text, on_event)
        asked = next((m.content for m in reversed(history.messages) if m.role == "user"), "")
        emit(run.sink, make_event(EventType.LOOP_START, run, stage=stage, input=asked))
        finish = "error"
        try:
            if checkpoints is None:
                save = None if on_history is None else lambda: on_history(history.messages)
                finish = ending = await loop.run(turns, max_steps, save)
            else:
                from .durable import run_durably

                where = (checkpoints, checkpoint_key, stage)
                finish = ending = await run_durably(loop, turns, max_steps, run, history, *where)
        except Exception as error:
            vars(error).update(history=history.all, run_id=run.run_id)
            raise
        finally:
            ended: dict[str, Any] = {"stage": stage, "finish": finish, "steps": len(loop.usages)}
            emit(run.sink, make_event(EventType.LOOP_FINISH, run, **ended))
    return ToolLoopResult(
        messages=history.all,
        final=loop.reply or _earlier_reply(model, history),
        steps=len(loop.usages),
        finish=ending,
        tool_results=tuple(turns.results),
        usage=sum((usage for usage in loop.usages if usage is not NO_USAGE), NO_USAGE),
        pending=tuple(turns.waiting),
        in_doubt=tuple(turns.in_doubt),
        run_id=run.run_id,
    )


def _instrumented(
    model: LLMPort, executor: Executor, run: ToolContext, request: LLMRequest
) -> LLMPort:
    """`model` under the executor's hooks, ledger and sinks; as it is when there are none."""
    wrapped = executor.model(model, ctx=run)
    is_watched = executor.hooks or run.ledger is not None or is_heard(run.sink)
    return wrapped if is_watched or request.compression is not None else model


def _request_template(
    options: Mapping[str, Any] | None,
    tools: tuple[Any, ...],
    tool_choice: str,
    output_schema: OutputSchema | None,
    stage: str,
) -> LLMRequest:
    if taken := [name for name in options or () if name in _SET_BY_THE_LOOP]:
        raise ConfigError(f"request_options cannot set {taken}: the loop's own arguments do")
    names = [tool.name for tool in tools]
    if tool_choice not in ("auto", "none", "required", *names):
        raise ConfigError(
            f"tool_choice must be 'auto', 'none', 'required' or one of {names}, got {tool_choice!r}"
        )
    try:
        return LLMRequest(
            messages=(),
            tools=tools,
            tool_choice=tool_choice,
            output_schema=output_schema,
            stage=stage,
            **(options or {}),
        )
    except ValidationError as error:
        faults = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
        raise ConfigError(f"invalid options for the model's request: {faults}") from None


def _earlier_reply(model: LLMPort, history: History) -> LLMResponse:
    """The reply whose calls a resumed loop is still waiting on."""
    message = next(m for m in reversed(history.messages) if m.role == "assistant")
    provider, name = port_name(model)
    return LLMResponse(
        provider=provider,
        model=name,
        text=message.content,
        tool_calls=message.tool_calls,
        finish_reason="tool_calls",
        message=message,
    )
