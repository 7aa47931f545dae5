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
    """One input for an agent. Only graders see `expected`."""

    id: str = Field(min_length=1)
    input: Any
    tags: tuple[str, ...] = ()
    expected: Any = None


@dataclass(frozen=True, slots=True)
class EvalRun:
    """A case's run as graders see it. `tool_calls` and `cost_usd` are None if they are unknown."""

    case_id: str
    output: Any
    run_id: str = ""
    events: tuple[Event, ...] = ()
    tool_calls: tuple[str, ...] | None = ()
    cost_usd: float | None = 0.0
    latency_s: float = 0.0
    metrics: Mapping[str, float] = field(default_factory=dict)


class Score(Frozen):
    """A verdict from 0 to 1. With no `passed`, the eval's `pass_at` decides."""

    value: float = Field(ge=0, le=1)
    passed: bool | None = None
    notes: str = ""


Grader = Callable[[EvalCase, Any], Awaitable[Score | None]]


def name_of(thing: object) -> str:
    """What a report calls a grader or an agent."""
    return str(getattr(thing, "name", "") or getattr(thing, "__name__", type(thing).__name__))
