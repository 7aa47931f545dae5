"""The rates that apply to one call, and the protocol of what finds them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from datetime import date
from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    from agent_adapter import Usage
    from agent_adapter.cost import LedgerEntry

When = date | float | None
"""A `datetime` (UTC if it has no zone), a `date`, seconds since the epoch, or None for now."""
# Anthropic's list prices.
_SEARCH, _USD_A_SEARCH = "web_search", 0.01
_IN_THE_US, _US_FACTOR = "inference_geo:us", 1.1
# What a kind of endpoint multiplies a model's list price by. The first match decides.
_ENDPOINTS = {
    "endpoint:regional": {
        r"claude-([34]-|[a-z]+-4-[01]$)|gemini-[12]\.": 1.0,
        r"gpt-(3|4|5(\.[123])?(-|$))|^o[134]": 1.0,
        r"claude-|gemini-(3\.1-flash-lite|3\.[5-9]|4)|gpt-[56]": 1.1,
    },
    # From GPT-6 on, the zones differ.
    "endpoint:azure-data-zone": {r"gpt-[45]|^o[134]": 1.1},
}


@dataclass(frozen=True, slots=True)
class ResolvedPrice:
    """One model's rates for one prompt size and moment; token rates are USD per million."""

    model: str
    """The model's name."""
    provider: str
    """The provider's name, such as "openai"."""
    input: float
    """The rate of tokens that are read."""
    cached_input: float
    """The rate of tokens that are read from the prompt cache."""
    cache_write: float
    """The rate of tokens that are written to that cache."""
    cache_write_by_ttl: Mapping[str, float]
    """That rate for each lifetime, where they differ."""
    output: float
    """The rate of tokens that the model writes."""
    version: str
    """The version of the price table."""
    per_call: float = 0.0
    """A fee for each call."""
    per_second: float = 0.0
    """A fee for each second."""
    free: bool = False
    """Whether it is known to cost nothing."""
    _: KW_ONLY
    reasoning: float | None = None
    """The rate of reasoning tokens, where it is not that of other output."""
    per_unit: float | None = None
    """USD for each of `Usage.units`. Without it, a unit is a million input tokens."""
    is_list_price: bool = False
    """These are the bundled rates. A host's own are taken to be those of its endpoint."""

    def covers(self, usage: Usage | LedgerEntry) -> bool:
        """Whether `cost` has a rate for each of the surcharges; if not, the real cost is higher.

        Args:
            usage: The tokens that were used.
        """
        known = {_SEARCH, _IN_THE_US} if "claude" in self.model else set()
        if not (self.input or self.output):  # it is priced by the call or by the second
            known.add("unreported_tokens")
        unknown = usage.surcharges.keys() - known
        return self.free or all(self._endpoint_factor(name) for name in unknown)

    def cost(
        self, usage: Usage | LedgerEntry | None = None, *, seconds: float = 0.0, calls: int = 1
    ) -> float:
        """The USD for `calls` calls that used `usage` and took `seconds` between them.

        Args:
            usage: The tokens that were used.
            seconds: How long it took, for rates by the second.
            calls: How many calls that was.
        """
        if self.free:
            return 0.0
        cost = self.per_call * calls + self.per_second * max(seconds, 0.0)
        if usage is None:
            return cost
        if self.per_unit is not None:
            cost += usage.units * self.per_unit
        elif not usage.input_tokens:
            cost += usage.units * self.input
        cost += usage.surcharges.get(_SEARCH, 0) * _USD_A_SEARCH
        factor = _US_FACTOR if _IN_THE_US in usage.surcharges else 1
        for name in usage.surcharges:
            factor *= self._endpoint_factor(name) or 1
        return cost + factor * (self._input_cost(usage) + self._output_cost(usage)) / 1e6

    def _endpoint_factor(self, surcharge: str) -> float | None:
        if surcharge.startswith("endpoint:") and not self.is_list_price:
            return 1.0
        factors = _ENDPOINTS.get(surcharge, {}).items()
        return next((factor for names, factor in factors if re.search(names, self.model)), None)

    def _input_cost(self, usage: Usage | LedgerEntry) -> float:
        by_ttl, rates = usage.cache_write_by_ttl, self.cache_write_by_ttl
        other_writes = max(usage.cache_write_input_tokens - sum(by_ttl.values()), 0)
        return (
            usage.input_tokens * self.input
            + usage.cached_input_tokens * self.cached_input
            + other_writes * self.cache_write
            + sum(tokens * rates.get(ttl, self.cache_write) for ttl, tokens in by_ttl.items())
        )

    def _output_cost(self, usage: Usage | LedgerEntry) -> float:
        if self.reasoning is None:
            return usage.output_tokens * self.output
        thought = min(usage.reasoning_tokens, usage.output_tokens)
        return thought * self.reasoning + (usage.output_tokens - thought) * self.output


@runtime_checkable
class PriceTable(Protocol):
    """Finds rates. It is called on the event loop, so it must not wait."""

    def resolve(
        self, model: str, *, provider: str = "", input_tokens: int = 0, at: When = None
    ) -> ResolvedPrice | None:
        """The rates of `model` for a prompt of `input_tokens`; None if they are unknown.

        Args:
            model: The model's name.
            provider: The provider's name, such as "openai".
            input_tokens: The size of the prompt, since long ones can cost more.
            at: When the call is made, since prices change; by default, now.
        """

    def resolve_tool(self, name: str) -> ResolvedPrice | None:
        """The rates of a tool; None if it has none, and so costs nothing.

        Args:
            name: The tool's name.
        """
