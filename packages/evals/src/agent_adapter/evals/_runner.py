"""Running every case."""

from __future__ import annotations

import asyncio
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from agent_adapter import Executor, Ledger, Registry, run_sync
from agent_adapter.authoring import (
    checks_types,
    require_amount,
    require_count,
    require_type,
    takes_arguments_of,
)
from agent_adapter.errors import ConfigError
from agent_adapter.runs import record

from . import graders as built_in
from ._case_files import load_cases
from ._cases import EvalCase, Grader, name_of
from ._report import EvalReport, save_report
from ._results import CaseResult
from ._targets import as_target
from ._trial import Trial

Cases = Iterable[EvalCase] | str | os.PathLike[str]
Graders = Sequence[Grader] | Grader
_KEPT_RUNS = 5000


class EvalInterrupted(KeyboardInterrupt):
    """Ctrl-C ended an eval.

    Args:
        report: Has the cases that had finished.
    """

    def __init__(self, report: EvalReport) -> None:
        super().__init__()
        self.report = report


def eval_executor() -> Executor:
    """The executor of an eval that is given none: it has no tools, and a new ledger."""
    return Executor(Registry(), ledger=Ledger())


def checked_cases(cases: Cases) -> list[EvalCase]:
    given = load_cases(cases) if isinstance(cases, str | os.PathLike) else cases
    listed = [require_type("each case", case, EvalCase) for case in given]
    if not listed:
        raise ConfigError("an eval needs at least one case")
    if twice := [name for name, count in Counter(c.id for c in listed).items() if count > 1]:
        raise ConfigError(f"two cases have the id {twice[0]!r}")
    return listed


@checks_types
async def run_eval(
    target: object,
    cases: Cases,
    graders: Graders,
    *,
    concurrency: int = 4,
    executor: Executor | None = None,
    name: str = "",
    timeout_s: float | None = 300.0,
    pass_at: float = 1.0,
    save_to: str | os.PathLike[str] | None = None,
    capture_content: bool = True,
    on_result: Callable[[CaseResult], object] | None = None,
    _reports: list[EvalReport] | None = None,
) -> EvalReport:
    """Run each case in a run of its own, and grade it. A case passes if every grader passes it.

    Args:
        target: What `as_target` takes.
        cases: The cases, or their file.
        graders: One or more.
        concurrency: How many cases run at once.
        executor: Its tools, hooks and approval port apply. Tools run for real.
        name: The report's; by default, the target's.
        timeout_s: For each case, and for each grader.
        pass_at: The score that passes, where a grader does not say.
        save_to: A folder for the report, even of a cancelled eval, and its runs in `runs/`.
        capture_content: Record arguments, results and replies in those runs.
        on_result: Gets each result as it comes.

    Raises:
        ConfigError: There is no grader, or the cases cannot be read.
    """
    judges = [graders] if callable(graders) else list(graders)
    if not judges or not all(map(callable, judges)):
        raise ConfigError("an eval needs at least one grader, such as graders.contains()")
    for judge in judges:
        if getattr(built_in, name_of(judge), None) is judge:
            raise ConfigError(f"{name_of(judge)} makes a grader: write {name_of(judge)}(...)")
    runner = eval_executor() if executor is None else require_type("executor", executor, Executor)
    runner = runner.derive(ledger=Ledger()) if runner.ledger is None else runner
    limit = None if timeout_s is None else require_amount("timeout_s", timeout_s)
    trial = Trial(
        as_target(target),
        judges,
        runner,
        limit,
        require_amount("pass_at", pass_at, allow_zero=True),
    )
    listed, results = checked_cases(cases), dict[str, CaseResult]()
    waiting, started, began = iter(listed), datetime.now(UTC), time.perf_counter()

    async def work() -> None:
        for case in waiting:
            results[case.id] = await trial.of(case)
            if on_result is not None:
                on_result(results[case.id])

    workers = range(min(require_count("concurrency", concurrency), len(listed)))
    with ExitStack() as stack:
        if save_to is not None:
            kept: dict[str, Any] = {"capture_content": capture_content, "keep_runs": _KEPT_RUNS}
            stack.enter_context(record(runner, folder=Path(save_to, "runs"), source="eval", **kept))
        try:
            async with asyncio.TaskGroup() as group:
                for _ in workers:
                    group.create_task(work())
        finally:
            report = EvalReport(
                name=name or str(getattr(trial.target, "name", "eval")),
                started_at=started.isoformat(timespec="milliseconds"),
                wall_s=time.perf_counter() - began,
                cases=tuple(results[case.id] for case in listed if case.id in results),
                not_run=tuple(case.id for case in listed if case.id not in results),
            )
            if _reports is not None:
                _reports.append(report)
            if save_to is not None:
                save_report(report, save_to)
    return report


@takes_arguments_of(run_eval)
def run_eval_sync(target: object, cases: Cases, graders: Graders, **options: Any) -> EvalReport:
    """`run_eval`, for sync code. Ctrl-C raises `EvalInterrupted`, with what had finished."""
    reports: list[EvalReport] = []
    try:
        return run_sync(run_eval(target, cases, graders, _reports=reports, **options))
    except KeyboardInterrupt:
        if not reports:
            raise
        raise EvalInterrupted(reports[0]) from None


@checks_types
def assert_eval(
    target: object,
    case: EvalCase,
    graders: Graders,
    *,
    executor: Executor | None = None,
    timeout_s: float | None = 300.0,
    pass_at: float = 1.0,
) -> CaseResult:
    """For a test: run one case, and fail unless every grader passes it.

    Args:
        target: What `as_target` takes.
        case: The case to run.
        graders: One or more.
        executor: Its tools, hooks and approval port apply. Tools run for real.
        timeout_s: For the case, and for each grader.
        pass_at: The score that passes, where a grader does not say.

    Raises:
        AssertionError: The case failed. The message has the reasons.
    """
    (result,) = run_eval_sync(
        target, [case], graders, executor=executor, timeout_s=timeout_s, pass_at=pass_at
    ).cases
    if not result.passed:
        raise AssertionError(f"case {case.id!r} failed: {result.reasons}\noutput: {result.output}")
    return result
