"""An `LLMRequest` as Chat Completions arguments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from agent_adapter import File, Image, LLMRequest, Message
from agent_adapter.models.base import (
    CallIds,
    family_of,
    layered,
    own_items,
    sampling_for,
    split_media,
)

from ._definitions import Json, definition, wire_name
from ._history import IMAGE_TYPES, arguments_text, file_name, is_image

_MEDIA_TYPES = (*IMAGE_TYPES, "application/pdf")
_ATTACHMENTS = "Tool output, not written by the user. The attachments of call"


def build_chat_request(
    request: LLMRequest,
    *,
    model: str,
    strict_tools: bool = True,
    defaults: Mapping[str, Any] | None = None,
    provider: str = "openai",
    send_media: bool = True,
) -> dict[str, Any]:
    """The arguments of `client.chat.completions.create` for `request`.

    The keywords are those of `OpenAIModel`. Schemas in the result are shared between requests.

    Args:
        request: What the model is asked.
        model: The model's name.
        strict_tools: Whether to ask for strict arguments wherever the schema allows.
        defaults: Arguments of the SDK's `create` for every request; a request's own win.
        provider: The provider's name, such as "openai".
        send_media: Whether images and files are sent, and not placeholders.
    """
    model = request.model or model
    tools = [definition(tool, strict=strict_tools) for tool in request.tools]
    # Some compatible servers know only the older name.
    limit = "max_tokens" if "max_tokens" in (defaults or {}) else "max_completion_tokens"
    effort = family_of(model).effort(request.reasoning)
    if effort == "max" and "gpt-" in model:  # only Responses has it
        effort = "xhigh"
    sent = {**(defaults or {}), **request.extra}.get("reasoning_effort")
    built: Json = {
        "model": model,
        "messages": chat_messages(request.messages, provider, model, send_media),
        "tools": [{"type": "function", "function": dict(tool)} for tool in tools] or None,
        "tool_choice": _tool_choice(request.tool_choice),
        "parallel_tool_calls": request.parallel_tool_calls,
        **sampling_for(request, model, effort or sent),
        limit: request.max_output_tokens,
        "seed": request.seed,
        "stop": list(request.stop) or None,
        "reasoning_effort": effort,
    }
    if request.output_schema is not None:
        output = dict(definition(request.output_schema))
        built["response_format"] = {"type": "json_schema", "json_schema": output}
    return layered(defaults, built, request)


def chat_messages(
    messages: Sequence[Message], provider: str, model: str, send_media: bool
) -> list[Json]:
    """The wire messages. Tool messages take only text, so their media follows as the user's."""
    ids = CallIds()
    wire: list[Json] = []
    attachments: list[Json] = []
    for position, message in enumerate(messages, 1):
        carries_media = send_media and message.role in ("user", "tool")
        text, media = split_media(message, _MEDIA_TYPES if carries_media else ())
        item: Json = {"role": message.role, "content": text}
        wire.append(item)
        if message.role == "tool":
            item["tool_call_id"] = call_id = ids.for_result(message.tool_call_id)
            if media:
                attachments += _parts(f"{_ATTACHMENTS} {call_id}:", media)
            if attachments and (position == len(messages) or messages[position].role != "tool"):
                wire.append({"role": "user", "content": attachments})
                attachments = []
            continue
        if media:
            item["content"] = _parts(text, media)
        if message.name:
            item["name"] = wire_name(message.name)
        if message.tool_calls:
            item["content"] = text or None
            item["tool_calls"] = [
                {
                    "id": ids.for_call(call.id),
                    "type": "function",
                    "function": {"name": wire_name(call.name), "arguments": arguments_text(call)},
                }
                for call in message.tool_calls
            ]
        for raw in own_items(message, provider, model):
            _put_back(raw, item)
    return wire


def _put_back(raw: Json, item: Json) -> None:
    """Give an assistant's message a piece of reasoning that it came with."""
    kind, calls = raw.get("type"), item.get("tool_calls", ())
    if kind == "reasoning_content" and calls:
        item[kind] = raw["text"]
    elif kind == "think" and calls:
        item["content"] = raw["text"] + (item["content"] or "")
    elif kind == "content_thinking":
        said = [{"type": "text", "text": item["content"]}] if item["content"] else []
        item["content"] = [raw["value"], *said]
    elif kind == "reasoning_details" or (kind == "extra_content" and raw["call"] is None):
        item[kind] = raw["value"]
    elif kind == "extra_content" and raw["call"] < len(calls):
        calls[raw["call"]][kind] = raw["value"]


def is_attachments(item: Json) -> bool:
    """Whether `item` is the message that carries the media of the tool results before it."""
    content = item.get("content")
    return isinstance(content, list) and content[0].get("text", "").startswith(_ATTACHMENTS)


def _parts(text: str, media: list[Image | File]) -> list[Json]:
    parts: list[Json] = [{"type": "text", "text": text}] if text else []
    for part in media:
        if is_image(part):
            parts.append({"type": "image_url", "image_url": {"url": part.data_url}})
        else:
            file = {"filename": file_name(part), "file_data": part.data_url}
            parts.append({"type": "file", "file": file})
    return parts


def _tool_choice(choice: str) -> Json | str | None:
    if choice in ("auto", "none", "required"):
        return None if choice == "auto" else choice
    return {"type": "function", "function": {"name": wire_name(choice)}}
