"""One model that is another for some steps."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from typing import Any

from agent_adapter import LLMRequest, LLMResponse
from agent_adapter.authoring import checks_types
from agent_adapter.errors import ConfigError
from agent_adapter.models import LLMPort, StreamEvent


class _ByStep:
    def __init__(self, default: LLMPort, chosen: Mapping[str, LLMPort]) -> None:
        self._default, self._chosen = default, chosen
        self.provider, self.model = (getattr(default, name, "") for name in ("provider", "model"))

    def _for(self, request: LLMRequest) -> LLMPort:
        return self._chosen.get(request.stage, self._default)

    async def generate(self, request: LLMRequest, /) -> LLMResponse:
        return await self._for(request).generate(request)

    def stream(self, request: LLMRequest, /) -> AsyncIterator[StreamEvent]:
        return self._for(request).stream(request)

    def cache_key_fields(self, request: LLMRequest, /) -> Mapping[str, Any]:
        port = self._for(request)
        return {"step_model": getattr(port, "model", ""), "fields": port.cache_key_fields(request)}


@checks_types
def apply_mapping(
    model: LLMPort, mapping: Mapping[str, str], candidates: Mapping[str, LLMPort]
) -> LLMPort:
    """Make a model that hands some steps to other models.

    A step is a request's `stage`, which for `node_model` is the node's name.

    Args:
        model: Takes every other step.
        mapping: For each step to change, the name of a candidate.
        candidates: The models, by name.

    Raises:
        ConfigError: The mapping names a model that is not among them.
    """
    if unknown := set(mapping.values()).difference(candidates):
        raise ConfigError(f"{sorted(unknown)} are not among the candidates {list(candidates)}")
    return _ByStep(model, {step: candidates[name] for step, name in mapping.items()})
