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

from pydantic import ValidationError

from agent_adapter.errors import ConfigError
from agent_adapter.files import read_text, write_private

from . import _rendering
from ._cases import Frozen
from ._results import CaseResult

DEFAULT_EVALS_FOLDER = ".agent_adapter/evals"
_VERSION = 1


class GroupSummary(Frozen):
    """The totals of one tag, or of one grader."""

    n: int
    n_passed: int
    mean_score: float


class CaseChange(Frozen):
    """A case that got worse or better."""

    case_id: str
    before_passed: bool
    after_passed: bool
    before_score: float
    after_score: float


class EvalComparison(Frozen):
    """A report against its baseline; `score_delta` is over the cases that both have."""

    score_delta: float
    regressions: tuple[CaseChange, ...]
    improvements: tuple[CaseChange, ...]
    added: tuple[str, ...]
    removed: tuple[str, ...]


class EvalReport(Frozen):
    """Each case's result. `not_run` names those that an interruption left out."""

    name: str
    started_at: str
    wall_s: float
    cases: tuple[CaseResult, ...]
    not_run: tuple[str, ...] = ()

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
        """A case has regressed if it no longer passes, or its score fell by over `tolerance`."""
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
        return _rendering.junit(self)

    def to_markdown(self) -> str:
        """A summary, and a table of the cases."""
        return _rendering.markdown(self)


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


def save_report(report: EvalReport, folder: str | os.PathLike[str] = DEFAULT_EVALS_FOLDER) -> Path:
    """Write `report` into `folder`, where the viewer finds it; returns the file."""
    stamp = re.sub(r"\D", "", report.started_at)[:17]
    write_private(
        path := Path(folder, f"{stamp}-{secrets.token_hex(3)}.json"), report.to_json().encode()
    )
    return path


def load_report(path: str | os.PathLike[str]) -> EvalReport:
    """A report that `save_report` or `to_json` wrote."""
    try:
        stored = json.loads(read_text(path))
        if stored["v"] != _VERSION:
            raise ConfigError(f"{path} is a report of format {stored['v']}: upgrade Agent Adapter")
        return EvalReport.model_validate(
            {k: v for k, v in stored.items() if k not in ("v", "score")}
        )
    except (KeyError, TypeError, ValueError, ValidationError):
        raise ConfigError(f"{path} is not an eval report: write one with --report") from None
