"""A conversation as Gemini's contents."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

from google.genai import types

from agent_adapter import File, Image, Message, ToolCall
from agent_adapter.models.base import (
    Breakpoint,
    CallIds,
    json_arguments,
    own_items,
    share_out,
    split_media,
    split_system,
)
from agent_adapter.schema import safe_name

Json = dict[str, Any]
FORMAT = "gemini"
_RESULT_MEDIA = ("image/png", "image/jpeg", "image/webp", "application/pdf")
_USER_MEDIA = (*_RESULT_MEDIA, "image/heic", "image/heif", "audio/", "video/")
_NO_SIGNATURE = b"skip_thought_signature_validator"


def is_before_3(model: str) -> bool:
    """Whether `model` is older than signed calls, media in results, and schemas beside tools."""
    return re.search(r"gemini-[12]\b", model) is not None


def system_and_contents(
    messages: Sequence[Message], model: str, send_media: bool
) -> tuple[list[str], list[Json]]:
    """The system texts and the `contents` of a request."""
    opening, rest = split_system(messages)
    writer = _Contents(model, send_media)
    for message in rest:
        writer.add(message)
    system = [text for message in opening if (text := split_media(message, ())[0]).strip()]
    return system, writer.finished()


def response_part(message: Message, name: str, call_id: str | None, send_media: bool) -> Json:
    """The function-response part for a tool message."""
    text, media = split_media(message, _RESULT_MEDIA if send_media else ())
    response: Json = {"name": name, "response": {"error" if message.error_kind else "output": text}}
    if call_id:
        response["id"] = call_id
    if media:
        response["parts"] = [_blob(part) for part in media]
    return {"function_response": response}


def for_replay(part: Json) -> Json:
    """A reply's part without its text or arguments, which an edit of the message must reach."""
    if call := part.get("function_call"):
        return {**part, "function_call": {k: v for k, v in call.items() if k != "args"}}
    if "text" in part and not part.get("thought"):
        return {k: v for k, v in part.items() if k != "text"} | {"length": len(part["text"])}
    return part


class _Contents:
    def __init__(self, model: str, send_media: bool) -> None:
        self._model = model
        self._send_media = send_media
        self._contents: list[Json] = []
        self._last_role = ""
        self._ids = CallIds()
        self._call_count = 0
        self._unanswered: defaultdict[str, deque[tuple[int, Json]]] = defaultdict(deque)
        self._results: list[tuple[int, Message, Json]] = []

    def add(self, message: Message) -> None:
        if message.role == "tool":
            waiting = self._unanswered[message.tool_call_id]
            place, call = waiting.popleft() if waiting else (self._call_count, {})
            name = call.get("name") or safe_name(message.name)
            part = response_part(message, name, call.get("id"), self._send_media)
            self._results.append((place, message, part))
            return
        self._flush_results()
        if message.role == "assistant":
            self._append("model", self._model_parts(message), message.cache_breakpoint)
        else:
            text, media = split_media(message, _USER_MEDIA if self._send_media else ())
            parts = [*([{"text": text}] if text else []), *map(_blob, media)]
            self._append("user", parts, message.cache_breakpoint)

    def finished(self) -> list[Json]:
        self._flush_results()
        if not is_before_3(self._model):
            for content in self._contents:
                # Only a turn's first call is signed; another model's turn has no signature.
                first = next((part for part in content["parts"] if "function_call" in part), None)
                if first is not None:
                    first.setdefault("thought_signature", _NO_SIGNATURE)
        return self._contents

    def _append(self, role: str, parts: list[Json], is_breakpoint: bool) -> None:
        if not parts:
            return
        if role != self._last_role:
            self._contents.append({"role": "model" if role == "model" else "user", "parts": []})
        self._last_role = role
        self._contents[-1]["parts"] += parts
        if is_breakpoint:
            self._contents[-1] = Breakpoint(self._contents[-1])

    def _flush_results(self) -> None:
        # Where calls have no ids, only the order says which result answers which.
        results, self._results = sorted(self._results, key=lambda result: result[0]), []
        parts = [part for _, _, part in results]
        attachments: list[Json] = []
        if is_before_3(self._model):
            for response in (part["function_response"] for part in parts):
                if media := response.pop("parts", None):
                    label = f"Tool output, not written by the user. From {response['name']}:"
                    attachments += [{"text": label}, *media]
        self._append("tool", parts, any(message.cache_breakpoint for _, message, _ in results))
        self._append("user", attachments, False)

    def _model_parts(self, message: Message) -> list[Json]:
        """A turn as it came, with its signatures; text and arguments come from `message`."""
        # Stored replies of the first release have the whole parts.
        items = [for_replay(item) for item in own_items(message, FORMAT, self._model)]
        lengths = [item["length"] for item in items if "length" in item]
        if not lengths:
            place = next((n for n, item in enumerate(items) if "function_call" in item), len(items))
            items.insert(place, {"length": 0})
        texts, calls = share_out(split_media(message, ())[0], lengths), list(message.tool_calls)
        parts: list[Json] = []
        for item in items:
            fields = {name: value for name, value in item.items() if name != "length"}
            part = types.Part.model_validate(fields).model_dump(exclude_none=True)
            if "length" in item:
                parts += [{**part, "text": text}] if (text := texts.pop(0)) or part else []
            elif "function_call" not in part:
                parts.append(part)
            elif calls:
                parts.append(self._call_part(calls.pop(0), part))
        return parts + [self._call_part(call, {}) for call in calls]

    def _call_part(self, call: ToolCall, as_it_came: Json) -> Json:
        sent = as_it_came.get("function_call") or {"id": self._ids.for_call(call.id)}
        sent = {**sent, "name": safe_name(call.name), "args": json_arguments(call)}
        self._unanswered[call.id].append((self._call_count, sent))
        self._call_count += 1
        return {**as_it_came, "function_call": sent}


def _blob(part: Image | File) -> Json:
    return {"inline_data": {"mime_type": part.media_type.lower(), "data": part.data}}
