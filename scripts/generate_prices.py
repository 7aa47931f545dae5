"""Write the bundled price table from the installed `genai-prices` package.

Nothing is written unless Agent Adapter, reading the new table, charges what `genai-prices`
charges for every model, under each of its names, in each tier and at each date.
"""

from __future__ import annotations

import argparse
import json
import math
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import genai_prices
from genai_prices import types
from genai_prices.data import providers

from agent_adapter._messages import Usage
from agent_adapter.ledger._catalogue import Catalogue
from agent_adapter.ledger._prices import Prices
from agent_adapter.ledger._table import FORMAT

FOLDER = Path(__file__).resolve().parents[1] / "packages/telemetry/src/agent_adapter/ledger"
HOME = "https://github.com/pydantic/genai-prices"
TOKEN_RATES = {
    "input_mtok": "input",
    "cache_read_mtok": "cached_input",
    "cache_write_mtok": "cache_write",
    "output_mtok": "output",
    "output_reasoning_mtok": "reasoning",
}
WRITE_RATES = {"cache_write_5m_mtok": "5m", "cache_write_1h_mtok": "1h"}
OPERATORS = {"equals": "=", "starts_with": "^", "ends_with": "$", "contains": "*"}


def rule(clause: Any) -> Any:
    ((kind, value),) = vars(clause).items()
    if kind == "or_":
        return [rule(part) for part in value]
    if kind == "and_":
        return {"all": [rule(part) for part in value]}
    return f"~{value}" if kind == "regex" else OPERATORS[kind] + value.lower()


def periods(model: Any) -> list[Any]:
    is_dated = isinstance(model.prices, list)
    return model.prices if is_dated else [types.ConditionalPrice(prices=model.prices)]


def given(price: Any) -> dict[str, Any]:
    return {key: value for key, value in vars(price).items() if value is not None}


def thresholds(price: Any) -> list[int]:
    return sorted({t.start for rate in given(price).values() for t in getattr(rate, "tiers", ())})


def rates(price: Any, prompt_tokens: int) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, rate in given(price).items():
        if isinstance(rate, types.TieredPrices):
            rate = [rate.base, *(t.price for t in rate.tiers if prompt_tokens > t.start)][-1]
        if key in TOKEN_RATES:
            found[TOKEN_RATES[key]] = float(rate)
        elif key in WRITE_RATES:
            found.setdefault("cache_write_by_ttl", {})[WRITE_RATES[key]] = float(rate)
        elif key == "requests_kcount":
            found["per_call"] = float(rate / 1000)
    return found


def plan(price: Any) -> dict[str, Any]:
    """Our form of `price`; empty if it is only in units that `Usage` does not count."""
    if not given(price):
        return {"free": True}
    base = rates(price, 0)
    tiers = [{"above": start, **rates(price, start + 1)} for start in thresholds(price)]
    return {**base, "tiers": tiers} if base and tiers else base


def condition(constraint: Any) -> dict[str, Any]:
    if isinstance(constraint, types.StartDateConstraint):
        return {"since": constraint.start_date.isoformat()}
    bounds = (constraint.start_time, constraint.end_time)
    return {"hours": [bound.strftime("%H:%M:%S") for bound in bounds]}


def caps(provider: str, model: Any) -> dict[str, Any]:
    """The window, and the cache features that the maker's cache prices imply."""
    latest = given(periods(model)[-1].prices)
    reads, writes = "cache_read_mtok" in latest, "cache_write_mtok" in latest
    found = {
        "context_window": model.context_window,
        "prompt_cache_key": provider == "openai" and reads,
        "prompt_cache_options": provider == "openai" and writes,
        "cache_control": "claude" in model.id and writes,
        "explicit_cache": provider == "google" and "gemini" in model.id and reads,
    }
    return {name: value for name, value in found.items() if value}


def row(provider: str, model: Any) -> list[Any]:
    first, *later = periods(model)
    data = plan(first.prices)
    changes = [(condition(period.constraint), plan(period.prices)) for period in later]
    if not all(priced for _, priced in changes):
        data = {}
    if data and changes:
        data["changes"] = [when | priced for when, priced in changes]
    # A model with no price keeps its row, so that its name cannot match a later model's rule.
    if (known := caps(provider, model)) or not data:
        data["caps"] = known
    match = rule(model.match)
    return [model.id, None if match == f"={model.id.lower()}" else match, data]


def table(version: str) -> dict[str, Any]:
    sellers = {}
    for provider in providers:
        rules = {"aliases": provider.provider_match, "serves": provider.model_match}
        seller = {name: rule(clause) for name, clause in rules.items() if clause}
        if provider.fallback_model_providers:
            seller["resells"] = provider.fallback_model_providers
        sellers[provider.id] = seller | {"models": [row(provider.id, m) for m in provider.models]}
    return {
        "format": FORMAT,
        "version": f"genai-prices-{version}",
        "credit": f"Generated from genai-prices ({HOME}), MIT licence: see NOTICE. Do not edit.",
        "providers": sellers,
    }


def as_text(data: dict[str, Any]) -> str:
    """Compact JSON with a line for each model, so that a new release gives a readable diff."""

    def dump(value: Any) -> str:
        return json.dumps(value, separators=(",", ":"))

    def opening(fields: dict[str, Any], last: str) -> str:
        return dump({**{k: v for k, v in fields.items() if k != last}, last: 0})[: -len("0}")]

    sellers = [
        f"{dump(name)}:{opening(seller, 'models')}[\n" + ",\n".join(map(dump, seller["models"]))
        for name, seller in data["providers"].items()
    ]
    return opening(data, "providers") + "{\n" + "]},\n".join(sellers) + "]}}}\n"


def spellings(match: Any) -> Iterator[str]:
    if isinstance(match, list):
        for part in match:
            yield from spellings(part)
    elif isinstance(match, str) and match[0] != "~":
        yield match[1:]
        if match[0] in "^*":
            yield f"{match[1:]}-20260102"


def moments(model: Any) -> Iterator[datetime]:
    late = datetime(2100, 1, 1, 23, 59, tzinfo=UTC)
    yield late
    for period in periods(model)[1:]:
        when = period.constraint
        if isinstance(when, types.StartDateConstraint):
            edges = [datetime.combine(when.start_date, time(), UTC)]
        else:
            edges = [datetime.combine(late, bound) for bound in (when.start_time, when.end_time)]
        for edge in edges:
            yield from (edge - timedelta(seconds=1), edge)


def usages(model: Any) -> Iterator[Usage]:
    starts = {start for period in periods(model) for start in thresholds(period.prices)}
    for prompt in sorted({2000, *starts, *(start + 1 for start in starts)}):
        yield Usage(
            input_tokens=prompt - 1000,
            cached_input_tokens=700,
            cache_write_input_tokens=300,
            cache_write_by_ttl={"1h": 110},
            output_tokens=530,
            reasoning_tokens=170,
        )


def mismatch(prices: Prices, name: str, provider: str, usage: Usage, at: datetime) -> str | None:
    """What differs, "" if nothing does, and None if `genai-prices` does not know the name."""
    their_usage = genai_prices.Usage(
        input_tokens=usage.total_input_tokens,
        cache_read_tokens=usage.cached_input_tokens,
        cache_write_tokens=usage.cache_write_input_tokens,
        cache_write_1h_tokens=usage.cache_write_by_ttl["1h"],
        output_tokens=usage.output_tokens,
        output_reasoning_tokens=usage.reasoning_tokens,
    )
    try:
        theirs = genai_prices.calc_price(
            their_usage, name, provider_id=provider or None, genai_request_timestamp=at
        )
    except LookupError:
        return None
    ours = prices.cost(name, usage, provider=provider, at=at)
    if ours is None:
        # They charge 0 for the tokens of a model that is priced by the hour or the page.
        agrees = not theirs.total_price and bool(given(theirs.model_price))
    else:
        agrees = math.isclose(ours, theirs.total_price, rel_tol=1e-9)
    where = f"{provider or '(no provider)'} {name}, {usage.total_input_tokens} tokens, {at}"
    return "" if agrees else f"{where}: we say {ours}, they say {theirs.total_price}"


def cross_check(prices: Prices) -> list[str]:
    """One item for each comparison: empty where the two agree."""
    results = []
    for provider in providers:
        resellers = [p.id for p in providers if provider.id in (p.fallback_model_providers or ())]
        for model in provider.models:
            cases = [(usage, at) for usage in usages(model) for at in moments(model)]
            for name in dict.fromkeys((model.id, *spellings(rule(model.match)))):
                # With no provider we read a prefix as one, where they look only at the name.
                anyone = [""] if "/" not in name else []
                for seller in (provider.id, *resellers, *anyone):
                    results += [mismatch(prices, name, seller, *case) for case in cases]
    return [result for result in results if result is not None]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the files would change")
    is_check = parser.parse_args().check
    source = distribution("genai-prices")
    text = as_text(table(source.version))
    results = cross_check(Prices._of(Catalogue(json.loads(text))))  # noqa: SLF001
    if faults := [result for result in results if result]:
        print(*faults[:50], f"{len(faults)} of {len(results)} prices differ", sep="\n")
        return 1
    licence = source.read_text("licenses/LICENSE")
    if not licence:
        print("genai-prices no longer has licenses/LICENSE: find its terms before using its data")
        return 1
    notice = (
        f"prices.json is generated from genai-prices ({HOME}),\nunder this licence:\n\n{licence}"
    )
    for name, content in {"prices.json": text, "NOTICE": notice}.items():
        if not is_check:
            (FOLDER / name).write_text(content, encoding="utf-8", newline="\n")
        elif (FOLDER / name).read_text(encoding="utf-8") != content:
            print(f"{name} is out of date: run scripts/generate_prices.py")
            return 1
    models = sum(len(provider.models) for provider in providers)
    print(f"{models} models from genai-prices {source.version}; {len(results)} prices agree")
    return 0


if __name__ == "__main__":
    sys.exit(main())
