"""Proposing edits to an agent's prompts and tool descriptions, and measuring them on its cases."""

from agent_adapter.evals import EvalCase, Score, graders, load_cases

from ._config import BudgetUsage, OptimiserBudget, OptimiserConfig
from ._hosts import CallableHost, FlowHost, Host, Judge, NullModel, RegistryHost, RunCase
from ._lessons import Lesson, LessonsStore
from ._optimise import optimise
from ._outputs import load_harness
from ._records import Candidate, CaseRun, DecisionLine, OptimiseResult, ProbeReport
from ._surfaces import apply_tree, layout_from_tree
from ._tree import Edit, HarnessTree, SurfaceCaps

__all__ = [
    "BudgetUsage",
    "CallableHost",
    "Candidate",
    "CaseRun",
    "DecisionLine",
    "Edit",
    "EvalCase",
    "FlowHost",
    "HarnessTree",
    "Host",
    "Judge",
    "Lesson",
    "LessonsStore",
    "NullModel",
    "OptimiseResult",
    "OptimiserBudget",
    "OptimiserConfig",
    "ProbeReport",
    "RegistryHost",
    "RunCase",
    "Score",
    "SurfaceCaps",
    "apply_tree",
    "graders",
    "layout_from_tree",
    "load_cases",
    "load_harness",
    "optimise",
]
