"""Calls through the `google-genai` SDK."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import httpx
from google import genai
from google.genai import errors, types
from pydantic import ValidationError

from agent_adapter import LLMRequest, LLMResponse
from agent_adapter.authoring.models import closing_stream
from agent_adapter.errors import ConfigError, ModelAuthError, ModelBadRequest, ModelError
from agent_adapter.models import Credentials
from agent_adapter.models.base import Driver, ReplyReader

from ._history import Json
from ._prompt_cache import GeminiPromptCache, endpoint_of
from ._reply import ContentReader
from ._request import RequestBuilder

_TIMEOUT_MS = 600_000  # the SDK's own default is to wait for ever
_OWN_TRANSPORT = {"httpx_async_client", "async_client_args", "aiohttp_client"}


@dataclass(frozen=True, repr=False)
class GeminiDriver(Driver):
    client_kwargs: Json
    http_options: types.HttpOptions
    builder: RequestBuilder
    cache: GeminiPromptCache | None
    _transports: dict[genai.Client, httpx.AsyncClient] = field(default_factory=dict, init=False)

    def open(self, credentials: Credentials | None) -> genai.Client:
        kwargs = dict(self.client_kwargs)
        changes: Json = {"timeout": self.http_options.timeout or _TIMEOUT_MS}
        if credentials is not None:
            kwargs["api_key"] = credentials.api_key
            changes["base_url"] = credentials.base_url or self.http_options.base_url
        transport = None
        # Left to itself the SDK prefers aiohttp, where it sleeps and resends on a lost connection.
        if not _OWN_TRANSPORT & self.http_options.model_fields_set:
            transport = changes["httpx_async_client"] = httpx.AsyncClient()
        kwargs["http_options"] = self.http_options.model_copy(update=changes)
        try:
            client = genai.Client(**kwargs)
        except ValueError as error:
            if "No API key" not in str(error):
                raise ConfigError(f"GeminiModel cannot make its client: {error}") from error
            raise ModelAuthError(
                f"model {self.builder.model!r} has no API key: set GEMINI_API_KEY, or pass "
                'client_kwargs={"api_key": ...}',
                provider=self.builder.provider,
                model=self.builder.model,
            ) from error
        if transport is not None:
            self._transports[client] = transport
        return client

    async def close(self, client: Any) -> None:
        if (transport := self._transports.pop(client, None)) is not None:
            await transport.aclose()
        await client.aio.aclose()
        client.close()

    def secrets(self, client: Any) -> list[str]:
        return [_identity(client)["api_key"]]

    def key_fields(self, given_client: Any | None) -> Mapping[str, Any]:
        if given_client is not None:
            server = {k: v for k, v in _identity(given_client).items() if k != "api_key"}
        else:
            server = {k: self.client_kwargs.get(k, "") for k in ("vertexai", "project", "location")}
            base_url = self.http_options.base_url or os.environ.get("GOOGLE_GEMINI_BASE_URL", "")
            server["base_url"] = base_url
        return {**vars(self.builder), **server}

    def prepare(self, request: LLMRequest) -> tuple[Json, ReplyReader]:
        model = request.model or self.builder.model
        return self.builder.build(request), ContentReader(request, self.builder.provider, model)

    async def send(self, client: Any, kwargs: Json, reader: ReplyReader) -> LLMResponse:
        async def generate(arguments: Json) -> Any:
            return await _aio(client).models.generate_content(**arguments)

        return reader.read(await self._with_cache(client, kwargs, reader, generate))

    async def chunks(self, client: Any, kwargs: Json, reader: ReplyReader) -> AsyncIterator[Any]:
        async def start(arguments: Json) -> Any:
            stream = await _aio(client).models.generate_content_stream(**arguments)
            return stream, await anext(stream, None)  # the request goes out only now

        stream, chunk = await self._with_cache(client, kwargs, reader, start)
        async with closing_stream(stream):
            while chunk is not None:
                yield chunk
                chunk = await anext(stream, None)

    def translate(self, error: Exception, reader: ReplyReader) -> ModelError | None:
        if isinstance(error, errors.APIError):
            headers = {**getattr(error.response, "headers", {}), **_retry_hint(error.details)}
            body = {"message": error.message, "code": error.status or ""}
            return reader.failure(body, status=error.code or None, headers=headers)
        if isinstance(error, ValidationError) and "Response" not in error.title:
            names = sorted({".".join(map(str, fault["loc"][:2])) for fault in error.errors()})
            hint = "`extra` and `defaults` hold fields of GenerateContentConfig"
            return reader.error(ModelBadRequest, f"was not called: the SDK refused {names}; {hint}")
        if type(error).__name__ in ("DefaultCredentialsError", "RefreshError"):
            return reader.error(ModelAuthError, "has no valid Google Cloud credentials")
        return None

    def endpoint(self, client: Any) -> str:
        return endpoint_of(_identity(client))

    async def _with_cache(self, client: Any, kwargs: Json, reader: ReplyReader, call: Any) -> Any:
        if self.cache is None:
            return await call(kwargs)
        caches = _aio(client).caches
        return await self.cache.call_cached(
            call, kwargs, caches, _identity(client), reader.provider
        )


def _aio(client: Any) -> Any:
    """The async side of a `genai.Client`; the host may also have passed that itself."""
    return getattr(client, "aio", client)


def _identity(client: Any) -> dict[str, str]:
    """Whose client this is, and for which server; the SDK has no public way to ask."""
    inner = getattr(client, "_api_client", None)
    found = {name: getattr(inner, name, "") for name in ("api_key", "project", "location")}
    found["base_url"] = getattr(getattr(inner, "_http_options", None), "base_url", "")
    if not getattr(inner, "vertexai", False):  # it has read the environment's all the same
        found["location"] = ""
    return {name: str(value or "") for name, value in found.items()}


def _retry_hint(body: Any) -> dict[str, str]:
    """Gemini says how long to wait in the error's body."""
    match body:
        case {"error": {"details": [*details]}}:
            delays = [d["retryDelay"] for d in details if isinstance(d, dict) and "retryDelay" in d]
            return {"retry-after": str(delays[0]).removesuffix("s")} if delays else {}
    return {}
