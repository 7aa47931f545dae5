"""The settings and limits of a run of the optimiser."""

from __future__ import annotations

from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ._tree import Frozen


class OptimiserBudget(Frozen):
    """Limits for one run of the optimiser."""

    max_usd: NonNegativeFloat | None = None
    """The most to spend. It is checked before each call, so those in flight can pass it."""
    max_case_runs: NonNegativeInt | None = None
    """The most runs of cases."""
    max_wall_s: PositiveFloat | None = None
    """The most seconds."""


class BudgetUsage(Frozen):
    """What a run of the optimiser used."""

    usd: float
    """What it spent."""
    case_runs: int
    """How many times it ran a case."""
    wall_s: float
    """How many seconds it took."""
    proposer_calls: int
    """How many times it asked for edits."""
    merge_calls: int
    """How many times it asked a model to merge edits."""
    stopped: str = ""
    """The limit that ended it, if one did."""


class OptimiserConfig(Frozen):
    """`k` rounds, each of two proposals and their merger: `(1 + 3k) * N` runs of N cases."""

    k: PositiveInt = 1
    """The number of rounds."""
    mode: Literal["parallel", "sequential"] = "parallel"
    """Whether each round starts from the original, or from the best so far."""
    compose_mode: Literal["greedy", "llm"] = "greedy"
    """Where both proposals edit one path: take the better text, or have a model merge them."""
    min_gain: NonNegativeFloat = 0.0
    """By how much a candidate must beat the original to be chosen."""
    rollout_concurrency: PositiveInt = 4
    """How many cases run at once."""
    case_timeout_s: PositiveFloat | None = 300.0
    """The seconds for each case."""
    evidence_chars: PositiveInt = 60000
    """How much of the runs a proposer reads; `obs_trunc` is the most of any one text."""
    obs_trunc: PositiveInt = 4000
    """The most characters of any one text in the runs that a proposer is shown."""
    show_scores_to_proposer: bool = False
    """Whether a proposer sees the cases' scores."""
    max_lessons: NonNegativeInt = 8
    """The most earlier lessons that a proposer is shown."""
    lessons_path: str = ".agent_adapter/lessons.json"
    """The file that keeps the lessons."""
    out_dir: str = "runs/opt"
    """Where the patch and the report go."""
    namespace: str = "aa-opt"
    """Keeps its replies apart from others in a shared cache."""
    seed: int = 0
    """Picks the cases that are held out."""
    budget: OptimiserBudget = OptimiserBudget()
    """When to stop early."""
