"""A remote tool's result as a value."""

from __future__ import annotations

import json
from typing import Any
from urllib.parse import unquote

from mcp.types import (
    AudioContent,
    CallToolResult,
    ContentBlock,
    EmbeddedResource,
    ImageContent,
    TextContent,
    TextResourceContents,
)

from agent_adapter import File, Image
from agent_adapter.authoring import to_text
from agent_adapter.errors import ApprovalPending, ToolError

from ._meta import ERROR_KIND_META
from ._results import STRUCTURED, TEXT
from ._tools import WRAPPER_KEY


class ServerDidNotRun(ToolError):
    """The server says that the call waits for approval, so it can be resent."""

    retryable = True


def value_of(result: CallToolResult, tool: str, *, is_wrapped: bool) -> Any:
    """All that the result says, said once; an error is raised."""
    items = [_item(block) for block in result.content]
    texts = [item for item in items if isinstance(item, str)]
    data = sent = _without_media(result)
    if is_wrapped and isinstance(sent, dict) and sent.keys() == {WRAPPER_KEY}:
        data = sent[WRAPPER_KEY]
    repeats = sent is not None and (_says(texts, data) or _says(texts, sent))
    extra = [] if sent is None or repeats else [data]
    if result.is_error:
        message = "\n".join(map(to_text, [*items, *extra]))
        has_not_run = (result.meta or {}).get(ERROR_KIND_META) == ApprovalPending.kind
        failure = ServerDidNotRun if has_not_run else ToolError
        raise failure(message or "the server gave no reason for the failure", tool=tool)
    if len(texts) < len(items):
        if sent is not None:
            return [*(item for item in items if not (repeats and item in texts)), data]
        return items[0] if len(items) == 1 else items
    if sent is None:
        return "\n".join(texts)
    return data if repeats or not texts else {TEXT: "\n".join(texts), STRUCTURED: data}


def _without_media(result: CallToolResult) -> Any:
    """The structured content. Where it repeats a block's base64, a model would read all of that."""
    parts = (getattr(block, "resource", block) for block in result.content)
    media = {data for part in parts if (data := getattr(part, "data", getattr(part, "blob", "")))}

    def shortened(data: Any) -> Any:
        if isinstance(data, dict):
            return {key: shortened(value) for key, value in data.items()}
        if isinstance(data, list):
            return list(map(shortened, data))
        return "[attached]" if isinstance(data, str) and data in media else data

    return shortened(result.structured_content) if media else result.structured_content


def _says(texts: list[str], data: Any) -> bool:
    if len(texts) == 1 and _is(texts[0], data):
        return True
    # The SDK's servers send a list as a block for each item.
    return isinstance(data, list) and len(data) == len(texts) and all(map(_is, texts, data))


def _is(text: str, data: Any) -> bool:
    try:
        return bool(text == data or json.loads(text) == data)
    except (ValueError, RecursionError):
        return False


def _item(block: ContentBlock) -> str | Image | File:
    if isinstance(block, TextContent):
        return block.text
    if isinstance(block, ImageContent | AudioContent):
        return _media(block.data, block.mime_type)
    if not isinstance(block, EmbeddedResource):
        return f"[link {block.name}: {block.uri}] {block.description or ''}".rstrip()
    resource = block.resource
    if isinstance(resource, TextResourceContents):
        return f"[{resource.uri}]\n{resource.text}"
    name = unquote(resource.uri.rpartition("/")[2])
    return _media(resource.blob, resource.mime_type or "application/octet-stream", name)


def _media(base64: str, media_type: str, name: str = "") -> str | Image | File:
    kind = Image if media_type.startswith("image/") else File
    try:
        fields = {"data": "".join(base64.split()), "media_type": media_type, "name": name}
        return kind.model_validate(fields)
    except ValueError:
        return "[media that could not be decoded]"
