"""The tool that runs a script. To the executor it is an agent, so that its calls can park."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from agent_adapter import Registry, ToolCall, ToolContext, ToolSpec, build_spec
from agent_adapter.approval import PreparedApproval
from agent_adapter.authoring import suggestion, to_jsonable, to_text
from agent_adapter.errors import ApprovalPending, RecoveryNeedsDecision, ToolError
from agent_adapter.exec import Delegation, ResumableAgent, agent_tool

from ._functions import arguments_of, by_function_name, described
from ._once import once
from ._paused import Paused, Seal
from ._runtime import CodeRuntime, ScriptCall, ScriptEnd, ScriptPause, ScriptReply

NAME = "run_script"
_MAX_DEPTH = 32  # the agents around and inside a script have limits of their own
_PAUSED = "paused_script"
_STILL_WAITS = object()


@dataclass(frozen=True, slots=True)
class Options:
    runtime: CodeRuntime
    key: bytes
    max_calls: int
    max_chars: int


def script_tool(tools: Registry, visible: list[ToolSpec], options: Options) -> ToolSpec:
    functions = by_function_name(visible)
    listing = [described(name, tool) for name, tool in functions.items()]
    description = "\n\n".join([options.runtime.instructions, *listing])
    scripts = _Scripts(tools, functions, options)
    inner = agent_tool(scripts, name=NAME, description=description, max_depth=_MAX_DEPTH)

    async def run_script(code: str, ctx: ToolContext) -> Any:
        """Run a script.

        Args:
            code: The whole script.
        """
        return await inner.func(code, ctx)

    vars(run_script).update(vars(inner.func))  # how a resume finds the tools inside
    return build_spec(run_script, name=NAME, description=description, kind=inner.kind)


@dataclass(eq=False)
class _Scripts(ResumableAgent):
    registry: Registry
    functions: Mapping[str, ToolSpec]
    options: Options

    async def answer(self, call: Delegation, /) -> str:
        return await _Script(self, call).run()


class _Script:
    def __init__(self, scripts: _Scripts, job: Delegation) -> None:
        self._job, self._functions, self._options = job, scripts.functions, scripts.options
        self._executor = job.executor.derive(registry=scripts.registry)
        ctx = job.ctx
        self._seal = Seal(self._options.key, owner=ctx.owner, run_id=ctx.run_id, code=job.task)
        self._calls_made, self._printed = 0, ""
        self._waits: tuple[ToolCall, ApprovalPending | RecoveryNeedsDecision] | None = None

    async def run(self) -> str:
        job, state = self._job, {_PAUSED: self._job.progress}
        if job.progress is None:
            runtime = self._options.runtime
            state = self._state(await runtime.start(job.task, self._functions, self._handle))
        # More than one round when another resume has already taken the script further.
        while isinstance(state, dict) and _PAUSED in state:
            stored = state[_PAUSED]
            if self._waits is None:
                after = await self._go_on(self._seal.open(stored))
                state = state if after is _STILL_WAITS else after
                continue
            error = self._waits[1]
            waiting = error.requests if isinstance(error, ApprovalPending) else error.calls
            await job.save(stored, waiting)
            raise error
        return to_text(state)

    async def _go_on(self, paused: Paused) -> Any:
        """The script's next state, once its call has ended."""
        if (reply := await self._make(paused.call)) is None:
            return _STILL_WAITS
        port, ctx = self._executor.approval, self._job.ctx
        assert isinstance(port, PreparedApproval)  # or there would be no progress
        try:
            rest = partial(self._resume, paused, reply)
            return await once(port.store, ctx, paused.call.id, rest)
        except RecoveryNeedsDecision as error:
            self._waits = paused.call, error
            return _STILL_WAITS

    async def _resume(self, paused: Paused, reply: ScriptReply) -> Any:
        self._calls_made, self._printed = paused.calls_made, paused.printed
        return self._state(await self._options.runtime.resume(paused.snapshot, reply, self._handle))

    def _state(self, stop: ScriptEnd | ScriptPause) -> Any:
        """JSON for where the script is: paused, or ended with what the model is told."""
        printed = self._cut(self._printed + stop.printed)
        if isinstance(stop, ScriptPause):
            assert self._waits is not None
            paused = Paused(
                snapshot=stop.snapshot,
                call=self._waits[0],
                calls_made=self._calls_made,
                printed=printed,
            )
            return {_PAUSED: self._seal.close(paused)}
        told: dict[str, Any] = {"printed": printed} if printed else {}
        if stop.error is not None:
            return to_text({**told, "error": self._cut(stop.error)})
        value = to_jsonable(stop.value)
        is_long = len(text := to_text(value)) > self._options.max_chars
        return to_text({**told, "value": self._cut(text) if is_long else value})

    def _cut(self, text: str) -> str:
        most = self._options.max_chars
        return text if len(text) <= most else f"{text[:most]} [cut at {most} characters]"

    async def _handle(self, call: ScriptCall) -> ScriptReply | None:
        if (tool := self._functions.get(call.name)) is None:
            hint = suggestion(call.name, self._functions)
            return ScriptReply(error=f"there is no function {call.name!r}{hint}")
        if self._calls_made >= self._options.max_calls:
            return ScriptReply(error=f"a script may make {self._options.max_calls} calls, no more")
        try:
            arguments = arguments_of(call, tool)
        except ToolError as error:
            return ScriptReply(error=str(error))
        self._calls_made += 1
        call_id = f"{self._job.ctx.call_id}.{self._calls_made}"
        return await self._make(ToolCall(name=tool.name, arguments=arguments, id=call_id))

    async def _make(self, call: ToolCall) -> ScriptReply | None:
        result = await self._executor.run_call(call, self._job.ctx)
        if isinstance(result.exception, ApprovalPending | RecoveryNeedsDecision):
            self._waits = call, result.exception
            return None
        return (
            ScriptReply(to_jsonable(result.value)) if result.ok else ScriptReply(error=result.text)
        )
