"""Finding the mistakes in a condition before it meets a call, and what it reads of the past."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Protocol

from agent_adapter.authoring import suggestion

from . import values as v
from .constants import constant_faults
from .functions import BUILT_IN, DURATION_FIELDS, FOLDS, FUNCTIONS, TIME_FIELDS
from .parsing import Node
from .past import Use, use_in
from .types import ANY, Type, of_kind, union

_TEXT, _NUMBER, _FLAG, _TIME = map(of_kind, (v.TEXT, v.NUMBER, v.FLAG, v.TIME))
_TEXTS = of_kind(v.LIST, item=_TEXT)
_COMMAND = of_kind(v.OBJECT, fields={"program": _TEXT, "args": _TEXTS})
_GIVES = {
    "caller": {
        "id": _TEXT,
        "user": _TEXT,
        "principal": _TEXT,
        "thread": _TEXT,
        "claims": of_kind(v.OBJECT),
    }
    | dict.fromkeys(("teams", "groups", "scopes"), _TEXTS),
    "sql": {"read_only": _FLAG}
    | dict.fromkeys(("tables", "writes", "statements", "functions"), _TEXTS),
    "shell": {"commands": of_kind(v.LIST, item=_COMMAND)}
    | dict.fromkeys(("programs", "reads", "writes"), _TEXTS),
    "as_typed": {"commands": of_kind(v.LIST, item=_COMMAND), "paths": _TEXTS, "changes": _TEXTS},
}
_READ_FROM_TEXT = {v.TIME: v.as_time, v.DURATION: v.as_duration}


class Signature(NamedTuple):
    """What a fact takes and gives. `names` is None if it takes any arguments."""

    names: tuple[str, ...] | None = None
    required: int = 0
    gives: Type = ANY


class Unchecked:
    """Surroundings in which any fact and any tool exists."""

    def __init__(self, facts: Iterable[str]) -> None:
        self.facts = dict.fromkeys(facts, Signature())

    def entry_of(self, use: Use) -> Type:
        return ANY


class Surroundings(Protocol):
    @property
    def facts(self) -> Mapping[str, Signature]: ...

    def entry_of(self, use: Use) -> Type:
        """That of an earlier call of the tools that `use` names."""


class Checker:
    def __init__(self, arguments: Type, whose: str, around: Surroundings) -> None:
        self.arguments, self.whose, self.around = arguments, whose, around
        self.faults: list[str] = []
        self.misfits: list[str] = []
        """Calls of a function with arguments that it does not take, which cannot be evaluated."""
        self.uses: dict[Node, Use] = {}
        self._names: dict[str, Type] = {}

    def check(self, tree: Node) -> None:
        self.faults += constant_faults(tree)
        self._test(tree)
        self.faults += self.misfits

    def value(self, node: Node) -> Type:
        """The type of a value that is used whole, so that all of it has to be kept."""
        known = self._type(node)
        if not known.origin:
            return known
        self.uses[known.origin[0]].reads.add(known.origin[1:])
        return known._replace(origin=())

    def _type(self, node: Node) -> Type:
        known: Type = getattr(self, f"_{node.kind}")(node)
        return known

    def _test(self, node: Node) -> Type:
        # A list is true if it has items. A generator would be, whatever its items are.
        kinds = (v.FLAG,) if node.kind in ("each", "list") else (v.FLAG, v.LIST)
        if not (known := self.value(node)).may_be(*kinds):
            self.faults.append(f"{node.text} is {known}, and not true or false: compare it")
        return _FLAG

    def _constant(self, node: Node) -> Type:
        return of_kind(v.kind_of(node.value))

    def _name(self, node: Node) -> Type:
        if node.value in self._names:
            return self._names[node.value]
        if (fields := self.arguments.fields) is None or node.value in fields:
            return ANY if fields is None else fields[node.value]
        is_function = node.value in BUILT_IN or node.value in self.around.facts
        hint = (
            f"; write {node.value}(...)"
            if is_function
            else suggestion(node.value, [*fields, *self._names])
        )
        self.faults.append(f"{self.whose} has no argument {node.value!r}{hint or _listed(fields)}")
        return ANY

    def _list(self, node: Node) -> Type:
        return of_kind(
            v.LIST, item=union([self.value(part) for part in node.parts]) if node.parts else ANY
        )

    def _field(self, node: Node) -> Type:
        return self._part(node, self._type(node.parts[0]), node.value)

    def _index(self, node: Node) -> Type:
        source, key = node.parts
        if key.kind == "constant" and isinstance(key.value, str):
            return self._part(node, self._type(source), key.value)
        owner, by = self.value(source), self.value(key)
        fits = (owner.may_be(v.LIST) and by.may_be(v.NUMBER)) or (
            owner.may_be(v.OBJECT) and by.may_be(v.TEXT)
        )
        if not fits:
            self.faults.append(f"in {node.text}, {owner} cannot be indexed by {by}")
        return owner.item or ANY

    def _part(self, node: Node, owner: Type, name: str) -> Type:
        fields = owner.fields
        if not owner.may_be(v.OBJECT):
            fields = dict.fromkeys(DURATION_FIELDS if owner.may_be(v.DURATION) else (), _NUMBER)
            if owner.may_be(v.TIME):
                fields |= dict.fromkeys(TIME_FIELDS, _NUMBER) | {"date": _TEXT}
            return fields.get(name) or self._lacks(node, name, fields, self.value(node.parts[0]))
        known = (
            (owner.item or ANY)
            if fields is None
            else fields.get(name) or self._lacks(node, name, fields, owner)
        )
        return known._replace(origin=owner.origin and (*owner.origin, name))

    def _lacks(self, node: Node, name: str, fields: Mapping[str, Type], owner: Type) -> Type:
        hint = (suggestion(name, fields) or _listed(fields)) if fields else f": it is {owner}"
        self.faults.append(f"{node.parts[0].text} has no field {name!r}{hint}")
        return ANY

    def _and(self, node: Node) -> Type:
        for part in node.parts:
            self._test(part)
        return _FLAG

    _or = _not = _and

    def _choice(self, node: Node) -> Type:
        self._test(node.parts[0])
        return union([self.value(part) for part in node.parts[1:]])

    def _neg(self, node: Node) -> Type:
        return self._joined(node, [self.value(node.parts[0]), _NUMBER], "*")

    def _arithmetic(self, node: Node) -> Type:
        return self._joined(node, [self._side(part) for part in node.parts], node.value)

    def _joined(self, node: Node, sides: list[Type], sign: str) -> Type:
        if any(side.kinds is None for side in sides):
            return ANY
        results = {
            v.kind_of(result)
            for first in _SAMPLES.keys() & (sides[0].kinds or ())
            for second in _SAMPLES.keys() & (sides[1].kinds or ())
            if (result := v.calculate(_SAMPLES[first], sign, _SAMPLES[second])) is not None
        }
        if not results:
            self.faults.append(
                f"in {node.text}, {sign!r} cannot join {sides[0]} with {sides[1]}{_fix(*sides)}"
            )
        return Type(frozenset(results)) if results else ANY

    def _side(self, node: Node) -> Type:
        """A quoted time or duration is one too."""
        known = self.value(node)
        if node.kind != "constant" or not isinstance(node.value, str):
            return known
        also = {kind for kind, read in _READ_FROM_TEXT.items() if read(node.value) is not None}
        return Type(frozenset({v.TEXT, *also}))

    def _compare(self, node: Node) -> Type:
        (left, right), sign = node.parts, node.value
        first, second = self._side(left), self._side(right)
        if sign in ("in", "not in"):
            if not second.may_be(v.LIST):
                fits = second.may_be(v.TEXT, v.OBJECT) and first.may_be(v.TEXT)
                self.faults += [] if fits else [f"in {node.text}, {second} cannot hold {first}"]
            elif right.kind == "list":
                for item in right.parts:
                    self._alike(node, left, first, item, self._side(item), "==")
            elif second.kinds and second.kinds <= {v.LIST, v.NULL}:
                self._alike(node, right, second.item or ANY, left, first, "==")
        else:
            self._alike(node, left, first, right, second, sign)
        return _FLAG

    def _alike(
        self, node: Node, left: Node, first: Type, right: Node, second: Type, sign: str
    ) -> None:
        is_equality = sign in ("==", "!=")
        for known, other in ((first, right), (second, left)):
            is_text = other.kind == "constant" and isinstance(other.value, str)
            if is_equality and is_text and known.choices and other.value not in known.choices:
                hint = suggestion(other.value, known.choices) or _listed(known.choices)
                self.faults.append(f"in {node.text}, the value can never be {other.text}{hint}")
            if not is_equality and is_text and v.as_number(other.value) is not None:
                self.faults.append(f"in {node.text}, {other.text} is a text: remove the quotes")
                return
        if (
            first.kinds is None
            or second.kinds is None
            or (is_equality and {v.NULL} in (first.kinds, second.kinds))
        ):
            return
        shared = (first.kinds & second.kinds) - {v.NULL}
        # A text that is not written in the rule may well hold a time.
        is_timed = any(
            a.may_be(v.TIME, v.DURATION) and b.may_be(v.TEXT) and part.kind != "constant"
            for a, b, part in ((first, second, right), (second, first, left))
        )
        if not is_timed and not (shared if is_equality else shared - {v.FLAG, v.LIST, v.OBJECT}):
            self.faults.append(
                f"in {node.text}, {first} cannot be compared with {second}{_fix(first, second)}"
            )

    def _each(self, node: Node, is_counted: bool = False) -> Type:
        outer = dict(self._names)
        for clause in node.parts[1:]:
            item = self._item_of(clause.parts[0])
            pair = (
                [self._item_of(p) for p in clause.parts[0].parts]
                if clause.parts[0].value == "zip"
                else []
            )
            parts = (
                [item] if len(clause.value) == 1 else pair or [item.item or ANY] * len(clause.value)
            )
            if len(parts) != len(clause.value):
                self.faults.append(
                    f"an item of {clause.parts[0].text} does not have {len(clause.value)} parts"
                )
            self._names |= dict.fromkeys(clause.value, ANY) | dict(
                zip(clause.value, parts, strict=False)
            )
            for test in clause.parts[1:]:
                self._test(test)
        element = self._type(node.parts[0])
        if element.origin[1:] and not is_counted:
            element = self.value(node.parts[0])
        self._names = outer
        return of_kind(v.LIST, item=element)

    def _item_of(self, source: Node) -> Type:
        known = self.value(source)
        if not known.may_be(v.LIST, v.OBJECT):
            self.faults.append(f"{source.text} is {known}, and has no items")
        return (known.item or ANY) if known.may_be(v.LIST) and known.kinds else ANY

    def _call(self, node: Node) -> Type:
        name = node.value
        if name == "calls":
            return self._calls(node)
        if name in FOLDS:
            return self._fold(node)
        if name == "len" and [part.kind for part in node.parts] == ["each"]:
            self._each(node.parts[0], is_counted=True)
            return _NUMBER
        given = [
            self.value(part.parts[0] if part.kind == "keyword" else part) for part in node.parts
        ]
        if (function := FUNCTIONS.get(name)) is None:
            return self._fact(node)
        names = (*[""] * len(function.takes), *function.optional)
        self._arity(node, Signature(names, len(function.takes)))
        for part, known, kinds in zip(
            node.parts, given, [*function.takes, *[(v.TEXT,)] * len(given)], strict=False
        ):
            if not known.may_be(*kinds):
                hint = "; test each item with all(...)" if known.may_be(v.LIST) else ""
                self.faults.append(
                    f"{name}() takes {' or '.join(kinds)}, and {part.text} is {known}{hint}"
                )
        item = given[0].item if given and name in ("set", "sorted", "values") else None
        return of_kind(function.gives, fields=_GIVES.get(name), item=item)

    def _fact(self, node: Node) -> Type:
        if (signature := self.around.facts.get(node.value)) is None:
            hint = suggestion(node.value, [*self.around.facts, *BUILT_IN])
            fix = ": pass it in facts=, or name a read tool for it under facts"
            self.faults.append(f"there is no function or fact {node.value!r}{hint or fix}")
            return ANY
        self._arity(node, signature)
        return signature.gives

    def _arity(self, node: Node, signature: Signature) -> None:
        if (names := signature.names) is None:
            return
        count = len(node.positional)
        missing = [name for name in names[count : signature.required] if name not in node.keywords]
        if count > len(names) or missing or not node.keywords.keys() <= {*names[count:]}:
            takes = ", ".join(name or "a value" for name in names) or "nothing"
            self.misfits.append(f"{node.text} does not fit {node.value}(), which takes {takes}")

    def _fold(self, node: Node) -> Type:
        name, positional = node.value, node.positional
        is_extreme = name in ("min", "max")
        if (
            not positional
            or (len(positional) > 1 and not is_extreme)
            or node.keywords.keys() - {"default"}
            or (node.keywords and not is_extreme)
        ):
            self.misfits.append(
                f"{node.text} does not fit {name}(), which takes one list or generator"
            )
            return ANY
        items = (
            [self._item_of(positional[0])]
            if len(positional) == 1
            else list(map(self.value, positional))
        )
        if items[0].origin:
            self.faults.append(
                f"{node.text} is of whole calls: name a field, as in c.amount for c in ..."
            )
        if not is_extreme and not items[0].may_be(v.FLAG, *[v.NUMBER] * (name == "sum")):
            fix = _fix(items[0], _NUMBER) if name == "sum" else ""
            self.faults.append(f"the items of {node.text} are {items[0]}{fix}")
        items += map(self.value, node.keywords.values())
        return union(items) if is_extreme else _NUMBER if name == "sum" else _FLAG

    def _calls(self, node: Node) -> Type:
        try:
            use = self.uses[node] = self.uses.get(node) or use_in(node)
        except ValueError as error:
            self.misfits.append(str(error))
            return ANY
        if use.by is not None:
            around, self._names = self._names, {}  # it is worked out for each recorded call too
            self.value(use.by)
            self._names = around
        return of_kind(v.LIST, item=self.around.entry_of(use)._replace(origin=(node,)))


def _listed(names: Any) -> str:
    return f"; known: {', '.join(sorted(names))}" if names else ""


def _fix(*sides: Type) -> str:
    has_both = any(s.may_be(v.NUMBER) for s in sides) and any(s.may_be(v.TEXT) for s in sides)
    return ": remove the quotes from a number, or write number(...) around a text" * has_both


_SAMPLES: dict[str, Any] = {
    v.NUMBER: 1,
    v.LIST: [],
    v.TIME: v.as_time("2000-01-01"),
    v.DURATION: v.as_duration("1h"),
}
