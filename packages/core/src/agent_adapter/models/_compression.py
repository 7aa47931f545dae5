"""Handing a request to the compression policy that it carries."""

from __future__ import annotations

from typing import Any

from agent_adapter._messages import LLMRequest
from agent_adapter.errors import ConfigError, ToolUsageError


def compression_of(request: LLMRequest) -> Any:
    """The policy that `request` carries, or None. A port asks this first, so it checks both.

    Args:
        request: What the model is asked.

    Raises:
        ToolUsageError: `request` is not an `LLMRequest`.
    """
    if not isinstance(request, LLMRequest):
        raise ToolUsageError(
            f"a model takes an LLMRequest, got {type(request).__name__}: "
            'write LLMRequest(messages=[Message(role="user", content=...)])'
        )
    if (policy := request.compression) is not None:
        _check(policy)
    return policy


def _check(policy: object) -> None:
    methods = (getattr(policy, name, None) for name in ("generate", "stream"))
    if isinstance(policy, type) or not all(map(callable, methods)):
        raise ConfigError(
            f"compression must be a CompressionPolicy from agent_adapter.context, "
            f"got {type(policy).__name__}"
        )
