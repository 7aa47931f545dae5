"""Putting a streamed reply back together."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field

from pydantic_core import from_json

from agent_adapter import LLMRequest, LLMResponse, ToolCall, Usage
from agent_adapter.authoring.models import FinishReason, without_thinking
from agent_adapter.models import (
    PartialOutput,
    ProviderRaw,
    ReasoningDelta,
    StreamEvent,
    TextDelta,
    ToolCallDelta,
    make_response,
)

from ._unicode import PairJoiner, well_formed, well_formed_reply

# Partial output is parsed again once the text has grown by 1/128, so the total work is linear.
_GROWTH_DIVISOR = 128
_JSON_START = re.compile(r"[{\[]")


@dataclass(slots=True)
class _Call:
    position: int
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    joiner: PairJoiner = field(default_factory=PairJoiner)

    def read(self, *, cut_off: bool) -> ToolCall:
        # This joins a pair that two pieces shared. A lone half stays, and makes the call malformed.
        text = (
            "".join(self.pieces).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        )
        return ToolCall.from_json(self.name, text, id=self.id, cut_off=cut_off)

    def is_followed_by(self, call_id: str, name: str, arguments: str) -> bool:
        """Whether a piece that is addressed to this call is really the start of another."""
        if call_id and self.id and call_id != self.id:
            return True
        if not (name and self.name):
            return False
        if name != self.name:
            # Without an id and before any argument, it is the rest of the name.
            return bool(call_id or self.pieces or not self.id)
        return arguments.startswith("{") and self._whole_text() is not None

    def is_repeated_by(self, call_id: str, name: str, arguments: str) -> bool:
        """Some servers send a finished call again, whole; it must not run twice."""
        is_same = bool(call_id) and (call_id, name) == (self.id, self.name)
        return is_same and arguments[:1] == "{" and arguments == self._whole_text()

    def _whole_text(self) -> str | None:
        if not (self.pieces and self.pieces[-1].rstrip().endswith("}")):
            return None
        try:
            json.loads(text := "".join(self.pieces))
        except (ValueError, RecursionError):
            return None
        return text


class StreamAssembler:
    """Turns a provider's chunks into stream events, and at the end into the reply.

    Providers number streamed calls unreliably. Here a new id starts a new call, a piece with
    neither id nor index continues the last, and events count the calls from 0.

    Args:
        request: What the model is asked.
    """

    def __init__(self, request: LLMRequest) -> None:
        self._parses_partials = request.output_schema is not None
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._text_joiner, self._reasoning_joiner = PairJoiner(), PairJoiner()
        self._length = self._parsed_length = 0
        self._partial: object = None
        self._calls: list[_Call] = []
        self._by_index: dict[int | None, _Call] = {}
        self._by_id: dict[tuple[int | None, str], _Call] = {}

    def add_text(self, text: str) -> list[StreamEvent]:
        """The events for a piece of text, with `PartialOutput` if there is an output schema.

        Args:
            text: The piece.
        """
        if not text:
            return []
        self._text.append(text)
        self._length += len(text)
        shown = self._text_joiner.shown(text)
        events: list[StreamEvent] = [TextDelta(text=shown)] if shown else []
        grown = self._length - self._parsed_length
        if self._parses_partials and grown * _GROWTH_DIVISOR >= self._length:
            events += self._parse_partial()
        return events

    def add_reasoning(self, text: str) -> list[StreamEvent]:
        """The events for a piece of reasoning.

        Args:
            text: The piece.
        """
        if not text:
            return []
        self._reasoning.append(text)
        shown = self._reasoning_joiner.shown(text)
        return [ReasoningDelta(text=shown)] if shown else []

    def add_partial(self, partial: PartialOutput) -> list[StreamEvent]:
        """Pass on a source's own partial output, and stop deriving it from the text.

        Args:
            partial: The structured output so far.
        """
        self._parses_partials = False
        return [] if partial.value == self._partial else [partial]

    def add_call(
        self, *, index: int | None = None, id: str = "", name: str = "", arguments: str = ""
    ) -> list[StreamEvent]:
        """The events for a piece of a tool call.

        Args:
            index: The provider's number for the call, if it gave one.
            id: The call's id, if this piece has it.
            name: The tool's name, if this piece has it.
            arguments: More of the arguments' JSON text.
        """
        if not (id or name or arguments):
            return []
        call = self._by_id.get((index, id)) or self._by_index.get(index)
        if call is not None and call.is_repeated_by(id, name, arguments):
            return []
        if call is None or call.is_followed_by(id, name, arguments):
            call = _Call(len(self._calls))
            self._calls.append(call)
        self._by_index[index] = self._by_index[None] = call
        if id:
            self._by_id[index, id] = self._by_id[None, id] = call
        new_id = "" if call.id else id
        new_name = "" if name == call.name else name
        call.id += new_id
        call.name += new_name
        if arguments:
            call.pieces.append(arguments)
        delta = ToolCallDelta(
            index=call.position,
            id=well_formed(new_id),
            name=well_formed(new_name),
            arguments_delta=call.joiner.shown(arguments),
        )
        return [delta]

    def response(
        self,
        *,
        provider: str,
        model: str,
        usage: Usage | None = None,
        finish_reason: FinishReason = "stop",
        raw_finish_reason: str = "",
        id: str = "",
        raw: ProviderRaw | None = None,
    ) -> LLMResponse:
        """The reply so far; unreadable calls, and all in an unfinished reply, are `malformed`.

        Args:
            provider: The provider's name, such as "openai".
            model: The model's name.
            usage: The tokens that the provider bills.
            finish_reason: Why the reply ended.
            raw_finish_reason: That reason in the provider's own words.
            id: The provider's id for the reply.
            raw: The provider's own blocks, which it needs back in the next request.
        """
        cut = None if finish_reason in ("stop", "tool_calls") else len(self._calls) - 1
        calls = [call.read(cut_off=call.position == cut) for call in self._calls]
        reply = make_response(
            provider=provider,
            model=model,
            text="".join(self._text),
            tool_calls=calls,
            usage=usage,
            finish_reason=finish_reason,
            raw_finish_reason=raw_finish_reason,
            id=id,
            raw=raw,
        )
        return well_formed_reply(reply.copy_with(reasoning="".join(self._reasoning)))

    def _parse_partial(self) -> list[StreamEvent]:
        text = "".join(self._text)
        self._text, self._parsed_length = [text], self._length
        text = without_thinking(text)
        if (start := _JSON_START.search(text)) is None:
            return []
        try:
            value = from_json(text[start.start() :], allow_partial="trailing-strings")
        except (ValueError, TypeError):  # not JSON, or half of a surrogate pair
            return []
        if value == self._partial:
            return []
        self._partial = value
        return [PartialOutput(value=value)]
