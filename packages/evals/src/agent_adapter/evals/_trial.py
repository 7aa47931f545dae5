"""Running and grading one case, so that whatever it does, it fails alone."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from agent_adapter import Event, Executor, ToolContext
from agent_adapter.authoring import to_text
from agent_adapter.runs import RUN_FAILED
from agent_adapter.runtime import new_id, use_context
from agent_adapter.tracing import CallbackEventSink, EventType, emit, make_event

from ._cases import EvalCase, EvalRun, Grader, name_of
from ._failures import contained
from ._results import CaseResult, GradeResult
from ._targets import Outcome, Target
from .graders._basic import graded

CASE_EVENT, VERDICT_EVENT = "custom.eval.case", "custom.eval.verdict"
_MAX_EVENTS = 100_000


@dataclass(frozen=True)
class Trial:
    target: Target
    graders: Sequence[Grader]
    executor: Executor
    timeout_s: float | None
    pass_at: float

    async def of(self, case: EvalCase) -> CaseResult:
        ctx = self.executor.context(thread_id=new_id("case_"))
        result = await self._judged(case, ctx)
        # Under `result`, so that what is expected is recorded only where content is.
        emit(ctx.sink, make_event(VERDICT_EVENT, ctx, passed=result.passed, result=case.expected))
        if not result.passed:
            why = {"error_kind": "its-eval-case-failed", "message": result.reasons}
            emit(ctx.sink, make_event(RUN_FAILED, ctx, **why))
        return result

    async def _judged(self, case: EvalCase, ctx: ToolContext) -> CaseResult:
        run, error, known_cost = await self._run(case, ctx)
        grades = [] if error else [await self._grade(grader, case, run) for grader in self.graders]
        scores = [grade.score for grade in grades]
        is_graded = any(score is not None for score in scores)
        return CaseResult(
            case_id=case.id,
            tags=case.tags,
            run_id=run.run_id,
            passed=not error and all(grade.passed for grade in grades),
            score=0.0 if error else fmean(score or 0.0 for score in scores) if is_graded else None,
            grades=tuple(grades),
            input=to_text(case.input),
            expected="" if case.expected is None else to_text(case.expected),
            output="" if run.output is None else to_text(run.output),
            error=error,
            cost_usd=known_cost,
            latency_s=run.latency_s,
            tool_calls=run.tool_calls or (),
            measured=run.cost_usd is not None,
        )

    async def _run(self, case: EvalCase, ctx: ToolContext) -> tuple[EvalRun, str, float]:
        events = list[Event]()

        def keep(event: Event) -> None:
            if event.run_id == ctx.run_id and len(events) < _MAX_EVENTS:
                events.append(event)

        emit(ctx.sink, make_event(CASE_EVENT, ctx, name=case.id, input=case.input))
        self.executor.add_sink(sink := CallbackEventSink(keep))
        began, asked = time.perf_counter(), case.model_copy(update={"expected": None})
        try:
            with use_context(ctx):
                value, error = await contained(
                    lambda: self.target.run_case(asked, ctx, self.executor), self.timeout_s
                )
        finally:
            self.executor.sink.remove(sink)
        outcome = value if isinstance(value, Outcome) else Outcome(value, error)
        tools = tuple(event.data["tool"] for event in events if event.type == EventType.TOOL_START)
        entries = [] if ctx.ledger is None else ctx.ledger.entries(ctx.run_id)
        cost = 0.0 if ctx.ledger is None else ctx.ledger.total_usd(ctx.run_id)
        is_priced = all(entry.cost_usd is not None for entry in entries)
        metrics = {
            "llm_calls": float(sum(entry.kind == "llm" for entry in entries)),
            "input_tokens": float(sum(entry.input_tokens for entry in entries)),
            "output_tokens": float(sum(entry.output_tokens for entry in entries)),
        }
        took = time.perf_counter() - began
        run = EvalRun(case.id, outcome.output, ctx.run_id, (*events,), tools, cost, took, metrics)
        own = [event for event in events if not event.type.startswith("loop.")]
        if getattr(self.target, "is_opaque", False) and not (own or entries):
            run = replace(run, tool_calls=None, cost_usd=None)
        return run if is_priced else replace(run, cost_usd=None), outcome.unfinished, cost

    async def _grade(self, grader: Grader, case: EvalCase, run: EvalRun) -> GradeResult:
        score, error = await contained(lambda: graded(grader, case, run), self.timeout_s)
        if score is None:
            notes = f"it could not grade{f': {error}' * bool(error)}"
            return GradeResult(grader=name_of(grader), score=None, passed=False, notes=notes)
        passed = score.value >= self.pass_at if score.passed is None else score.passed
        notes = to_text(score.notes)
        return GradeResult(grader=name_of(grader), score=score.value, passed=passed, notes=notes)
