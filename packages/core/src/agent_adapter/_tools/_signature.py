"""Sorting a function's parameters into those of the model and those of the host."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from inspect import Parameter
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from agent_adapter._context import ToolContext
from agent_adapter.schema._names import is_safe_name, suggestion

from ._callables import UNREADABLE, Source, parameters_of
from ._injected import Injected, injected
from ._scalars import Scalar, Scalars

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_CONTEXT_BY_NAME = r"""['"]?(Optional\[)?((aa|agent_adapter)\.)?ToolContext(\]| \| None)?['"]?"""


class Signature:
    """A function's parameters, sorted into those of the model and those of the host.

    Faults are gathered in `problems`, so that one error can report them all.
    """

    def __init__(
        self,
        source: Source,
        fixed: Collection[str],
        hide: Collection[str],
        rename: Mapping[str, str],
        context_param: str | None,
    ) -> None:
        self.problems: list[str] = []
        self.context_param = context_param
        self.injected: dict[str, Injected] = {}
        self.source, self.rename = source, rename
        every = parameters_of(source.func).values()
        self.is_readable = all(parameter is not UNREADABLE for parameter in every)
        self.takes_any = any(p.kind is p.VAR_KEYWORD for p in every)
        self.named = {p.name: p for p in every if p.kind not in _VARIADIC}
        self._check_options(fixed, hide)
        self.withheld = {*fixed, *hide, *source.bound_keywords}
        self.visible = self._find_visible()

    def _check_options(self, fixed: Collection[str], hide: Collection[str]) -> None:
        keywords = [] if self.takes_any else [*fixed]
        context = [self.context_param] if self.context_param and not self.takes_any else []
        named = {"fixed": keywords, "hide": hide, "rename": self.rename, "context_param": context}
        for option, names in named.items():
            for name in names:
                if name not in self.named:
                    hint = suggestion(name, self.named) or f"; it has {list(self.named)}"
                    self.problems.append(f"{option} names {name!r}, which is not a parameter{hint}")
        for name in hide:
            from pydantic.fields import FieldInfo

            default = self.named[name].default if name in self.named else None
            if name not in fixed and (default is Parameter.empty or isinstance(default, FieldInfo)):
                self.problems.append(
                    f"hidden parameter {name!r} has no plain default; give it a value with fixed="
                )

    def _find_visible(self) -> list[Parameter]:
        visible = []
        for position, (name, parameter) in enumerate(self.named.items()):
            if name in self.withheld or name == self.context_param:
                continue
            if position == 0 and name in ("self", "cls") and self.source.is_defined_in_class:
                self.problems.append(
                    "it is an unbound method; register it from an instance, as in "
                    f"registry.wrap(instance.{self.source.name})"
                )
            elif self._is_injected(parameter):
                continue
            elif not self._is_context(parameter.annotation):
                visible.append(parameter)
            elif self.context_param is None:
                self.context_param = name
            else:
                self.problems.append(f"parameter {name!r} is a second ToolContext; keep one")
        for name in self.rename.keys() & self.named.keys() - {p.name for p in visible}:
            self.problems.append(f"rename names {name!r}, which the model does not see")
        return visible

    def _is_injected(self, parameter: Parameter) -> bool:
        try:
            found = injected(self.source.resolve(parameter.annotation), parameter.default)
        except Exception:  # `SignatureModel` reports a type that cannot be resolved
            return False
        if found is not None and not found.keys:
            self.problems.append(
                f"only LangChain can inject parameter {parameter.name!r}; make the function a "
                "LangChain tool, and give that to import_langchain or govern"
            )
        if found is not None:
            self.injected[parameter.name] = found
        return found is not None

    def _is_context(self, annotation: Any) -> bool:
        try:
            return _is_context_type(self.source.resolve(annotation))
        except Exception:  # it may be imported for type checkers only
            return isinstance(annotation, str) and bool(re.fullmatch(_CONTEXT_BY_NAME, annotation))

    def scalars(self, tool: str, docs: Mapping[str, str]) -> Scalars | None:
        """The parameters that the model sees, if all are scalars under their own names."""
        if self.rename or not self.is_readable:
            return None
        found = {}
        for parameter in self.visible:
            name = parameter.name
            try:
                annotation = self.source.resolve(parameter.annotation)
            except Exception:  # `SignatureModel` reports it
                return None
            found[name] = Scalar(annotation, parameter.default, docs.get(name))
            if not (found[name].is_scalar and is_safe_name(name)):
                return None
        return Scalars(tool, found)


def _is_context_type(annotation: Any) -> bool:
    origin, members = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _is_context_type(members[0])
    if origin in (Union, UnionType):
        return all(member is NoneType or _is_context_type(member) for member in members)
    return annotation is ToolContext
