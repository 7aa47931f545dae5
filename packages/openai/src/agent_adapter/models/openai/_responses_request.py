"""An `LLMRequest` as Responses arguments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from agent_adapter import File, Image, LLMRequest, Message
from agent_adapter.errors import ModelBadRequest
from agent_adapter.models.base import CallIds, layered, own_items, split_media

from ._definitions import Json, definition, wire_name
from ._history import IMAGE_TYPES, arguments_text, file_name, is_image

_MEDIA_TYPES = (*IMAGE_TYPES, "application/pdf", "application/vnd.openxmlformats-officedocument.")


def build_responses_request(
    request: LLMRequest,
    *,
    model: str,
    strict_tools: bool = True,
    defaults: Mapping[str, Any] | None = None,
    provider: str = "openai",
    send_media: bool = True,
) -> dict[str, Any]:
    """The arguments of `client.responses.create` for `request`; this API has no `seed`.

    The keywords are those of `OpenAIModel`. Schemas in the result are shared between requests.
    """
    model = request.model or model
    if request.stop:
        raise ModelBadRequest(
            'the Responses API has no stop sequences: use api="chat", or leave `stop` out',
            provider=provider,
            model=model,
        )
    tools = [definition(tool, strict=strict_tools) for tool in request.tools]
    built: Json = {
        "model": model,
        "input": input_items(request.messages, provider, model, send_media),
        "tools": [{"type": "function", **tool} for tool in tools] or None,
        "tool_choice": _tool_choice(request.tool_choice),
        "parallel_tool_calls": request.parallel_tool_calls,
        "temperature": request.temperature,
        "top_p": request.top_p,
        "max_output_tokens": request.max_output_tokens,
        "reasoning": {"effort": request.reasoning} if request.reasoning else None,
    }
    if request.output_schema is not None:
        built["text"] = {"format": {"type": "json_schema", **definition(request.output_schema)}}
    return layered(defaults, built, request)


def input_items(
    messages: Sequence[Message], provider: str, model: str, send_media: bool
) -> list[Json]:
    """The wire items of a conversation."""
    ids = CallIds()
    items: list[Json] = []
    for message in messages:
        carries_media = send_media and message.role in ("user", "tool")
        text, media = split_media(message, _MEDIA_TYPES if carries_media else ())
        content = _parts(text, media) if media else text
        if message.role == "assistant":
            items += _assistant_items(message, text, own_items(message, provider, model), ids)
        elif message.role == "tool":
            call_id = ids.for_result(message.tool_call_id)
            items.append({"type": "function_call_output", "call_id": call_id, "output": content})
        else:
            items.append({"type": "message", "role": message.role, "content": content})
    return items


def _assistant_items(
    message: Message, text: str, raw: tuple[Json, ...], ids: CallIds
) -> list[Json]:
    """A turn in its original order, with its reasoning; text and calls come from `message`."""
    calls = [
        {
            "type": "function_call",
            "call_id": ids.for_call(call.id),
            "name": wire_name(call.name),
            "arguments": arguments_text(call),
        }
        for call in message.tool_calls
    ]
    kinds = [item.get("type") for item in raw]
    if kinds.count("function_call") != len(calls) or (text and "message" not in kinds):
        # An item's id binds it to its reasoning, so the two are dropped together.
        raw = ()
    if not raw or "reasoning_content" in kinds:
        said = [{"type": "message", "role": "assistant", "content": text}] if text else []
        return said + calls
    items: list[Json] = []
    texts = _share_out(text, [item["length"] for item in raw if item["type"] == "message"])
    for item in raw:
        if item["type"] == "function_call":
            item = {**item, **calls.pop(0)}
        elif item["type"] == "message":
            content = [{"type": "output_text", "text": texts.pop(0), "annotations": []}]
            item = {**item, "role": "assistant", "status": "completed", "content": content}
            del item["length"]
        items.append(item)
    while items and items[-1]["type"] == "reasoning":  # refused when nothing came of it
        items.pop()
    return items


def _share_out(text: str, lengths: list[int]) -> list[str]:
    """`text` as the messages that it was joined from; the last takes what an edit added."""
    texts = []
    for length in lengths[:-1]:
        texts.append(text[:length])
        text = text[length:]
    return [*texts, text]


def _parts(text: str, media: list[Image | File]) -> list[Json]:
    parts: list[Json] = [{"type": "input_text", "text": text}] if text else []
    for part in media:
        if is_image(part):
            parts.append({"type": "input_image", "image_url": part.data_url, "detail": "auto"})
        else:
            name = file_name(part)
            parts.append({"type": "input_file", "filename": name, "file_data": part.data_url})
    return parts


def _tool_choice(choice: str) -> Json | str | None:
    if choice in ("auto", "none", "required"):
        return None if choice == "auto" else choice
    return {"type": "function", "name": wire_name(choice)}
