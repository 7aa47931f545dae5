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
    """The candidate's name."""
    dim: Dimension
    """What sort of change it is."""
    edits: tuple[Edit, ...]
    """What was changed."""
    tree: HarnessTree
    """The texts after those edits."""
    parent_label: str
    """The candidate that it was made from."""
    notes: str = ""
    """What the proposer said of it."""
    fell_back: bool = False
    """The model's merger was unusable, so the greedy one was taken."""
    error: str = ""
    """Why it has no usable edits, if so."""
    cost_usd: float = 0.0
    """What proposing it cost."""
    attempts: int = 0
    """How many times the proposer was asked."""


class CaseRun(Frozen):
    """One case under one tree."""

    case_id: str
    """The case's id."""
    label: str
    """The candidate's name."""
    ok: bool
    """Whether it ran without a crash."""
    delivered: bool
    """Whether it came to an answer."""
    output: str
    """That answer."""
    transcript: str
    """What happened, as a proposer reads it."""
    metrics: dict[str, float] = Field(default_factory=dict)
    """Further figures, by name."""
    score: float | None = None
    """The judge's score, or None if it could not grade."""
    passed: bool | None = None
    """Whether the judge passed it."""
    judge_notes: str = ""
    """Why."""
    error: str = ""
    """What went wrong, if anything."""


class ProbeReport(Frozen):
    """A candidate's runs."""

    label: str
    """The candidate's name."""
    runs: tuple[CaseRun, ...]
    """One for each case."""
    complete: bool = True
    """False if a budget cut it short. It is then never chosen."""

    @property
    def mean_score(self) -> float:
        """A run with no score counts as 0."""
        return fmean([run.score or 0.0 for run in self.runs] or [0.0])


class DecisionLine(Frozen):
    """What became of a candidate."""

    label: str
    """The candidate's name."""
    accepted: bool
    """Whether it was chosen."""
    gain: float | None
    """By how much it beat the original, on the cases that were tuned on."""
    reason: str
    """Why it was chosen or not."""


class OptimiseResult(Frozen):
    """All that a run produced. None of it has been applied."""

    base: ProbeReport
    """The runs of the original."""
    candidates: dict[str, Candidate]
    """What was tried, by label."""
    probes: dict[str, ProbeReport]
    """The runs of each candidate, by label."""
    finals: list[str]
    """The candidates that beat the original, the best first."""
    chosen: str | None
    """The label of the best candidate, or None if none beat the original."""
    decisions: list[DecisionLine]
    """What became of each candidate."""
    patch: str
    """The chosen edits, for `git apply`."""
    report_md: str
    """The report, in Markdown."""
    lessons_added: list[Lesson]
    """What was added to the lessons file."""
    ledger_summary: LedgerSummary
    """What the model calls cost."""
    budget: BudgetUsage
    """What the run used of its limits."""
    errors: list[str]
    """What went wrong along the way."""
    holdout_gain: float | None = None
    """The chosen one's gain on cases that played no part in proposing or choosing it."""
