"""A Chat Completions reply as an `LLMResponse`."""

from __future__ import annotations

from typing import Any

from agent_adapter import LLMRequest, LLMResponse, ToolCall, Usage
from agent_adapter.errors import ModelUnavailable
from agent_adapter.models import (
    ProviderRaw,
    ServerToolCall,
    StreamEvent,
    ToolCallDelta,
    usage_openai_chat,
)
from agent_adapter.models.base import LeadingThought, ReplyReader, without_leading_thought

from ._citations import citation
from ._definitions import Json
from ._history import as_text

_FINISH_REASONS: dict[str, Any] = {
    # Compatible servers pass on their own models' words.
    **dict.fromkeys(("", "stop", "eos", "eos_token", "end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("complete", "completed"), "stop"),
    **dict.fromkeys(("tool_calls", "tool_call", "tool_use", "function_call"), "tool_calls"),
    **dict.fromkeys(("length", "model_length", "max_tokens"), "length"),
    "model_context_window_exceeded": "length",
    **dict.fromkeys(("content_filter", "sensitive", "refusal", "safety"), "content_filter"),
    **dict.fromkeys(("error", "schema_enforcement_failed", "server_timeout"), "error"),
}
_LAST_LINE = b"[DONE]"
# Where Perplexity, and LiteLLM for Gemini, list the pages that the model has read.
_PAGES_READ = {
    "citations": "web_search",
    "search_results": "web_search",
    "vertex_ai_grounding_metadata": "google_search",
    "vertex_ai_url_context_metadata": "url_context",
}


def parse_chat_completion(
    completion: Any, *, request: LLMRequest | None = None, provider: str = "openai"
) -> LLMResponse:
    """The `LLMResponse` for a chat completion, given as any SDK's object or as a dict.

    With the `request`, structured output is parsed and checked, and a tool that was sent under
    a stand-in name gets its own back. A refusal raises `ModelContentFiltered`.

    Args:
        completion: The provider's reply.
        request: What the model was asked, if that is known.
        provider: The provider's name, such as "openai".
    """
    return ChatReader(request, provider, "").read(completion)


class ChatReader(ReplyReader):
    """Reads a chat completion for a port; a whole one is read as a stream of one chunk.

    Args:
        request: What the model was asked, if that is known.
        provider: The provider's name, such as "openai".
        model: The model's name.
    """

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
        self._tail = b""
        self._has_thought_tags = False
        self._thinking: list[str] = []
        self._signature = ""
        """Mistral's, of the `_thinking` that is part of the content."""
        self._annotations: list[Json] = []
        self._executed: dict[object, Json] = {}
        self._searches: dict[str, ServerToolCall] = {}

    def see(self, piece: bytes) -> None:
        """Note a piece of a stream's body: the SDK does not say whether its last line came.

        Args:
            piece: More bytes of the body.
        """
        self._tail = (self._tail + piece[-64:])[-64:]

    def read(self, reply: Any) -> LLMResponse:
        body = self.as_json(reply)
        self.model = self.model or body.get("model") or ""
        if (choice := self._take(body)) is None:
            raise self.unreadable("it has no choices")
        message = choice.get("message") or {}
        calls = [{**call, "index": n} for n, call in enumerate(message.get("tool_calls") or [])]
        self._add({**message, "tool_calls": calls})
        self._details = list(message.get("reasoning_details") or ())
        return self._response()

    def feed(self, chunk: Any) -> list[StreamEvent]:
        choice = self._take(body := self.as_json(chunk))
        # Some servers give no finish reason. Usage without a choice comes only at the very end.
        self._has_closed = choice is None and bool(body.get("usage") and self._content)
        return [] if choice is None else self._add(choice.get("delta") or {})

    def finish(self) -> LLMResponse:
        if not (self._finish or self._has_closed or (self._content and self._is_done())):
            raise self.broke_off()
        return self._response()

    def _is_done(self) -> bool:
        return self._tail.rstrip().rpartition(b"\ndata:")[2].strip() == _LAST_LINE

    def _take(self, body: Json) -> Json | None:
        """Note a chunk's id, usage and finish reason, and return its first choice."""
        self._id = body.get("id") or self._id
        for field, name in _PAGES_READ.items():
            if isinstance(pages := body.get(field), list) and any(pages):
                self._searches[name] = ServerToolCall(name=name, result=pages)
        groq = body.get("x_groq") or {}
        # Some servers repeat a running total, and some end with counts of 0.
        usage = usage_openai_chat({**body, "usage": body.get("usage") or groq.get("usage")})
        if usage.total_input_tokens or usage.output_tokens:
            self._usage = usage
        if groq.get("error"):
            raise self.error(ModelUnavailable, f"stopped early: {groq['error']}")
        choice: Json | None = next(
            (choice for choice in body.get("choices") or [] if not choice.get("index")), None
        )
        if error := body.get("error") or (choice or {}).get("error"):
            raise self.failure(error, usage=self._usage)
        self._finish = (choice or {}).get("finish_reason") or self._finish
        return choice

    def _add(self, delta: Json) -> list[StreamEvent]:
        content, reasoning = self._said(delta)
        self._refusal.append(delta.get("refusal") or "")
        self._reasoning.append(delta.get("reasoning_content") or "")
        self._content.append(content)
        thought, answer = self._thought.split(content)
        events = self.assembler.add_reasoning(reasoning + thought) + self.assembler.add_text(answer)
        self._annotations += delta.get("annotations") or ()
        for tool in delta.get("executed_tools") or ():  # Groq sends each again with its output
            self._executed[tool.get("index")] = tool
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
        if delta.get("extra_content") and not _is_thought(delta):
            self._extras[None] = delta["extra_content"]
        for piece in delta.get("reasoning_details") or ():
            self._add_detail(piece)
        return events

    def _said(self, delta: Json) -> tuple[str, str]:
        """The text and the reasoning in `delta`. A server may give the same reasoning twice."""
        content = delta.get("content") or ""
        details = delta.get("reasoning_details") or ()
        given = (delta.get("reasoning_content"), delta.get("reasoning"))
        reasoning = next((text for text in given if text and isinstance(text, str)), "") or "".join(
            detail.get("text") or detail.get("summary") or "" for detail in details
        )
        if isinstance(content, list):
            for part in (part for part in content if part.get("type") == "thinking"):
                self._thinking.append(_text_of(part.get("thinking") or ""))
                self._signature = part.get("signature") or self._signature
                reasoning += self._thinking[-1]
            content = _text_of(content)
        self._has_thought_tags |= _is_thought(delta)
        if self._has_thought_tags:
            content = content.replace("<thought>", "<think>").replace("</thought>", "</think>")
        return content, reasoning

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
            "think": "" if self._has_thought_tags else content.removesuffix(text),
        }
        items: list[Json] = [
            {"type": kind, "text": thought} for kind, thought in thoughts.items() if thought
        ]
        if thinking := "".join(self._thinking):
            part = {"type": "thinking", "thinking": [{"type": "text", "text": thinking}]}
            signed = {"signature": self._signature} if self._signature else {}
            items.append({"type": "content_thinking", "value": part | signed})
        if self._details:
            items.append({"type": "reasoning_details", "value": self._details})
        items += [{"type": "extra_content", "call": n, "value": v} for n, v in self._extras.items()]
        raw = None
        if items:
            raw = ProviderRaw(
                provider=self.provider, model=self.model, items=tuple(items), survives_edits=True
            )
        response = self.assembler.response(
            provider=self.provider,
            model=self.model,
            id=str(self._id),
            usage=self._usage + Usage(surcharges=self._fees()),
            finish_reason=_FINISH_REASONS.get(self._finish.lower(), "other"),
            raw_finish_reason=self._finish,
            raw=raw,
        )
        if text != response.text:
            message = response.message.copy_with(content=text)
            response = response.copy_with(text=text, message=message)
        cited = (citation(note, len(text) - len(content)) for note in self._annotations)
        response = response.copy_with(
            reasoning=response.reasoning or content.removesuffix(text).partition("</think>")[0],
            citations=tuple(filter(None, cited)),
            server_tool_calls=(
                *map(_executed_call, self._executed.values()),
                *self._searches.values(),
            ),
        )
        return self.checked(response, "".join(self._refusal))

    def _fees(self) -> dict[str, int]:
        """What a server's own tools have done; it bills that beside the tokens."""
        has_searched = any(note.get("type") == "url_citation" for note in self._annotations)
        fees = {"web_search_call": int(has_searched), "executed_tool": len(self._executed)}
        return {name: count for name, count in fees.items() if count}


def _text_of(parts: list[Json] | str) -> str:
    if isinstance(parts, str):
        return parts
    return "".join(part["text"] for part in parts if part.get("type") == "text")


def _is_thought(delta: Json) -> bool:
    """Whether Gemini has marked `delta` as its thinking, which it writes in `<thought>` tags."""
    return (delta.get("extra_content") or {}).get("google") == {"thought": True}


def _executed_call(tool: Json) -> ServerToolCall:
    arguments = ToolCall.from_json("", as_text(tool.get("arguments"))).arguments
    return ServerToolCall(name=tool["type"], arguments=arguments, result=tool.get("output"))
