"""The provider-neutral messages, requests and replies of model calls."""

from __future__ import annotations

from operator import not_
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt

from agent_adapter._calls import ToolCall
from agent_adapter._media import File, Image
from agent_adapter._record import Record, unvalidated
from agent_adapter._results import ToolResult

FinishReason = Literal["stop", "length", "tool_calls", "content_filter", "error", "other"]


class ProviderRaw(Record):
    """A reply's own blocks, such as signed reasoning, for the same provider to get back."""

    provider: str
    model: str = ""
    items: tuple[dict[str, Any], ...] = ()
    survives_edits: bool = Field(default=False, exclude_if=not_)
    """The items hold no copy of the message's text or arguments, so they stay after an edit."""


class Message(Record):
    """One message of a conversation."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    name: str = ""
    raw: ProviderRaw | None = None
    cache_breakpoint: bool = False
    """The provider may cache the conversation up to and including this message."""
    pinned: bool = False
    """Compression keeps this message."""
    parts: tuple[Annotated[Image | File, Field(discriminator="type")], ...] = ()
    """Images and files; `content` is always text."""
    error_kind: str = ""
    """For a tool message: the kind of error that it reports, if any."""
    untrusted: tuple[str, ...] = ()
    """The `untrusted` tools whose content this message holds, or was written from."""
    written_from: tuple[str, ...] = ()
    """For a summary: the tools whose results it replaces, in case one of them is `untrusted`."""

    @classmethod
    def from_result(cls, result: ToolResult) -> Self:
        """The tool message that answers a call."""
        fields = _TOOL_MESSAGE.copy()
        fields["content"], fields["name"] = result.text, result.name
        fields["tool_call_id"] = result.call_id
        fields["untrusted"] = result.untrusted
        if result.error is not None:
            fields["error_kind"] = result.error.kind
        elif type(result.value) is not str:
            fields["parts"] = result.parts
        return unvalidated(cls, fields)

    def edited(self, content: str, tool_calls: tuple[ToolCall, ...]) -> Self:
        """A copy with this text and these calls, and without a `raw` that repeats the old ones."""
        raw = self.raw if self.raw and self.raw.survives_edits else None
        return self.copy_with(content=content, tool_calls=tool_calls, raw=raw)


_TOOL_MESSAGE = dict(Message(role="tool"))


class Usage(Record):
    """The tokens of one or more model calls; `+` adds two.

    The three input counts do not overlap: `input_tokens` are those at the full price.
    `reasoning_tokens` are a part of `output_tokens`.
    """

    input_tokens: NonNegativeInt = 0
    cached_input_tokens: NonNegativeInt = 0
    cache_write_input_tokens: NonNegativeInt = 0
    cache_write_by_ttl: dict[str, int] = Field(default_factory=dict)
    """`cache_write_input_tokens` by lifetime, such as `{"1h": 900}`."""
    output_tokens: NonNegativeInt = 0
    reasoning_tokens: NonNegativeInt = 0
    units: float = 0.0
    surcharges: dict[str, int] = Field(default_factory=dict, repr=False, exclude_if=not_)
    """What is billed on top of the tokens' list price, and how often: `{"web_search": 5}`."""

    @property
    def total_input_tokens(self) -> int:
        """The size of the prompt, cached or not."""
        return self.input_tokens + self.cached_input_tokens + self.cache_write_input_tokens

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            cached_input_tokens=self.cached_input_tokens + other.cached_input_tokens,
            cache_write_input_tokens=self.cache_write_input_tokens + other.cache_write_input_tokens,
            cache_write_by_ttl=_summed(self.cache_write_by_ttl, other.cache_write_by_ttl),
            output_tokens=self.output_tokens + other.output_tokens,
            reasoning_tokens=self.reasoning_tokens + other.reasoning_tokens,
            units=self.units + other.units,
            surcharges=_summed(self.surcharges, other.surcharges),
        )


def _summed(first: dict[str, int], second: dict[str, int]) -> dict[str, int]:
    return first | {name: first.get(name, 0) + count for name, count in second.items()}


NO_USAGE = Usage()


class ToolDef(Record):
    """A tool as a model port receives it; the port translates `parameters` to its dialect."""

    name: str
    description: str
    parameters: dict[str, Any]
    strict: bool = True
    runs_found_by: str = Field(default="", exclude_if=not_, repr=False)
    """For a tool that runs what a search has found: the search tool's name."""


class OutputSchema(Record):
    """The JSON Schema that a reply must match."""

    name: str
    json_schema: dict[str, Any]
    strict: bool = True


class LLMRequest(Record):
    """One model call."""

    messages: tuple[Message, ...]
    model: str | None = None
    """Overrides the port's model."""
    tools: tuple[ToolDef, ...] = ()
    tool_choice: Literal["auto", "none", "required"] | str = "auto"
    """One of the three modes, or the name of the tool to call."""
    parallel_tool_calls: bool | None = None
    output_schema: OutputSchema | None = None
    temperature: float | None = None
    top_p: float | None = None
    max_output_tokens: int | None = None
    seed: int | None = None
    stop: tuple[str, ...] = ()
    reasoning: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    stream: bool = False
    stage: str = ""
    """The ledger groups cost by this label."""
    response_cache: bool = True
    extra: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments passed to the provider's SDK as they are."""
    metadata: dict[str, str] = Field(default_factory=dict)
    """Labels copied to the ledger entry."""
    compression: Any = None


class Citation(Record):
    """The `source` of a reply's `text[start:end]`: a URL, a file's id or `document:<number>`."""

    source: str
    title: str = ""
    quote: str = ""
    start: int = 0
    end: int = 0


class ServerToolCall(Record):
    """A call that the provider ran itself, such as a web search; `result` is in its format."""

    name: str
    arguments: dict[str, Any] = Field(default_factory=dict)
    result: Any = None
    id: str = ""


class LLMResponse(Record):
    """A model's reply; `message` is what goes into the history."""

    provider: str
    model: str
    id: str = ""
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    parsed: Any = None
    """The validated JSON of a reply to a request with an `output_schema`."""
    finish_reason: FinishReason = "stop"
    raw_finish_reason: str = ""
    usage: Usage = Field(default_factory=lambda: NO_USAGE)
    message: Message
    latency_ms: float = 0.0
    cached: bool = False
    reasoning: str = Field(default="", exclude_if=not_)
    """What the provider shows of the model's thinking, often a summary."""
    citations: tuple[Citation, ...] = Field(default=(), exclude_if=not_)
    server_tool_calls: tuple[ServerToolCall, ...] = Field(default=(), exclude_if=not_)
