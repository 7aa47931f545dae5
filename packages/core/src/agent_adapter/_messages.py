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
    """The provider's name, such as "openai"."""
    model: str = ""
    """The model that wrote them. No other gets them."""
    items: tuple[dict[str, Any], ...] = ()
    """The blocks, as the provider sent them."""
    survives_edits: bool = Field(default=False, exclude_if=not_)
    """The items hold no copy of the message's text or arguments, so they stay after an edit."""


class Message(Record):
    """One message of a conversation."""

    role: Literal["system", "user", "assistant", "tool"]
    """Who says it."""
    content: str = ""
    """Its text."""
    tool_calls: tuple[ToolCall, ...] = ()
    """The calls that an assistant's message asks for."""
    tool_call_id: str = ""
    """The call that a tool's message answers."""
    name: str = ""
    """The tool that answered."""
    raw: ProviderRaw | None = None
    """The provider's own blocks, which it needs back in the next request."""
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
        """The tool message that answers a call.

        Args:
            result: The call's outcome.
        """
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
        """A copy with this text and these calls, and without a `raw` that repeats the old ones.

        Args:
            content: The new text.
            tool_calls: The new calls.
        """
        raw = self.raw if self.raw and self.raw.survives_edits else None
        return self.copy_with(content=content, tool_calls=tool_calls, raw=raw)


_TOOL_MESSAGE = dict(Message(role="tool"))


class Usage(Record):
    """The tokens of one or more model calls; `+` adds two.

    The three input counts do not overlap: `input_tokens` are those at the full price.
    `reasoning_tokens` are a part of `output_tokens`.
    """

    input_tokens: NonNegativeInt = 0
    """The tokens that were read at the full price."""
    cached_input_tokens: NonNegativeInt = 0
    """The tokens that were read from the provider's prompt cache."""
    cache_write_input_tokens: NonNegativeInt = 0
    """The tokens that were written to that cache."""
    cache_write_by_ttl: dict[str, int] = Field(default_factory=dict)
    """`cache_write_input_tokens` by lifetime, such as `{"1h": 900}`."""
    output_tokens: NonNegativeInt = 0
    """The tokens that the model wrote."""
    reasoning_tokens: NonNegativeInt = 0
    """The part of `output_tokens` that was reasoning."""
    units: float = 0.0
    """What an API bills for other than tokens, such as searches or minutes."""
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
    """What the model calls it by."""
    description: str
    """What the model reads to choose it."""
    parameters: dict[str, Any]
    """The JSON Schema of its arguments."""
    strict: bool = True
    """Whether the provider may be asked to enforce that schema."""
    runs_found_by: str = Field(default="", exclude_if=not_, repr=False)
    """For a tool that runs what a search has found: the search tool's name."""


class OutputSchema(Record):
    """The JSON Schema that a reply must match."""

    name: str
    """What the provider's API calls it."""
    json_schema: dict[str, Any]
    """The schema."""
    strict: bool = True
    """Whether the provider may be asked to enforce it."""


class LLMRequest(Record):
    """One model call."""

    messages: tuple[Message, ...]
    """The conversation."""
    model: str | None = None
    """Overrides the port's model."""
    tools: tuple[ToolDef, ...] = ()
    """The tools that the model may call."""
    tool_choice: Literal["auto", "none", "required"] | str = "auto"
    """One of the three modes, or the name of the tool to call."""
    parallel_tool_calls: bool | None = None
    """Whether one reply may hold several calls; None leaves it to the provider."""
    output_schema: OutputSchema | None = None
    """The JSON Schema that the reply must match."""
    temperature: float | None = None
    """How random the reply is; None leaves it to the provider."""
    top_p: float | None = None
    """The share of likely tokens to draw from; None leaves it to the provider."""
    max_output_tokens: int | None = None
    """The longest reply."""
    seed: int | None = None
    """Asks for a repeatable reply, where the provider has that."""
    stop: tuple[str, ...] = ()
    """Texts at which the reply ends."""
    reasoning: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    """How much effort a reasoning model spends."""
    stream: bool = False
    """Whether the provider is asked for a stream."""
    stage: str = ""
    """The ledger groups cost by this label."""
    response_cache: bool = True
    """With False, our cache of replies is not used for this call."""
    extra: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments passed to the provider's SDK as they are."""
    metadata: dict[str, str] = Field(default_factory=dict)
    """Labels copied to the ledger entry."""
    compression: Any = None
    """A `CompressionPolicy` that shortens the messages before they are sent."""


class Citation(Record):
    """What supports a part of a reply's text."""

    source: str
    """A URL, a file's id or `document:<number>`."""
    title: str = ""
    """The source's title."""
    quote: str = ""
    """The words that were cited."""
    start: int = 0
    """Where that part of the reply starts."""
    end: int = 0
    """Where it ends."""


class ServerToolCall(Record):
    """A call that the provider ran itself, such as a web search."""

    name: str
    """The tool's name."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """What the model gave it."""
    result: Any = None
    """What it gave, in the provider's format."""
    id: str = ""
    """The provider's id for the call."""


class LLMResponse(Record):
    """A model's reply."""

    provider: str
    """The provider's name, such as "openai"."""
    model: str
    """The model's name."""
    id: str = ""
    """The provider's id for the reply."""
    text: str = ""
    """The reply's text."""
    tool_calls: tuple[ToolCall, ...] = ()
    """The calls that it asks for."""
    parsed: Any = None
    """The validated JSON of a reply to a request with an `output_schema`."""
    finish_reason: FinishReason = "stop"
    """Why the reply ended."""
    raw_finish_reason: str = ""
    """That reason in the provider's own words."""
    usage: Usage = Field(default_factory=lambda: NO_USAGE)
    """The tokens that the provider bills."""
    message: Message
    """What goes into the history."""
    latency_ms: float = 0.0
    """How long the call took."""
    cached: bool = False
    """Whether our cache of replies gave it."""
    reasoning: str = Field(default="", exclude_if=not_)
    """What the provider shows of the model's thinking, often a summary."""
    citations: tuple[Citation, ...] = Field(default=(), exclude_if=not_)
    """What supports its text."""
    server_tool_calls: tuple[ServerToolCall, ...] = Field(default=(), exclude_if=not_)
    """The calls that the provider ran itself."""
