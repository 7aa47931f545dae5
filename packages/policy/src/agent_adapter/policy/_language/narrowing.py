"""What a generator over `calls(...)` can work out once for each call, in place of at every turn."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from .case import Case
from .functions import BUILT_IN, OF_THE_CALL
from .parsing import Node, free_names

Evaluate = Callable[[Case], Any]


class Narrowing(NamedTuple):
    """The parts of a generator that read only its own item, which is called `name`."""

    name: str
    tests: tuple[Evaluate, ...]
    """An item that fails one is of no interest."""
    key: Evaluate | None
    wanted: Evaluate | None
    """Nor is one whose `key` differs from this, which reads anything but the item."""
    amount: Evaluate | None
    """What an item adds to the sum, if these are all the tests that there are."""


class Indexed(Sequence[Any]):
    @abstractmethod
    def narrowed(self, narrowing: Narrowing, key: Any) -> tuple[Decimal | None, Iterator[Any]]:
        """The total `amount` of some of the items, and the others that may be of interest."""


def narrowing_of(
    node: Node, fold: str, test: Callable[[Node], Evaluate], value: Callable[[Node], Evaluate]
) -> Narrowing | None:
    element, clause, *more = node.parts
    source = clause.parts[0]
    if more or len(clause.value) > 1 or (source.kind, source.value) != ("call", "calls"):
        return None
    (name,) = clause.value
    own, key, wanted, is_whole = [], None, None, True
    for part in _conjuncts([*clause.parts[1:], *([element] if fold == "any" else [])]):
        if _reads_only(part, name):
            own.append(test(part))
        elif key is None and (sides := _key_sides(part, name)):
            key, wanted = map(value, sides)
        else:
            is_whole = False
    amount: Evaluate | None = None
    if is_whole and (fold == "len" or (fold == "sum" and _reads_only(element, name))):
        amount = (lambda case: 1) if fold == "len" else value(element)
    return Narrowing(name, tuple(own), key, wanted, amount)


def _conjuncts(nodes: Sequence[Node]) -> Iterator[Node]:
    for node in nodes:
        yield from _conjuncts(node.parts) if node.kind == "and" else (node,)


def _reads_only(node: Node, name: str) -> bool:
    called = {part.value for part in node.walk() if part.kind == "call"}
    return free_names(node) <= {name} and called <= BUILT_IN - OF_THE_CALL - {"under"}


def _key_sides(node: Node, name: str) -> tuple[Node, Node] | None:
    if (node.kind, node.value) == ("compare", "=="):
        for own, other in (node.parts, node.parts[::-1]):
            if _reads_only(own, name) and name not in free_names(other):
                return own, other
    return None
