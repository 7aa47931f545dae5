"""An `LLMRequest` as Responses arguments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from agent_adapter import File, Image, LLMRequest, Message
from agent_adapter.errors import ModelBadRequest
from agent_adapter.models.base import (
    CallIds,
    DeferredTool,
    LoadingResult,
    family_of,
    layered,
    own_items,
    sampling_for,
    share_out,
    split_media,
)

from ._definitions import Json, definition, wire_name
from ._history import IMAGE_TYPES, arguments_text, file_name, is_image

_CHAT_ITEMS = (
    "reasoning_content",
    "think",
    "content_thinking",
    "reasoning_details",
    "extra_content",
)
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

    Args:
        request: What the model is asked.
        model: The model's name.
        strict_tools: Whether to ask for strict arguments wherever the schema allows.
        defaults: Arguments of the SDK's `create` for every request; a request's own win.
        provider: The provider's name, such as "openai".
        send_media: Whether images and files are sent, and not placeholders.

    Raises:
        ModelBadRequest: The request has stop sequences, which this API lacks.
    """
    model = request.model or model
    if request.stop:
        raise ModelBadRequest(
            'the Responses API has no stop sequences: use api="chat", or leave `stop` out',
            provider=provider,
            model=model,
        )
    offered = (tool for tool in request.tools if not isinstance(tool, DeferredTool))
    tools = [definition(tool, strict=strict_tools) for tool in offered]
    effort = family_of(model).effort(request.reasoning)
    sent = ({**(defaults or {}), **request.extra}.get("reasoning") or {}).get("effort")
    built: Json = {
        "model": model,
        "input": input_items(request.messages, provider, model, send_media),
        "tools": [{"type": "function", **tool} for tool in tools] or None,
        "tool_choice": _tool_choice(request.tool_choice),
        "parallel_tool_calls": request.parallel_tool_calls,
        **sampling_for(request, model, effort or sent),
        "max_output_tokens": request.max_output_tokens,
        "reasoning": {"effort": effort} if effort else None,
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
    loaded: set[str] = set()
    loading: list[Json] = []
    for position, message in enumerate(messages, 1):
        carries_media = send_media and message.role in ("user", "tool")
        text, media = split_media(message, _MEDIA_TYPES if carries_media else ())
        content = _parts(text, media) if media else text
        if message.role == "assistant":
            turn = _assistant_items(message, text, own_items(message, provider, model), ids)
            items += (_placed(item, loaded) for item in turn)
        elif message.role == "tool":
            call_id = ids.for_result(message.tool_call_id)
            items.append({"type": "function_call_output", "call_id": call_id, "output": content})
        else:
            items.append({"type": "message", "role": message.role, "content": content})
        for tool in message.loads if isinstance(message, LoadingResult) else ():
            if wire_name(tool.name) not in loaded:
                loaded.add(wire_name(tool.name))
                loading.append({"type": "function", **definition(tool)})
        if loading and (position == len(messages) or messages[position].role != "tool"):
            items.append({"type": "additional_tools", "role": "developer", "tools": loading})
            loading = []
    return items


def _placed(item: Json, loaded: set[str]) -> Json:
    """`item`; a call of a tool that was loaded on the way must name its namespace, itself."""
    if item["type"] == "function_call" and item["name"] in loaded:
        return {"namespace": item["name"], **item}
    return item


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
    said = [{"type": "message", "role": "assistant", "content": text}] if text else []
    layout = _layout(raw, calls)
    lengths = [item["length"] for item in layout if item["type"] == "message"]
    texts = share_out(text, lengths)
    items: list[Json] = [] if lengths else said
    for item in layout:
        if item["type"] == "function_call":
            item = item | calls.pop(0)
        elif item["type"] == "message":
            content = [{"type": "output_text", "text": texts.pop(0), "annotations": []}]
            item = {**item, "role": "assistant", "status": "completed", "content": content}
            del item["length"]
        items.append(item)
    while items and items[-1]["type"] == "reasoning":  # refused when nothing came of it
        items.pop()
    return items + calls


def _layout(raw: tuple[Json, ...], calls: list[Json]) -> list[Json]:
    """The items to send back, without the function calls that an edit has removed."""
    if any(item["type"] in _CHAT_ITEMS for item in raw):
        return []
    layout: list[Json] = []
    names, has_lost_reasoning = [call["name"] for call in calls], False
    for item in raw:
        has_lost_reasoning &= item["type"] != "reasoning"
        if item["type"] == "function_call":
            if not names or item.get("name", names[0]) != names[0]:
                # Reasoning is refused without the item that came of it, and their ids without it.
                if layout and layout[-1]["type"] == "reasoning":
                    layout.pop()
                    has_lost_reasoning = True
                continue
            del names[0]
        if not has_lost_reasoning:
            layout.append(item)
        elif item["type"] in ("message", "function_call"):
            layout.append({name: value for name, value in item.items() if name != "id"})
    return layout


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
