"""A request that the scripted server received."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from agent_adapter import Message, ToolDef
from agent_adapter.models import OutputSchema

Api = Literal["chat", "responses", "anthropic", "gemini"]


@dataclass(kw_only=True)
class ServerRequest:
    """One model request, as it arrived and in the provider-neutral terms of `LLMRequest`."""

    api: Api
    """Which provider's API it was sent to."""
    path: str
    """With its query."""
    headers: dict[str, str] = field(repr=False)
    """By lower-case name."""
    body: dict[str, Any] = field(default_factory=dict, repr=False)
    """Its JSON, as it arrived."""
    model: str = ""
    """The model's name."""
    stream: bool = False
    """Whether it asks for a stream."""
    messages: tuple[Message, ...] = ()
    """The system text first, and each tool result as a `tool` message of its own."""
    tools: tuple[ToolDef, ...] = ()
    """The tools that it offers."""
    tool_choice: str = "auto"
    """`auto`, `none`, `required` or a tool's name."""
    output_schema: OutputSchema | None = None
    """The schema that it asks the reply to match."""
    refusal: str = ""
    """Why the server refused the request, which then used no step of the script."""

    @property
    def tool_results(self) -> tuple[Message, ...]:
        """The `tool` messages, oldest first."""
        return tuple(message for message in self.messages if message.role == "tool")

    @property
    def api_key(self) -> str:
        """The key in the headers, or an empty string."""
        bearer = self.headers.get("authorization", "").removeprefix("Bearer ")
        keys = (self.headers.get(name) for name in ("x-api-key", "x-goog-api-key", "api-key"))
        return next(filter(None, keys), bearer)
