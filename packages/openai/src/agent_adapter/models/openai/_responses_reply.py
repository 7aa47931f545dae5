"""A Responses reply as an `LLMResponse`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from agent_adapter import LLMRequest, LLMResponse, ToolCall
from agent_adapter.models import (
    Citation,
    ProviderRaw,
    ServerToolCall,
    StreamEvent,
    make_response,
    usage_openai_responses,
)
from agent_adapter.models.base import ReplyReader

from ._citations import citation
from ._definitions import Json
from ._history import as_text

_FINISH_REASONS: dict[str, Any] = {
    "completed": "stop",
    "max_output_tokens": "length",
    "content_filter": "content_filter",
}
# These wait for the client's answer, and the tool loop has none to give.
_UNANSWERED = (
    "apply_patch_call",
    "computer_call",
    "custom_tool_call",
    "local_shell_call",
    "mcp_approval_request",
)
_ARGUMENT_FIELDS = ("action", "queries", "code", "revised_prompt")
_REASONING_EVENTS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


def parse_response(
    response: Any, *, request: LLMRequest | None = None, provider: str = "openai"
) -> LLMResponse:
    """The `LLMResponse` for a Responses reply, given as an SDK's object or as a dict.

    With the `request`, structured output is parsed and checked, and a tool that was sent under
    a stand-in name gets its own back. A refusal raises `ModelContentFiltered`.

    Args:
        response: The provider's reply.
        request: What the model was asked, if that is known.
        provider: The provider's name, such as "openai".
    """
    return ResponsesReader(request, provider, "").read(response)


class ResponsesReader(ReplyReader):
    """A stream's last event holds the whole reply, so deltas are only passed on."""

    def __init__(self, request: LLMRequest | None, provider: str, model: str) -> None:
        super().__init__(request, provider, model)
        self._items: list[Json] = []
        self._final: Json | None = None
        self._thought: tuple[object, ...] = ()
        """Which part of the reasoning is being streamed."""

    def read(self, reply: Any) -> LLMResponse:
        body = self.as_json(reply)
        self.model = self.model or body.get("model") or ""
        usage = usage_openai_responses(body)
        if body.get("error") or body.get("status") == "failed":
            raise self.failure(body.get("error"), usage=usage)
        if body.get("output") is None:
            raise self.unreadable("it has no output")
        items = body["output"]
        if self.request.output_schema is not None and any(map(_is_answer, items)):
            items = [item for item in items if item.get("phase") != "commentary"]
        reason = (body.get("incomplete_details") or {}).get("reason") or body.get("status")
        if reason in (None, "completed"):
            reason = next(_unanswered(items), reason)
        finish = _FINISH_REASONS.get(reason or "completed", "other")
        calls = [
            ToolCall.from_json(
                self.tool_name(item["name"]),
                as_text(item.get("arguments")),
                id=item.get("call_id") or "",
                cut_off=item.get("status") == "incomplete"
                or (finish != "stop" and item is items[-1]),
            )
            for item in items
            if item["type"] == "function_call"
        ]
        response = make_response(
            provider=self.provider,
            model=self.model,
            id=body.get("id") or "",
            text="".join(_said(item, "text") for item in items),
            tool_calls=calls,
            usage=usage,
            finish_reason=finish,
            raw_finish_reason=reason or "",
            raw=self._raw(items),
        )
        response = response.copy_with(
            reasoning="\n\n".join(filter(None, _thoughts(items))),
            citations=tuple(filter(None, _citations(items))),
            server_tool_calls=tuple(_server_calls(items)),
        )
        return self.checked(response, "".join(_said(item, "refusal") for item in items))

    def feed(self, chunk: Any) -> list[StreamEvent]:
        event = self.as_json(chunk)
        kind, index, item = event.get("type"), event.get("output_index"), event.get("item") or {}
        if kind == "response.output_text.delta":
            return self.assembler.add_text(event["delta"])
        if kind in _REASONING_EVENTS and event["delta"]:
            part = (index, event.get("summary_index"), event.get("content_index"))
            gap, self._thought = "\n\n" if self._thought not in ((), part) else "", part
            return self.assembler.add_reasoning(gap + event["delta"])
        if kind == "response.function_call_arguments.delta":
            return self.assembler.add_call(index=index, arguments=event["delta"])
        if kind == "response.output_item.added" and item.get("type") == "function_call":
            return self.assembler.add_call(
                index=index,
                id=item.get("call_id") or "",
                name=self.tool_name(item.get("name") or ""),
                arguments=as_text(item.get("arguments")),
            )
        if kind == "response.output_item.done":
            self._items.append(item)
        elif kind in _LAST_EVENTS:
            self._final = event["response"]
        elif kind == "error":
            raise self.failure(event)
        return []

    def finish(self) -> LLMResponse:
        if self._final is None:
            raise self.broke_off()
        return self.read({**self._final, "output": self._final.get("output") or self._items})

    def _raw(self, items: list[Json]) -> ProviderRaw | None:
        """The turn's layout and reasoning, if text and calls alone cannot rebuild it."""
        kept = tuple(map(_without_content, items))
        is_plain = all(item["type"] in ("message", "function_call") for item in kept)
        if is_plain and not any(item.keys() & {"phase", "namespace", "caller"} for item in kept):
            return None
        return ProviderRaw(
            provider=self.provider, model=self.model, items=kept, survives_edits=True
        )


def _unanswered(items: list[Json]) -> Iterator[str]:
    """The kinds of the items that wait for the client, other than function calls."""
    answered = {item.get("call_id") for item in items if item["type"].endswith("_output")}
    for item in items:
        is_local = item["type"] == "shell_call" and item.get("call_id") not in answered
        if is_local or item["type"] in _UNANSWERED or item.get("execution") == "client":
            yield item["type"]


def _thoughts(items: list[Json]) -> Iterator[str]:
    for item in (item for item in items if item["type"] == "reasoning"):
        yield from (part.get("text") for part in item.get("summary") or item.get("content") or ())


def _citations(items: list[Json]) -> Iterator[Citation | None]:
    offset = 0
    for item in (item for item in items if item["type"] == "message"):
        for part in item.get("content") or ():
            yield from (citation(note, offset) for note in part.get("annotations") or ())
            offset += len(part.get("text") or "")


def _server_calls(items: list[Json]) -> Iterator[ServerToolCall]:
    outputs = {item.get("call_id"): item for item in items if item["type"].endswith("_output")}
    for item in items:
        if item["type"] in ("function_call", *_UNANSWERED) or not item["type"].endswith("_call"):
            continue
        arguments = {name: item[name] for name in _ARGUMENT_FIELDS if item.get(name)}
        if isinstance(arguments.get("action"), dict):
            arguments = dict(arguments["action"])
        arguments |= ToolCall.from_json("", as_text(item.get("arguments"))).arguments
        sources = arguments.pop("sources", None)
        answer = outputs.get(item["call_id"], item) if "call_id" in item else item
        results = map(answer.get, ("results", "outputs", "output", "result", "tools", "error"))
        yield ServerToolCall(
            name=item.get("name") or item["type"].removesuffix("_call"),
            arguments=arguments,
            result=next(filter(None, results), sources),
            id=item.get("id") or "",
        )


def _is_answer(item: Json) -> bool:
    return item.get("phase") == "final_answer"


def _said(item: Json, field: str) -> str:
    parts = (item.get("content") or []) if item["type"] == "message" else []
    return "".join(part.get(field) or "" for part in parts)


def _without_content(item: Json) -> Json:
    # The message holds the text and the arguments, so that an edit or a redaction reaches them.
    if item["type"] not in ("message", "function_call"):
        # The API refuses `created_by` in its input.
        return {k: value for k, value in item.items() if value is not None and k != "created_by"}
    fields = ("type", "id", "phase", "name", "namespace", "caller")
    kept = {name: item[name] for name in fields if item.get(name)}
    return {**kept, "length": len(_said(item, "text"))} if item["type"] == "message" else kept
