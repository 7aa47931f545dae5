"""The model port for OpenAI and compatible servers."""

from __future__ import annotations

import inspect
import logging
import os
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

import openai

# isort: split
from agent_adapter import LLMRequest, LLMResponse
from agent_adapter.errors import (
    ConfigError,
    ModelAuthError,
    ModelBadRequest,
    ModelError,
    ModelTimeout,
    ModelUnavailable,
)
from agent_adapter.models import PromptCachePlugin, StreamDone, StreamEvent
from agent_adapter.runtime import LoopLocal

from ._chat_reply import ChatReader
from ._chat_request import build_chat_request
from ._reader import Reader
from ._responses_reply import ResponsesReader
from ._responses_request import build_responses_request

_log = logging.getLogger("agent_adapter.models")
# What the SDK or the readers raise on a reply that is not in the API's format.
_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError)


class OpenAIModel:
    """A model behind OpenAI's API, or behind a server that speaks it.

    Args:
        model: The model's name.
        api: `responses`, or `chat` for Chat Completions, which more servers have.
        client: An `openai.AsyncOpenAI` to use and never close; it belongs to one event loop.
        client_kwargs: Arguments of `openai.AsyncOpenAI`, for a client per event loop that is
            made on first use.
        cache_plugin: Prompt-cache settings, such as `OpenAIPromptCache()`.
        strict_tools: Whether to ask for strict arguments wherever a tool's schema allows it.
        defaults: Arguments of the SDK's `create` for every request; a request's own win.
        provider: The provider's name in the ledger.
        send_media: False for a model that reads only text; it then gets placeholders.
    """

    def __init__(
        self,
        model: str,
        *,
        api: Literal["responses", "chat"] = "responses",
        client: Any | None = None,
        client_kwargs: Mapping[str, Any] | None = None,
        cache_plugin: PromptCachePlugin | None = None,
        strict_tools: bool = True,
        defaults: Mapping[str, Any] | None = None,
        provider: str = "openai",
        send_media: bool = True,
    ) -> None:
        if not (isinstance(model, str) and model):
            raise ConfigError(f"OpenAIModel takes a model's name, such as 'gpt-5.4', got {model!r}")
        if api not in ("responses", "chat"):
            raise ConfigError(f"api must be 'responses' or 'chat', got {api!r}")
        if client is not None and client_kwargs:
            raise ConfigError("give OpenAIModel a client or client_kwargs, not both")
        if isinstance(client, openai.OpenAI):
            raise ConfigError("OpenAIModel needs an async client: use openai.AsyncOpenAI")
        if cache_plugin is not None and not isinstance(cache_plugin, PromptCachePlugin):
            raise ConfigError("cache_plugin needs apply and key_fields, as OpenAIPromptCache has")
        self.provider = provider
        self.model = model
        self.api = api
        self._given_client = client
        self._client_kwargs = _checked_client_kwargs(client_kwargs or {})
        self._cache_plugin = cache_plugin
        self._options: dict[str, Any] = {
            "strict_tools": strict_tools,
            "defaults": dict(defaults or {}),
            "provider": provider,
            "send_media": send_media,
        }
        # Closing a client closes its HTTP client, which may be the host's.
        close = None if "http_client" in self._client_kwargs else openai.AsyncOpenAI.close
        self._clients = LoopLocal(self._make_client, close=close)

    async def generate(self, request: LLMRequest, /) -> LLMResponse:
        """The reply to `request`; a failure of the provider is a `ModelError`."""
        started = time.perf_counter()
        client, kwargs, reader = self._prepare(request)
        with _translated(reader):
            response = reader.read(await self._create(client, {**kwargs, "stream": False}, reader))
        return _timed(response, started)

    async def stream(self, request: LLMRequest, /) -> AsyncIterator[StreamEvent]:
        """The reply in pieces; a stream that breaks off raises `ModelUnavailable`."""
        started = time.perf_counter()
        client, kwargs, reader = self._prepare(request)
        if self.api == "chat":
            kwargs.setdefault("stream_options", {"include_usage": True})
        with _translated(reader):
            async with await self._create(client, {**kwargs, "stream": True}, reader) as chunks:
                while (chunk := await anext(chunks, None)) is not None:
                    for event in reader.feed(chunk):
                        yield event
            response = reader.finish()
        yield StreamDone(response=_timed(response, started))

    def cache_key_fields(self, request: LLMRequest, /) -> Mapping[str, Any]:
        """The server, the model and the settings that change a reply; never the API key."""
        base_url = (
            getattr(self._given_client, "base_url", None)
            or self._client_kwargs.get("base_url")
            or os.environ.get("OPENAI_BASE_URL", "")
        )
        plugin = self._cache_plugin
        return {
            **self._options,
            "model": request.model or self.model,
            "api": self.api,
            "base_url": str(base_url),
            "prompt_cache": dict(plugin.key_fields(request)) if plugin else {},
        }

    async def aclose(self) -> None:
        """Close this event loop's client now; otherwise it closes with the loop."""
        await self._clients.aclose()

    def _make_client(self) -> openai.AsyncOpenAI:
        try:
            return openai.AsyncOpenAI(**self._client_kwargs)
        except openai.OpenAIError as error:
            if "api_key" not in str(error):
                raise ConfigError(f"OpenAIModel's client_kwargs are invalid: {error}") from error
            raise ModelAuthError(
                f"model {self.model!r} has no API key: set OPENAI_API_KEY, or pass "
                'client_kwargs={"api_key": ...}',
                provider=self.provider,
                model=self.model,
            ) from error

    def _prepare(self, request: LLMRequest) -> tuple[Any, dict[str, Any], Reader]:
        is_chat = self.api == "chat"
        build = build_chat_request if is_chat else build_responses_request
        kwargs = build(request, model=self.model, **self._options)
        if self._cache_plugin is not None:
            kwargs = self._cache_plugin.apply(request, kwargs)
        client = self._clients.get() if self._given_client is None else self._given_client
        secrets = [str(getattr(client, "api_key", "")).strip()]
        reader = ChatReader if is_chat else ResponsesReader
        return client, kwargs, reader(request, self.provider, request.model or self.model, secrets)

    async def _create(self, client: Any, kwargs: dict[str, Any], reader: Reader) -> Any:
        endpoint = client.chat.completions if self.api == "chat" else client.responses
        try:
            pending = endpoint.create(**kwargs)
        except TypeError as error:
            raise ModelBadRequest(
                f"the OpenAI SDK refused the arguments: {error}; "
                'put what only your server knows under "extra_body"',
                provider=reader.provider,
                model=reader.model,
            ) from error
        try:
            return await pending
        except (TypeError, UnicodeEncodeError) as error:
            raise ModelBadRequest(
                f"the request to model {reader.model!r} cannot be sent ({type(error).__name__}): "
                "check that the key is ASCII, the text valid Unicode, and `extra` and `defaults` "
                "plain JSON",
                provider=reader.provider,
                model=reader.model,
            ) from None


def _checked_client_kwargs(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    known = inspect.signature(openai.AsyncOpenAI.__init__).parameters
    if unknown := sorted(kwargs.keys() - known.keys()):
        raise ConfigError(
            f"client_kwargs has {unknown}, which openai.AsyncOpenAI does not take; "
            "the usual ones are api_key, base_url, timeout and max_retries"
        )
    return dict(kwargs)


def _timed(response: LLMResponse, started: float) -> LLMResponse:
    return response.model_copy(update={"latency_ms": (time.perf_counter() - started) * 1000})


@contextmanager
def _translated(reader: Reader) -> Iterator[None]:
    try:
        yield
    except (openai.OpenAIError, *_MISSHAPEN) as error:
        _log.debug("the call of model %r failed", reader.model, exc_info=error)
        # Not chained: a traceback would print the SDK's text, in which a server may echo the key.
        raise _translate(error, reader) from None


def _translate(error: Exception, reader: Reader) -> ModelError:
    names: dict[str, Any] = {"provider": reader.provider, "model": reader.model}
    if isinstance(error, openai.APITimeoutError):
        return ModelTimeout(f"model {reader.model!r} did not answer in time", **names)
    if isinstance(error, openai.APIConnectionError):
        cause, host = type(error.__cause__ or error).__name__, error.request.url.host
        message = f"the connection to model {reader.model!r} at {host} failed ({cause})"
        return ModelUnavailable(message, **names)
    if isinstance(error, openai.APIStatusError):
        body = error.body or error.message
        return reader.failure(body, status=error.status_code, headers=error.response.headers)
    if isinstance(error, openai.APIError) and not hasattr(error, "response"):
        return reader.failure(error.body or error.message)
    if isinstance(error, openai.OpenAIError):
        return ModelError(f"model {reader.model!r} failed with {type(error).__name__}", **names)
    return reader.unreadable(f"it is not in the API's format ({type(error).__name__})")
