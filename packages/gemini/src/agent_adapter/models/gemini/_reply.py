"""A reply of Gemini's as an `LLMResponse`."""

from __future__ import annotations

import json
from itertools import groupby
from typing import Any

from agent_adapter import LLMRequest, LLMResponse, Usage
from agent_adapter.errors import ModelBadRequest, ModelContentFiltered, ModelOutputInvalid
from agent_adapter.models import ProviderRaw, StreamEvent, usage_gemini
from agent_adapter.models.base import ReplyReader, well_formed
from agent_adapter.runtime import new_id

from ._history import FORMAT, Json, for_replay
from ._sources import citations, server_tool_calls

_FILTERS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")
_FAILED_CALLS = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS")
_FINISH_REASONS: dict[str, Any] = {
    "": "stop",
    "STOP": "stop",
    "MAX_TOKENS": "length",
    "CONTINUATION": "length",
    **{f"{kind}{name}": "content_filter" for name in _FILTERS for kind in ("", "IMAGE_")},
}


class ContentReader(ReplyReader):
    """A whole reply is read as a stream of one chunk."""

    def __init__(self, request: LLMRequest, provider: str, model: str) -> None:
        super().__init__(request, provider, model)
        self._id = self._finish = ""
        self._usage = Usage()
        self._parts: list[Json] = []
        self._sources: dict[str, Json] = {}
        """The candidate's metadata, whose lists each chunk adds to."""

    def read(self, reply: Any) -> LLMResponse:
        self.feed(reply)
        if not (self._finish or self._parts):
            raise self.unreadable("it has no candidates")
        return self._response()

    def feed(self, chunk: Any) -> list[StreamEvent]:
        body = chunk.model_dump(mode="json", exclude_none=True, exclude={"parsed"}, warnings=False)
        self._id = body.get("response_id") or self._id
        usage = usage_gemini(body)  # cumulative, though a chunk may have no counts
        counts = usage if usage.total_input_tokens or usage.output_tokens else self._usage
        self._usage = counts.copy_with(surcharges=self._usage.surcharges | usage.surcharges)
        if reason := body.get("prompt_feedback", {}).get("block_reason"):
            raise self.error(ModelContentFiltered, f"blocked the prompt: {reason}", self._usage)
        candidate: Json = next((c for c in body.get("candidates", ()) if not c.get("index")), {})
        self._finish = candidate.get("finish_reason") or self._finish
        self._note_sources(candidate)
        events: list[StreamEvent] = []
        for part in candidate.get("content", {}).get("parts", ()):
            self._parts.append(part)
            if (call := part.get("function_call")) is not None:
                if call.get("will_continue") or call.get("partial_args"):
                    why = "streams a call's arguments; turn stream_function_call_arguments off"
                    raise self.error(ModelBadRequest, why, self._usage)
                events += self.assembler.add_call(
                    index=len(self._parts),
                    id=call.get("id") or f"call_{new_id()[-24:]}",
                    name=self.tool_name(call["name"]),
                    arguments=json.dumps(call.get("args", {})),
                )
            elif part.get("thought"):
                events += self.assembler.add_reasoning(part.get("text", ""))
            else:
                events += self.assembler.add_text(part.get("text", ""))
        return events

    def finish(self) -> LLMResponse:
        if not self._finish:
            raise self.broke_off()
        return self._response()

    def _note_sources(self, candidate: Json) -> None:
        for kind in ("grounding_metadata", "citation_metadata", "url_context_metadata"):
            for name, value in candidate.get(kind, {}).items():
                known = self._sources.setdefault(kind, {})
                is_more = isinstance(value, list) and value != known.get(name)
                known[name] = [*known.get(name, ()), *value] if is_more else value

    def _response(self) -> LLMResponse:
        if self._finish in _FAILED_CALLS:
            what = f"wrote a tool call that the provider rejected: {self._finish}"
            raise self.error(ModelOutputInvalid, what, self._usage)
        parts, raw = well_formed(_joined(self._parts)), None
        if not all(part.keys() == {"text"} for part in parts):
            items = tuple(map(for_replay, parts))
            raw = ProviderRaw(provider=FORMAT, model=self.model, items=items, survives_edits=True)
        response = self.assembler.response(
            provider=self.provider,
            model=self.model,
            id=self._id,
            usage=self._usage,
            finish_reason=_FINISH_REASONS.get(self._finish, "other"),
            raw_finish_reason=self._finish,
            raw=raw,
        )
        response = response.copy_with(
            citations=tuple(citations(self._sources, response.text)),
            server_tool_calls=tuple(server_tool_calls(self._sources, parts)),
        )
        return self.checked(response)


def _joined(parts: list[Json]) -> tuple[Json, ...]:
    """`parts`, with each run of unsigned text as one; a signed part stays as it came."""

    def kind(part: Json) -> bool | None:
        is_text = "text" in part and part.keys() <= {"text", "thought"}
        return bool(part.get("thought")) if is_text else None

    joined: list[Json] = []
    for is_thought, run in groupby(parts, kind):
        if is_thought is None:
            joined += run
        elif text := "".join(part["text"] for part in run):
            joined.append({"text": text, "thought": True} if is_thought else {"text": text})
    return tuple(joined)
