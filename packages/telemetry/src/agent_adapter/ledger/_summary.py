"""Totals over ledger entries."""

from __future__ import annotations

import math
from collections import Counter

from agent_adapter.authoring import Record
from agent_adapter.cost import LedgerEntry

_MAX_STAGES = 1000


class StageSummary(Record):
    """The totals of one stage or one kind of entry; an unknown cost adds nothing."""

    calls: int
    """How many entries it has."""
    cost_usd: float
    """What they cost."""
    input_tokens: int
    """The tokens that were read at the full price."""
    cached_input_tokens: int
    """The tokens that were read from the prompt cache."""
    cache_write_input_tokens: int
    """The tokens that were written to that cache."""
    output_tokens: int
    """The tokens that models wrote."""
    latency_ms: float
    """How long the calls took, added up."""
    errors: int
    """How many of them failed."""


class LedgerSummary(Record):
    """What one run, or all the kept runs, cost, and how much caches and parallel calls helped."""

    run_id: str | None
    """The run, or None for all."""
    total_usd: float
    """The known costs; the real total is higher if `unknown_cost_entries` is not 0."""
    unknown_cost_entries: int
    """How many calls have no known cost."""
    by_stage: dict[str, StageSummary]
    """The totals of each stage."""
    by_kind: dict[str, StageSummary]
    """The totals of model, tool and API calls."""
    prompt_cache_hit_rate: float
    """The share of models' input tokens that the provider read from its cache."""
    response_cache_hit_rate: float
    """The share of model calls that the response cache answered."""
    tool_cache_hit_rate: float
    """The share of tool calls that the cache answered."""
    wall_ms: float
    """From the first start to the last end."""
    busy_ms: float
    """The sum of the calls' latencies."""
    parallelism: float
    """`busy_ms` over `wall_ms`."""


class Totals:
    """Sums that can stand in for the entries which went into them."""

    def __init__(self) -> None:
        self._groups: dict[tuple[str, str], Counter[str]] = {}
        self._start, self._end = math.inf, -math.inf

    def add(self, entry: LedgerEntry) -> None:
        sums: dict[str, float] = self._group(entry.stage, entry.kind)  # type: ignore[assignment]
        sums["calls"] += 1
        sums["latency_ms"] += entry.latency_ms
        sums["errors"] += not entry.ok
        if entry.cost_usd is None:
            sums["unknown"] += 1
        else:
            sums["cost_usd"] += entry.cost_usd
        if entry.cache_hit:
            sums["cache_hits"] += 1
        elif entry.kind != "tool":
            sums["input_tokens"] += entry.input_tokens
            sums["cached_input_tokens"] += entry.cached_input_tokens
            sums["cache_write_input_tokens"] += entry.cache_write_input_tokens
            sums["output_tokens"] += entry.output_tokens
        if entry.started_at and entry.ended_at:
            self._start = min(self._start, entry.started_at)
            self._end = max(self._end, entry.ended_at)

    def merge(self, other: Totals) -> None:
        for (stage, kind), sums in other._groups.items():
            self._group(stage, kind).update(sums)
        self._start, self._end = min(self._start, other._start), max(self._end, other._end)

    def summary(self, run_id: str | None) -> LedgerSummary:
        total: Counter[str] = Counter()
        stages: dict[str, Counter[str]] = {}
        kinds: dict[str, Counter[str]] = {}
        for (stage, kind), sums in self._groups.items():
            total.update(sums)
            stages.setdefault(stage, Counter()).update(sums)
            kinds.setdefault(kind, Counter()).update(sums)
        llm, tool = kinds.get("llm", Counter()), kinds.get("tool", Counter())
        prompts = llm["input_tokens"] + llm["cached_input_tokens"] + llm["cache_write_input_tokens"]
        wall_ms = max(self._end - self._start, 0.0) * 1000
        return LedgerSummary(
            run_id=run_id,
            total_usd=total["cost_usd"],
            unknown_cost_entries=total["unknown"],
            by_stage={name: _stage_summary(sums) for name, sums in stages.items()},
            by_kind={name: _stage_summary(sums) for name, sums in kinds.items()},
            prompt_cache_hit_rate=_ratio(llm["cached_input_tokens"], prompts),
            response_cache_hit_rate=_ratio(llm["cache_hits"], llm["calls"]),
            tool_cache_hit_rate=_ratio(tool["cache_hits"], tool["calls"]),
            wall_ms=wall_ms,
            busy_ms=total["latency_ms"],
            parallelism=_ratio(total["latency_ms"], wall_ms),
        )

    def _group(self, stage: str, kind: str) -> Counter[str]:
        if (sums := self._groups.get((stage, kind))) is None:
            stage = stage if len(self._groups) < _MAX_STAGES else "(other)"
            sums = self._groups.setdefault((stage, kind), Counter())
        return sums


def _stage_summary(sums: Counter[str]) -> StageSummary:
    return StageSummary(**{name: sums[name] for name in StageSummary.model_fields})


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
