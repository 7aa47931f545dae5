"""The grammar of conditions: text to a tree."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeVar

from .._errors import ConditionError

T = TypeVar("T")

MAX_LENGTH = 10_000
MAX_NESTING = 32
MAX_HEIGHT = 128

_TOKEN = re.compile(
    r"""(?P<number>[0-9]{1,100}(?:_[0-9]{3}){0,30}(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?(?![\w.]))"""
    r"""|(?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
    r"""|(?P<word>[^\W\d]\w*)|(?P<sign>[=!<>]=|[-+*/%<>()\[\],.])|(?P<other>&&|\|\||\S)""",
    re.DOTALL,
)
_CONSTANTS = {"true": True, "false": False, "null": None} | {
    "True": True,
    "False": False,
    "None": None,
}
_KEYWORDS = ("and", "or", "not", "in")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in")
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", "'": "'", '"': '"'}
_INSTEAD = {"=": "==", "&&": "and", "||": "or", "!": "not", "is": "==", "AND": "and", "OR": "or"}


@dataclass(slots=True, eq=False)
class Node:
    """A part of a condition.

    | `kind`                  | `value`           | `parts`                        |
    | constant, name          | it                |                                |
    | field                   | the field's name  | the object                     |
    | index                   |                   | the collection, the key        |
    | call                    | the function      | its arguments, keywords last   |
    | keyword                 | its name          | its value                      |
    | list, and, or, not, neg |                   | the items or operands          |
    | compare, arithmetic     | the sign          | left, right                    |
    | choice                  |                   | the test, then, else           |
    | each                    |                   | the element, then its clauses  |
    | for                     | the names it sets | the source, then its filters   |
    """

    kind: str
    text: str
    value: Any = None
    parts: tuple[Node, ...] = ()
    height: int = field(init=False)

    def __post_init__(self) -> None:
        self.height = 1 + max(part.height for part in self.parts) if self.parts else 1
        if self.height > MAX_HEIGHT:
            raise ConditionError(f"a condition may chain {MAX_HEIGHT} operations: split the rule")

    def walk(self) -> Iterator[Node]:
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def shape(self) -> Any:
        """Equal for parts that differ only in spacing, quotes and brackets."""
        return [self.kind, repr(self.value), *(part.shape for part in self.parts)]

    @property
    def positional(self) -> tuple[Node, ...]:
        return tuple(part for part in self.parts if part.kind != "keyword")

    @property
    def keywords(self) -> dict[str, Node]:
        return {part.value: part.parts[0] for part in self.parts if part.kind == "keyword"}


def free_names(node: Node, bound: frozenset[str] = frozenset()) -> set[str]:
    """The names that `node` reads, and no generator in it sets."""
    if node.kind == "name":
        return {node.value} - bound
    if node.kind != "each":
        return set().union(*(free_names(part, bound) for part in node.parts))
    found: set[str] = set()
    for clause in node.parts[1:]:
        found |= free_names(clause.parts[0], bound)
        bound |= {*clause.value}
        found = found.union(*(free_names(test, bound) for test in clause.parts[1:]))
    return found | free_names(node.parts[0], bound)


def parse(text: str) -> Node:
    if len(text) > MAX_LENGTH:
        raise ConditionError(f"a condition may have {MAX_LENGTH} characters: split the rule")
    return _Parser(text).whole()


class _Parser:
    # `for`, `if` and `else` are keywords only after a value, so arguments can have those names.

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = [(m.lastgroup, m[0], m.start()) for m in _TOKEN.finditer(text)]
        self._tokens.append(("end", "", len(text)))
        self._at = self._depth = 0

    def whole(self) -> Node:
        tree = self._choice()
        if self._tokens[self._at][0] != "end":
            self._expected("a comparison, 'and', 'or' or the end")
        is_a_value = tree.kind == "constant" and not isinstance(tree.value, bool)
        if is_a_value or tree.kind in ("list", "each", "arithmetic", "neg"):
            self._expected("a comparison")
        return tree

    def _choice(self) -> Node:
        start, then = self._at, self._any()
        if not self._take("if"):
            return then
        test = self._any()
        self._require("else")
        return self._node(start, "choice", None, test, then, self._nested(self._choice))

    def _any(self) -> Node:
        return self._joined("or", lambda: self._joined("and", self._negation))

    def _joined(self, word: str, operand: Callable[[], Node]) -> Node:
        start, operands = self._at, [operand()]
        while self._take(word):
            operands.append(operand())
        return operands[0] if len(operands) == 1 else self._node(start, word, None, *operands)

    def _negation(self) -> Node:
        start = self._at
        if self._take("not"):
            return self._node(start, "not", None, self._nested(self._negation))
        left_start, left, chain = start, self._sum(), []
        while sign := self._comparison():
            right_start, right = self._at, self._sum()
            if (
                sign.endswith("in")
                and right.kind == "constant"
                and self._tokens[right_start][1] == "("
            ):
                right = self._node(right_start, "list", None, right)  # `in ('NO')` is no substring
            chain.append(self._node(left_start, "compare", sign, left, right))
            left_start, left = right_start, right
        return (
            left
            if not chain
            else chain[0]
            if len(chain) == 1
            else self._node(start, "and", None, *chain)
        )

    def _comparison(self) -> str:
        if self._take("not"):
            self._require("in")
            return "not in"
        if self._tokens[self._at][1] == "is":
            after = [token for _, token, _ in self._tokens[self._at + 1 : self._at + 3]]
            if {*after[after[0] == "not" :][:1]} & {"None", "null"}:
                self._at += 1
                return "!=" if self._take("not") else "=="
        return self._one_of(_COMPARISONS)

    def _sum(self) -> Node:
        return self._arithmetic("+-", lambda: self._arithmetic("*/%", self._signed))

    def _arithmetic(self, signs: str, operand: Callable[[], Node]) -> Node:
        start, left = self._at, operand()
        while sign := self._one_of(tuple(signs)):
            left = self._node(start, "arithmetic", sign, left, operand())
        return left

    def _signed(self) -> Node:
        start = self._at
        if not self._take("-"):
            return self._postfix()
        inner = self._nested(self._signed)
        if inner.kind == "constant" and type(inner.value) in (int, float):
            return self._node(start, "constant", -inner.value)
        return self._node(start, "neg", None, inner)

    def _postfix(self) -> Node:
        start, node = self._at, self._atom()
        while True:
            if self._take("."):
                node = self._node(start, "field", self._word("a field's name"), node)
            elif self._take("["):
                key = self._nested(self._choice)
                self._require("]")
                node = self._node(start, "index", None, node, key)
            elif self._tokens[self._at][1] == "(":
                self._expected(
                    "a comparison", "; values have no methods: write lower(x), not x.lower()"
                )
            else:
                return node

    def _atom(self) -> Node:
        start, (kind, token, _) = self._at, self._tokens[self._at]
        if token in ("[", "("):
            self._at += 1
            return self._nested(lambda: self._bracketed(start, "]" if token == "[" else ")"))
        if kind == "word" and token not in _KEYWORDS and token not in _CONSTANTS:
            self._at += 1
            if self._take("("):
                return self._node(start, "call", token, *self._nested(self._arguments))
            return self._node(start, "name", token)
        if kind == "number" and math.isfinite(float(token)):
            value: Any = float(token) if re.search("[.eE]", token) else int(token)
        elif kind == "text":
            value = re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[0]), token[1:-1])
        elif token in _CONSTANTS:
            value = _CONSTANTS[token]
        else:
            self._expected("an argument's name or a value")
        self._at += 1
        return self._node(start, "constant", value)

    def _bracketed(self, start: int, closer: str) -> Node:
        if self._take(closer):
            return self._node(start, "list", None)
        items = [self._choice()]
        if (generator := self._generator(start + 1, items[0])) is not items[0]:
            self._require(closer)
            return generator
        if closer == ")" and self._take(closer):
            return items[0]
        while self._take(",") and self._tokens[self._at][1] != closer:
            items.append(self._choice())
        self._require(closer)
        return self._node(start, "list", None, *items)

    def _arguments(self) -> list[Node]:
        found: list[Node] = []
        while not self._take(")"):
            start, (kind, token, _) = self._at, self._tokens[self._at]
            if kind == "word" and self._tokens[self._at + 1][1] == "=":
                if any(known.kind == "keyword" and known.value == token for known in found):
                    self._expected("each keyword once")
                self._at += 2
                found.append(self._node(start, "keyword", token, self._choice()))
            elif found and found[-1].kind == "keyword":
                self._expected("another keyword")
            else:
                found.append(self._generator(start, self._choice()))
            if not self._take(","):
                self._require(")")
                break
        return found

    def _generator(self, start: int, element: Node) -> Node:
        """`element`, or the generator that it begins."""
        clauses: list[Node] = []
        while self._take("for"):
            clause_start, names = self._at, [self._word("a name")]
            while self._take(","):
                names.append(self._word("a name"))
            self._require("in")
            parts = [self._any()]
            while self._take("if"):
                parts.append(self._any())
            clauses.append(self._node(clause_start, "for", tuple(names), *parts))
            if len(clauses) > MAX_NESTING:
                self._expected("fewer 'for' clauses")
        return self._node(start, "each", None, element, *clauses) if clauses else element

    def _nested(self, part: Callable[[], T]) -> T:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise ConditionError(f"a condition may be nested {MAX_NESTING} levels deep")
        found = part()
        self._depth -= 1
        return found

    def _node(self, start: int, kind: str, value: Any, *parts: Node) -> Node:
        _, last, position = self._tokens[self._at - 1]
        return Node(kind, self._text[self._tokens[start][2] : position + len(last)], value, parts)

    def _word(self, wanted: str) -> str:
        if self._tokens[self._at][0] != "word":
            self._expected(wanted)
        self._at += 1
        return self._tokens[self._at - 1][1]

    def _one_of(self, tokens: tuple[str, ...]) -> str:
        token = self._tokens[self._at][1]
        return token if token in tokens and self._take(token) else ""

    def _take(self, token: str) -> bool:
        is_next = self._tokens[self._at][1] == token
        self._at += is_next
        return is_next

    def _require(self, token: str) -> None:
        if not self._take(token):
            self._expected(repr(token))

    def _expected(self, wanted: str, hint: str = "") -> NoReturn:
        kind, token, start = self._tokens[self._at]
        found = "the end" if kind == "end" else repr(token)
        hint = f"; write {_INSTEAD[token]!r}" if token in _INSTEAD else hint
        hint = "; the quote is not closed" if token in ("'", '"') else hint
        raise ConditionError(
            f"in the condition {self._text!r}, expected {wanted} at column {start + 1} "
            f"and found {found}{hint}"
        )
