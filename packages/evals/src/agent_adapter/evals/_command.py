"""`agent-adapter eval`."""

from __future__ import annotations

from itertools import count
from pathlib import Path
from typing import Any

import click

from agent_adapter.authoring import printable
from agent_adapter.cli import FAILED, json_option, load_executor, load_reference, say

from . import graders
from ._case_files import load_cases
from ._report import DEFAULT_EVALS_FOLDER, EvalReport, load_report
from ._results import CaseResult
from ._runner import EvalInterrupted, run_eval_sync

_NAMED = ("contains", "exact", "regex", "tools_called")
_INTERRUPTED = 130
_file = click.Path(dir_okay=False, path_type=Path)


def _graders(names: tuple[str, ...], usd: float | None, seconds: float | None) -> list[Any]:
    found: list[Any] = []
    for name in names or ("contains",):
        if name not in _NAMED and ":" not in name:
            raise click.UsageError(f"A grader is {', '.join(_NAMED)} or MODULE:NAME; got {name!r}.")
        grader = getattr(graders, name)() if name in _NAMED else load_reference(name)
        found += grader if isinstance(grader, list | tuple) else [grader]
    limits = ((graders.max_cost, usd), (graders.max_latency, seconds))
    return found + [make(limit) for make, limit in limits if limit is not None]


def _faults(report: EvalReport, baseline: EvalReport | None, min_score: float | None) -> list[str]:
    faults = []
    if min_score is not None and report.mean_score < min_score - 1e-9:
        faults.append(f"the score {report.mean_score:.3f} is below {min_score:g}")
    for change in () if baseline is None else report.compare(baseline).regressions:
        moved = f"{change.before_score:.2f} to {change.after_score:.2f}"
        faults.append(f"case {change.case_id} has regressed, from {moved}")
    if min_score is None and baseline is None and not report.passed:
        faults.append("not every case passed; --min-score sets another bar")
    return faults


@click.command("eval")
@click.argument("target", metavar="MODULE:AGENT")
@click.argument("cases", type=_file)
@click.option("--grader", "names", multiple=True, help=f"{', '.join(_NAMED)} or MODULE:NAME.")
@click.option("--max-cost", type=float, metavar="USD", help="Fail a case that costs more.")
@click.option("--max-latency", type=float, metavar="SECONDS", help="Fail a case that is slower.")
@click.option("--min-score", type=click.FloatRange(0, 1), help="Fail below this mean score.")
@click.option("--baseline", type=_file, help="An earlier --report; fail on a regression from it.")
@click.option("--executor", metavar="MODULE:NAME", help="The executor or registry for the runs.")
@click.option("--concurrency", default=4, show_default=True)
@click.option("--timeout", default=300.0, show_default=True, help="Seconds for each case.")
@click.option("--junit", type=_file, help="Write JUnit XML here.")
@click.option("--markdown", type=_file, help="Write Markdown here.")
@click.option("--report", type=_file, help="Write JSON here.")
@click.option("--save", is_flag=True, help="Save the report and its runs for `agent-adapter ui`.")
@click.option("--evals", default=DEFAULT_EVALS_FOLDER, metavar="FOLDER", help="Where to save them.")
@json_option
def command(target: str, cases: Path, as_json: bool, **given: Any) -> None:
    """Run an agent on the cases of a JSONL, JSON or CSV file, and grade its answers."""
    listed, done = load_cases(cases), count(1)
    baseline = given["baseline"] and load_report(given["baseline"])
    judges = _graders(given["names"], given["max_cost"], given["max_latency"])

    def progress(result: CaseResult) -> None:
        verdict = "pass" if result.passed else f"FAIL {result.reasons}"
        say(printable(f"[{next(done)}/{len(listed)}] {result.case_id}: {verdict}"), err=True)

    try:
        report = run_eval_sync(
            load_reference(target),
            listed,
            judges,
            executor=given["executor"] and load_executor(given["executor"]),
            concurrency=given["concurrency"],
            timeout_s=given["timeout"],
            save_to=given["evals"] if given["save"] else None,
            on_result=progress,
        )
    except EvalInterrupted as stopped:
        report = stopped.report
    renderers = {"junit": report.to_junit, "markdown": report.to_markdown, "report": report.to_json}
    for option, render in renderers.items():
        if (path := given[option]) is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(render(), "utf-8")
    totals = f"{report.n_passed} of {len(report.cases)} passed, score {report.mean_score:.2f}"
    left = f"; interrupted with {len(report.not_run)} cases left" * bool(report.not_run)
    say(report.to_json() if as_json else f"{totals}{left}.")
    for fault in (faults := _faults(report, baseline, given["min_score"])):
        say(f"failed: {fault}", err=True)
    raise click.exceptions.Exit(_INTERRUPTED if report.not_run else FAILED if faults else 0)
