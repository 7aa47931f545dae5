"""One script, from its start or from a pause, until it ends or has to wait."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

from agent_adapter import Registry, ToolCall, ToolResult, ToolSpec
from agent_adapter.approval import PreparedApproval
from agent_adapter.authoring import suggestion, to_jsonable, to_text
from agent_adapter.errors import (
    ApprovalPending,
    ConfigError,
    RecoveryNeedsDecision,
    ToolCancelled,
    ToolError,
    ToolTimeout,
)
from agent_adapter.exec import Delegation

from ._functions import arguments_of
from ._once import NotStarted, once
from ._paused import Paused, Seal
from ._runtime import CodeRuntime, ScriptCall, ScriptEnd, ScriptPause, ScriptReply
from ._values import cut, report

_PAUSED = "paused_script"
_STILL_WAITS = object()
_log = logging.getLogger("agent_adapter.codeact")


@dataclass(frozen=True, slots=True)
class Options:
    runtime: CodeRuntime
    key: bytes
    max_calls: int
    max_chars: int


class Script:
    def __init__(
        self, job: Delegation, tools: Registry, functions: Mapping[str, ToolSpec], options: Options
    ) -> None:
        self._job, self._functions, self._options = job, functions, options
        self._executor = job.executor.derive(registry=tools)
        port = self._executor.approval
        self._store = port.store if isinstance(port, PreparedApproval) else None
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
                after = await self._go_on(stored)
                state = state if after is _STILL_WAITS else after
                continue
            error = self._waits[1]
            waiting = error.requests if isinstance(error, ApprovalPending) else error.calls
            await job.save(stored, waiting)
            raise error
        return to_text(state)

    async def _go_on(self, stored: Any) -> Any:
        """The script's next state, once its call has ended."""
        assert self._store is not None  # or there would be no progress
        try:
            paused = self._seal.open(stored)
        except ConfigError as error:
            await self._stay_paused(str(error))
        if (reply := await self._make(paused.call)) is None:
            return _STILL_WAITS
        try:
            rest = partial(self._resume, paused, reply)
            return await once(self._store, self._job.ctx, paused.call.id, rest)
        except NotStarted as error:
            await self._stay_paused(str(error))
        except RecoveryNeedsDecision as error:
            self._waits = paused.call, error
            return _STILL_WAITS

    async def _stay_paused(self, reason: str) -> NoReturn:
        """Any other error would answer the model's call, which could then never be resumed."""
        assert self._store is not None
        _log.warning("%s", reason)
        ctx, progress = self._job.ctx, to_text(self._job.progress)
        holders = [
            record.request.model_copy(update={"hint": reason})
            for record in await self._store.list(run_id=ctx.run_id, owner=ctx.owner)
            if progress in to_text(record.notes)
        ]
        raise RecoveryNeedsDecision(reason, calls=holders)

    async def _resume(self, paused: Paused, reply: ScriptReply) -> Any:
        self._calls_made, self._printed = paused.calls_made, paused.printed
        return self._state(await self._options.runtime.resume(paused.snapshot, reply, self._handle))

    def _state(self, stop: ScriptEnd | ScriptPause) -> Any:
        """JSON for where the script is: paused, or ended with what the model is told."""
        printed = cut(self._printed + stop.printed, self._options.max_chars)
        if isinstance(stop, ScriptPause):
            assert self._waits is not None
            paused = Paused(
                snapshot=stop.snapshot,
                call=self._waits[0],
                calls_made=self._calls_made,
                printed=printed,
            )
            return {_PAUSED: self._seal.close(paused)}
        return report(stop, printed, self._options.max_chars)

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
        error = await self._doubt_about(result) or result.exception
        if isinstance(error, ApprovalPending | RecoveryNeedsDecision):
            self._waits = call, error
            return None
        return (
            ScriptReply(to_jsonable(result.value)) if result.ok else ScriptReply(error=result.text)
        )

    async def _doubt_about(self, result: ToolResult) -> RecoveryNeedsDecision | None:
        """Told that an approved call which was cut short had failed, a script would repeat it."""
        if self._store is None or not isinstance(result.exception, ToolTimeout | ToolCancelled):
            return None
        ctx = self._job.ctx
        record = await self._store.find(ctx.run_id, result.call_id, owner=ctx.owner)
        if record is None or not record.in_doubt:
            return None
        if self._executor.registry.get(record.request.tool).idempotent:
            return None
        return RecoveryNeedsDecision(
            f"{result.exception}; settle approval {record.approval_id!r}", calls=[record.request]
        )
