"""Counting a run's model calls, those of the agents inside it too."""

from __future__ import annotations

from agent_adapter import Hook, LLMResponse, Usage
from agent_adapter.hooks import LLMInvocation


class Meter(Hook):
    blocking = False

    def __init__(self) -> None:
        self._usages: list[Usage] = []
        self.cached = 0

    @property
    def calls(self) -> int:
        return len(self._usages)

    @property
    def usage(self) -> Usage:
        return sum(self._usages, Usage())

    def on_llm_end(self, inv: LLMInvocation, result: LLMResponse | BaseException, /) -> None:
        self.cached += isinstance(result, LLMResponse) and result.cached
        spent = inv.billed or (result if isinstance(result, BaseException) else None)
        self._usages.append(getattr(spent, "usage", None) or Usage())
