"""Graders: `async (case, run)` -> a `Score`, or None where one cannot grade. None is no pass."""

from ._basic import all_of, code_check, contains, exact, max_cost, max_latency, regex, tools_called
from ._judge import LLMJudge, llm_judge

__all__ = [
    "LLMJudge",
    "all_of",
    "code_check",
    "contains",
    "exact",
    "llm_judge",
    "max_cost",
    "max_latency",
    "regex",
    "tools_called",
]
