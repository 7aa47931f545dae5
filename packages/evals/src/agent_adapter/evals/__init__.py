"""Running an agent on cases, grading the runs, and reporting for people and for CI."""

from . import graders
from ._case_files import load_cases
from ._cases import EvalCase, EvalRun, Grader, Score
from ._failures import contained
from ._from_runs import RecordedRun, RunCase, RunCases, SkippedRun, cases_from_runs, write_cases
from ._rendering import markdown_table
from ._report import (
    DEFAULT_EVALS_FOLDER,
    CaseChange,
    EvalComparison,
    EvalReport,
    GroupSummary,
    load_report,
    save_report,
)
from ._results import CaseResult, GradeResult
from ._runner import EvalInterrupted, assert_eval, eval_executor, run_eval, run_eval_sync
from ._targets import (
    CallableTarget,
    ChatTarget,
    FlowTarget,
    Outcome,
    Target,
    ToolLoopTarget,
    as_target,
)
from ._trial import CASE_EVENT
from .graders import LLMJudge

__all__ = [
    "CASE_EVENT",
    "DEFAULT_EVALS_FOLDER",
    "CallableTarget",
    "CaseChange",
    "CaseResult",
    "ChatTarget",
    "EvalCase",
    "EvalComparison",
    "EvalInterrupted",
    "EvalReport",
    "EvalRun",
    "FlowTarget",
    "GradeResult",
    "Grader",
    "GroupSummary",
    "LLMJudge",
    "Outcome",
    "RecordedRun",
    "RunCase",
    "RunCases",
    "Score",
    "SkippedRun",
    "Target",
    "ToolLoopTarget",
    "as_target",
    "assert_eval",
    "cases_from_runs",
    "contained",
    "eval_executor",
    "graders",
    "load_cases",
    "load_report",
    "markdown_table",
    "run_eval",
    "run_eval_sync",
    "save_report",
    "write_cases",
]
