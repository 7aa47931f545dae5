"""A conversation as Gemini's contents."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

from google.genai import types

from agent_adapter import File, Image, Message
from agent_adapter.models.base import (
    Breakpoint,
    CallIds,
    json_arguments,
    own_items,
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
        raw = [
            types.Part.model_validate(item).model_dump(exclude_none=True)
            for item in own_items(message, FORMAT, self._model)
        ]
        names = [safe_name(call.name) for call in message.tool_calls]
        calls = [part for part in raw if "function_call" in part]
        if [part["function_call"].get("name") for part in calls] != names:
            raw = []
            calls = [
                {"function_call": {"name": name, "id": self._ids.for_call(call.id)}}
                for name, call in zip(names, message.tool_calls, strict=True)
            ]
        for part, call in zip(calls, message.tool_calls, strict=True):
            part["function_call"]["args"] = json_arguments(call)
            self._unanswered[call.id].append((self._call_count, part["function_call"]))
            self._call_count += 1
        said = "".join(part.get("text", "") for part in raw if not part.get("thought"))
        if raw and said == message.content:
            return raw
        text = split_media(message, ())[0]
        return [*([{"text": text}] if text else []), *calls]


def _blob(part: Image | File) -> Json:
    return {"inline_data": {"mime_type": part.media_type.lower(), "data": part.data}}
