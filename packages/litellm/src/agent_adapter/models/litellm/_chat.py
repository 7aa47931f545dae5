"""What LiteLLM adds to Chat Completions: other providers' signed reasoning, and cache writes."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any

from agent_adapter import LLMRequest, LLMResponse, ToolCall
from agent_adapter.models import Citation, ProviderRaw, ServerToolCall
from agent_adapter.models.base import (
    DeferredTool,
    LoadingResult,
    claude_citation,
    own_items,
    well_formed,
)
from agent_adapter.models.openai import ChatReader, build_chat_request
from agent_adapter.schema import safe_name

from ._stop_reason import StopReason

Json = dict[str, Any]
_FORMAT = "litellm"
_SIGNATURE_MARK = "__thought__"  # LiteLLM appends Gemini's signature to a call's id
_NORMAL = ("stop", "tool_calls", "end_turn", "tool_use")
# What LiteLLM rebuilds a provider's blocks from. A stream sends each list again as it grows.
_REPLAYED = (
    "compaction_blocks",
    "server_side_tool_invocations",
    "server_tool_calls",
    "thought_signatures",
    "tool_results",
    "web_search_results",
)


def build_request(request: LLMRequest, provider: str, model: str, options: Json) -> Json:
    """The arguments of `litellm.acompletion`, with this model's reasoning put back."""
    request = request.model_copy(update={"model": model})
    kwargs = build_chat_request(request, model=model, provider=_FORMAT, **options)
    turns = (turn for turn in kwargs["messages"] if turn["role"] == "assistant")
    messages = (message for message in request.messages if message.role == "assistant")
    for message, turn in zip(messages, turns, strict=False):
        for item in own_items(message, _FORMAT, model):
            if item["type"] in ("thinking", "redacted_thinking"):
                turn.setdefault("thinking_blocks", []).append(dict(item))
            elif item["type"] == "signature" and turn.get("tool_calls"):
                signature = {"thought_signature": item["signature"]}
                turn["tool_calls"][0]["provider_specific_fields"] = signature
            elif item["type"] == "provider_specific_fields":
                turn["provider_specific_fields"] = deepcopy(item["value"])
            elif item["type"] == "reasoning_items":
                turn["reasoning_items"] = deepcopy(item["value"])
    if deferred := {safe_name(t.name) for t in request.tools if isinstance(t, DeferredTool)}:
        _defer(deferred, request, kwargs)
    return {**kwargs, "model": f"{provider}/{model}"}


def _defer(names: set[str], request: LLMRequest, kwargs: Json) -> None:
    for tool in kwargs["tools"]:
        if tool.get("function", {}).get("name") in names:
            tool["defer_loading"] = True
    turns = (turn for turn in kwargs["messages"] if turn["role"] == "tool")
    results = (message for message in request.messages if message.role == "tool")
    for result, turn in zip(results, turns, strict=False):
        if isinstance(result, LoadingResult):
            loads = (safe_name(tool.name) for tool in result.loads)
            turn["content"] = [{"type": "tool_reference", "tool_name": name} for name in loads]


class LiteLLMReader(ChatReader):
    def __init__(self, request: LLMRequest, provider: str, model: str) -> None:
        super().__init__(request, provider, model)
        self.stop_reason = StopReason(provider, model)
        self.prefix = ""
        """The digest of what was sent, which the reply's thinking is bound to."""
        self._blocks: list[Json] = []
        self._call_signature = ""
        self._fields: Json = {}
        self._reasoning_items: list[Json] = []
        self._cited: list[Json] = []
        self._length = 0

    def as_json(self, value: Any) -> Json:
        body: Json = value.model_dump(warnings=False)
        usage = body.get("usage") or {}
        details = usage.get("prompt_tokens_details") or {}
        if written := details.get("cache_creation_tokens"):
            details["cache_write_tokens"] = written
        for choice in body.get("choices", ())[:1]:
            # LiteLLM reports failures, and reasons that it does not know, as a normal stop.
            native = (choice.get("provider_specific_fields") or {}).get("native_finish_reason")
            native, given = self.stop_reason.value or native, choice.get("finish_reason")
            is_paused = given and native in ("pause_turn", "compaction")
            if is_paused or (given in _NORMAL and native and native not in _NORMAL):
                choice["finish_reason"] = native
            message = choice.get("message") or choice.get("delta") or {}
            self._note_reasoning(message)
            self._note_sources(message)
        return body

    def checked(self, response: LLMResponse, refusal: str = "") -> LLMResponse:
        items = [*(response.message.raw.items if response.message.raw else ())]
        items += [block for block in self._blocks if block.get("signature") or block.get("data")]
        if self._call_signature:
            items.append({"type": "signature", "signature": self._call_signature})
        kept = {"provider_specific_fields": self._fields, "reasoning_items": self._reasoning_items}
        items += [{"type": kind, "value": value} for kind, value in kept.items() if value]
        raw = None
        if items:
            writer = f"{self.model}#{self.prefix}" if self.prefix else self.model
            raw = ProviderRaw(
                provider=_FORMAT, model=writer, items=tuple(items), survives_edits=True
            )
        calls = response.tool_calls
        if calls and response.finish_reason == "length":
            # For some providers, the arguments of a cut-off call come back closed, as valid JSON.
            last = calls[-1]
            calls = (*calls[:-1], ToolCall.from_json(last.name, "", id=last.id, cut_off=True))
        message = response.message.model_copy(update={"raw": raw, "tool_calls": calls})
        response = response.copy_with(
            message=message,
            tool_calls=calls,
            citations=(*response.citations, *self._citations(response.text)),
            server_tool_calls=(*response.server_tool_calls, *self._server_calls()),
        )
        return super().checked(response, refusal)

    def _note_reasoning(self, message: Json) -> None:
        for call in message.get("tool_calls") or ():
            call["id"], _, signature = (call.get("id") or "").partition(_SIGNATURE_MARK)
            given = (call.get("provider_specific_fields") or {}).get("thought_signature")
            self._call_signature = self._call_signature or given or signature
        self._reasoning_items += message.get("reasoning_items") or ()
        for block in message.get("thinking_blocks") or ():
            block = {name: value for name, value in block.items() if value is not None}
            last = self._blocks[-1] if self._blocks else {}
            # A streamed block comes in pieces, and its signature ends it.
            if block["type"] == last.get("type") == "thinking" and not last.get("signature"):
                so_far, piece = self._blocks.pop().get("thinking", ""), block.get("thinking", "")
                is_repeat = block.get("signature") and piece == so_far
                block["thinking"] = so_far if is_repeat else so_far + piece
            self._blocks.append(block)

    def _note_sources(self, message: Json) -> None:
        fields = message.get("provider_specific_fields") or {}
        for function in (call["function"] for call in fields.get("server_tool_calls") or ()):
            with suppress(ValueError):  # LiteLLM cannot send a lone surrogate back
                function["arguments"] = json.dumps(well_formed(json.loads(function["arguments"])))
        self._fields |= {name: fields[name] for name in _REPLAYED if fields.get(name)}
        for block in fields.get("citations") or ():
            self._cited += block if isinstance(block, list) else ()
        if cited := fields.get("citation"):
            self._cited.append({**cited, "place": self._length})
        self._length += len(message.get("content") or "")

    def _citations(self, text: str) -> Iterator[Citation]:
        """Claude's. A stream does not say where the cited text ends, so there they are empty."""
        for cited in self._cited:
            supported = cited.get("supported_text", "")
            start = cited.get("place", max(text.find(supported), 0))
            yield claude_citation(cited, start, start + len(supported))

    def _server_calls(self) -> Iterator[ServerToolCall]:
        blocks = (
            *self._fields.get("web_search_results", ()),
            *self._fields.get("tool_results", ()),
        )
        results = {block.get("tool_use_id"): block.get("content") for block in blocks}
        for call in self._fields.get("server_tool_calls", ()):
            read = ToolCall.from_json(call["function"]["name"], call["function"]["arguments"])
            result = results.get(call["id"])
            yield ServerToolCall(
                name=read.name, arguments=read.arguments, result=result, id=call["id"]
            )
        for call in self._fields.get("server_side_tool_invocations", ()):
            yield ServerToolCall(
                name=str(call.get("tool_type")).lower(),
                arguments=call.get("args") or {},
                result=call.get("response"),
                id=call.get("id") or "",
            )
