"""Anthropic Messages."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from agent_adapter import Message, ToolCall, Usage
from agent_adapter.models import OutputSchema

from .._request import Api, ServerRequest
from .._script import Failure, Reply, pieces
from ._anthropic_schemas import check_definitions
from ._anthropic_tools import check_tools, search_blocks, search_citation, shown_tools
from ._settings import check_claude_settings
from ._wire import Json, Part, Refused, frame, media, message, token, tool_def, with_result_names

_NEWER_MODEL = re.compile(r"(fable|mythos)-5[-.][12](?!\d)|(opus|sonnet|haiku)-5[-.]5(?!\d)")
_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}
_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}
_ONE_SEARCH = {"server_tool_use": {"web_search_requests": 1, "web_fetch_requests": 0}}
_Turn = tuple[str, list[Json]]


class AnthropicWire:
    api: Api = "anthropic"
    routes: tuple[str, ...] = ("/messages",)
    call_prefix = "toolu_"

    def read(self, request: ServerRequest) -> None:
        body = request.body
        turns = [("system", _blocks(body["system"]))] if body.get("system") else []
        turns += _turns(body)
        request.model = body["model"]
        request.stream = bool(body.get("stream"))
        request.messages = with_result_names(m for turn in turns for m in _read_turn(*turn))
        request.tools = tuple(
            tool_def(tool, tool["input_schema"])
            for tool in shown_tools(body)
            if tool.get("type") in (None, "custom")
        )
        choice = body.get("tool_choice") or {"type": "auto"}
        request.tool_choice = choice.get("name") or choice["type"].replace("any", "required")
        if output := (body.get("output_config") or {}).get("format") or body.get("output_format"):
            request.output_schema = OutputSchema(name="output", json_schema=output["schema"])

    def check(self, request: ServerRequest) -> None:
        if "max_tokens" not in request.body:
            raise Refused("max_tokens: Field required")
        if request.tool_choice not in ("auto", "none") and _NEWER_MODEL.search(request.model):
            raise Refused('tool_choice: type "tool" and "any" are not supported for this model.')
        check_definitions(request)
        check_claude_settings(request.model, request.body)
        check_tools(request.body)
        _check_calls([turn for turn in _turns(request.body) if turn[0] != "system"])
        _check_thinking(request)

    def reply(self, request: ServerRequest, reply: Reply) -> Json:
        content: list[Json] = []
        if reply.reasoning is not None:
            prefix = _prefix_digest(request, _turns(request.body))
            signature = f"{_digest(reply.reasoning)}.{prefix}"
            content.append(
                {"type": "thinking", "thinking": reply.reasoning, "signature": signature}
            )
        content += search_blocks(reply.search) if reply.search else ()
        if text := reply.text or reply.refusal:
            cited = {"citations": [search_citation(reply.search)]} if reply.search else {}
            content.append({"type": "text", "text": text, **cited})
        content += [
            {"type": "tool_use", "id": call.id, "name": call.name, "input": _input(call.text)}
            for call in reply.calls
        ]
        stop = "tool_use" if reply.calls and reply.finish == "stop" else _STOP_REASONS[reply.finish]
        stop = reply.stop_reason or stop
        return {
            "id": f"msg_{token()}",
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": content,
            "stop_reason": "refusal" if reply.refusal else stop,
            "stop_sequence": None,
            "usage": _usage(reply.usage) | (_ONE_SEARCH if reply.search else {}),
        }

    def frames(self, request: ServerRequest, reply: Reply, whole: Json) -> Iterator[str]:
        def event(kind: str, **fields: Any) -> str:
            return frame({"type": kind, **fields}, named=True)

        usage = {**whole["usage"], "output_tokens": min(1, reply.usage.output_tokens)}
        opening: Json = {**whole, "content": [], "stop_reason": None, "usage": usage}
        yield event("message_start", message=opening)
        yield event("ping")
        arguments = (call.text for call in reply.calls)
        for index, block in enumerate(whole["content"]):
            empty, deltas = _split_block(block, arguments)
            yield event("content_block_start", index=index, content_block=empty)
            yield from (event("content_block_delta", index=index, delta=d) for d in deltas)
            yield event("content_block_stop", index=index)
        stop = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        yield event("message_delta", delta=stop, usage=whole["usage"])
        yield event("message_stop")

    def error(self, failure: Failure) -> Json:
        other = "api_error" if failure.status >= 500 else "invalid_request_error"
        kind = failure.code or _ERROR_TYPES.get(failure.status, other)
        return {"type": "error", "error": {"type": kind, "message": failure.message}}

    def error_frame(self, failure: Failure) -> str:
        return frame(self.error(failure), named=True)

    def bad_key(self, key: str) -> Failure:
        return Failure(401, f"invalid x-api-key: {key}")


def _blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _turns(body: Json) -> list[_Turn]:
    """The messages, with neighbours of one role joined as the provider joins them."""
    turns: list[_Turn] = []
    for item in body["messages"]:
        if not turns or turns[-1][0] != item["role"]:
            turns.append((item["role"], []))
        turns[-1][1].extend(_blocks(item["content"]))
    return turns


def _read_turn(role: str, blocks: list[Json]) -> Iterator[Message]:
    for block in blocks:
        if block["type"] == "tool_result":
            parts = map(_read_part, _blocks(block.get("content") or []))
            kind = "error" if block.get("is_error") else ""
            yield message("tool", parts, tool_call_id=block["tool_use_id"], error_kind=kind)
    calls = [
        ToolCall(name=block["name"], arguments=block["input"], id=block["id"])
        for block in blocks
        if block["type"] == "tool_use"
    ]
    if rest := [block for block in blocks if block["type"] != "tool_result"]:
        yield message(role, map(_read_part, rest), tool_calls=calls)


def _read_part(block: Json) -> Part:
    if block["type"] not in ("image", "document"):
        return str(block.get("text", ""))
    source = block["source"]
    if source["type"] == "base64":
        return media(source["data"], source["media_type"], block.get("title") or "")
    return str(source.get("data") or f"[{source.get('url') or block['type']}]")


def _check_calls(turns: list[_Turn]) -> None:
    seen: set[str] = set()
    asked: set[str] = set()
    for _, blocks in [*turns, ("user", [])]:
        results = [block for block in blocks if block["type"] == "tool_result"]
        if unasked := {block["tool_use_id"] for block in results} - asked:
            raise Refused(
                f"unexpected `tool_use_id` found in `tool_result` blocks: {min(unasked)}. Each "
                "must have a corresponding `tool_use` block in the previous message."
            )
        if unanswered := asked - {block.get("tool_use_id") for block in blocks[: len(results)]}:
            raise Refused(
                "`tool_use` ids were found without `tool_result` blocks immediately after: "
                + ", ".join(sorted(unanswered))
            )
        asked = set()
        for call_id in (block["id"] for block in blocks if block["type"] == "tool_use"):
            if call_id in seen or not re.fullmatch("[a-zA-Z0-9_-]+", call_id):
                raise Refused("`tool_use` ids must be unique and match '^[a-zA-Z0-9_-]+$'")
            seen.add(call_id)
            asked.add(call_id)


def _check_thinking(request: ServerRequest) -> None:
    binding = (request.body.get("thinking") or {}).get("block_binding") or {}
    if binding and _BINDING_BETA not in request.headers.get("anthropic-beta", ""):
        raise Refused(f"thinking.block_binding needs the beta header {_BINDING_BETA}")
    drops = binding.get("prefix_mismatch_behavior") == "drop_block"
    is_bound = _NEWER_MODEL.search(request.model) and not drops
    turns = _turns(request.body)
    for index, (_, blocks) in enumerate(turns):
        for block in (block for block in blocks if block["type"] == "thinking"):
            text, _, prefix = (block.get("signature") or "").partition(".")
            invalid = f"messages.{index}: Invalid `signature` in `thinking` block."
            if text != _digest(block["thinking"]):
                raise Refused(invalid)
            if is_bound and prefix != _prefix_digest(request, turns[:index]):
                raise Refused(f"{invalid} The block is bound to a different conversation.")


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def _prefix_digest(request: ServerRequest, turns: list[_Turn]) -> str:
    # In neutral terms, so that moving a cache breakpoint is no edit.
    system = ("system", _blocks(request.body.get("system") or []))
    messages = [item for turn in [system, *turns] for item in _read_turn(*turn)]
    deferred = {
        tool["name"] for tool in request.body.get("tools") or [] if tool.get("defer_loading")
    }
    tools = [tool for tool in request.tools if tool.name not in deferred]
    return _digest([item.model_dump(mode="json") for item in (*tools, *messages)])


def _input(text: str) -> Json:
    """The provider always sends an object: as much of a cut-off one as there is."""
    try:
        value = from_json(text.encode(errors="replace"), allow_partial=True)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _split_block(block: Json, arguments: Iterator[str]) -> tuple[Json, list[Json]]:
    kind = block["type"]
    if kind == "web_search_tool_result":
        return block, []
    if kind in ("tool_use", "server_tool_use"):
        texts = ["", *pieces(next(arguments) if kind == "tool_use" else json.dumps(block["input"]))]
        deltas = [{"type": "input_json_delta", "partial_json": text} for text in texts]
        return {**block, "input": {}}, deltas
    deltas = [{"type": f"{kind}_delta", kind: piece} for piece in pieces(block[kind])]
    if kind == "text":
        cited = [{"type": "citations_delta", "citation": c} for c in block.get("citations", ())]
        return {"type": "text", "text": "", **({"citations": []} if cited else {})}, cited + deltas
    deltas.append({"type": "signature_delta", "signature": block["signature"]})
    return {**block, "thinking": "", "signature": ""}, deltas


def _usage(usage: Usage) -> Json:
    for_an_hour = usage.cache_write_by_ttl.get("1h", 0)
    return {
        "input_tokens": usage.input_tokens,
        "cache_read_input_tokens": usage.cached_input_tokens,
        "cache_creation_input_tokens": usage.cache_write_input_tokens,
        "cache_creation": {
            "ephemeral_5m_input_tokens": usage.cache_write_input_tokens - for_an_hour,
            "ephemeral_1h_input_tokens": for_an_hour,
        },
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"thinking_tokens": usage.reasoning_tokens},
    }
