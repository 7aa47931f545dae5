"""The call path that every provider's port shares."""

from __future__ import annotations

import logging
import time
import traceback
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from typing import Any

from agent_adapter import LLMRequest, LLMResponse, Usage
from agent_adapter.authoring import require_count
from agent_adapter.authoring.models import NO_USAGE, AccountField, closing_stream, compression_of
from agent_adapter.errors import AdapterError, ConfigError, ModelBadRequest, ModelError
from agent_adapter.models import StreamDone, StreamEvent
from agent_adapter.runtime import LoopLocal

from ._clients import ClientPool
from ._compressed import compresses_first, generate_compressed
from ._credentials import CredentialsCallback, ask_credentials
from ._driver import Driver
from ._http_errors import masked
from ._prompt_cache import PromptCachePlugin
from ._reader import ReplyReader
from ._refusals import Refusals
from ._tool_loading import ToolLoading

_log = logging.getLogger("agent_adapter.models")
_KEY_ARGUMENTS = {"api_key", "auth_token", "credentials", "profile", "config", "workload_identity"}


class ProviderModel:
    """A model port over a `Driver`, with a client for each event loop and each caller's key.

    Args:
        model: The model's name.
        driver: Makes the SDK's clients and calls.
        provider: The provider's name in the ledger.
        client: The host's own client, which is used for every call and never closed.
        client_kwargs: What the driver makes clients from; here only checked for conflicts.
        cache_plugin: Edits the SDK's arguments to use the provider's prompt cache.
        credentials: Gives each caller's key and base URL.
        max_clients: How many callers' clients each event loop keeps open.

    Raises:
        ConfigError: A setting is invalid, or two of them exclude each other.
    """

    def __init__(
        self,
        model: str,
        driver: Driver,
        *,
        provider: str,
        client: Any | None = None,
        client_kwargs: Mapping[str, Any] | None = None,
        cache_plugin: PromptCachePlugin | None = None,
        credentials: CredentialsCallback | None = None,
        max_clients: int = 64,
    ) -> None:
        name = type(self).__name__
        if not (isinstance(model, str) and model):
            raise ConfigError(f"{name} takes a model's name, got {model!r}")
        if client is not None and client_kwargs:
            raise ConfigError(f"give {name} a client or client_kwargs, not both")
        if cache_plugin is not None and (
            isinstance(cache_plugin, type) or not isinstance(cache_plugin, PromptCachePlugin)
        ):
            example = name.removesuffix("Model") + "PromptCache()"
            raise ConfigError(f"cache_plugin needs apply and key_fields, as {example} has")
        if credentials is not None:
            if not callable(credentials):
                raise ConfigError(
                    "credentials is a function from the ToolContext to Credentials; "
                    "put one fixed key in client_kwargs"
                )
            if client is not None or _KEY_ARGUMENTS.intersection(client_kwargs or ()):
                raise ConfigError(f"give {name} credentials, or else a client or a key, not both")
        self.provider = provider
        self.model = model
        self._driver = driver
        self._given_client = client
        self._cache_plugin = cache_plugin
        self._credentials = credentials
        # Each caller may have a server of their own.
        self._refusals = Refusals(model, remembers=credentials is None)
        pool = partial(ClientPool, driver, require_count("max_clients", max_clients))
        self._pools = LoopLocal[ClientPool](pool, close=ClientPool.aclose)

    async def generate(self, request: LLMRequest, /) -> LLMResponse:
        """The reply to `request`; a failure of the provider is a `ModelError`."""
        if compression_of(request) is not None:
            return await generate_compressed(self, request)
        started, request = time.perf_counter(), self._refusals.fitted(request)
        while True:
            loading = self._loading(request)
            try:
                async with self._calling(loading.request) as (client, kwargs, reader):
                    response = await self._driver.send(client, kwargs, reader)
                    return self._finished(loading.reply(response), client, started)
            except ModelBadRequest as error:
                request = self._refusals.after(error, request)

    @compresses_first
    async def stream(self, request: LLMRequest, /) -> AsyncIterator[StreamEvent]:
        """The reply in pieces; a stream that breaks off raises `ModelUnavailable`."""
        started, request = time.perf_counter(), self._refusals.fitted(request)
        response, has_begun = None, False
        while response is None:
            loading = self._loading(request.copy_with(stream=True))
            try:
                async with self._calling(loading.request) as (client, kwargs, reader):
                    source = self._driver.chunks(client, kwargs, reader)
                    async with closing_stream(source) as chunks:
                        async for chunk in chunks:
                            has_begun = True
                            for event in reader.feed(chunk):
                                yield loading.event(event)
                    response = self._finished(loading.reply(reader.finish()), client, started)
            except ModelBadRequest as error:
                if has_begun:
                    raise
                request = self._refusals.after(error, request)
        for event in (*loading.last_events(), StreamDone(response=response)):
            yield event

    def cache_key_fields(self, request: LLMRequest, /) -> Mapping[str, Any]:
        """The server, the model and the settings that change a reply; never the API key."""
        model, plugin = request.model or self.model, self._cache_plugin
        fields = {
            **self._driver.key_fields(self._given_client),
            "model": model,
            "prompt_cache": dict(plugin.key_fields(request)) if plugin else {},
        }
        if self._credentials is not None:
            ask = partial(ask_credentials, self._credentials, self.provider, model)
            fields["account"] = AccountField.of(ask)
        return fields

    async def aclose(self) -> None:
        """Close this event loop's clients now; otherwise they close with the loop."""
        await self._pools.aclose()

    def _loading(self, request: LLMRequest) -> ToolLoading:
        is_supported = self._driver.loads_tools(request.model or self.model)
        return ToolLoading(request, is_supported=is_supported)

    def _finished(self, response: LLMResponse, client: Any, started: float) -> LLMResponse:
        usage = self._billed(response.usage, client)
        return response.copy_with(usage=usage, latency_ms=(time.perf_counter() - started) * 1000)

    def _billed(self, usage: Usage, client: Any) -> Usage:
        """`usage` with what its counts do not show, so that its cost is never too low."""
        if not (usage.total_input_tokens or usage.output_tokens):
            return usage + Usage(surcharges={"unreported_tokens": 1})
        endpoint = self._driver.endpoint(client)
        return usage + Usage(surcharges={f"endpoint:{endpoint}": 1}) if endpoint else usage

    @asynccontextmanager
    async def _calling(
        self, request: LLMRequest
    ) -> AsyncIterator[tuple[Any, dict[str, Any], ReplyReader]]:
        kwargs, reader = self._driver.prepare(request)
        if self._cache_plugin is not None:
            kwargs = self._cache_plugin.apply(request, kwargs)
        found = None
        if self._credentials is not None:
            found = await ask_credentials(self._credentials, self.provider, reader.model)
        given = self._given_client
        reader.secrets = [found.api_key or ""] if found else []
        try:
            lease = self._pools.get().lease(found) if given is None else nullcontext(given)
            async with lease as client:
                reader.secrets += [secret.strip() for secret in self._driver.secrets(client)]
                try:
                    yield client, kwargs, reader
                except ModelError as failure:
                    if failure.usage is not None and failure.usage != NO_USAGE:
                        failure.usage = self._billed(failure.usage, client)
                    raise
        except AdapterError:
            raise
        except Exception as error:
            if _log.isEnabledFor(logging.DEBUG):
                trace = masked("".join(traceback.format_exception(error)), reader.secrets)
                _log.debug("the call of model %r failed\n%s", reader.model, trace)
            # Not chained: a traceback would print the SDK's text, where a server may echo the key.
            raise self._driver.translate(error, reader) or reader.explain(error) from None
