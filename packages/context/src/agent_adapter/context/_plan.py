"""What the engine reads of a policy."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from agent_adapter.cache import CachePort

from ._step import CompressionStep
from ._tokens import TokenMeter


@dataclass(frozen=True, slots=True)
class CompressionLimits:
    """A policy's threshold and target, in tokens."""

    start_when_tokens_over: int
    """The size past which compression starts."""
    shrink_to_tokens: int
    """The size that it aims for."""


class Plan(Protocol):
    """A `CompressionPolicy`'s settings."""

    model_max_tokens: int | None
    is_in_tokens: bool
    steps: tuple[CompressionStep, ...]
    meter: TokenMeter
    cache: CachePort | None

    @property
    def on_step_error(self) -> str: ...
    @property
    def if_still_too_long(self) -> Plan | None: ...
    def limits(self, model_max_tokens: int | None = None) -> CompressionLimits: ...
