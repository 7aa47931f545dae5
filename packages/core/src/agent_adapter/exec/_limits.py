"""The settings that bound a run and pace its retries."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from agent_adapter._argument_types import checks_types
from agent_adapter._checks import require_amount, require_count
from agent_adapter.errors import ConfigError


@checks_types
@dataclass(frozen=True, slots=True)
class RunLimits:
    """What one run may do."""

    max_calls: int | None = None
    """Tool calls in all, those of its agent tools included."""
    max_concurrency: int = 8
    """Tool functions running at once."""
    per_kind: Mapping[str, int] = field(default_factory=dict)
    """Tool kind -> its functions running at once."""

    def __post_init__(self) -> None:
        if self.max_calls is not None:
            require_count("max_calls", self.max_calls, minimum=0)
        require_count("max_concurrency", self.max_concurrency)
        for kind, cap in self.per_kind.items():
            require_count(f"per_kind[{kind!r}]", cap)


@checks_types
@dataclass(frozen=True, slots=True)
class Backoff:
    """The waits between a tool's attempts."""

    base_s: float = 0.5
    """The first wait, in seconds."""
    max_s: float = 30.0
    """The longest wait, in seconds."""
    multiplier: float = 2.0
    """Each wait is this many times as long as the one before."""
    jitter: float = 0.25
    """Each wait is longer or shorter by up to this share."""

    def __post_init__(self) -> None:
        require_amount("base_s", self.base_s, allow_zero=True)
        require_amount("max_s", self.max_s, allow_zero=True)
        require_amount("multiplier", self.multiplier)
        if require_amount("jitter", self.jitter, allow_zero=True) > 1:
            raise ConfigError(f"jitter is a share between 0 and 1, got {self.jitter!r}")

    def delay(self, attempt: int, draw: float = 0.5) -> float:
        """Return how many seconds to wait.

        Args:
            attempt: The number of the attempt that failed, from 1.
            draw: A random number from 0 up to 1, for the jitter.
        """
        try:
            grown = min(self.max_s, self.base_s * self.multiplier ** (attempt - 1))
        except OverflowError:
            grown = self.max_s
        return min(self.max_s, grown * (1 + self.jitter * (2 * draw - 1)))
