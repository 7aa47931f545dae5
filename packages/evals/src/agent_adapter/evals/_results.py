"""What became of one case."""

from __future__ import annotations

from ._cases import Frozen


class GradeResult(Frozen):
    """One grader's verdict."""

    grader: str
    """The grader's name."""
    score: float | None
    """From 0 to 1, or None if it could not grade, which is no pass."""
    passed: bool
    """Whether it passed the case."""
    notes: str = ""
    """Why."""


class CaseResult(Frozen):
    """A case's verdict."""

    case_id: str
    """The case's id."""
    tags: tuple[str, ...] = ()
    """The case's tags."""
    run_id: str = ""
    """The id of the run."""
    passed: bool
    """Whether it ran without an error, and every grader passed it."""
    score: float | None
    """The mean of its grades, in which a missing one counts as 0."""
    grades: tuple[GradeResult, ...] = ()
    """Each grader's verdict."""
    input: str = ""
    """The case's input, as text."""
    expected: str = ""
    """Its expected answer, as text."""
    output: str = ""
    """What the target gave, as text."""
    error: str = ""
    """Why the target gave nothing, if so."""
    cost_usd: float = 0.0
    """What its run cost."""
    latency_s: float = 0.0
    """How long its run took."""
    tool_calls: tuple[str, ...] = ()
    """The names of the tools that were called."""
    measured: bool = True
    """False if its calls were not seen, or one had no price; `cost_usd` is then too low."""

    @property
    def reasons(self) -> str:
        """Why it failed, on one line."""
        failed = (f"{g.grader}: {g.notes or 'failed'}" for g in self.grades if not g.passed)
        return self.error or "; ".join(failed)
