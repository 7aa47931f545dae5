"""Our events in the words of OpenTelemetry's GenAI conventions."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from agent_adapter.authoring import to_text
from agent_adapter.tracing import CONTENT_KEYS, Event

OPERATION = "gen_ai.operation.name"
ERROR_TYPE = "error.type"
# The attributes that take few values, and so may label a metric.
LABELS = (
    *(OPERATION, ERROR_TYPE, "gen_ai.provider.name", "gen_ai.request.model"),
    *("gen_ai.response.model", "gen_ai.tool.name", "gen_ai.agent.name", "gen_ai.workflow.name"),
)
TOKENS = {"input": "gen_ai.usage.input_tokens", "output": "gen_ai.usage.output_tokens"}
DURATION_BOUNDS = [0.01 * 2**power for power in range(14)]
TOKEN_BOUNDS = [float(4**power) for power in range(14)]

_MAX_CONTENT_CHARS = 16_384
_PROVIDERS = {"gemini": "gcp.gemini"}
_SUBJECTS = {  # the first word of an event's type -> its operation, and its subject's key and name
    "tool": ("execute_tool", "tool", "gen_ai.tool.name"),
    "llm": ("chat", "model", "gen_ai.request.model"),
    "loop": ("invoke_agent", "stage", "gen_ai.agent.name"),
    "flow": ("invoke_workflow", "flow", "gen_ai.workflow.name"),
    "node": ("", "node", "agent_adapter.node"),
}
FAMILIES = frozenset(_SUBJECTS)
_OUTCOME_KEYS = ("status", "finish", "steps", "attempts", "cached", "replayed", "cost_usd")
_CONTENT_NAMES = {"arguments": "gen_ai.tool.call.arguments", "result": "gen_ai.tool.call.result"}
# These are answers, not faults: an alert on errors should not fire for them.
_NOT_ERRORS = ("approval-pending", "approval-denied")


def opening(family: str, event: Event) -> tuple[str, dict[str, Any]]:
    """The name and the first attributes of the span that `event` starts."""
    operation, key, attribute = _SUBJECTS[family]
    subject = str(event.data.get(key, ""))[:256]
    if family == "tool" and "kind" not in event.data:
        # The call was not resolved, so this may be any name that a model made up.
        attribute = "agent_adapter.requested_tool"
    attributes = {OPERATION: operation, attribute: subject, "agent_adapter.run_id": event.run_id}
    if family == "tool":
        attributes |= {"gen_ai.tool.call.id": event.call_id, "gen_ai.tool.type": "function"}
    elif family == "llm":
        provider = event.data.get("provider") or "unknown"
        attributes["gen_ai.provider.name"] = _PROVIDERS.get(provider, provider)
        attributes["agent_adapter.stage"] = event.data.get("stage", "")
    return f"{operation or family} {subject}".strip(), {k: v for k, v in attributes.items() if v}


def closing(event: Event) -> dict[str, Any]:
    data = event.data
    attributes = {f"agent_adapter.{k}": data[k] for k in _OUTCOME_KEYS if data.get(k) is not None}
    has_failed = data.get("finish") == "error" or data.get("status") == "failed"
    if (kind := data.get("error_kind", "_OTHER" if has_failed else None)) is not None:
        attributes["agent_adapter.outcome" if kind in _NOT_ERRORS else ERROR_TYPE] = kind
    if (usage := data.get("usage")) is not None:
        read, written = usage["cached_input_tokens"], usage["cache_write_input_tokens"]
        attributes |= {
            "gen_ai.response.model": data["model"],
            "gen_ai.response.finish_reasons": [data.get("finish_reason", "stop")],
            TOKENS["input"]: usage["input_tokens"] + read + written,
            TOKENS["output"]: usage["output_tokens"],
            "gen_ai.usage.cache_read.input_tokens": read,
            "gen_ai.usage.cache_creation.input_tokens": written,
            "gen_ai.usage.reasoning.output_tokens": usage["reasoning_tokens"],
        }
    return attributes


def content(data: Mapping[str, Any]) -> dict[str, Any]:
    attributes = {}
    for key in CONTENT_KEYS.intersection(data):
        text = to_text(data[key])[:_MAX_CONTENT_CHARS]
        if key == "text":
            said = {"role": "assistant", "parts": [{"type": "text", "content": text}]}
            reply = said | {"finish_reason": data.get("finish_reason", "stop")}
            attributes["gen_ai.output.messages"] = json.dumps([reply])
        else:
            attributes[_CONTENT_NAMES.get(key, f"agent_adapter.{key}")] = text
    return attributes


def details(data: Mapping[str, Any], with_content: bool) -> dict[str, Any]:
    """The attributes of an event inside a span. Free text can quote content, so it is that."""
    hidden = () if with_content else (*CONTENT_KEYS, "message", "reason", "hint")
    return {
        key: value if isinstance(value, bool | int | float) else to_text(value)[:_MAX_CONTENT_CHARS]
        for key, value in data.items()
        if key not in hidden and value is not None
    }
