"""The Agents SDK's model calls, in the executor's ledger and budgets."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary, finalize

from agents import Agent, ModelResponse, RunContextWrapper, RunHooks, TResponseInputItem
from agents.models import get_default_model

from agent_adapter import Executor, ToolContext, Usage
from agent_adapter.authoring import checks_types
from agent_adapter.integrations.base import MeteredCall, ModelMeter
from agent_adapter.runtime import new_run_id

from ._tools import TARGET


@dataclass
class _Run:
    id: str = field(default_factory=lambda: new_run_id())
    call: MeteredCall | None = None

    async def abandon(self) -> None:
        if self.call is not None:
            await self.call.fail(RuntimeError())


class _Metering(RunHooks[Any]):
    def __init__(self, meter: ModelMeter, model: str) -> None:
        self._meter, self._model = meter, model
        self._runs: WeakKeyDictionary[RunContextWrapper[Any], _Run] = WeakKeyDictionary()
        # No hook hears of a failed call, so its hold on the budget ends once its run is gone.
        self._gone: deque[_Run] = deque()

    async def on_llm_start(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[TResponseInputItem],
    ) -> None:
        for _ in range(len(self._gone)):
            await self._gone.popleft().abandon()
        if (run := self._runs.get(context)) is None:
            run = self._runs[context] = _Run()
            finalize(context, self._forget, run)
        await run.abandon()
        run.call = await self._meter.start(self._model or _model_of(agent), ToolContext(run.id))

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        if (run := self._runs.get(context)) is not None and run.call is not None:
            call, run.call = run.call, None
            await call.finish(_usage(response))

    def _forget(self, run: _Run) -> None:
        if run.call is not None:
            self._gone.append(run)


def _model_of(agent: Agent[Any]) -> str:
    model = agent.model or get_default_model()
    return model if isinstance(model, str) else str(getattr(model, "model", type(model).__name__))


def _usage(response: ModelResponse) -> Usage | None:
    used = response.usage
    if not (used.input_tokens or used.output_tokens):
        return None
    read = used.input_tokens_details.cached_tokens or 0
    written = getattr(used.input_tokens_details, "cache_write_tokens", 0) or 0
    return Usage(
        input_tokens=max(used.input_tokens - read - written, 0),
        cached_input_tokens=read,
        cache_write_input_tokens=written,
        output_tokens=used.output_tokens,
        reasoning_tokens=used.output_tokens_details.reasoning_tokens or 0,
    )


@checks_types
def openai_agents_meter(
    executor: Executor | None = None, *, ctx: ToolContext | None = None, model: str = ""
) -> RunHooks[Any]:
    """For `Runner.run(hooks=...)`: bills each model call, and raises at the budget.

    Calls are priced as the agent's model. Hooks cannot see `RunConfig(model=...)`, so give that
    model's name as `model`.

    Args:
        executor: Has the ledger and the budget; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
        model: The name to price, if it is not the agent's own model.
    """
    return _Metering(ModelMeter(executor, ctx=ctx, stage=TARGET), model)
