"""LangChain's model calls, in the executor's ledger and budgets."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import LLMResult

from agent_adapter import Executor, ToolContext, Usage
from agent_adapter.authoring import checks_types
from agent_adapter.integrations.base import MeteredCall, ModelMeter
from agent_adapter.models import normalise_usage

from ._context import TARGET, bind_context

MAX_OPEN_CALLS = 10_000


class _Metering(BaseCallbackHandler):
    """Sync, since LangChain's sync path swallows what an async handler raises."""

    raise_error = True

    def __init__(self, meter: ModelMeter) -> None:
        self._meter = meter
        self._open: dict[UUID, MeteredCall] = {}

    def on_chat_model_start(
        self, serialized: dict[str, Any], messages: list[list[BaseMessage]], **details: Any
    ) -> None:
        self._start(messages[0], details)

    def on_llm_start(self, serialized: dict[str, Any], prompts: list[str], **details: Any) -> None:
        self._start((), details)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **details: Any) -> None:
        if (call := self._open.pop(run_id, None)) is not None:
            call.finish_sync(_usage(response))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        if (call := self._open.pop(run_id, None)) is not None:
            call.fail_sync(error)

    def _start(self, messages: Sequence[BaseMessage], details: dict[str, Any]) -> None:
        metadata = details.get("metadata") or {}
        native = bind_context({"metadata": metadata}, messages)
        native.call_id = ""
        model, provider = metadata.get("ls_model_name"), metadata.get("ls_provider") or ""
        call = self._meter.start_sync(model or "unknown", native, provider=provider)
        self._open[details["run_id"]] = call
        # LangChain reports no end for some cancelled calls.
        for oldest in list(self._open)[:-MAX_OPEN_CALLS]:
            if (lost := self._open.pop(oldest, None)) is not None:
                lost.finish_sync(None)


def _usage(response: LLMResult) -> Usage | None:
    first = next((reply for replies in response.generations for reply in replies), None)
    used = getattr(getattr(first, "message", None), "usage_metadata", None)
    if not used:
        totals = (response.llm_output or {}).get("token_usage")
        return normalise_usage("openai", totals) if totals else None
    if used.get("total_cost") == 0:  # the mark of a reply from LangChain's own cache
        return Usage()

    def count(side: str, suffix: str) -> int:
        # A service tier puts its name before the key.
        details = used.get(f"{side}_token_details") or {}
        return sum(tokens or 0 for key, tokens in details.items() if key.endswith(suffix))

    by_ttl = {t: n for t in ("5m", "1h") if (n := count("input", f"ephemeral_{t}_input_tokens"))}
    read = count("input", "cache_read")
    written = count("input", "cache_creation") or sum(by_ttl.values())
    return Usage(
        input_tokens=max(used["input_tokens"] - read - written, 0),
        cached_input_tokens=read,
        cache_write_input_tokens=written,
        cache_write_by_ttl=by_ttl,
        output_tokens=used["output_tokens"],
        reasoning_tokens=count("output", "reasoning"),
    )


@checks_types
def langchain_meter(
    executor: Executor | None = None, *, ctx: ToolContext | None = None, stage: str = TARGET
) -> BaseCallbackHandler:
    """For `callbacks=[...]`: bills each model call under `stage`, and raises at the budget.

    Args:
        executor: Has the ledger and the budget; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
        stage: The name of these calls in the ledger.
    """
    return _Metering(ModelMeter(executor, ctx=ctx, stage=stage))
