"""Calls through the `anthropic` SDK."""

from __future__ import annotations

import os
import re
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Any

import anthropic

# isort: split
from agent_adapter import LLMRequest, LLMResponse
from agent_adapter.authoring.models import closing_stream
from agent_adapter.errors import ConfigError, ModelAuthError, ModelError
from agent_adapter.models import Credentials
from agent_adapter.models.base import Driver, ReplyReader, family_of

from ._definitions import Json
from ._generations import generation_of
from ._reply import MessageReader
from ._request import RequestBuilder
from ._thinking import drop_stale_thinking

# Above this, the SDK refuses some models a request that is not streamed.
_MAX_UNSTREAMED_TOKENS = 8192
_BAD_THINKING = re.compile(
    r"signature.{0,8} in .?(redacted_)?thinking|different conversation|thinking.+cannot be modified"
)


@dataclass(frozen=True, repr=False)
class AnthropicDriver(Driver):
    client_kwargs: Json
    builder: RequestBuilder

    def open(self, credentials: Credentials | None) -> anthropic.AsyncAnthropic:
        kwargs = dict(self.client_kwargs)
        if credentials is not None:
            base_url = credentials.base_url or kwargs.get("base_url")
            kwargs |= {"api_key": credentials.api_key, "base_url": base_url}
        try:
            client = anthropic.AsyncAnthropic(**kwargs)
        except (anthropic.AnthropicError, TypeError, ValueError) as error:
            raise ConfigError(f"AnthropicModel cannot make its client: {error}") from error
        headers = {name.lower() for name in kwargs.get("default_headers") or ()}
        has_key = client.api_key or client.auth_token or client.credentials
        if not (has_key or headers & {"authorization", "x-api-key"}):
            raise ModelAuthError(
                f"model {self.builder.model!r} has no API key: set ANTHROPIC_API_KEY, or pass "
                'client_kwargs={"api_key": ...}',
                provider=self.builder.provider,
                model=self.builder.model,
            )
        return client

    async def close(self, client: Any) -> None:
        if "http_client" not in self.client_kwargs:  # it would close the host's with it
            await client.close()

    def secrets(self, client: Any) -> list[str]:
        return [str(getattr(client, name, "") or "") for name in ("api_key", "auth_token")]

    def key_fields(self, given_client: Any | None) -> Mapping[str, Any]:
        base_url = (
            getattr(given_client, "base_url", None)
            or self.client_kwargs.get("base_url")
            or os.environ.get("ANTHROPIC_BASE_URL", "")
        )
        settings = {name: value for name, value in vars(self.builder).items() if name[0] != "_"}
        return {**settings, "base_url": str(base_url)}

    def prepare(self, request: LLMRequest) -> tuple[Json, ReplyReader]:
        kwargs = self.builder.build(request)
        reader = MessageReader(request, self.builder.provider, request.model or self.builder.model)
        if generation_of(reader.model).binds_thinking:
            kwargs, reader.prefix = drop_stale_thinking(kwargs)
        return kwargs, reader

    async def send(self, client: Any, kwargs: Json, reader: MessageReader) -> LLMResponse:
        if kwargs["max_tokens"] <= _MAX_UNSTREAMED_TOKENS:
            return reader.read(await _create(client, {**kwargs, "stream": False}, reader))
        async with closing_stream(self.chunks(client, kwargs, reader)) as chunks:
            async for chunk in chunks:
                reader.feed(chunk)
        return reader.finish()

    async def chunks(self, client: Any, kwargs: Json, reader: MessageReader) -> AsyncIterator[Any]:
        async with await _create(client, {**kwargs, "stream": True}, reader) as chunks:
            while (chunk := await anext(chunks, None)) is not None:
                yield chunk

    def translate(self, error: Exception, reader: ReplyReader) -> ModelError | None:
        if not isinstance(error, anthropic.APIStatusError):
            return None
        body = error.body.get("error", error.body) if isinstance(error.body, dict) else error.body
        # An error event inside a stream comes with the stream's own 200.
        status = error.status_code if error.status_code >= 300 else None
        return reader.failure(body or error.message, status=status, headers=error.response.headers)

    def loads_tools(self, model: str) -> bool:
        # Bedrock's older endpoint refuses deferred tools.
        return model.startswith("claude-") and family_of(model).loads_tools

    def endpoint(self, client: Any) -> str:
        is_vertex = isinstance(client, anthropic.AsyncAnthropicVertex)
        return "regional" if is_vertex and client.region != "global" else ""


async def _create(client: Any, kwargs: Json, reader: MessageReader) -> Any:
    try:
        return await client.messages.create(**kwargs)
    except anthropic.BadRequestError as error:
        # Thinking that came without a digest, as in a converted history, cannot be checked here.
        if not _BAD_THINKING.search(error.message):
            raise
        without, reader.prefix = drop_stale_thinking(kwargs, drop_all=True)
        if without["messages"] == kwargs["messages"]:
            raise
    return await client.messages.create(**without)
