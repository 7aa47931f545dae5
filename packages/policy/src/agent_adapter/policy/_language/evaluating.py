"""Turning a condition's tree into a function of a case.

A test is true, false or undecided. `and`, `or`, `any` and `all` are decided whenever what is
unknown could not change their answer.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from . import values as v
from .case import Case
from .functions import DURATION_FIELDS, FOLDS, FUNCTIONS, TIME_FIELDS, ordered, whole
from .narrowing import Indexed, Narrowing, narrowing_of
from .parsing import Node
from .values import Partial, Undecided, Unknown, kind_of

Evaluate = Callable[[Case], Any]
Items = Callable[[Case], Iterator[Any]]
"""Gives each item's value, or its `Undecided`."""


class Compiler:
    """With `explains`, the functions that it makes note what they read in `case.seen`."""

    def __init__(self, *, explains: bool = False) -> None:
        self._explains = explains
        self._bound: tuple[str, ...] = ()

    def test(self, node: Node) -> Evaluate:
        evaluate = self.value(node)
        if node.kind in ("compare", "and", "or", "not"):
            return evaluate

        def decide(case: Case) -> bool:
            if type(answer := evaluate(case)) is bool:
                return answer
            if kind_of(answer) != v.LIST:
                raise Undecided(f"{node.text} is {kind_of(answer)}, and not true or false")
            return len(answer) > 0 or len(whole(answer)) > 0

        return decide

    def value(self, node: Node, *, is_shown: bool = True) -> Evaluate:
        evaluate: Evaluate = getattr(self, f"_{node.kind}")(node)
        is_read = node.kind in ("name", "field", "index", "call", "arithmetic")
        if not (self._explains and is_shown and is_read) or self._bound:
            return evaluate

        def noted(case: Case) -> Any:
            found = evaluate(case)
            if case.seen is not None:
                case.seen[node.text] = found
            return found

        return noted

    def _constant(self, node: Node) -> Evaluate:
        return lambda case: node.value

    def _name(self, node: Node) -> Evaluate:
        name = node.value
        if name in self._bound:
            return lambda case: case.names[name]  # type: ignore[index]

        def argument(case: Case) -> Any:
            try:
                return case.arguments[name]
            except KeyError:
                raise Undecided(f"the call has no {name}") from None

        return argument

    def _list(self, node: Node) -> Evaluate:
        items = [self.value(part) for part in node.parts]
        if all(part.kind == "constant" for part in node.parts):
            constants = [part.value for part in node.parts]
            return lambda case: constants
        return lambda case: [item(case) for item in items]

    def _field(self, node: Node) -> Evaluate:
        owner = self.value(node.parts[0], is_shown=False)
        return lambda case: _part_of(owner(case), node.value, node)

    def _index(self, node: Node) -> Evaluate:
        owner, key = self.value(node.parts[0], is_shown=False), self.value(node.parts[1])
        return lambda case: _part_of(owner(case), key(case), node)

    def _not(self, node: Node) -> Evaluate:
        inner = self.test(node.parts[0])
        return lambda case: not inner(case)

    def _and(self, node: Node) -> Evaluate:
        tests, decisive = [self.test(part) for part in node.parts], node.kind == "or"
        return lambda case: _junction((_tried(test, case) for test in tests), decisive, node)

    _or = _and

    def _choice(self, node: Node) -> Evaluate:
        test, then, otherwise = self.test(node.parts[0]), *map(self.value, node.parts[1:])
        return lambda case: then(case) if test(case) else otherwise(case)

    def _neg(self, node: Node) -> Evaluate:
        inner = self.value(node.parts[0])
        return lambda case: _known(v.calculate(inner(case), "*", -1), f"{node.text} is no number")

    def _arithmetic(self, node: Node) -> Evaluate:
        left, right = map(self.value, node.parts)

        def calculate(case: Case) -> Any:
            first, second = left(case), right(case)
            if (result := v.calculate(first, node.value, second)) is None:
                raise Undecided(f"{node.value!r} cannot join {_sides(node, first, second)}")
            case.spend(len(result) if type(result) is list else 0)
            return result

        return calculate

    def _compare(self, node: Node) -> Evaluate:
        (left, right), sign = map(self.value, node.parts), node.value
        plain = v.SIGNS.get(sign)

        def decide(case: Case) -> bool:
            first, second = left(case), right(case)
            if type(first) is type(second) is int and plain is not None:
                return bool(plain(first, second))
            if kind_of(second) in (v.LIST, v.OBJECT):
                case.spend(len(second) if plain or kind_of(second) == v.LIST else 0)
            answer = v.compare(first, sign, second) if plain else v.contains(second, first)
            if answer is None:
                if doubts := [side.doubt for side in (first, second) if isinstance(side, Partial)]:
                    raise doubts[0]
                # The kinds only: the message reaches models and logs, and a value may be secret.
                raise Undecided(f"{sign!r} cannot compare {_sides(node, first, second)}")
            return not answer if sign == "not in" else bool(answer)

        argument, limit = node.parts
        is_argument = argument.kind == "name" and argument.value not in self._bound
        is_whole = limit.kind == "constant" and type(limit.value) is int
        if plain is None or self._explains or not (is_argument and is_whole):
            return decide
        name, number = argument.value, limit.value

        def against_a_limit(case: Case) -> Any:  # as `amount > 100`, the commonest test
            value = case.arguments.get(name)
            return plain(value, number) if type(value) is int else decide(case)

        return against_a_limit

    def _call(self, node: Node) -> Evaluate:
        name, positional = node.value, node.positional
        if name in FOLDS or (
            name == "len" and len(node.parts) == 1 and node.parts[0].kind == "each"
        ):
            return self._fold(node)
        if name == "calls":
            by = self.value(by_node) if (by_node := node.keywords.get("by")) else None
            return lambda case: case.calls(node, by and by(case))
        arguments = [self.value(part) for part in positional]
        keywords = {key: self.value(part) for key, part in node.keywords.items()}
        function = FUNCTIONS.get(name)

        def call(case: Case) -> Any:
            given = [argument(case) for argument in arguments]
            named = {key: argument(case) for key, argument in keywords.items()}
            if function is None:
                return case.fact(name, given, named)
            kinds = [*function.takes, *[(v.TEXT,)] * (len(given) + len(named))]
            for part, value, wanted in zip(
                node.parts, [*given, *named.values()], kinds, strict=False
            ):
                if kind_of(value) not in wanted:
                    raise Undecided(f"{name}() cannot take {part.text} ({kind_of(value)})")
                case.spend(len(value) // 64 if type(value) is str and name != "len" else 0)
            try:
                return function.run(case, *given, **named)
            except Undecided:
                raise
            except (ArithmeticError, ValueError, OSError, RecursionError):
                raise Undecided(f"{node.text} is out of range") from None

        return call

    def _each(self, node: Node) -> Evaluate:
        items = self._items(node, "")

        def collect(case: Case) -> list[Any]:
            found = list(items(case))
            doubt = next((item for item in found if isinstance(item, Undecided)), None)
            known = [item for item in found if not isinstance(item, Undecided)]
            return known if doubt is None else Partial(known, doubt)

        return collect

    def _fold(self, node: Node) -> Evaluate:
        name, positional = node.value, node.positional
        if len(positional) == 1 and positional[0].kind == "each":
            items = self._items(positional[0], name)
        else:
            listed = (
                positional[0] if len(positional) == 1 else Node("list", node.text, None, positional)
            )
            source = self.value(listed)

            def items(case: Case) -> Iterator[Any]:
                for item in _iterated(source(case), listed):
                    case.spend(1)
                    yield item

        default = self.value(given) if (given := node.keywords.get("default")) else None

        def fold(case: Case) -> Any:
            if name in ("any", "all"):
                return _junction(items(case), name == "any", node)
            found = [_raised(item) for item in items(case)]
            if name in ("sum", "len"):
                return _total(found, node)
            if found:
                return ordered(case, found)[0 if name == "min" else -1]
            return _known(None, f"{node.text} has no items") if default is None else default(case)

        return fold

    def _items(self, node: Node, fold: str) -> Items:
        outer, levels = self._bound, []
        for clause in node.parts[1:]:
            source = self.value(clause.parts[0])
            self._bound = (*self._bound, *clause.value)
            levels.append((clause, source, [self.test(test) for test in clause.parts[1:]]))
        # `len` counts its items, whatever they are.
        element = (lambda case: 1) if fold == "len" else self.value(node.parts[0])
        narrowing = narrowing_of(node, fold, self.test, self.value)
        self._bound, cost = outer, sum(1 for _ in node.walk())

        def each(case: Case, level: int) -> Iterator[Any]:
            clause, source, tests = levels[level]
            found = source(case)
            if narrowing is not None and isinstance(found, Indexed):
                total, items = _narrowed(found, narrowing, case)
                yield from () if total is None else (total,)
            else:
                items = _iterated(found, clause.parts[0])
            for item in items:
                case.spend(cost)
                around = case.names
                try:
                    case.names = {**(around or {}), **_unpacked(_raised(item), clause)}
                    if not _junction((_tried(test, case) for test in tests), False, node):
                        continue
                    inner = [element(case)] if level + 1 == len(levels) else None
                    if inner is None:
                        inner = list(each(case, level + 1))
                except Undecided as doubt:
                    inner = [doubt]
                finally:
                    case.names = around
                yield from inner

        return lambda case: each(case, 0)


def _narrowed(
    calls: Indexed, narrowing: Narrowing, case: Case
) -> tuple[Decimal | None, Iterator[Any]]:
    try:
        key = None if narrowing.wanted is None else narrowing.wanted(case)
    except Undecided:
        return None, iter(calls)
    return calls.narrowed(narrowing, key)


def _tried(evaluate: Evaluate, case: Case) -> Any:
    try:
        return evaluate(case)
    except Undecided as doubt:
        return doubt


def _junction(answers: Iterable[Any], decisive: bool, node: Node) -> bool:
    doubt = None
    for answer in answers:
        if answer is decisive:
            return bool(answer)
        if doubt is None and type(answer) is not bool:
            is_doubt = isinstance(answer, Undecided)
            doubt = (
                answer if is_doubt else Undecided(f"an item of {node.text} is {kind_of(answer)}")
            )
    if doubt is not None:
        raise doubt
    return not decisive


def _iterated(value: Any, node: Node) -> Iterator[Any]:
    if kind_of(value) not in (v.LIST, v.OBJECT):
        raise Undecided(f"{node.text} is {kind_of(value)}, and has no items")
    yield from value
    if isinstance(value, Partial):
        yield value.doubt


def _unpacked(item: Any, clause: Node) -> dict[str, Any]:
    if len(names := clause.value) == 1:
        return {names[0]: item}
    if kind_of(item) != v.LIST or len(whole(item)) != len(names):
        raise Undecided(f"an item of {clause.parts[0].text} does not have {len(names)} parts")
    return dict(zip(names, item, strict=True))


def _total(items: list[Any], node: Node) -> Any:
    total: Any = 0
    for item in items:
        added = v.calculate(total, "+", int(item) if type(item) is bool else item)
        total = _known(added, f"an item of {node.text} is {kind_of(item)}")
    return total


def _part_of(owner: Any, key: Any, node: Node) -> Any:
    if isinstance(owner, Mapping) and isinstance(key, str) and key in owner:
        if isinstance(found := owner[key], Unknown):
            raise Undecided(found.why)
        return found
    if kind_of(owner) == v.LIST and kind_of(key) == v.NUMBER:
        if -len(whole(owner)) <= key < len(owner) and key == int(key):
            return owner[int(key)]
    elif node.kind == "field" and isinstance(owner, timedelta) and key in DURATION_FIELDS:
        return owner.total_seconds() / DURATION_FIELDS[key]
    elif (
        node.kind == "field" and key in TIME_FIELDS and isinstance(at := v.as_time(owner), datetime)
    ):
        return TIME_FIELDS[key](at)
    root = node
    while root.kind in ("field", "index"):
        root = root.parts[0]
    raise Undecided(f"{'the call has' if root.kind == 'name' else 'there is'} no {node.text}")


def _raised(item: Any) -> Any:
    if isinstance(item, Undecided):
        raise item
    return item


def _known(value: Any, why: str) -> Any:
    if value is None:
        raise Undecided(why)
    return value


def _sides(node: Node, *found: Any) -> str:
    named = (
        repr(value) if part.kind == "constant" else f"{part.text} ({kind_of(value)})"
        for part, value in zip(node.parts, found, strict=True)
    )
    return " with ".join(named)
