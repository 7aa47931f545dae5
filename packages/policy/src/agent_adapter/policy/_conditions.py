"""A parsed condition."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from ._errors import ConditionError
from ._language.case import Case
from ._language.checking import Checker, Unchecked
from ._language.evaluating import Compiler, Evaluate
from ._language.functions import BUILT_IN
from ._language.parsing import free_names, parse
from ._language.types import ANY


class Condition:
    """A test of a call, such as `amount > 100 and order.country not in ['NO']`.

    It is parsed here and never run as code.

    Args:
        text: The condition, as a policy file has it.

    Raises:
        ConditionError: `text` is not a condition.
    """

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise ConditionError(f"a condition is a text, got {type(text).__name__}")
        self.text, self.tree = text, parse(text)
        self.names = frozenset(free_names(self.tree))
        """The arguments that it reads."""
        self.functions = frozenset(node.value for node in self.tree.walk() if node.kind == "call")
        """The functions and facts that it calls."""
        checker = Checker(ANY, "the call", Unchecked(self.functions - BUILT_IN))
        checker.value(self.tree)
        if misfits := checker.misfits:
            raise ConditionError(f"in the condition {text!r}, {misfits[0]}")
        self.uses = checker.uses
        """What each `calls(...)` in it asks for."""
        self.decide: Evaluate = Compiler().test(self.tree)

    @cached_property
    def explain(self) -> Evaluate:
        """`decide`, which also notes the values that it reads."""
        return Compiler(explains=True).test(self.tree)

    def evaluate(self, arguments: Mapping[str, Any]) -> bool:
        """Whether it holds for these JSON arguments.

        Args:
            arguments: The call's arguments, as JSON data.

        Raises:
            ConditionError: The answer depends on a missing value, or on one of another type.
        """
        return bool(self.decide(Case(arguments)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Condition) and other.text == self.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __reduce__(self) -> tuple[Any, ...]:
        return Condition, (self.text,)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Condition({self.text!r})"
