"""ADK's model calls, in the executor's ledger and budgets."""

from __future__ import annotations

from dataclasses import dataclass

from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.invocation_context import InvocationContext
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins.base_plugin import BasePlugin

from agent_adapter import Executor, ToolContext, Usage
from agent_adapter.integrations.base import MeteredCall, ModelMeter

from ._tools import TARGET, bind_context

MAX_OPEN_CALLS = 10_000
_Key = tuple[str, str, str | None]


@dataclass
class _Open:
    call: MeteredCall
    has_reply: bool = False
    usage: Usage | None = None


class _Metering(BasePlugin):
    def __init__(self, meter: ModelMeter) -> None:
        super().__init__(name="agent_adapter_meter")
        self._meter = meter
        self._open: dict[_Key, _Open] = {}

    async def before_model_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest
    ) -> None:
        await self._end(key := _key(callback_context))
        if len(self._open) >= MAX_OPEN_CALLS:
            await self._end(next(iter(self._open)))
        call = await self._meter.start(llm_request.model or "", bind_context(callback_context))
        self._open[key] = _Open(call)

    async def after_model_callback(
        self, *, callback_context: CallbackContext, llm_response: LlmResponse
    ) -> None:
        if (started := self._open.get(key := _key(callback_context))) is None:
            return
        # A stream reports running totals, also on whole replies that are not its last.
        started.has_reply, started.usage = True, _usage(llm_response) or started.usage
        if not llm_response.partial and llm_response.finish_reason and started.usage:
            await self._end(key)

    async def on_model_error_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest, error: Exception
    ) -> None:
        await self._end(_key(callback_context), error)

    async def after_run_callback(self, *, invocation_context: InvocationContext) -> None:
        for key in [key for key in list(self._open) if key[0] == invocation_context.invocation_id]:
            await self._end(key)

    async def on_run_error_callback(
        self, *, invocation_context: InvocationContext, error: Exception
    ) -> None:
        await self.after_run_callback(invocation_context=invocation_context)

    async def _end(self, key: _Key, error: Exception | None = None) -> None:
        if (started := self._open.pop(key, None)) is None:
            return
        if started.usage or (started.has_reply and error is None):
            await started.call.finish(started.usage)
        else:
            await started.call.fail(error or RuntimeError())


def _key(context: CallbackContext) -> _Key:
    return context.invocation_id, context.agent_name, context.get_invocation_context().branch


def _usage(response: LlmResponse) -> Usage | None:
    used = response.usage_metadata
    if used is None or not used.prompt_token_count:
        return None
    prompt = used.prompt_token_count + (used.tool_use_prompt_token_count or 0)
    read = used.cached_content_token_count or 0
    written = getattr(response, "cache_creation_token_count", None) or 0
    said, thought = used.candidates_token_count or 0, used.thoughts_token_count or 0
    # Gemini counts thoughts beside the candidates, and OpenAI among them; the total tells which.
    is_among = used.total_token_count == prompt + said
    return Usage(
        input_tokens=max(prompt - read - written, 0),
        cached_input_tokens=read,
        cache_write_input_tokens=written,
        output_tokens=said if is_among else said + thought,
        reasoning_tokens=thought,
    )


def adk_meter(executor: Executor | None = None, *, ctx: ToolContext | None = None) -> BasePlugin:
    """For `App(plugins=[...])`: bills each model call, and stops the run at the budget.

    ADK raises a plug-in's error as a `RuntimeError`, whose `__cause__` is the `BudgetExceeded`.

    Args:
        executor: Has the ledger and the budget; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return _Metering(ModelMeter(executor, ctx=ctx, stage=TARGET))
