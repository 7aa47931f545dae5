"""OpenAI Responses."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from typing import Any

from agent_adapter import Message, ToolCall

from .._request import Api, ServerRequest
from .._script import Failure, Reply, pieces
from . import _openai
from ._settings import check_openai_settings
from ._wire import Json, Part, Refused, frame, media_at, message, token, tool_def, with_result_names

_MAX_CALL_ID = 64
_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}
# An item's id names the reasoning that led to it, so that another server can check it too.
_AFTER_REASONING = re.compile(r"(?:fc|msg|ws)_([0-9a-f]{24})r\d+")


class ResponsesWire(_openai.OpenAIWire):
    api: Api = "responses"
    routes: tuple[str, ...] = ("/responses",)

    def __init__(self) -> None:
        self._histories: dict[str, list[Json]] = {}
        self._stored: dict[str, Json] = {}

    def read(self, request: ServerRequest) -> None:
        body = request.body
        tools = [inner for tool in body.get("tools") or [] for inner in tool.get("tools", [tool])]
        tools += _added_tools(self._items(body))
        instructions = body.get("instructions")
        system = [message("system", [instructions])] if instructions else []
        request.model = body.get("model", "")
        request.stream = bool(body.get("stream"))
        request.messages = with_result_names(system + _read_items(self._items(body)))
        request.tools = tuple(
            tool_def(tool, tool.get("parameters")) for tool in tools if tool["type"] == "function"
        )
        request.tool_choice = _openai.read_tool_choice(body.get("tool_choice"))
        request.output_schema = _openai.read_output_schema((body.get("text") or {}).get("format"))

    def check(self, request: ServerRequest) -> None:
        _openai.check_definitions(request)
        items = self._items(request.body)
        effort = (request.body.get("reasoning") or {}).get("effort")
        check_openai_settings(request.model, request.body, "reasoning.effort", effort)
        _check_calls(items)
        _check_namespaces(items)
        _check_reasoning(items, stored=request.body.get("store") is not False)

    def reply(self, request: ServerRequest, reply: Reply) -> Json:
        body, reason = request.body, reply.stop_reason or _INCOMPLETE.get(reply.finish)
        output = _output(reply)
        added = {tool.get("name") for tool in _added_tools(self._items(body))}
        for item in (item for item in output if item.get("name", "") in added):
            item["namespace"] = item["name"]
        if reason and output:
            output[-1]["status"] = "incomplete"
        response_id = f"resp_{token()}"
        if body.get("store") is not False:
            history = self._histories[response_id] = self._items(body) + output
            self._stored.update((item["id"], item) for item in output)
            if conversation := _conversation(body):
                self._histories[conversation] = history
        return {
            "id": response_id,
            "object": "response",
            "created_at": int(time.time()),
            "model": request.model,
            "status": "incomplete" if reason else "completed",
            "error": None,
            "incomplete_details": {"reason": reason} if reason else None,
            "instructions": body.get("instructions"),
            "metadata": body.get("metadata") or {},
            "output": output,
            "parallel_tool_calls": body.get("parallel_tool_calls") is not False,
            "previous_response_id": body.get("previous_response_id"),
            "text": body.get("text") or {"format": {"type": "text"}},
            "tool_choice": body.get("tool_choice") or "auto",
            "tools": body.get("tools") or [],
            "usage": _openai.usage_body(reply.usage, "input_tokens", "output_tokens"),
        }

    def frames(self, request: ServerRequest, reply: Reply, whole: Json) -> Iterator[str]:
        opening: Json = {**whole, "status": "in_progress", "output": [], "usage": None}
        opening["incomplete_details"] = None
        events = [_event("created", response=opening), _event("in_progress", response=opening)]
        for index, item in enumerate(whole["output"]):
            events += [{**event, "output_index": index} for event in _item_events(item)]
        events.append(_event(whole["status"], response=whole))
        for number, event in enumerate(events):
            yield frame({**event, "sequence_number": number}, named=True)

    def error_frame(self, failure: Failure) -> str:
        error = {"type": "error", "code": "server_error", "message": failure.message}
        return frame({**error, "param": None, "sequence_number": 0}, named=True)

    def _items(self, body: Json) -> list[Json]:
        """The whole conversation, with what the request only refers to."""
        earlier = self._histories.get(_conversation(body), [])
        if previous := body.get("previous_response_id"):
            if previous not in self._histories:
                text = f"Previous response with id {previous!r} not found."
                raise Refused(text, "previous_response_not_found")
            earlier = self._histories[previous]
        given = body.get("input") or []
        if isinstance(given, str):
            given = [{"role": "user", "content": given}]
        return earlier + [self._dereference(item) for item in given]

    def _dereference(self, item: Json) -> Json:
        kind = item.get("type") or ("message" if "role" in item else "item_reference")
        if kind != "item_reference":
            return {**item, "type": kind}
        if item["id"] not in self._stored:
            raise Refused(f"Item with id {item['id']!r} not found.", status=404)
        return self._stored[item["id"]]


def _conversation(body: Json) -> str:
    conversation = body.get("conversation") or ""
    return str(conversation["id"] if isinstance(conversation, dict) else conversation)


def _read_items(items: list[Json]) -> list[Message]:
    messages: list[Message] = []
    for item in items:
        if item["type"] == "message":
            messages.append(message(item["role"], _read_parts(item["content"])))
        elif item["type"] == "function_call_output":
            parts = _read_parts(item["output"])
            messages.append(message("tool", parts, tool_call_id=item["call_id"]))
        elif item["type"] == "function_call":
            call = ToolCall.from_json(item["name"], item["arguments"], id=item["call_id"])
            if not messages or messages[-1].role != "assistant":
                messages.append(Message(role="assistant"))
            calls = (*messages[-1].tool_calls, call)
            messages[-1] = messages[-1].model_copy(update={"tool_calls": calls})
    return messages


def _read_parts(content: str | list[Json]) -> Iterator[Part]:
    for part in [{"type": "text", "text": content}] if isinstance(content, str) else content:
        if part["type"] in ("input_image", "input_file"):
            yield media_at(part.get("image_url") or part.get("file_data"), part.get("filename"))
        else:
            yield part.get("text") or part.get("refusal") or ""


def _check_calls(items: list[Json]) -> None:
    calls = [item["call_id"] for item in items if item["type"] == "function_call"]
    outputs = [item["call_id"] for item in items if item["type"] == "function_call_output"]
    for call_id in calls:
        _openai.check_call_id(call_id, _MAX_CALL_ID)
    if unanswered := set(calls) - set(outputs):
        raise Refused(f"No tool output found for function call {min(unanswered)}.")
    if unasked := set(outputs) - set(calls):
        raise Refused(f"No tool call found for function call output with call_id {min(unasked)}.")


def _added_tools(items: list[Json]) -> list[Json]:
    return [tool for item in items if item["type"] == "additional_tools" for tool in item["tools"]]


def _check_namespaces(items: list[Json]) -> None:
    added: set[str] = set()
    for item in items:
        added.update(tool.get("name", "") for tool in _added_tools([item]))
        if item["type"] == "function_call" and item["name"] in added and not item.get("namespace"):
            raise Refused(
                f"Missing namespace for function_call {item['name']!r}. It does not exist in the "
                "default namespace."
            )


def _check_reasoning(items: list[Json], *, stored: bool) -> None:
    seen: set[str] = set()
    for item, following in zip(items, [*items[1:], {}], strict=False):
        item_id = item.get("id") or ""
        if item["type"] == "reasoning":
            seen.add(item_id)
            if not stored and not item.get("encrypted_content"):
                text = f"Item with id {item_id!r} not found: `store` is false."
                raise Refused(text, status=404)
            if following.get("role", "assistant") != "assistant" or not following:
                raise Refused(
                    f"Item {item_id!r} of type 'reasoning' was provided without its required "
                    "following item."
                )
        elif (bound := _AFTER_REASONING.fullmatch(item_id)) and f"rs_{bound[1]}" not in seen:
            raise Refused(
                f"Item {item_id!r} of type {item['type']!r} was provided without its required "
                f"'reasoning' item: 'rs_{bound[1]}'."
            )


def _output(reply: Reply) -> list[Json]:
    turn = token()
    stem = turn + ("n" if reply.reasoning is None else "r")
    items: list[Json] = []
    if reply.reasoning is not None:
        summary = [{"type": "summary_text", "text": reply.reasoning}] if reply.reasoning else []
        sealed = {"summary": summary, "encrypted_content": f"sealed-{turn}"}
        items.append({"type": "reasoning", "id": f"rs_{turn}", **sealed})
    if reply.search is not None:
        action = {"type": "search", "query": reply.search.query}
        items.append(
            {
                "type": "web_search_call",
                "id": f"ws_{stem}0",
                "status": "completed",
                "action": action,
            }
        )
    if reply.text or reply.refusal or not (reply.calls or items):
        part: Json = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
        if reply.search is not None:
            part["annotations"].append(_openai.url_citation(reply.search, reply.text))
        if reply.refusal:
            part = {"type": "refusal", "refusal": reply.refusal}
        said = {"role": "assistant", "status": "completed", "content": [part]}
        items.append({"type": "message", "id": f"msg_{stem}0", **said})
    for index, call in enumerate(reply.calls):
        asked = {"call_id": call.id, "name": call.name, "arguments": call.text}
        items.append(
            {"type": "function_call", "id": f"fc_{stem}{index}", "status": "completed", **asked}
        )
    return items


def _event(kind: str, /, **fields: Any) -> Json:
    return {"type": f"response.{kind}", **fields}


def _item_events(item: Json) -> Iterator[Json]:
    opening = {**item, "status": "in_progress"}
    if item["type"] == "function_call":
        yield _event("output_item.added", item={**opening, "arguments": ""})
        where = {"item_id": item["id"]}
        for piece in pieces(item["arguments"]):
            yield _event("function_call_arguments.delta", delta=piece, **where)
        done = {"name": item["name"], "arguments": item["arguments"]}
        yield _event("function_call_arguments.done", **done, **where)
    elif item["type"] == "message":
        yield _event("output_item.added", item={**opening, "content": []})
        (part,) = item["content"]
        where = {"item_id": item["id"], "content_index": 0, "logprobs": []}
        yield from _part_events("content_part", part["type"], part, where)
    elif item["type"] == "web_search_call":
        yield _event("output_item.added", item=opening)
        yield _event("web_search_call.completed", item_id=item["id"])
    else:
        yield _event("output_item.added", item={**item, "summary": [], "encrypted_content": None})
        for part in item["summary"]:
            where = {"item_id": item["id"], "summary_index": 0}
            yield from _part_events("reasoning_summary_part", "reasoning_summary_text", part, where)
    yield _event("output_item.done", item=item)


def _part_events(part_kind: str, text_kind: str, part: Json, where: Json) -> Iterator[Json]:
    field = "refusal" if text_kind == "refusal" else "text"
    yield _event(f"{part_kind}.added", part={**part, field: ""}, **where)
    for piece in pieces(part[field]):
        yield _event(f"{text_kind}.delta", delta=piece, **where)
    yield _event(f"{text_kind}.done", **{field: part[field]}, **where)
    yield _event(f"{part_kind}.done", part=part, **where)
