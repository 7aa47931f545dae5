"""The grammar of conditions: text to a tree."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from ._errors import ConditionError, Place

MAX_LENGTH = 10_000
MAX_DEPTH = 32
_TOKEN = re.compile(
    r"""(?P<number>-?[0-9]{1,100}(?:_[0-9]{3}){0,30}(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?(?![\w.]))"""
    r"""|(?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
    r"""|(?P<word>[^\W\d]\w*)|(?P<sign>[=!<>]=|[<>()\[\],.])|(?P<other>&&|\|\||\S)""",
    re.DOTALL,
)
_CONSTANTS = {
    "true": True,
    "false": False,
    "null": None,
    "True": True,
    "False": False,
    "None": None,
}
_KEYWORDS = ("and", "or", "not", "in")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in")
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", "'": "'", '"': '"'}
_INSTEAD = {"=": "==", "&&": "and", "||": "or", "!": "not", "is": "==", "AND": "and", "OR": "or"}


@dataclass(frozen=True, slots=True)
class Constant:
    value: Any


@dataclass(frozen=True, slots=True)
class Argument:
    place: Place


@dataclass(frozen=True, slots=True)
class Comparison:
    left: Constant | Argument
    operator: str
    right: Constant | Argument


@dataclass(frozen=True, slots=True)
class Negation:
    operand: Test


@dataclass(frozen=True, slots=True)
class Junction:
    is_or: bool
    operands: tuple[Test, ...]


Test = Constant | Argument | Comparison | Negation | Junction


class Parser:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise ConditionError(f"a condition may have {MAX_LENGTH} characters: split the rule")
        self._text = text
        self._tokens = [(m.lastgroup, m[0], m.start()) for m in _TOKEN.finditer(text)]
        self._tokens.append(("end", "", len(text)))
        self._at = self._depth = 0
        self.names: set[str] = set()

    def parse(self) -> Test:
        test = self._any()
        if self._tokens[self._at][0] != "end":
            self._expected("a comparison, 'and', 'or' or the end")
        return test

    def _any(self) -> Test:
        return self._joined("or", lambda: self._joined("and", self._test))

    def _joined(self, word: str, operand: Callable[[], Test]) -> Test:
        operands = [operand()]
        while self._take(word):
            operands.append(operand())
        return operands[0] if len(operands) == 1 else Junction(word == "or", tuple(operands))

    def _test(self) -> Test:
        if self._take("not"):
            return Negation(self._nested(self._test))
        if self._take("("):
            inner = self._nested(self._any)
            self._require(")")
            return inner
        left, chain = self._operand(), []
        while operator := self._operator():
            right = self._operand()
            chain.append(Comparison(left, operator, right))
            left = right
        if not chain and isinstance(left, Constant) and not isinstance(left.value, bool):
            self._expected("a comparison")
        return left if not chain else chain[0] if len(chain) == 1 else Junction(False, (*chain,))

    def _nested(self, part: Callable[[], Test]) -> Test:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ConditionError(f"a condition may be nested {MAX_DEPTH} levels deep")
        test = part()
        self._depth -= 1
        return test

    def _operator(self) -> str:
        if self._take("not"):
            self._require("in")
            return "not in"
        return next((operator for operator in _COMPARISONS if self._take(operator)), "")

    def _operand(self) -> Constant | Argument:
        kind, token, _ = self._tokens[self._at]
        if kind == "word" and token not in _KEYWORDS and token not in _CONSTANTS:
            return self._argument()
        if not (self._take("[") or self._take("(")):
            return Constant(self._constant("an argument's name or a value"))
        closer, items = "]" if token == "[" else ")", []
        while not self._take(closer):
            items.append(self._constant("a number, a quoted text, true, false or null"))
            if not self._take(","):
                self._require(closer)
                break
        return Constant(items)

    def _argument(self) -> Argument:
        place: list[str | int] = [self._tokens[self._at][1]]
        self.names.add(str(place[0]))
        self._at += 1
        while True:
            if self._take("."):
                if self._tokens[self._at][0] != "word":
                    self._expected("a field's name")
                place.append(self._tokens[self._at][1])
                self._at += 1
            elif self._take("["):
                if type(key := self._constant("an index or a quoted key")) not in (int, str):
                    self._at -= 1
                    self._expected("an index or a quoted key")
                place.append(key)
                self._require("]")
            else:
                return Argument(tuple(place))

    def _constant(self, wanted: str) -> Any:
        kind, token, _ = self._tokens[self._at]
        if kind == "number" and math.isfinite(float(token)):
            value: Any = float(token) if re.search("[.eE]", token) else int(token)
        elif kind == "text":
            value = re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[0]), token[1:-1])
        elif token in _CONSTANTS:
            value = _CONSTANTS[token]
        else:
            self._expected(wanted)
        self._at += 1
        return value

    def _take(self, token: str) -> bool:
        is_next = self._tokens[self._at][1] == token
        self._at += is_next
        return is_next

    def _require(self, token: str) -> None:
        if not self._take(token):
            self._expected(repr(token))

    def _expected(self, wanted: str) -> NoReturn:
        kind, token, start = self._tokens[self._at]
        found = "the end" if kind == "end" else repr(token)
        hint = f"; write {_INSTEAD[token]!r}" if token in _INSTEAD else ""
        hint = "; the quote is not closed" if token in ("'", '"') else hint
        raise ConditionError(
            f"in the condition {self._text!r}, expected {wanted} at column {start + 1} "
            f"and found {found}{hint}"
        )
