"""The provider's own stop reason. LiteLLM reports one that it does not know as a normal stop."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import httpx
import openai

# isort: split
from agent_adapter.models.base import watch_body

CLAUDE_CLOUDS = ("azure_ai", "vertex_ai")
_LONGEST_FIELD = 128


class StopReason:
    """Finds the provider's stop reason in a stream's bytes, since LiteLLM does not tell it.

    Attributes:
        value: The reason, or an empty string if none was seen.
    """

    def __init__(self, provider: str, model: str) -> None:
        is_claude = provider in CLAUDE_CLOUDS and "claude" in model
        has_stop_reason = is_claude or provider in ("anthropic", "bedrock")
        self._names = ["stop_reason", "stopReason"] if has_stop_reason else ["finish_reason"]
        # In a stream the model's own text is inside JSON strings, so its quotes are escaped.
        self._field = re.compile(rf'"(?:{"|".join(self._names)})"\s*:\s*"(\w+)"'.encode())
        self._is_watching = provider != "gemini"  # whose own reason LiteLLM passes on
        self._tail = b""
        self.value = ""

    async def watch(self, response: Any) -> None:
        """Take the reason from `response`, now or as it is streamed."""
        if not self._is_watching:
            return
        if "json" not in response.headers.get("content-type", ""):
            watch_body(response, self._see)
            return
        with suppress(ValueError, RecursionError):
            self._note(json.loads(await response.aread()))

    async def watch_stream(self, source: Any) -> None:
        """Take the reason from what LiteLLM makes its chunks of, whichever client it came by."""
        if isinstance(source, openai.AsyncStream):
            await self.watch(source.response)
        elif (parse := getattr(source, "chunk_parser", None)) is not None:

            def noting(chunk: Any, *args: Any, **kwargs: Any) -> Any:
                self._note(chunk)
                return parse(chunk, *args, **kwargs)

            source.chunk_parser = noting

    def _note(self, body: Any) -> None:
        with suppress(LookupError, AttributeError, TypeError):
            holder = body["choices"][0] if "choices" in body else body.get("delta", body)
            self.value = str(next(filter(None, map(holder.get, self._names)), self.value))

    def _see(self, piece: bytes) -> None:
        for found in self._field.findall(text := self._tail + piece):
            self.value = found.decode()
        self._tail = text[-_LONGEST_FIELD:]


WANTED: ContextVar[StopReason | None] = ContextVar("agent_adapter.stop_reason", default=None)
"""That of the call which is being sent."""


async def on_response(response: httpx.Response) -> None:
    """The event hook of a client that many calls share."""
    if response.is_success and (wanted := WANTED.get()) is not None:
        await wanted.watch(response)
