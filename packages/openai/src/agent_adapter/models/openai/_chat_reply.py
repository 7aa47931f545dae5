"""A Chat Completions reply as an `LLMResponse`."""

from __future__ import annotations

from typing import Any

from agent_adapter import LLMRequest, LLMResponse, Usage
from agent_adapter.models import ProviderRaw, StreamEvent, ToolCallDelta, usage_openai_chat
from agent_adapter.models.base import LeadingThought, ReplyReader, without_leading_thought

from ._definitions import Json
from ._history import as_text

_FINISH_REASONS: dict[str, Any] = {
    # Compatible servers pass on their own models' words.
    **dict.fromkeys(("", "stop", "eos", "eos_token", "end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("complete", "completed"), "stop"),
    **dict.fromkeys(("tool_calls", "tool_call", "tool_use", "function_call"), "tool_calls"),
    **dict.fromkeys(("length", "model_length", "max_tokens"), "length"),
    **dict.fromkeys(("content_filter", "sensitive", "refusal", "safety"), "content_filter"),
    "error": "error",
}


def parse_chat_completion(
    completion: Any, *, request: LLMRequest | None = None, provider: str = "openai"
) -> LLMResponse:
    """The `LLMResponse` for a chat completion, given as any SDK's object or as a dict.

    With the `request`, structured output is parsed and checked, and a tool that was sent under
    a stand-in name gets its own back. A refusal raises `ModelContentFiltered`.
    """
    return ChatReader(request, provider, "").read(completion)


class ChatReader(ReplyReader):
    """Reads a chat completion for a port; a whole one is read as a stream of one chunk."""

    def __init__(self, request: LLMRequest | None, provider: str, model: str) -> None:
        super().__init__(request, provider, model)
        self._id = self._finish = ""
        self._usage = Usage()
        self._refusal: list[str] = []
        self._reasoning: list[str] = []
        self._content: list[str] = []
        self._thought = LeadingThought()
        self._details: list[Json] = []
        self._extras: dict[int | None, Any] = {}
        """Gemini's `extra_content` by the position of its call; under None, the message's."""
        self._last_call = 0
        self._has_closed = False

    def read(self, reply: Any) -> LLMResponse:
        body = self.as_json(reply)
        self.model = self.model or body.get("model") or ""
        if (choice := self._take(body)) is None:
            raise self.unreadable("it has no choices")
        message = choice.get("message") or {}
        calls = [{**call, "index": n} for n, call in enumerate(message.get("tool_calls") or [])]
        self._details = list(message.get("reasoning_details") or ())
        self._add({**message, "tool_calls": calls, "reasoning_details": None})
        return self._response()

    def feed(self, chunk: Any) -> list[StreamEvent]:
        choice = self._take(body := self.as_json(chunk))
        # Some servers give no finish reason. Usage without a choice comes only at the very end.
        self._has_closed = choice is None and bool(body.get("usage") and self._content)
        return [] if choice is None else self._add(choice.get("delta") or {})

    def finish(self) -> LLMResponse:
        if not (self._finish or self._has_closed):
            raise self.broke_off()
        return self._response()

    def _take(self, body: Json) -> Json | None:
        """Note a chunk's id, usage and finish reason, and return its first choice."""
        self._id = body.get("id") or self._id
        if usage := body.get("usage") or (body.get("x_groq") or {}).get("usage"):
            self._usage = usage_openai_chat({**body, "usage": usage})
        choice: Json | None = next(
            (choice for choice in body.get("choices") or [] if not choice.get("index")), None
        )
        if error := body.get("error") or (choice or {}).get("error"):
            raise self.failure(error, usage=self._usage)
        self._finish = (choice or {}).get("finish_reason") or self._finish
        return choice

    def _add(self, delta: Json) -> list[StreamEvent]:
        content = delta.get("content") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        self._refusal.append(delta.get("refusal") or "")
        self._reasoning.append(delta.get("reasoning_content") or "")
        self._content.append(content)
        events = self.assembler.add_text(self._thought.answer_in(content))
        for call in delta.get("tool_calls") or []:
            function = call.get("function") or {}
            name = function.get("name")
            added = self.assembler.add_call(
                index=call.get("index"),
                id=call.get("id") or "",
                name=self.tool_name(name) if name else "",
                arguments=as_text(function.get("arguments")),
            )
            events += added
            positions = (event.index for event in added if isinstance(event, ToolCallDelta))
            self._last_call = next(positions, self._last_call)
            if call.get("extra_content"):
                self._extras[self._last_call] = call["extra_content"]
        if delta.get("extra_content"):
            self._extras[None] = delta["extra_content"]
        for piece in delta.get("reasoning_details") or ():
            self._add_detail(piece)
        return events

    def _add_detail(self, piece: Json) -> None:
        """Streamed reasoning comes in pieces, and a signature ends the text that it covers."""
        last = self._details[-1] if self._details else {}
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(
            piece.get("type", "")
        )
        is_same = all(last.get(name) == piece.get(name) for name in ("type", "index"))
        if field and is_same and not last.get("signature"):
            text = (last.get(field) or "") + (piece.get(field) or "")
            last |= {name: value for name, value in piece.items() if value} | {field: text}
        else:
            self._details.append(dict(piece))

    def _response(self) -> LLMResponse:
        text = without_leading_thought(content := "".join(self._content))
        # Compatible servers want the reasoning back with the calls, in the form that they gave it.
        thoughts = {
            "reasoning_content": "".join(self._reasoning),
            "think": content.removesuffix(text),
        }
        items: list[Json] = [
            {"type": kind, "text": thought} for kind, thought in thoughts.items() if thought
        ]
        if self._details:
            items.append({"type": "reasoning_details", "value": self._details})
        items += [{"type": "extra_content", "call": n, "value": v} for n, v in self._extras.items()]
        raw = None
        if items:
            raw = ProviderRaw(provider=self.provider, model=self.model, items=tuple(items))
        response = self.assembler.response(
            provider=self.provider,
            model=self.model,
            id=str(self._id),
            usage=self._usage,
            finish_reason=_FINISH_REASONS.get(self._finish.lower(), "other"),
            raw_finish_reason=self._finish,
            raw=raw,
        )
        if text != response.text:
            message = response.message.copy_with(content=text)
            response = response.copy_with(text=text, message=message)
        return self.checked(response, "".join(self._refusal))
