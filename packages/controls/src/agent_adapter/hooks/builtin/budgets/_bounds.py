"""The most that a call can cost, worked out before it starts."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from agent_adapter import LLMRequest
from agent_adapter.cost import PriceTable, ResolvedPrice
from agent_adapter.hooks import LLMInvocation, ToolInvocation
from agent_adapter.models import ModelCaps
from agent_adapter.state import wait_for

from ._costs import price_tables

# For a model whose table gives no limits: the largest that public models have.
_LONGEST_PROMPT, _LONGEST_REPLY = 1_000_000, 128_000
_FRAMING_TOKENS = 64  # what a provider adds to each message and tool
_BYTES_A_TOKEN = 4  # in ordinary text; a token is at least one byte
_FIRST_CALL_S = 10.0
_MOST_NAMES = 10_000


@dataclass(frozen=True, slots=True)
class Bound:
    """What to hold for a call. The first three fields become those of its `Hold`."""

    usd: float
    is_firm: bool = True
    doubt_usd: float = 0.0
    must_fit: bool = False
    """The host gave it, so the call is refused if it would pass the cap."""
    if_unknown_usd: float = 0.0
    """The charge for a call that may have been billed, and does not say how much."""


FREE = Bound(0.0)


class Bounds:
    """Works bounds out from prices, and from what calls of the same name have cost before."""

    def __init__(self, prices: PriceTable | None, longest_s: float) -> None:
        self._prices, self._longest_s = prices, longest_s
        self._dearest: dict[str, float] = {}
        self._first_calls: dict[str, object] = {}

    def of_tool(self, inv: ToolInvocation) -> Bound:
        spec, tables = inv.spec, (getattr(inv.ctx.ledger, "prices", None), self._prices)
        prices = (table.resolve_tool(spec.name) for table in tables if table is not None)
        usual = worst = 0.0
        if (price := next(filter(None, prices), None)) is not None:
            usual = price.cost()
            worst = (spec.retries + 1) * price.cost(seconds=spec.timeout or self._longest_s)
        worst = max(worst, self._dearest.get(f"tool {spec.name}", 0.0))
        return Bound(worst, is_firm=worst == usual)

    def of_model(self, inv: LLMInvocation) -> Bound:
        request, seen = inv.request, self._dearest.get(f"model {inv.model}", 0.0)
        caps = self._caps(inv)
        window = caps.context_window or _LONGEST_PROMPT
        size = _text_bytes(request)
        is_all_text = request.messages and not any(message.parts for message in request.messages)
        framing = _FRAMING_TOKENS * (len(request.messages) + len(request.tools))
        prompt = min(size + framing, window) if is_all_text else window
        found = (
            table.resolve(inv.model, provider=inv.provider, input_tokens=prompt)
            for table in price_tables(inv.ctx, self._prices)
        )
        if (price := next(filter(None, found), None)) is None:
            return Bound(seen, is_firm=False)
        reply = request.max_output_tokens or caps.max_output_tokens or min(_LONGEST_REPLY, window)
        worst = _worst_cost(price, prompt, reply, self._longest_s)
        if not request.messages:
            return Bound(seen, is_firm=False, doubt_usd=max(worst - seen, 0.0), if_unknown_usd=seen)
        reading = price.cost() + size / _BYTES_A_TOKEN * price.input / 1e6
        likely = 0.0 if price.free else min(max(reading, seen), worst)
        return Bound(max(worst, seen), is_firm=False, if_unknown_usd=likely)

    async def after_first_call(self, name: str, call: object) -> None:
        """Let one call go ahead of the others, since only its cost says what they may cost."""

        async def may_go() -> bool | None:
            return name in self._dearest or self._first_calls.setdefault(name, call) is call or None

        with suppress(TimeoutError):
            async with asyncio.timeout(_FIRST_CALL_S):
                await wait_for(may_go, every_s=0.05)

    def learn(self, name: str, call: object, cost_usd: float | None) -> None:
        """Note the end of a call; its cost is None if it never ran."""
        if cost_usd is not None and (name in self._dearest or len(self._dearest) < _MOST_NAMES):
            self._dearest[name] = max(cost_usd, self._dearest.get(name, 0.0))
        if self._first_calls.get(name) is call:
            del self._first_calls[name]

    def _caps(self, inv: LLMInvocation) -> ModelCaps:
        for table in price_tables(inv.ctx, self._prices):
            if hasattr(table, "caps") and table.resolve(inv.model, provider=inv.provider):
                caps: ModelCaps = table.caps(inv.model, provider=inv.provider)
                return caps
        return ModelCaps()


def _text_bytes(request: LLMRequest) -> int:
    texts = [repr(part) for part in (*request.tools, request.output_schema) if part]
    for message in request.messages:
        texts += [message.content, *(repr(p) for p in (message.tool_calls, message.raw) if p)]
    return sum(len(text if text.isascii() else text.encode("utf-8", "replace")) for text in texts)


def _worst_cost(price: ResolvedPrice, prompt: int, reply: int, seconds: float) -> float:
    if price.free:
        return 0.0
    reading = max(price.input, price.cache_write, *price.cache_write_by_ttl.values())
    writing = max(price.output, price.reasoning or 0.0)
    tokens = (prompt * reading + reply * writing) / 1e6
    return price.cost(seconds=seconds) + tokens + (price.per_unit or 0.0)
