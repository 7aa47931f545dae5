"""Strands' messages, for compression and conversion."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from strands.types.content import ContentBlock

from agent_adapter import Message, ToolCall
from agent_adapter.context import MessageFormat

from ._media import media_blocks, media_in

Json = dict[str, Any]


class StrandsFormat(MessageFormat[Json]):
    def recognises(self, native: object, /) -> bool:
        if not isinstance(native, Mapping) or not isinstance(native.get("content"), list):
            return False
        return native.get("role") in ("system", "user", "assistant") and all(
            isinstance(block, Mapping) and block.keys() <= ContentBlock.__annotations__.keys()
            for block in native["content"]
        )

    def read(self, native: Json, /) -> list[Message]:
        blocks = native["content"]
        results = [_result(block["toolResult"]) for block in blocks if "toolResult" in block]
        calls = [_call(block["toolUse"]) for block in blocks if "toolUse" in block]
        rest = _message(blocks, role=native["role"], tool_calls=calls)
        return [*results, rest] if rest.content or rest.parts or not results else results

    def write(self, message: Message, /) -> list[Json]:
        if message.role == "tool":
            return self.write_results([message])
        calls = [
            {"toolUse": {"toolUseId": c.id, "name": c.name, "input": deepcopy(c.arguments)}}
            for c in message.tool_calls
        ]
        return [{"role": message.role, "content": [*_blocks(message), *calls]}]

    def write_results(self, results: Sequence[Message], /) -> list[Json]:
        bodies = (
            {
                "toolUseId": result.tool_call_id,
                "status": "error" if result.error_kind else "success",
                "content": _blocks(result),
            }
            for result in results
        )
        return [{"role": "user", "content": [{"toolResult": body} for body in bodies]}]

    def with_text(self, native: Json, index: int, text: str, /) -> Json:
        blocks = list(native["content"])
        places = [n for n, block in enumerate(blocks) if "toolResult" in block]
        if index == len(places):
            return {**native, "content": _retexted(blocks, text)}
        result = blocks[places[index]]["toolResult"]
        edited = {**result, "content": _retexted(result["content"], text)}
        blocks[places[index]] = {"toolResult": edited}
        return {**native, "content": blocks}

    def without_thinking(self, native: Json, /) -> Json | None:
        kept = [block for block in native["content"] if "reasoningContent" not in block]
        if len(kept) == len(native["content"]):
            return native
        return {**native, "content": kept} if kept else None


def _has_text(block: Json) -> bool:
    return "text" in block or "json" in block


def _retexted(blocks: list[Json], text: str) -> list[Json]:
    rest = [block for block in blocks if not _has_text(block)]
    first = next((n for n, block in enumerate(blocks) if _has_text(block)), len(rest))
    return [*rest[:first], {"text": text}, *rest[first:]] if text or not rest else rest


def _call(use: Json) -> ToolCall:
    return ToolCall.from_json(
        use["name"], json.dumps(use["input"], default=str), id=use["toolUseId"]
    )


def _result(result: Json) -> Message:
    kind = "tool-error" if result.get("status") == "error" else ""
    return _message(
        result["content"], role="tool", tool_call_id=result["toolUseId"], error_kind=kind
    )


def _message(blocks: list[Json], **fields: Any) -> Message:
    texts = (
        block["text"] if "text" in block else json.dumps(block["json"], default=str)
        for block in filter(_has_text, blocks)
    )
    parts = tuple(filter(None, map(media_in, blocks)))
    return Message(content="\n".join(filter(None, texts)), parts=parts, **fields)


def _blocks(message: Message) -> list[Json]:
    left_out = (part.placeholder for part in message.parts if not media_blocks([part]))
    text = "\n".join(filter(None, (message.content, *left_out)))
    media = media_blocks(message.parts)
    return [{"text": text}, *media] if text or not (media or message.tool_calls) else media
