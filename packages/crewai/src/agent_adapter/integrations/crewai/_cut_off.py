"""Keeping CrewAI from completing the arguments of a call that a model wrote as text."""

from __future__ import annotations

from typing import Any

from crewai.agents import parser
from crewai.tools import tool_usage

from agent_adapter.integrations.base import is_unfinished


def leave_unfinished_calls() -> None:
    """CrewAI shows a call's text to no hook or tool. Unrepaired, it asks the model again."""
    for module in (parser, tool_usage):
        vars(module)["repair_json"] = _sparing(vars(module)["repair_json"])


def _sparing(repair: Any) -> Any:
    def repair_json(text: str, *args: Any, **options: Any) -> Any:
        return text if is_unfinished(text) else repair(text, *args, **options)

    return repair_json
