"""Calls through the `openai` SDK."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit
from weakref import WeakSet

import openai

# isort: split
from agent_adapter import LLMRequest, LLMResponse
from agent_adapter.errors import ConfigError, ModelAuthError, ModelError
from agent_adapter.models import Credentials
from agent_adapter.models.base import Driver, ReplyReader, family_of, watch_body

from ._chat_reply import ChatReader
from ._chat_request import build_chat_request
from ._definitions import Json
from ._responses_reply import ResponsesReader
from ._responses_request import build_responses_request


@dataclass(frozen=True, repr=False)
class OpenAIDriver(Driver):
    api: str
    client_kwargs: Json
    options: Json
    """The keywords of the request builders."""
    on_azure: str
    """Its `endpoint` there."""
    _without_summaries: WeakSet[Any] = field(default_factory=WeakSet, init=False)

    def open(self, credentials: Credentials | None) -> openai.AsyncOpenAI:
        kwargs = dict(self.client_kwargs)
        if credentials is not None:
            base_url = credentials.base_url or kwargs.get("base_url")
            kwargs |= {"api_key": credentials.api_key, "base_url": base_url}
        try:
            client = openai.AsyncOpenAI(**kwargs)
        except openai.OpenAIError as error:
            if "api_key" not in str(error):
                raise ConfigError(f"OpenAIModel's client_kwargs are invalid: {error}") from error
            raise ModelAuthError(
                f"model {self.options['model']!r} has no API key: set OPENAI_API_KEY, or pass "
                'client_kwargs={"api_key": ...}',
                provider=self.options["provider"],
                model=self.options["model"],
            ) from error
        if credentials is not None:  # the environment's belong to the environment's key
            client.organization, client.project = kwargs.get("organization"), kwargs.get("project")
        return client

    async def close(self, client: Any) -> None:
        if "http_client" not in self.client_kwargs:  # it would close the host's with it
            await client.close()

    def secrets(self, client: Any) -> list[str]:
        return [str(getattr(client, "api_key", ""))]

    def key_fields(self, given_client: Any | None) -> Mapping[str, Any]:
        base_url = (
            getattr(given_client, "base_url", None)
            or self.client_kwargs.get("base_url")
            or os.environ.get("OPENAI_BASE_URL", "")
        )
        return {**self.options, "api": self.api, "base_url": str(base_url)}

    def prepare(self, request: LLMRequest) -> tuple[Json, ReplyReader]:
        names = request, self.options["provider"], request.model or self.options["model"]
        if self.api == "chat":
            return build_chat_request(request, **self.options), ChatReader(*names)
        return build_responses_request(request, **self.options), ResponsesReader(*names)

    async def send(self, client: Any, kwargs: Json, reader: ReplyReader) -> LLMResponse:
        return reader.read(await self._create(client, kwargs, stream=False))

    async def chunks(self, client: Any, kwargs: Json, reader: ReplyReader) -> AsyncIterator[Any]:
        async with await self._create(client, kwargs, stream=True) as chunks:
            if isinstance(reader, ChatReader) and isinstance(chunks, openai.AsyncStream):
                watch_body(chunks.response, reader.see)
            while (chunk := await anext(chunks, None)) is not None:
                yield chunk

    def translate(self, error: Exception, reader: ReplyReader) -> ModelError | None:
        if isinstance(error, openai.APIStatusError):
            body = error.body or error.message
            return reader.failure(body, status=error.status_code, headers=error.response.headers)
        if type(error) is openai.APIError:  # an error event inside a stream
            return reader.failure(error.body or error.message)
        return None

    def loads_tools(self, model: str) -> bool:
        return self.api == "responses" and model.startswith("gpt-") and family_of(model).loads_tools

    def endpoint(self, client: Any) -> str:
        host = _host(client)
        is_azure = isinstance(client, openai.AsyncAzureOpenAI) or host.endswith(".azure.com")
        if is_azure or self.options["provider"] == "azure":
            return self.on_azure
        return "regional" if host.endswith(".api.openai.com") else ""

    async def _create(self, client: Any, kwargs: Json, *, stream: bool) -> Any:
        kwargs = {**kwargs, "stream": stream}
        if self.api == "chat":
            if self.options["provider"] == "mistral" or _host(client).endswith(".mistral.ai"):
                kwargs = _for_mistral(kwargs)
            elif stream:
                kwargs.setdefault("stream_options", {"include_usage": True})
            return await client.chat.completions.create(**kwargs)
        reasoning = kwargs.get("reasoning") or {}
        is_wanted = stream and reasoning.get("effort") not in (None, "none")
        if is_wanted and "summary" not in reasoning and client not in self._without_summaries:
            try:
                shown = {"reasoning": {**reasoning, "summary": "auto"}}
                return await client.responses.create(**(kwargs | shown))
            except openai.BadRequestError as error:
                if "summar" not in error.message:  # only a verified organisation gets summaries
                    raise
                self._without_summaries.add(client)
        return await client.responses.create(**kwargs)


def _host(client: Any) -> str:
    return urlsplit(str(getattr(client, "base_url", ""))).hostname or ""


def _for_mistral(kwargs: Json) -> Json:
    """`kwargs` under Mistral's names, since it refuses any other. Its streams always have usage."""
    renamed = {"max_completion_tokens": "max_tokens"}
    kwargs = {renamed.get(name, name): value for name, value in kwargs.items()}
    if (seed := kwargs.pop("seed", None)) is not None:
        kwargs["extra_body"] = {"random_seed": seed, **(kwargs.get("extra_body") or {})}
    return kwargs
