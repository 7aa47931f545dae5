"""What became of one case."""

from __future__ import annotations

from ._cases import Frozen


class GradeResult(Frozen):
    """One grader's verdict. With no `score` it could not grade, which is no pass."""

    grader: str
    score: float | None
    passed: bool
    notes: str = ""


class CaseResult(Frozen):
    """A case's verdict. `score` is its grades' mean, in which a missing one counts as 0."""

    case_id: str
    tags: tuple[str, ...] = ()
    run_id: str = ""
    passed: bool
    score: float | None
    grades: tuple[GradeResult, ...] = ()
    input: str = ""
    expected: str = ""
    output: str = ""
    error: str = ""
    cost_usd: float = 0.0
    latency_s: float = 0.0
    tool_calls: tuple[str, ...] = ()
    measured: bool = True
    """False if its calls were not seen, or one had no price; `cost_usd` is then too low."""

    @property
    def reasons(self) -> str:
        """Why it failed, on one line."""
        failed = (f"{g.grader}: {g.notes or 'failed'}" for g in self.grades if not g.passed)
        return self.error or "; ".join(failed)
