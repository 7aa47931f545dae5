"""Deciding a condition for a call's arguments."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from ._errors import ConditionError, Place, named
from ._parsing import Argument, Comparison, Constant, Junction, Negation, Parser, Test

Evaluate = Callable[[Mapping[str, Any]], Any]
_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_KINDS: dict[type, str] = {
    int: "a number",
    float: "a number",
    Decimal: "a number",
    str: "a text",
    bool: "true or false",
    type(None): "null",
    list: "a list",
    dict: "an object",
}
# How a `Decimal` argument arrives, since JSON has no such type.
_DECIMAL = re.compile(r"-?[0-9]{1,64}(\.[0-9]{1,64})?([eE][+-]?[0-9]{1,3})?")


class Condition:
    """A test of a call's arguments, such as `amount > 100 and order.country not in ['NO']`.

    It is parsed here and never run as code.

    Raises:
        ConditionError: `text` is not a condition.
    """

    __slots__ = ("_decide", "names", "text")

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise ConditionError(f"a condition is a text, got {type(text).__name__}")
        parser = Parser(text)
        self._decide: Callable[[Mapping[str, Any]], bool] = _test(parser.parse())
        self.text = text
        self.names = frozenset(parser.names)
        """The arguments that it reads."""

    def evaluate(self, arguments: Mapping[str, Any]) -> bool:
        """Whether it holds for these JSON arguments.

        Raises:
            ConditionError: The answer depends on a missing value, or on one of another type.
        """
        return self._decide(arguments)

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


def _test(test: Test) -> Evaluate:
    if isinstance(test, Junction):
        return _junction(test.is_or, [_test(operand) for operand in test.operands])
    if isinstance(test, Negation):
        inner = _test(test.operand)
        return lambda arguments: not inner(arguments)
    if isinstance(test, Comparison):
        return _comparison(test)
    return _comparison(Comparison(test, "==", Constant(True)), allows_null=False)


def _junction(is_or: bool, operands: list[Evaluate]) -> Evaluate:
    def decide(arguments: Mapping[str, Any]) -> bool:
        doubt = None
        for operand in operands:
            try:
                if operand(arguments) == is_or:
                    return is_or
            except ConditionError as error:
                doubt = doubt or str(error)
        if doubt:
            raise ConditionError(doubt)
        return not is_or

    return decide


def _comparison(test: Comparison, *, allows_null: bool = True) -> Evaluate:
    left, sign, right = _value(test.left), test.operator, _value(test.right)

    def decide(arguments: Mapping[str, Any]) -> bool:
        answer: bool | None
        first, second = left(arguments), right(arguments)
        if sign in _OPERATORS:
            answer = _compare(first, sign, second) if allows_null or first is not None else None
        else:
            answer = _contains(second, first)
        if answer is None:
            # The kinds only: the message reaches reviewers and logs, and a value may be secret.
            sides = f"{_side(test.left, first)} with {_side(test.right, second)}"
            raise ConditionError(f"{sign!r} cannot compare {sides}")
        return not answer if sign == "not in" else answer

    if isinstance(test.left, Argument) and isinstance(test.right, Constant):
        return _quick(test.left.place, sign, test.right.value, decide)
    return decide


def _quick(place: Place, sign: str, bound: Any, otherwise: Evaluate) -> Evaluate:
    """A shortcut for the usual condition: one argument against a value of its own type."""
    if len(place) > 1 or sign not in _OPERATORS or type(bound) not in (int, float, str):
        return otherwise
    name, compare = str(place[0]), _OPERATORS[sign]
    types = (str,) if isinstance(bound, str) else (int, float)

    def decide(arguments: Mapping[str, Any]) -> Any:
        value = arguments.get(name)
        is_alike = type(value) in types and value == value  # NaN is not
        return compare(value, bound) if is_alike else otherwise(arguments)

    return decide


def _value(operand: Constant | Argument) -> Evaluate:
    if isinstance(operand, Constant):
        return lambda arguments: operand.value

    def look_up(arguments: Mapping[str, Any]) -> Any:
        value: Any = arguments
        for step in operand.place:
            if isinstance(step, int):
                is_there = isinstance(value, list) and -len(value) <= step < len(value)
            else:
                is_there = isinstance(value, Mapping) and step in value
            if not is_there:
                raise ConditionError(f"the call has no {named(operand.place)}")
            value = value[step]
        return value

    return look_up


def _compare(first: Any, sign: str, second: Any) -> bool | None:
    """None where the two cannot be compared."""
    is_equality = sign in ("==", "!=")
    if is_equality and (first is None or second is None):
        return _OPERATORS[sign](first, second)
    kinds = {_kind(first), _kind(second)}
    if kinds == {"a number", "a text"} and all(_DECIMAL.fullmatch(str(v)) for v in (first, second)):
        return _OPERATORS[sign](Decimal(str(first)), Decimal(str(second)))
    if len(kinds) > 1 or "another value" in kinds:
        return None
    return (
        _OPERATORS[sign](first, second) if is_equality or kinds < {"a number", "a text"} else None
    )


def _contains(whole: Any, part: Any) -> bool | None:
    if isinstance(whole, str | dict):
        return part in whole if isinstance(part, str) else None
    if not isinstance(whole, list):
        return None
    answers = [_compare(part, "==", item) for item in whole]
    return True if any(answers) else None if None in answers else False


def _kind(value: Any) -> str:
    return _KINDS.get(type(value), "another value") if value == value else "another value"


def _side(operand: Constant | Argument, value: Any) -> str:
    if isinstance(operand, Constant):
        return repr(value)
    return f"{named(operand.place)} ({_kind(value)})"
