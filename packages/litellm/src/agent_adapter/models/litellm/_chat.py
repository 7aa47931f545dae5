"""What LiteLLM adds to Chat Completions: other providers' signed reasoning, and cache writes."""

from __future__ import annotations

from typing import Any

from agent_adapter import LLMRequest, LLMResponse, ToolCall
from agent_adapter.models import ProviderRaw
from agent_adapter.models.base import own_items
from agent_adapter.models.openai import ChatReader, build_chat_request

Json = dict[str, Any]
_FORMAT = "litellm"
_SIGNATURE_MARK = "__thought__"  # LiteLLM appends Gemini's signature to a call's id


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
    return {**kwargs, "model": f"{provider}/{model}"}


class LiteLLMReader(ChatReader):
    def __init__(self, request: LLMRequest, provider: str, model: str) -> None:
        super().__init__(request, provider, model)
        self._thinking: list[Json] = []
        self._signature = ""

    def as_json(self, value: Any) -> Json:
        body: Json = value.model_dump(warnings=False)
        usage = body.get("usage") or {}
        details = usage.get("prompt_tokens_details") or {}
        if written := details.get("cache_creation_tokens"):
            details["cache_write_tokens"] = written
        for choice in body.get("choices", ())[:1]:
            # LiteLLM reports failures, and reasons that it does not know, as a normal stop.
            native = (choice.get("provider_specific_fields") or {}).get("native_finish_reason")
            if native and choice.get("finish_reason") in ("stop", "tool_calls"):
                choice["finish_reason"] = native
            self._note_reasoning(choice.get("message") or choice.get("delta") or {})
        return body

    def checked(self, response: LLMResponse, refusal: str = "") -> LLMResponse:
        items = [*(response.message.raw.items if response.message.raw else ())]
        items += [block for block in self._thinking if block.get("signature") or block.get("data")]
        if self._signature:
            items.append({"type": "signature", "signature": self._signature})
        raw = ProviderRaw(provider=_FORMAT, model=self.model, items=tuple(items)) if items else None
        calls = response.tool_calls
        if calls and response.finish_reason == "length":
            # For some providers, the arguments of a cut-off call come back closed, as valid JSON.
            last = calls[-1]
            calls = (*calls[:-1], ToolCall.from_json(last.name, "", id=last.id, cut_off=True))
        message = response.message.model_copy(update={"raw": raw, "tool_calls": calls})
        response = response.model_copy(update={"message": message, "tool_calls": calls})
        return super().checked(response, refusal)

    def _note_reasoning(self, message: Json) -> None:
        for call in message.get("tool_calls") or ():
            call["id"], _, signature = (call.get("id") or "").partition(_SIGNATURE_MARK)
            given = (call.get("provider_specific_fields") or {}).get("thought_signature")
            self._signature = self._signature or given or signature
        for block in message.get("thinking_blocks") or ():
            block = {name: value for name, value in block.items() if value is not None}
            last = self._thinking[-1] if self._thinking else {}
            # A streamed block comes in pieces, and its signature ends it.
            if block["type"] == last.get("type") == "thinking" and not last.get("signature"):
                so_far, piece = self._thinking.pop().get("thinking", ""), block.get("thinking", "")
                is_repeat = block.get("signature") and piece == so_far
                block["thinking"] = so_far if is_repeat else so_far + piece
            self._thinking.append(block)
