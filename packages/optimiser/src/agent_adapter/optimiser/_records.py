"""What the optimiser tries, sees and decides."""

from __future__ import annotations

from statistics import fmean
from typing import Literal

from pydantic import Field

from agent_adapter.cost import LedgerSummary

from ._config import BudgetUsage
from ._lessons import Lesson
from ._tree import Edit, Frozen, HarnessTree

Dimension = Literal["procedure", "knowledge", "compose", "base"]


class Candidate(Frozen):
    """A tree to measure, and the edits that made it from its parent."""

    label: str
    dim: Dimension
    edits: tuple[Edit, ...]
    tree: HarnessTree
    parent_label: str
    notes: str = ""
    fell_back: bool = False
    """The model's merger was unusable, so the greedy one was taken."""
    error: str = ""
    cost_usd: float = 0.0
    attempts: int = 0


class CaseRun(Frozen):
    """One case under one tree. `ok` means no crash, and `delivered` that it came to an answer."""

    case_id: str
    label: str
    ok: bool
    delivered: bool
    output: str
    transcript: str
    metrics: dict[str, float] = Field(default_factory=dict)
    score: float | None = None
    passed: bool | None = None
    judge_notes: str = ""
    error: str = ""


class ProbeReport(Frozen):
    """A candidate's runs. One that a budget cut short is not `complete`, and is never chosen."""

    label: str
    runs: tuple[CaseRun, ...]
    complete: bool = True

    @property
    def mean_score(self) -> float:
        """A run with no score counts as 0."""
        return fmean([run.score or 0.0 for run in self.runs] or [0.0])


class DecisionLine(Frozen):
    """What became of a candidate; `gain` is over the original, on the cases that were tuned on."""

    label: str
    accepted: bool
    gain: float | None
    reason: str


class OptimiseResult(Frozen):
    """All that a run produced. None of it has been applied."""

    base: ProbeReport
    candidates: dict[str, Candidate]
    probes: dict[str, ProbeReport]
    finals: list[str]
    """The candidates that beat the original, the best first."""
    chosen: str | None
    decisions: list[DecisionLine]
    patch: str
    report_md: str
    lessons_added: list[Lesson]
    ledger_summary: LedgerSummary
    budget: BudgetUsage
    errors: list[str]
    holdout_gain: float | None = None
    """The chosen one's gain on cases that played no part in proposing or choosing it."""
