"""Trying each candidate on each step."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Mapping
from statistics import fmean
from typing import Any, TypedDict, Unpack

from agent_adapter import Executor, Ledger, run_sync
from agent_adapter.authoring import checks_types, require_amount, takes_arguments_of
from agent_adapter.cost import PriceTable
from agent_adapter.errors import ConfigError
from agent_adapter.evals import CaseResult
from agent_adapter.models import LLMPort
from agent_adapter.tracing import CallbackEventSink, Event, EventType

from .._cases import Frozen
from .._rendering import markdown_table
from .._report import EvalReport
from .._runner import Cases, Graders, checked_cases, eval_executor, run_eval
from ._mapping import apply_mapping


class StepAdvice(Frozen):
    """One candidate on one step, on top of the changes that were accepted before it."""

    step: str
    """The `stage` of the model calls that it was tried on."""
    model: str
    """The candidate's name."""
    advice: str
    """Whether to use it, and why."""
    score: float
    """The eval's mean score with it."""
    cost_usd: float | None
    """The eval's cost with it, or None if that is unknown."""
    latency_s: float
    """The mean seconds that a case took with it."""


class AdvisorReport(Frozen):
    """Which model to use for each step. Nothing has been changed."""

    mapping: dict[str, str]
    """For each step to change, the name of the candidate to use."""
    steps: tuple[StepAdvice, ...]
    """Each trial."""
    baseline: EvalReport
    """The eval with the model in use."""
    advised: EvalReport
    """The eval with the whole mapping."""

    def to_markdown(self) -> str:
        """Each trial with its advice, score, cost and mean latency."""
        before, after = self.baseline, self.advised
        rows = (
            [s.step, s.model, s.advice, f"{s.score:.2f}", _usd(s.cost_usd), f"{s.latency_s:.2f} s"]
            for s in self.steps
        )
        table = markdown_table(["Step", "Model", "Advice", "Score", "Cost", "Latency"], rows)
        return (
            f"With this advice the score goes from {before.mean_score:.2f} to "
            f"{after.mean_score:.2f}, and the cost of {len(before.cases)} cases from "
            f"{_usd(_cost(before))} to {_usd(_cost(after))}.\n\n{table}\n"
        )


def _usd(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:.4f}"


def _cost(report: EvalReport) -> float | None:
    return report.cost_usd if all(case.measured for case in report.cases) else None


def _objection(tried: EvalReport, base: EvalReport, best: EvalReport, tolerance: float) -> str:
    cost, so_far = _cost(tried), _cost(best)
    lost = sum(c.before_passed > c.after_passed for c in tried.compare(base).regressions)
    if lost > tolerance * len(base.cases):
        return f"keep: {lost} of the cases would fail"
    if tried.mean_score < base.mean_score - tolerance - 1e-9:
        return "keep: the score falls"
    if cost is None or so_far is None:
        return "keep: a model has no price"
    return "" if cost < so_far else "keep: it is no cheaper"


class EvalOptions(TypedDict, total=False):
    """The further keywords of `run_eval`."""

    concurrency: int
    name: str
    timeout_s: float | None
    pass_at: float
    save_to: str | os.PathLike[str] | None
    capture_content: bool
    on_result: Callable[[CaseResult], object] | None


@checks_types
async def advise(
    target: Callable[[LLMPort], object],
    cases: Cases,
    graders: Graders,
    *,
    candidates: Mapping[str, LLMPort],
    baseline: str,
    prices: PriceTable | None = None,
    tolerance: float = 0.0,
    executor: Executor | None = None,
    **options: Unpack[EvalOptions],
) -> AdvisorReport:
    """Run the eval on the baseline, and then once for each other candidate on each step.

    Args:
        target: A model -> the target that uses it.
        cases: The cases, or their file.
        graders: As for `run_eval`.
        candidates: The models, by name.
        baseline: The name of the one in use.
        prices: By default, the bundled table.
        tolerance: How far the score, and the share of passing cases, may fall.
        executor: As for `run_eval`.
        **options: More for `run_eval`.

    Raises:
        ConfigError: `baseline` is not among the candidates, or gives nothing to compare with.
    """
    if baseline not in candidates:
        raise ConfigError(f"baseline must be one of the candidates {list(candidates)}")
    require_amount("tolerance", tolerance, allow_zero=True)
    listed, spent = checked_cases(cases), Counter[str]()
    runner = (executor or eval_executor()).derive(ledger=Ledger(prices=prices))

    def note_step(event: Event) -> None:
        if event.type == EventType.LLM_FINISH:
            spent[event.data["stage"]] += event.data["cost_usd"] or 0

    async def measure(mapping: dict[str, str]) -> EvalReport:
        agent = target(apply_mapping(candidates[baseline], mapping, candidates))
        return await run_eval(agent, listed, graders, executor=runner, **options)

    runner.add_sink(sink := CallbackEventSink(note_step))
    try:
        base = best = await measure({})
    finally:
        runner.sink.remove(sink)
    if not spent or not base.mean_score:
        why = (
            "scores 0, so any model would do" if spent else "made no model call through an executor"
        )
        raise ConfigError(f"the baseline {why}: run it as an eval first")
    mapping, trials = dict[str, str](), []
    for step, _ in spent.most_common():
        for name in (name for name in candidates if name != baseline):
            tried = await measure(mapping | {step: name})
            if not (objection := _objection(tried, base, best, tolerance)):
                mapping[step], best = name, tried
            trials.append((step, name, objection, tried))
    steps = (
        StepAdvice(
            step=step,
            model=name,
            advice=objection or ("switch" if mapping[step] == name else "another is cheaper"),
            score=tried.mean_score,
            cost_usd=_cost(tried),
            latency_s=fmean(case.latency_s for case in tried.cases),
        )
        for step, name, objection, tried in trials
    )
    return AdvisorReport(mapping=mapping, steps=tuple(steps), baseline=base, advised=best)


@takes_arguments_of(advise)
def advise_sync(
    target: Callable[[LLMPort], object], cases: Cases, graders: Graders, **options: Any
) -> AdvisorReport:
    """`advise`, for sync code."""
    return run_sync(advise(target, cases, graders, **options))
