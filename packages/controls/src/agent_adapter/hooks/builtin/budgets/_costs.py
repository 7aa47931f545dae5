"""What a finished call costs a budget. None stands for an unknown cost."""

from __future__ import annotations

from collections.abc import Iterator

from agent_adapter import LLMResponse, ToolContext, ToolResult, Usage
from agent_adapter.cost import LedgerEntry, PriceTable
from agent_adapter.errors import ModelError, ModelTimeout
from agent_adapter.hooks import LLMInvocation, ToolInvocation
from agent_adapter.ledger import ApiEntries, default_prices

_NO_USAGE = Usage()


def tool_costs(
    inv: ToolInvocation, result: ToolResult, prices: PriceTable | None, watched: ApiEntries | None
) -> list[float | None]:
    """The call's own cost, and that of each service which the tool recorded under its call id."""
    if not result.attempts or result.replayed:
        return []
    own = inv.cost_usd or 0.0
    if not own and prices is not None and (price := prices.resolve_tool(inv.spec.name)):
        own = price.cost(seconds=result.latency_ms / 1000, calls=result.attempts)
    return [own, *(_service_cost(entry, prices) for entry in _services(inv.ctx, watched))]


def _services(ctx: ToolContext, watched: ApiEntries | None) -> list[LedgerEntry]:
    if watched is not None:
        entries = list(watched.values())
    else:
        entries = [] if ctx.ledger is None else ctx.ledger.entries(ctx.run_id, call_id=ctx.call_id)
    return [entry for entry in entries if entry.kind == "api" and entry.owner in ("", ctx.owner)]


def _service_cost(entry: LedgerEntry, prices: PriceTable | None) -> float | None:
    if entry.cost_usd is not None or prices is None:
        return entry.cost_usd
    price = prices.resolve(entry.model, provider=entry.provider, input_tokens=entry.input_tokens)
    return None if price is None else price.cost(entry, seconds=entry.latency_ms / 1000)


def model_costs(
    inv: LLMInvocation, result: LLMResponse | BaseException, prices: PriceTable | None
) -> list[float | None]:
    """The cost of a model call and of its earlier attempts; empty if nothing was billed."""
    earlier: list[float | None] = []
    for attempt in inv.earlier_attempts:
        if attempt.cost_usd is None:
            earlier += _costs_of(inv, attempt, _usage_in(attempt), 0.0, prices)
        else:
            earlier.append(attempt.cost_usd)
    return [*earlier, *_last_attempt(inv, result, prices)]


def _last_attempt(
    inv: LLMInvocation, result: LLMResponse | BaseException, prices: PriceTable | None
) -> list[float | None]:
    # A ledger also charges 0 for a call that it billed to an inner model, out of this hook's sight.
    if inv.cost_usd:
        return [inv.cost_usd]
    if (reply := inv.billed) is not None:
        return _costs_of(inv, reply, reply.usage, reply.latency_ms / 1000, prices)
    if isinstance(result, ModelError) and result.usage is not None:
        return _costs_of(inv, result, result.usage, 0.0, prices)
    return [None] if _may_have_been_billed(inv, result) else []


def _usage_in(entry: LedgerEntry) -> Usage:
    return Usage(**{name: getattr(entry, name) for name in Usage.model_fields})


def _costs_of(
    inv: LLMInvocation,
    bill: LLMResponse | ModelError | LedgerEntry,
    usage: Usage,
    seconds: float,
    prices: PriceTable | None,
) -> list[float | None]:
    """What is known of the cost, and None if there is more."""
    provider = bill.provider or inv.provider
    found = (
        table.resolve(name, provider=provider, input_tokens=usage.total_input_tokens)
        for table in price_tables(inv.ctx, prices)
        for name in (bill.model, inv.model)
    )
    if (price := next(filter(None, found), None)) is None:
        return [None]
    cost = price.cost(usage, seconds=seconds)
    is_unreported = not cost and not price.free and usage == _NO_USAGE
    return [cost] if price.covers(usage) and not is_unreported else [cost, None]


def _may_have_been_billed(inv: LLMInvocation, result: LLMResponse | BaseException) -> bool:
    """Whether the provider may have worked on a reply that never arrived whole."""
    if not inv.was_sent:
        return False
    if isinstance(result, ModelError):
        return isinstance(result, ModelTimeout) or (inv.request.stream and result.status is None)
    return not isinstance(result, LLMResponse | Exception)


def is_priced(inv: LLMInvocation, prices: PriceTable | None) -> bool:
    """Whether some table knows the model that is about to be called."""
    tables = price_tables(inv.ctx, prices)
    return any(table.resolve(inv.model, provider=inv.provider) for table in tables)


def price_tables(ctx: ToolContext, prices: PriceTable | None) -> Iterator[PriceTable]:
    """The tables to ask, in order."""
    for table in (getattr(ctx.ledger, "prices", None), prices):
        if table is not None:
            yield table
    yield default_prices()
