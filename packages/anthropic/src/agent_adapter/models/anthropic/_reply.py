"""A message of Anthropic's as an `LLMResponse`."""

from __future__ import annotations

import json
from collections import defaultdict
from contextlib import suppress
from typing import Any

from agent_adapter import LLMRequest, LLMResponse
from agent_adapter.models import ProviderRaw, StreamEvent, usage_anthropic
from agent_adapter.models.base import ReplyReader, well_formed

from ._definitions import Json
from ._history import FORMAT, for_replay
from ._sources import citations, server_tool_calls

_FINISH_REASONS: dict[str, Any] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
    "schema_enforcement_failed": "error",
    "server_timeout": "error",
}
_PIECE_FIELDS = ("text", "thinking", "signature", "partial_json")


class MessageReader(ReplyReader):
    def __init__(self, request: LLMRequest, provider: str, model: str) -> None:
        super().__init__(request, provider, model)
        self.prefix = ""
        """The digest of what was sent, which the reply's thinking is bound to."""
        self._id = self._stop = self._explanation = self._container = ""
        self._thought: int | None = None
        """The block whose thinking was last passed on."""
        self._usage: Json = {}
        self._blocks: dict[int, Json] = {}
        self._pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)

    def read(self, reply: Any) -> LLMResponse:
        body = self.as_json(reply)
        if body.get("error"):
            raise self.failure(body["error"])
        self._note(body)
        blocks = body["content"]
        for index, block in enumerate(blocks):
            self._open(index, block)
            # Of a call that is cut off, the provider sends as much as parses.
            is_cut = _FINISH_REASONS.get(self._stop) == "length" and index == len(blocks) - 1
            if block["type"] == "tool_use" and not is_cut:
                self.assembler.add_call(index=index, arguments=json.dumps(block["input"]))
        return self._response()

    def feed(self, chunk: Any) -> list[StreamEvent]:
        event = self.as_json(chunk)
        match event["type"]:
            case "message_start":
                self._note(event["message"])
            case "message_delta":
                self._note({**event["delta"], "usage": event.get("usage")})
            case "content_block_start":
                return self._open(event["index"], event["content_block"])
            case "content_block_delta":
                return self._extend(event["index"], event["delta"])
            case "content_block_stop":
                return self._close(event["index"])
        return []

    def finish(self) -> LLMResponse:
        if not self._stop:
            raise self.broke_off()
        for (index, name), pieces in self._pieces.items():
            block, text = self._blocks[index], "".join(pieces)
            if name != "partial_json":
                block[name] = (block.get(name) or "") + text
            else:
                with suppress(ValueError, RecursionError):
                    block["input"] = json.loads(text)
        return self._response()

    def _note(self, message: Json) -> None:
        self._id = message.get("id") or self._id
        self._stop = message.get("stop_reason") or self._stop
        self._explanation = (message.get("stop_details") or {}).get("explanation") or ""
        self._container = (message.get("container") or {}).get("id") or self._container
        # A stream's counts are cumulative, and a later event may leave some out.
        self._usage |= {k: v for k, v in (message.get("usage") or {}).items() if v is not None}

    def _open(self, index: int, block: Json) -> list[StreamEvent]:
        self._blocks[index] = {name: value for name, value in block.items() if value is not None}
        if block["type"] == "tool_use":
            name = self.tool_name(block["name"])
            return self.assembler.add_call(index=index, id=block.get("id") or "", name=name)
        if block["type"] == "thinking":
            return self._think(index, block.get("thinking"))
        return self.assembler.add_text(block["text"]) if block["type"] == "text" else []

    def _extend(self, index: int, delta: Json) -> list[StreamEvent]:
        block = self._blocks[index]
        if citation := delta.get("citation"):
            block.setdefault("citations", []).append(citation)
        if delta.get("type") == "compaction_delta":  # it comes whole
            block |= {k: v for k, v in delta.items() if k != "type" and v is not None}
        for name in _PIECE_FIELDS:
            if delta.get(name):
                self._pieces[index, name].append(delta[name])
        if block["type"] == "tool_use":
            return self.assembler.add_call(index=index, arguments=delta.get("partial_json") or "")
        if block["type"] == "thinking":
            return self._think(index, delta.get("thinking"))
        return self.assembler.add_text(delta.get("text") or "")

    def _think(self, index: int, text: str | None) -> list[StreamEvent]:
        if not text:
            return []
        gap, self._thought = "" if self._thought in (None, index) else "\n\n", index
        return self.assembler.add_reasoning(gap + text)

    def _close(self, index: int) -> list[StreamEvent]:
        block = self._blocks[index]
        is_whole_at_start = block.get("input") and (index, "partial_json") not in self._pieces
        if block["type"] == "tool_use" and is_whole_at_start:
            return self.assembler.add_call(index=index, arguments=json.dumps(block["input"]))
        return []

    def _response(self) -> LLMResponse:
        blocks, raw = well_formed(tuple(self._blocks.values())), None
        items = [*map(for_replay, blocks)]
        if self._container:
            items.append({"type": "container", "id": self._container})
        if not all(map(_is_plain, items)):
            writer = f"{self.model}#{self.prefix}" if self.prefix else self.model
            raw = ProviderRaw(
                provider=FORMAT, model=writer, items=tuple(items), survives_edits=True
            )
        response = self.assembler.response(
            provider=self.provider,
            model=self.model,
            id=self._id,
            usage=usage_anthropic(self._usage),
            finish_reason=_FINISH_REASONS.get(self._stop or "end_turn", "other"),
            raw_finish_reason=self._stop,
            raw=raw,
        )
        response = response.copy_with(
            citations=tuple(citations(blocks)), server_tool_calls=tuple(server_tool_calls(blocks))
        )
        refusal = self._explanation or response.text or "content filter"
        return self.checked(response, refusal if self._stop == "refusal" else "")


def _is_plain(item: Json) -> bool:
    """Whether the message's text and calls say all that `item` does."""
    is_direct = item.get("caller", {}).get("type", "direct") == "direct"
    return item["type"] in ("text", "tool_use") and is_direct and not item.get("citations")
