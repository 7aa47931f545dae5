"""Making `typing.TypedDict` work on Python 3.11, where pydantic wants its backport."""

from __future__ import annotations

import operator
import typing
from functools import reduce
from types import GenericAlias, UnionType
from typing import Any, NotRequired, Required, get_args, get_origin

# A dependency of pydantic's.
import typing_extensions


def backport_typed_dicts(annotation: Any, local_names: dict[str, Any]) -> Any:
    """`annotation` with each standard TypedDict in it replaced by an equal backported one."""
    twins: dict[Any, Any] = {}

    def convert(hint: Any) -> Any:
        if typing.is_typeddict(get_origin(hint) or hint):
            return twins[hint] if hint in twins else twin_of(hint)
        members = getattr(hint, "__args__", ()) if get_origin(hint) else ()
        converted = tuple(map(convert, members))
        if all(map(operator.is_, converted, members)):
            return hint
        if isinstance(hint, UnionType):
            return reduce(operator.or_, converted)
        if isinstance(hint, GenericAlias):
            return GenericAlias(get_origin(hint), converted)
        return hint.copy_with(converted)

    def twin_of(hint: Any) -> Any:
        cls = get_origin(hint) or hint
        make: Any = typing_extensions.TypedDict
        # Made empty and filled afterwards, so that a field can refer to it.
        twins[hint] = twin = make(cls.__name__, {})
        twin.__doc__, twin.__module__ = cls.__doc__, cls.__module__
        if hasattr(cls, "__pydantic_config__"):
            twin.__pydantic_config__ = cls.__pydantic_config__
        type_arguments = dict(zip(getattr(cls, "__parameters__", ()), get_args(hint), strict=False))
        names = {**local_names, cls.__name__: cls}
        required = set()
        for key, field in typing.get_type_hints(cls, localns=names, include_extras=True).items():
            # With postponed annotations, `__required_keys__` misses the qualifiers.
            qualifier = _qualifier(field)
            if qualifier is Required or (qualifier is None and key in cls.__required_keys__):
                required.add(key)
            twin.__annotations__[key] = convert(_substitute(field, type_arguments))
        twin.__required_keys__ = frozenset(required)
        twin.__optional_keys__ = frozenset(twin.__annotations__) - required
        return twin

    return convert(annotation)


def _qualifier(field: Any) -> Any:
    while get_origin(field) is typing.Annotated:
        field = get_args(field)[0]
    return get_origin(field) if get_origin(field) in (Required, NotRequired) else None


def _substitute(field: Any, type_arguments: dict[Any, Any]) -> Any:
    if isinstance(field, typing.TypeVar):
        return type_arguments.get(field, field)
    variables = getattr(field, "__parameters__", ()) if get_origin(field) else ()
    return field[tuple(type_arguments.get(v, v) for v in variables)] if variables else field
