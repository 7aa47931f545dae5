"""The settings and limits of a run of the optimiser."""

from __future__ import annotations

from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ._tree import Frozen


class OptimiserBudget(Frozen):
    """Limits for one run. `max_usd` is checked before each call, so those in flight can pass it."""

    max_usd: NonNegativeFloat | None = None
    max_case_runs: NonNegativeInt | None = None
    max_wall_s: PositiveFloat | None = None


class BudgetUsage(Frozen):
    """What a run used; `stopped` names the limit that ended it, if one did."""

    usd: float
    case_runs: int
    wall_s: float
    proposer_calls: int
    merge_calls: int
    stopped: str = ""


class OptimiserConfig(Frozen):
    """`k` rounds, each of two proposals and their merger: `(1 + 3k) * N` runs of N cases."""

    k: PositiveInt = 1
    mode: Literal["parallel", "sequential"] = "parallel"
    """Whether each round starts from the original, or from the best so far."""
    compose_mode: Literal["greedy", "llm"] = "greedy"
    """Where both proposals edit one path: take the better text, or have a model merge them."""
    min_gain: NonNegativeFloat = 0.0
    rollout_concurrency: PositiveInt = 4
    case_timeout_s: PositiveFloat | None = 300.0
    evidence_chars: PositiveInt = 60000
    """How much of the runs a proposer reads; `obs_trunc` is the most of any one text."""
    obs_trunc: PositiveInt = 4000
    show_scores_to_proposer: bool = False
    max_lessons: NonNegativeInt = 8
    lessons_path: str = ".agent_adapter/lessons.json"
    out_dir: str = "runs/opt"
    namespace: str = "aa-opt"
    seed: int = 0
    """Picks the cases that are held out."""
    budget: OptimiserBudget = OptimiserBudget()
