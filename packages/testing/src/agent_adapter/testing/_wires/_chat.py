"""OpenAI Chat Completions."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

from agent_adapter import Message, ToolCall

from .._request import Api, ServerRequest
from .._script import Failure, Reply, pieces
from . import _openai
from ._settings import check_openai_settings
from ._wire import Json, Part, Refused, frame, media_at, message, token, tool_def, with_result_names

_MAX_CALL_ID = 40


class ChatWire(_openai.OpenAIWire):
    api: Api = "chat"
    routes: tuple[str, ...] = ("/chat/completions",)

    def read(self, request: ServerRequest) -> None:
        body = request.body
        functions = [tool["function"] for tool in body.get("tools") or [] if "function" in tool]
        functions += body.get("functions") or []
        request.model = body.get("model", "")  # Azure has it in the path
        request.stream = bool(body.get("stream"))
        request.messages = with_result_names(map(_read_message, body["messages"]))
        request.tools = tuple(tool_def(tool, tool.get("parameters")) for tool in functions)
        request.tool_choice = _openai.read_tool_choice(body.get("tool_choice"))
        request.output_schema = _openai.read_output_schema(body.get("response_format"))

    def check(self, request: ServerRequest) -> None:
        _openai.check_definitions(request)
        effort = request.body.get("reasoning_effort")
        check_openai_settings(request.model, request.body, "reasoning_effort", effort)
        waiting: set[str] = set()
        asked: set[str] = set()
        for item, raw in zip(request.messages, request.body["messages"], strict=True):
            if raw["role"] != "tool":
                _refuse_unanswered(waiting)
                asked = {call.id for call in item.tool_calls}
                waiting = set(asked)
                for call_id in asked:
                    _openai.check_call_id(call_id, _MAX_CALL_ID)
                continue
            if item.tool_call_id not in asked:
                raise Refused(
                    "Invalid parameter: messages with role 'tool' must be a response to a "
                    "preceding message with 'tool_calls'."
                )
            if isinstance(raw["content"], list) and any(
                part["type"] != "text" for part in raw["content"]
            ):
                raise Refused("Invalid 'messages': a message with role 'tool' takes only text.")
            waiting.discard(item.tool_call_id)
        _refuse_unanswered(waiting)

    def reply(self, request: ServerRequest, reply: Reply) -> Json:
        answer: Json = {
            "role": "assistant",
            "content": reply.text or (None if reply.calls or reply.refusal else ""),
            "refusal": reply.refusal or None,
        }
        if reply.calls:
            answer["tool_calls"] = [
                {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.text}}
                for c in reply.calls
            ]
        if reply.reasoning is not None and "gemini" in request.model and reply.calls:
            signed = {"google": {"thought_signature": token()}}
            answer["tool_calls"][0]["extra_content"] = signed
        if reply.reasoning is not None and "/" in request.model:  # as OpenRouter names models
            detail = {"type": "reasoning.text", "index": 0, "text": reply.reasoning}
            answer["reasoning_details"] = [{**detail, "signature": token()}]
        elif reply.reasoning and "gpt-" not in request.model and "gemini" not in request.model:
            answer["reasoning_content"] = reply.reasoning  # as the servers of open models do
        if reply.search is not None:
            cited = _openai.url_citation(reply.search, reply.text)
            answer["annotations"] = [{"type": cited.pop("type"), "url_citation": cited}]
        finish: str = "tool_calls" if reply.calls and reply.finish == "stop" else reply.finish
        finish = reply.stop_reason or finish
        return {
            "id": f"chatcmpl-{token()}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": request.model,
            "choices": [{"index": 0, "message": answer, "finish_reason": finish, "logprobs": None}],
            "usage": _openai.usage_body(reply.usage, "prompt_tokens", "completion_tokens"),
        }

    def frames(self, request: ServerRequest, reply: Reply, whole: Json) -> Iterator[str]:
        head = {**whole, "object": "chat.completion.chunk", "usage": None}

        def chunk(finish: str | None = None, **delta: Any) -> str:
            choice = {"index": 0, "delta": delta, "finish_reason": finish, "logprobs": None}
            return frame({**head, "choices": [choice]})

        answer = whole["choices"][0]["message"]
        yield chunk(role="assistant", content=None if answer["content"] is None else "")
        for detail in answer.get("reasoning_details", ()):
            for piece in pieces(detail["text"]):
                yield chunk(reasoning_details=[{**detail, "text": piece, "signature": None}])
            yield chunk(reasoning_details=[{**detail, "text": ""}])
        for piece in pieces(answer.get("reasoning_content", "")):
            yield chunk(reasoning_content=piece)
        yield from (chunk(content=piece) for piece in pieces(reply.text))
        if "annotations" in answer:
            yield chunk(annotations=answer["annotations"])
        yield from (chunk(refusal=piece) for piece in pieces(reply.refusal))
        for index, call in enumerate(answer.get("tool_calls", [])):
            opening = {**call["function"], "arguments": ""}
            yield chunk(tool_calls=[{**call, "index": index, "function": opening}])
            for piece in pieces(call["function"]["arguments"]):
                yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])
        yield chunk(whole["choices"][0]["finish_reason"])
        if (request.body.get("stream_options") or {}).get("include_usage"):
            yield frame({**head, "choices": [], "usage": whole["usage"]})
        yield "data: [DONE]\n\n"

    def error_frame(self, failure: Failure) -> str:
        return frame(self.error(failure))


def _refuse_unanswered(waiting: set[str]) -> None:
    if waiting:
        raise Refused(
            "An assistant message with 'tool_calls' must be followed by tool messages responding "
            f"to each 'tool_call_id'. These have no response: {', '.join(sorted(waiting))}"
        )


def _read_message(raw: Json) -> Message:
    content = raw.get("content") or ""
    calls = [
        ToolCall.from_json(call["function"]["name"], call["function"]["arguments"], id=call["id"])
        if "function" in call
        else ToolCall(name=call["custom"]["name"], id=call["id"])
        for call in raw.get("tool_calls") or []
    ]
    return message(
        "tool" if raw["role"] == "function" else raw["role"],
        [content] if isinstance(content, str) else map(_read_part, content),
        tool_calls=calls,
        tool_call_id=raw.get("tool_call_id") or "",
        name=raw.get("name") or "",
    )


def _read_part(part: Json) -> Part:
    if part["type"] == "image_url":
        return media_at(part["image_url"]["url"])
    if part["type"] == "file":
        return media_at(part["file"].get("file_data"), part["file"].get("filename"))
    return str(part.get("text") or part.get("refusal") or "")
