"""The model calls of the SDK's CLI, in the executor's ledger and budgets."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterable, AsyncIterator
from dataclasses import replace
from typing import Any

from claude_agent_sdk import (
    AssistantMessage,
    ClaudeAgentOptions,
    HookJSONOutput,
    HookMatcher,
    Message,
    ResultMessage,
    StreamEvent,
    UserMessage,
)

from agent_adapter import Executor, ToolContext, Usage
from agent_adapter.errors import IntegrationError, ModelError
from agent_adapter.integrations.base import MeteredCall, ModelMeter
from agent_adapter.models import usage_anthropic

from ._tools import TARGET

# The CLI goes on when a hook runs out of time, so ours gives up well before that.
_WAIT_SECONDS = 120
_HOOK_SECONDS = 3600
_BEFORE_A_CALL: tuple[Any, ...] = ("UserPromptSubmit", "PostToolBatch")


class ClaudeAgentMeter:
    """The spend of one session. Hooks can stop the CLI, but only its messages tell the usage,
    so it takes both `install` and `watch`.

    Args:
        meter: Bills the calls.
    """

    def __init__(self, meter: ModelMeter) -> None:
        self._meter = meter
        self._model = ""
        self._call: MeteredCall | None = None
        self._usage: dict[str, Any] | None = None
        self._streamed_id = ""
        self._is_billed = asyncio.Event()
        self._is_billed.set()
        self._stopped_by: Exception | None = None

    def install(self, options: ClaudeAgentOptions) -> ClaudeAgentOptions:
        """A copy of `options` with the meter's hooks added, and partial messages turned on.

        Args:
            options: The session's options.
        """
        self._model = options.model or ""
        hooks = dict(options.hooks or {})
        for event in _BEFORE_A_CALL:
            ours = HookMatcher(hooks=[self._before_call], timeout=_HOOK_SECONDS)
            hooks[event] = [*hooks.get(event, ()), ours]
        return replace(options, hooks=hooks, include_partial_messages=True)

    async def watch(self, messages: AsyncIterable[Message]) -> AsyncIterator[Message]:
        """Pass on every message of a response, billing each model call.

        Args:
            messages: What the SDK yields for a response.

        Raises:
            BudgetExceeded: After the last message, if the run was stopped at its budget.
        """
        try:
            async for message in messages:
                if getattr(message, "parent_tool_use_id", None) is None:
                    await self._note(message)
                yield message
        finally:
            await self._bill()
        if (error := self._stopped_by) is not None:
            self._stopped_by = None
            raise error

    async def _before_call(self, event: Any, call_id: object, context: object) -> HookJSONOutput:
        if event.get("agent_id"):
            return {}
        try:
            await self._until_billed()
            native = ToolContext(event["session_id"])
            self._call = await self._meter.start(self._model, native, provider="anthropic")
        except Exception as error:  # the CLI would log it and go on
            self._stopped_by = error
            return {"continue_": False, "stopReason": "The host stopped this run."}
        self._is_billed.clear()
        return {}

    async def _until_billed(self) -> None:
        try:
            await asyncio.wait_for(self._is_billed.wait(), _WAIT_SECONDS)
        except TimeoutError:
            raise IntegrationError(
                f"a model call's usage was not read within {_WAIT_SECONDS} s: iterate over "
                "meter.watch(client.receive_response())"
            ) from None

    async def _note(self, message: Message) -> None:
        if isinstance(message, StreamEvent):
            event = message.event
            if event["type"] == "message_start":
                reply = event["message"]
                self._streamed_id, self._model = reply["id"], reply["model"]
                self._usage = reply.get("usage") or {}
            elif event["type"] == "message_delta":
                counts = {k: v for k, v in (event.get("usage") or {}).items() if v is not None}
                self._usage = {**(self._usage or {}), **counts}
            elif event["type"] == "message_stop":
                await self._bill()
        elif isinstance(message, AssistantMessage):
            # When a stream fails, the CLI asks again for a whole reply.
            if message.message_id != self._streamed_id and not message.error:
                self._model, self._usage = message.model, message.usage or {}
        elif isinstance(message, ResultMessage) or (
            isinstance(message, UserMessage) and self._usage is not None
        ):
            await self._bill()

    async def _bill(self) -> None:
        call, counts, self._call, self._usage = self._call, self._usage, None, None
        if call is None:
            return
        if counts is None:
            await call.fail(ModelError("no reply"))
        else:
            usage: Usage | None = usage_anthropic(counts) if counts else None
            await call.finish(usage, model=self._model)
        self._is_billed.set()


def claude_agent_meter(
    executor: Executor | None = None, *, ctx: ToolContext | None = None
) -> ClaudeAgentMeter:
    """A meter for one session: it bills each model call, and stops the run at the budget.

    Args:
        executor: Has the ledger and the budget; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return ClaudeAgentMeter(ModelMeter(executor, ctx=ctx, stage=TARGET))
