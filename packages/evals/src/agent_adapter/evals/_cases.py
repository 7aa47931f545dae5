"""A case, what became of it, and a verdict on that."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from agent_adapter import Event


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class EvalCase(Frozen):
    """One input for an agent."""

    id: str = Field(min_length=1)
    """Tells it from the other cases, across reports."""
    input: Any
    """What the agent is given."""
    tags: tuple[str, ...] = ()
    """The groups that the report totals it under."""
    expected: Any = None
    """The right answer. Only graders see it."""


@dataclass(frozen=True, slots=True)
class EvalRun:
    """A case's run as graders see it."""

    case_id: str
    """The case's id."""
    output: Any
    """What the target gave."""
    run_id: str = ""
    """The id of the run."""
    events: tuple[Event, ...] = ()
    """What happened in the run."""
    tool_calls: tuple[str, ...] | None = ()
    """The names of the tools that were called, or None if that is unknown."""
    cost_usd: float | None = 0.0
    """What it cost, or None if that is unknown."""
    latency_s: float = 0.0
    """How long it took."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    """Further figures, by name."""


class Score(Frozen):
    """A grader's verdict."""

    value: float = Field(ge=0, le=1)
    """From 0 for wrong to 1 for right."""
    passed: bool | None = None
    """Whether it passes. With None, the eval's `pass_at` decides."""
    notes: str = ""
    """Why."""


Grader = Callable[[EvalCase, Any], Awaitable[Score | None]]


def name_of(thing: object) -> str:
    """What a report calls a grader or an agent."""
    return str(getattr(thing, "name", "") or getattr(thing, "__name__", type(thing).__name__))
