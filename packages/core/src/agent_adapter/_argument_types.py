"""Refusing an argument of the wrong type with an error that names it."""

from __future__ import annotations

import builtins
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cache, wraps
from numbers import Number
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin

from agent_adapter.errors._base import AdapterError, ConfigError

C = TypeVar("C", bound=Callable[..., Any])
_Rule = tuple[str, Callable[[Any], bool]]

_PLAIN = (NoneType, bool, int, float, str, bytes, list, tuple, set, frozenset, dict)
_SCALARS: dict[type, tuple[str, type | tuple[type, ...]]] = {
    NoneType: ("None", NoneType),
    bool: ("True or False", int),
    int: ("a whole number", Number),
    float: ("a number", Number),
    str: ("a string", (str, os.PathLike)),
    bytes: ("bytes", (bytes, bytearray)),
}


def checks_types(target: C) -> C:
    """Make a function or a class refuse an argument that its annotation rules out.

    Only the outer type is checked, and an object from another library may stand in for a class.
    A name that is imported for type checkers alone accepts anything.

    Args:
        target: A function, a method, or a class whose `__init__` is to be checked.
    """
    if isinstance(target, type):
        init = _checking(target.__init__, target.__name__, target.__mro__)  # type: ignore[misc]
        target.__init__ = init  # type: ignore[misc]
        return target
    return _checking(target, target.__qualname__, [target])  # type: ignore[return-value]


def checks_types_except(*own: str) -> Callable[[C], C]:
    """`checks_types` for a function that has better errors of its own for some arguments.

    Args:
        *own: The parameters that the function checks itself.
    """

    def decorate(target: C) -> C:
        return cast(C, _checking(target, target.__qualname__, [target], own))

    return decorate


def _checking(
    function: Callable[..., Any], name: str, homes: Iterable[Any], own: tuple[str, ...] = ()
) -> Callable[..., Any]:
    @cache
    def prepared() -> tuple[list[str], dict[str, list[_Rule]]]:
        # A dataclass's fields may come from the modules of its bases.
        names = _Names(vars(builtins))
        for home in reversed([*homes]):
            names.update(getattr(sys.modules.get(home.__module__), "__dict__", ()))
        every = inspect.signature(function).parameters.values()
        by_place = [p.name for p in every if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        named = (p for p in every if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
        checked = (p for p in named if p.name not in own)
        return by_place, {p.name: _rules(_resolved(p.annotation, names)) for p in checked}

    def check(args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        by_place, rules = prepared()
        for key, value in (*zip(by_place, args, strict=False), *keywords.items()):
            if (allowed := rules.get(key)) and not any(holds(value) for _, holds in allowed):
                wanted = " or ".join(dict.fromkeys(words for words, _ in allowed))
                raise ConfigError(f"{name}: {key} must be {wanted}, got {_described(value)}")

    @wraps(function)
    async def awaiting(*args: Any, **keywords: Any) -> Any:
        check(args, keywords)
        return await function(*args, **keywords)

    @wraps(function)
    def calling(*args: Any, **keywords: Any) -> Any:
        check(args, keywords)
        return function(*args, **keywords)

    @wraps(function)
    def making(*args: Any, **keywords: Any) -> None:
        # A class's own checks come first, since their errors can name the fix too.
        try:
            function(*args, **keywords)
        except Exception as error:
            if not isinstance(error, AdapterError):
                check(args, keywords)
            raise
        check(args, keywords)

    if function.__name__ == "__init__":
        return making
    return awaiting if inspect.iscoroutinefunction(function) else calling


class _Names(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        return Any


def _resolved(annotation: Any, names: _Names) -> Any:
    try:
        return eval(annotation, {}, names) if isinstance(annotation, str) else annotation
    except (TypeError, AttributeError):  # it subscripts a name that only type checkers have
        return Any


def _rules(annotation: Any) -> list[_Rule]:
    """One for each type that is allowed; none if anything is."""
    origin, members = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Annotated:
        return _rules(members[0])
    if origin is Literal or origin in (Union, UnionType):
        each = [_rules(type(member) if origin is Literal else member) for member in members]
        return [rule for rules in each for rule in rules] if all(each) else []
    if not isinstance(origin, type) or origin in (Any, object, inspect.Parameter.empty):
        return []
    if origin in _SCALARS:
        words, classes = _SCALARS[origin]
        return [(words, lambda value: isinstance(value, classes))]
    if origin.__module__ in ("builtins", "collections.abc", "os"):
        return [_shape(origin)]
    return [(_one(origin), lambda value: _may_be(origin, value))]


def _shape(kind: type) -> _Rule:
    if kind.__name__ == "Callable":
        return "a function", callable
    if issubclass(kind, Mapping):
        return "a mapping", lambda value: isinstance(value, Mapping)
    if issubclass(kind, Iterable):
        return "a list", lambda value: isinstance(value, Iterable)
    words = {type: "a class", os.PathLike: "a path"}.get(kind, _one(kind))
    return words, lambda value: isinstance(value, kind)


def _may_be(kind: type, value: Any) -> bool:
    if getattr(kind, "_is_protocol", False):
        return type(value) not in _PLAIN
    if issubclass(kind, dict):  # a TypedDict
        return isinstance(value, Mapping)
    home = type(value).__module__.partition(".")[0]
    return isinstance(value, kind) or home not in ("builtins", "agent_adapter")


def _one(kind: type) -> str:
    return f"{'an' if kind.__name__[0] in 'AEIO' else 'a'} {kind.__name__}"


def _described(value: Any) -> str:
    if isinstance(value, type):
        return f"the class {value.__name__}: write {value.__name__}(...)"
    return "None" if value is None else type(value).__name__
