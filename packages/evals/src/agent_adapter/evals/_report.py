"""An eval's results, their totals, and how they differ from earlier ones."""

from __future__ import annotations

import json
import os
import re
import secrets
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from agent_adapter.authoring import checks_types
from agent_adapter.documents import read_stored
from agent_adapter.files import write_private

from ._cases import Frozen
from ._rendering import as_text, as_xml, markdown_table
from ._results import CaseResult

DEFAULT_EVALS_FOLDER = ".agent_adapter/evals"
_VERSION = 1


class GroupSummary(Frozen):
    """The totals of one tag, or of one grader."""

    n: int
    """How many cases it has."""
    n_passed: int
    """How many of them passed."""
    mean_score: float
    """Their mean score."""


class CaseChange(Frozen):
    """A case that got worse or better."""

    case_id: str
    """The case's id."""
    before_passed: bool
    """Whether it passed in the baseline."""
    after_passed: bool
    """Whether it passes now."""
    before_score: float
    """Its score in the baseline."""
    after_score: float
    """Its score now."""


class EvalComparison(Frozen):
    """A report beside its baseline."""

    score_delta: float
    """By how much the mean score rose, over the cases that both have."""
    regressions: tuple[CaseChange, ...]
    """The cases that got worse."""
    improvements: tuple[CaseChange, ...]
    """The cases that got better."""
    added: tuple[str, ...]
    """The ids of the cases that the baseline lacks."""
    removed: tuple[str, ...]
    """The ids of the cases that only the baseline has."""


class EvalReport(Frozen):
    """The results of an eval."""

    name: str
    """What the eval is called."""
    started_at: str
    """When it began, in ISO 8601."""
    wall_s: float
    """How many seconds it took."""
    cases: tuple[CaseResult, ...]
    """Each case's result."""
    not_run: tuple[str, ...] = ()
    """The ids of the cases that an interruption left out."""

    @property
    def n_passed(self) -> int:
        return sum(case.passed for case in self.cases)

    @property
    def passed(self) -> bool:
        """Every case ran, and passed."""
        return self.n_passed == len(self.cases) and not self.not_run

    @property
    def mean_score(self) -> float:
        """A case that could not be graded counts as 0."""
        return fmean([case.score or 0.0 for case in self.cases] or [0.0])

    @property
    def cost_usd(self) -> float:
        """The known cost of the runs, without that of grading them."""
        return sum(case.cost_usd for case in self.cases)

    @property
    def by_tag(self) -> dict[str, GroupSummary]:
        return _grouped((tag, case.passed, case.score) for case in self.cases for tag in case.tags)

    @property
    def by_grader(self) -> dict[str, GroupSummary]:
        return _grouped((g.grader, g.passed, g.score) for case in self.cases for g in case.grades)

    def compare(self, baseline: EvalReport, *, tolerance: float = 0.0) -> EvalComparison:
        """Compare this report with an earlier one. A case that no longer passes has regressed.

        Args:
            baseline: The earlier report.
            tolerance: A case whose score fell by more than this has regressed too.
        """
        before, after = ({case.case_id: case for case in r.cases} for r in (baseline, self))
        changes = [
            CaseChange(
                case_id=name,
                before_passed=before[name].passed,
                after_passed=case.passed,
                before_score=before[name].score or 0.0,
                after_score=case.score or 0.0,
            )
            for name, case in after.items()
            if name in before
        ]

        def direction(change: CaseChange) -> float:
            moved = change.after_score - change.before_score
            return change.after_passed - change.before_passed or moved * (
                abs(moved) > tolerance + 1e-9
            )

        return EvalComparison(
            score_delta=fmean([c.after_score - c.before_score for c in changes] or [0.0]),
            regressions=tuple(change for change in changes if direction(change) < 0),
            improvements=tuple(change for change in changes if direction(change) > 0),
            added=tuple(name for name in after if name not in before),
            removed=tuple(name for name in before if name not in after),
        )

    def to_json(self) -> str:
        """The form that `load_report` reads."""
        stored = {"v": _VERSION, "score": self.mean_score, **self.model_dump(mode="json")}
        return json.dumps(stored, indent=2)

    def to_junit(self) -> str:
        """JUnit XML, with a test for each case."""
        return _junit(self)

    def to_markdown(self) -> str:
        """A summary, and a table of the cases."""
        return _markdown(self)


def _junit(report: EvalReport) -> str:
    errors = sum(bool(case.error) for case in report.cases)
    totals = {
        "tests": len(report.cases) + len(report.not_run),
        "failures": len(report.cases) - report.n_passed - errors,
        "errors": errors,
        "skipped": len(report.not_run),
        "time": f"{report.wall_s:.3f}",
    }
    root, name = Element("testsuites"), as_xml(report.name)
    suite = SubElement(root, "testsuite", {k: str(v) for k, v in totals.items()}, name=name)
    for case in report.cases:
        timed = {"name": as_xml(case.case_id), "time": f"{case.latency_s:.3f}"}
        test = SubElement(suite, "testcase", timed, classname=name)
        if not case.passed:
            fault = SubElement(
                test, "error" if case.error else "failure", message=as_xml(case.reasons)
            )
            fault.text = as_xml(
                f"input: {case.input}\nexpected: {case.expected}\nrun: {case.run_id}"
            )
        SubElement(test, "system-out").text = as_xml(case.output)
    for case_id in report.not_run:
        SubElement(SubElement(suite, "testcase", name=as_xml(case_id), classname=name), "skipped")
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + tostring(root, "unicode") + "\n"


def _markdown(report: EvalReport) -> str:
    cost = f"${report.cost_usd:.4f}" + " or more" * any(not case.measured for case in report.cases)
    totals = f"{report.n_passed} of {len(report.cases)} passed, score {report.mean_score:.2f}"
    left = f" Interrupted: {len(report.not_run)} cases did not run." * bool(report.not_run)
    cases = (
        [c.case_id, "pass" if c.passed else "FAIL", f"{c.score or 0:.2f}", c.output, c.reasons]
        for c in sorted(report.cases, key=lambda case: case.passed)
    )
    parts = [f"# {as_text(report.name)}", f"{totals}, cost {cost}, {report.wall_s:.1f} s.{left}"]
    parts.append(markdown_table(["Case", "Result", "Score", "Output", "Why"], cases))
    for title, groups in (("Grader", report.by_grader), ("Tag", report.by_tag)):
        rows = (
            [name, f"{g.n_passed} of {g.n}", f"{g.mean_score:.2f}"] for name, g in groups.items()
        )
        parts += [markdown_table([title, "Passed", "Score"], rows)] * bool(groups)
    return "\n\n".join(parts) + "\n"


def _grouped(rows: Iterable[tuple[str, bool, float | None]]) -> dict[str, GroupSummary]:
    groups = defaultdict(list)
    for name, passed, score in rows:
        groups[name].append((passed, score or 0.0))
    return {
        name: GroupSummary(
            n=len(g), n_passed=sum(p for p, _ in g), mean_score=fmean(s for _, s in g)
        )
        for name, g in groups.items()
    }


@checks_types
def save_report(report: EvalReport, folder: str | os.PathLike[str] = DEFAULT_EVALS_FOLDER) -> Path:
    """Write `report` into `folder`, where the viewer finds it; returns the file.

    Args:
        report: What `run_eval` gave.
        folder: Where the reports are kept.
    """
    stamp = re.sub(r"\D", "", report.started_at)[:17]
    write_private(
        path := Path(folder, f"{stamp}-{secrets.token_hex(3)}.json"), report.to_json().encode()
    )
    return path


@checks_types
def load_report(path: str | os.PathLike[str]) -> EvalReport:
    """A report that `save_report` or `to_json` wrote.

    Args:
        path: The report's file.

    Raises:
        ConfigError: It is not a report, or is of a newer format.
    """
    return read_stored(
        path,
        lambda stored: EvalReport.model_validate(
            {k: v for k, v in stored.items() if k not in ("v", "score")}
        ),
        version=("v", _VERSION),
        fix="it is not an eval report as --report writes one",
    )
