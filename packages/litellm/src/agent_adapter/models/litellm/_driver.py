"""Calls through LiteLLM."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import httpx
import openai

# isort: split
from agent_adapter import LLMRequest, LLMResponse
from agent_adapter.authoring.models import closing_stream
from agent_adapter.errors import ModelError
from agent_adapter.models import Credentials
from agent_adapter.models.base import Driver, ReplyReader, family_of

from ._chat import Json, LiteLLMReader, build_request
from ._sdk import AsyncHTTPHandler, litellm
from ._stop_reason import CLAUDE_CLOUDS, WANTED, on_response
from ._thinking import drop_stale_thinking

# LiteLLM takes a different kind of client for each provider, and says nowhere which.
_TAKE_AN_HTTP_HANDLER = {
    "anthropic",
    "bedrock",
    "deepseek",
    "gemini",
    "groq",
    "mistral",
    "openrouter",
    "xai",
}
_SECRET_NAMES = ("key", "secret", "token", "credentials")
_CODES = {
    "ContextWindowExceededError": "context_length_exceeded",
    "ContentPolicyViolationError": "content_filter",
}


@dataclass(frozen=True, repr=False)
class _Connection:
    arguments: Json
    transport: httpx.AsyncClient | openai.AsyncOpenAI | None = None


@dataclass(frozen=True, repr=False)
class LiteLLMDriver(Driver):
    provider: str
    model: str
    client_kwargs: Json
    options: Json
    """The keywords of `build_chat_request`."""
    on_azure: str
    """Its `endpoint` there."""

    def open(self, credentials: Credentials | None) -> _Connection:
        # Its own retries would multiply those of a RetryingModel.
        arguments = {"num_retries": 0, "max_retries": 0, **self.client_kwargs}
        if credentials is not None:
            arguments["api_key"] = credentials.api_key
            arguments["api_base"] = credentials.base_url or arguments.get("api_base")
        if "client" in arguments:
            return _Connection(arguments)
        hooks: dict[str, list[Any]] = {"response": [on_response]}
        is_claude = self.provider in CLAUDE_CLOUDS and "claude" in self.model
        if self.provider in _TAKE_AN_HTTP_HANDLER or is_claude:
            handler = AsyncHTTPHandler(event_hooks=hooks, ssl_verify=arguments.get("ssl_verify"))
            return _Connection({**arguments, "client": handler}, handler.client)
        if self.provider == "openai" and (key := arguments.get("api_key")):
            sdk = openai.AsyncOpenAI(
                api_key=key,
                base_url=arguments.get("api_base") or litellm.api_base,
                max_retries=arguments["max_retries"],
            )
            return _Connection({**arguments, "client": sdk}, sdk)
        return _Connection(arguments)

    async def close(self, client: _Connection) -> None:
        if isinstance(client.transport, httpx.AsyncClient):
            await client.transport.aclose()
        elif client.transport is not None:
            await client.transport.close()

    def secrets(self, client: _Connection) -> list[str]:
        given = [v for name, v in client.arguments.items() if name.endswith(_SECRET_NAMES)]
        given.append(os.environ.get(f"{self.provider.upper()}_API_KEY"))
        return [value for value in given if isinstance(value, str)]

    def key_fields(self, given_client: Any | None) -> Mapping[str, Any]:
        server = {k: v for k, v in self.client_kwargs.items() if not k.endswith(_SECRET_NAMES)}
        base_url = os.environ.get(f"{self.provider.upper()}_API_BASE", "")
        return {**self.options, "litellm": self.provider, "api_base": base_url, **server}

    def prepare(self, request: LLMRequest) -> tuple[Json, ReplyReader]:
        # Another provider's name here must not carry this one's key there.
        model = (request.model or self.model).removeprefix(f"{self.provider}/")
        kwargs = build_request(request, self.provider, model, self.options)
        for name in kwargs.keys() & {"tools", "response_format"}:
            kwargs[name] = deepcopy(kwargs[name])  # LiteLLM edits schemas, and ours are shared
        reader = LiteLLMReader(request, self.provider, model)
        if family_of(model).binds_thinking:
            reader.prefix = drop_stale_thinking(request, kwargs)
        return kwargs, reader

    async def send(self, client: _Connection, kwargs: Json, reader: LiteLLMReader) -> LLMResponse:
        arguments = {**kwargs, **client.arguments, "stream": False}
        return reader.read(await _complete(arguments, reader))

    async def chunks(
        self, client: _Connection, kwargs: Json, reader: LiteLLMReader
    ) -> AsyncIterator[Any]:
        usage = {"stream_options": {"include_usage": True}}
        stream = await _complete({**usage, **kwargs, **client.arguments, "stream": True}, reader)
        async with closing_stream(stream):
            async for chunk in stream:
                yield chunk
        # For some providers LiteLLM makes up a last chunk when the stream just stops.
        if not (stream.received_finish_reason or stream.intermittent_finish_reason):
            raise reader.broke_off()

    def translate(self, error: Exception, reader: ReplyReader) -> ModelError | None:
        error = getattr(error, "original_exception", None) or error
        status = getattr(error, "status_code", None)
        if not isinstance(status, int) or isinstance(error, openai.APITimeoutError):
            return None
        headers = getattr(error, "litellm_response_headers", None) or getattr(
            getattr(error, "response", None), "headers", None
        )
        message = str(getattr(error, "message", "")).partition("\nTraceback")[0]
        code = next((_CODES[k.__name__] for k in type(error).__mro__ if k.__name__ in _CODES), "")
        code = code or str(getattr(error, "code", None) or "")
        return reader.failure({"message": message, "code": code}, status=status, headers=headers)

    def loads_tools(self, model: str) -> bool:
        return self.provider == "anthropic" and family_of(model).loads_tools

    def endpoint(self, client: _Connection) -> str:
        if self.provider == "azure":
            return self.on_azure
        if not self.provider.startswith("vertex_ai"):
            return ""
        given = {**self.options["defaults"], **client.arguments}.get("vertex_location")
        in_environment = os.environ.get("VERTEXAI_LOCATION") or os.environ.get("VERTEX_LOCATION")
        location = given or litellm.vertex_location or in_environment
        return "" if location == "global" else "regional"  # LiteLLM's default is a region


async def _complete(arguments: Json, reader: LiteLLMReader) -> Any:
    token = WANTED.set(reader.stop_reason)
    try:
        reply = await litellm.acompletion(**arguments)
        if arguments["stream"] and reply.completion_stream is None:
            await reply.fetch_stream()  # some providers' request goes out only now
        if arguments["stream"]:
            await reader.stop_reason.watch_stream(reply.completion_stream)
        return reply
    finally:
        WANTED.reset(token)
