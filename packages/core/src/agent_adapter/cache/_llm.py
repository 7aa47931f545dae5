"""The cache of models' replies."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from agent_adapter._checks import require_amount
from agent_adapter._logs import log_failure
from agent_adapter._messages import LLMRequest, LLMResponse
from agent_adapter._stored_values import pack, unpack

from ._envelope import encode
from ._keys import llm_key
from ._port import CachePort, checked_port, log, read, write
from ._tools import survives


class LLMResponseCache:
    """Keeps models' replies in `port`. A port that fails is logged, and counts as a miss.

    Args:
        port: Where the entries are kept.
        namespace: Keeps these keys apart from others in a shared cache.
        ttl: For how many seconds a reply is kept; None is no limit.
    """

    def __init__(self, port: CachePort, *, namespace: str = "aa", ttl: float | None = None) -> None:
        self._port = checked_port(port)
        self._namespace = namespace
        self._ttl = None if ttl is None else require_amount("ttl", ttl)

    def key(
        self,
        request: LLMRequest,
        *,
        provider: str,
        model: str,
        fields: Mapping[str, Any],
        owner: str = "",
    ) -> str:
        """The key of `request`; "" if it cannot be cached, which `get` and `set` accept.

        Args:
            request: What the model is asked.
            provider: The provider's name, such as "openai".
            model: The model's name.
            fields: The port's own settings that change the reply.
            owner: The caller, as `ToolContext.owner` names it.
        """
        try:
            return llm_key(
                self._namespace, request, provider=provider, model=model, fields=fields, owner=owner
            )
        except Exception as error:
            log_failure(log, f"making a cache key for model {model!r}", error)
            return ""

    async def get(self, key: str) -> LLMResponse | None:
        """The stored reply, with `cached` set; None for a miss.

        Args:
            key: The entry's key.
        """
        if (stored := await read(self._port, key, "llm")) is None:
            return None
        try:
            return LLMResponse.model_validate(unpack(stored.payload)).copy_with(cached=True)
        except (ValueError, TypeError):
            return None

    async def set(self, key: str, response: LLMResponse) -> None:
        """Keep `response`, unless it ended in an error or its `parsed` is not plain data.

        Args:
            key: The entry's key.
            response: The model's reply.
        """
        if not key or response.finish_reason in ("error", "other"):
            return
        if survives(response.parsed, pack(response.parsed)):
            data = response.model_dump(exclude={"cached"}, warnings=False)
            await write(self._port, key, encode("llm", pack(data)), self._ttl)
