"""What a condition is evaluated against."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .parsing import Node
from .values import Undecided

MAX_STEPS = 200_000


class Case:
    """One call's arguments. A policy's subclass adds its caller, its facts and its past."""

    steps = 0
    names: dict[str, Any] | None = None
    """What the generators that are running have set."""
    seen: dict[str, Any] | None = None
    """Set it to get the value of each part that an explained condition reads."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self.arguments = arguments

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise Undecided(f"it takes over {MAX_STEPS} steps")

    @property
    def folder(self) -> Path:
        """Where a rule's relative paths start."""
        return Path()

    def caller(self) -> Mapping[str, Any]:
        raise Undecided("caller() is known only in a policy")

    def state(self) -> Any:
        raise Undecided("state() is known only in a policy")

    def now(self) -> float:
        raise Undecided("now() is known only in a policy")

    def fact(self, name: str, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        raise Undecided(f"{name}() is known only in a policy")

    def calls(self, node: Node, by: Any) -> Sequence[Any]:
        raise Undecided("calls() is known only in a policy")
