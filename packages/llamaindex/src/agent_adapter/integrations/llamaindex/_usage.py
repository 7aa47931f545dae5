"""LlamaIndex's model calls, in the executor's ledger and budgets."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from llama_index.core.callbacks import CBEventType, EventPayload
from llama_index.core.callbacks.base_handler import BaseCallbackHandler

from agent_adapter import Executor, ToolContext, Usage
from agent_adapter.errors import ConfigError
from agent_adapter.integrations.base import MeteredCall, ModelMeter
from agent_adapter.models import normalise_usage

from ._tools import TARGET, bind_context

MAX_OPEN_CALLS = 10_000
Payload = dict[str, Any] | None


class _Metering(BaseCallbackHandler):
    def __init__(self, meter: ModelMeter) -> None:
        others: list[CBEventType] = [kind for kind in CBEventType if kind is not CBEventType.LLM]
        super().__init__(others, others)
        self._meter = meter
        self._open: dict[str, MeteredCall] = {}

    def on_event_start(
        self,
        event_type: CBEventType,
        payload: Payload = None,
        event_id: str = "",
        parent_id: str = "",
        **kwargs: Any,
    ) -> str:
        model = (payload or {}).get(EventPayload.SERIALIZED) or {}
        name = model.get("model_name") or model.get("model") or "unknown"
        self._open[event_id] = self._meter.start_sync(name, bind_context())
        # A stream that nobody reads has no end.
        for oldest in list(self._open)[:-MAX_OPEN_CALLS]:
            self.on_event_end(event_type, None, oldest)
        return event_id

    def on_event_end(
        self, event_type: CBEventType, payload: Payload = None, event_id: str = "", **kwargs: Any
    ) -> None:
        if (call := self._open.pop(event_id, None)) is None:
            return
        details = payload or {}
        if (error := details.get(EventPayload.EXCEPTION)) is not None:
            call.fail_sync(error)
        else:
            reply = details.get(EventPayload.RESPONSE) or details.get(EventPayload.COMPLETION)
            call.finish_sync(_usage(reply))

    def start_trace(self, trace_id: str | None = None) -> None:
        pass

    def end_trace(
        self, trace_id: str | None = None, trace_map: dict[str, list[str]] | None = None
    ) -> None:
        pass


def _usage(reply: Any) -> Usage | None:
    """From the provider's own reply, which has the cached counts; else LlamaIndex's totals."""
    if reply is None:
        return None
    message = getattr(reply, "message", reply)
    last_event = getattr(reply.raw, "response", None)  # of a Responses stream
    for source in (reply.raw, last_event, reply.additional_kwargs, message.additional_kwargs):
        with suppress(ConfigError):
            if (usage := normalise_usage("", source)) != Usage():
                return usage
    return None


def llamaindex_meter(
    executor: Executor | None = None, *, ctx: ToolContext | None = None
) -> BaseCallbackHandler:
    """For a model's `CallbackManager`: bills each model call, and raises at the budget.

    Args:
        executor: Has the ledger and the budget; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return _Metering(ModelMeter(executor, ctx=ctx, stage=TARGET))
