"""Turning a function's parameters into an argument model."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Collection, Mapping
from inspect import Parameter
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, Field, create_model
from pydantic.fields import FieldInfo

from agent_adapter._context import ToolContext
from agent_adapter.schema._names import suggestion

from ._callables import UNREADABLE, Source, parameters_of
from ._fields import Arguments, field_name, python_names, visible_name
from ._injected import Injected, injected
from ._plain import is_plain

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
        self.llm_to_python: dict[str, str] = {}
        self.injected: dict[str, Injected] = {}
        self._source, self._rename = source, rename
        every = parameters_of(source.func).values()
        self._readable = all(parameter is not UNREADABLE for parameter in every)
        self._takes_any = any(p.kind is p.VAR_KEYWORD for p in every)
        self._named = {p.name: p for p in every if p.kind not in _VARIADIC}
        self._check_options(fixed, hide)
        self._withheld = {*fixed, *hide, *source.bound_keywords}
        self._visible = self._find_visible()

    def _check_options(self, fixed: Collection[str], hide: Collection[str]) -> None:
        keywords = [] if self._takes_any else [*fixed]
        context = [self.context_param] if self.context_param and not self._takes_any else []
        named = {"fixed": keywords, "hide": hide, "rename": self._rename, "context_param": context}
        for option, names in named.items():
            for name in names:
                if name not in self._named:
                    hint = suggestion(name, self._named) or f"; it has {list(self._named)}"
                    self.problems.append(f"{option} names {name!r}, which is not a parameter{hint}")
        for name in hide:
            default = self._named[name].default if name in self._named else None
            if name not in fixed and (default is Parameter.empty or isinstance(default, FieldInfo)):
                self.problems.append(
                    f"hidden parameter {name!r} has no plain default; give it a value with fixed="
                )

    def _find_visible(self) -> list[Parameter]:
        visible = []
        for position, (name, parameter) in enumerate(self._named.items()):
            if name in self._withheld or name == self.context_param:
                continue
            if position == 0 and name in ("self", "cls") and self._source.is_defined_in_class:
                self.problems.append(
                    "it is an unbound method; register it from an instance, as in "
                    f"registry.wrap(instance.{self._source.name})"
                )
            elif self._is_injected(parameter):
                continue
            elif not self._is_context(parameter.annotation):
                visible.append(parameter)
            elif self.context_param is None:
                self.context_param = name
            else:
                self.problems.append(f"parameter {name!r} is a second ToolContext; keep one")
        for name in self._rename.keys() & self._named.keys() - {p.name for p in visible}:
            self.problems.append(f"rename names {name!r}, which the model does not see")
        return visible

    def _is_injected(self, parameter: Parameter) -> bool:
        try:
            found = injected(self._source.resolve(parameter.annotation), parameter.default)
        except Exception:  # `build_model` reports a type that cannot be resolved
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
            return _is_context_type(self._source.resolve(annotation))
        except Exception:  # it may be imported for type checkers only
            return isinstance(annotation, str) and bool(re.fullmatch(_CONTEXT_BY_NAME, annotation))

    def build_model(self, tool: str, docs: Mapping[str, str]) -> type[BaseModel]:
        """A model with a field for each parameter that the model sees."""
        if not self._readable:
            self.problems.append("its signature cannot be read; describe it with args_model=")
        fields: dict[str, Any] = {}
        parameters: dict[str, Parameter] = {}
        for parameter in self._visible:
            name = field_name(parameter.name, {*self._named, *fields})
            try:
                fields[name] = self._field(parameter, name, docs.get(parameter.name))
                parameters[name] = parameter
            except Exception as error:
                self.problems.append(
                    f"parameter {parameter.name!r}: cannot resolve its type "
                    f"{parameter.annotation!r} ({error}); define or import it at module level"
                )
        try:
            model = self._create(tool, fields)
        except Exception as error:
            self.problems += self._blame(fields, parameters) or [_first_sentence(error)]
            return Arguments
        self._map_names(model, {name: parameter.name for name, parameter in parameters.items()})
        return model

    def _field(self, parameter: Parameter, name: str, doc: str | None) -> Any:
        given = parameter.annotation
        annotation = Any if given is Parameter.empty else self._source.resolve(given)
        if sys.version_info < (3, 12) and type(annotation) is not type:
            from ._typed_dicts import backport_typed_dicts

            annotation = backport_typed_dicts(annotation, self._source.local_names)
        notes: list[Any] = []
        if get_origin(annotation) is Annotated:
            annotation, *notes = get_args(annotation)
        for note in notes:
            doc = note if isinstance(note, str) else getattr(note, "documentation", doc)
        default = parameter.default
        if isinstance(default, FieldInfo):
            notes.append(default)
        # Later metadata wins, so the user's own Field overrides these two but not a rename.
        if doc:
            notes.insert(0, Field(description=doc))
        if name != parameter.name:
            notes.insert(0, Field(alias=parameter.name))
        if parameter.name in self._rename:
            notes.append(Field(alias=self._rename[parameter.name]))
        annotation = Annotated[annotation, *notes] if notes else annotation
        if default is Parameter.empty or isinstance(default, FieldInfo):
            return annotation
        return annotation, default

    def _create(self, tool: str, fields: dict[str, Any]) -> type[BaseModel]:
        model: type[BaseModel] = create_model(f"{tool}_arguments", __base__=Arguments, **fields)
        if not model.__pydantic_complete__:
            model.model_rebuild(_types_namespace=self._source.local_names)
        if not is_plain(model):
            from ._model_schema import model_schema

            model_schema(model)
        return model

    def _blame(self, fields: dict[str, Any], parameters: dict[str, Parameter]) -> list[str]:
        problems = []
        for name, field in fields.items():
            try:
                self._create("one", {name: field})
            except Exception as error:
                parameter = parameters[name]
                problems.append(
                    f"parameter {parameter.name!r}: a model cannot supply "
                    f"{inspect.formatannotation(parameter.annotation)} ({_first_sentence(error)}); "
                    "use a JSON type, or supply it with fixed="
                )
        return problems

    def _map_names(self, model: type[BaseModel], keywords: Mapping[str, str]) -> None:
        seen = set()
        for name, field in model.model_fields.items():
            visible = visible_name(name, field)
            if visible in seen:
                self.problems.append(f"two parameters would be called {visible!r}; rename one")
            seen.add(visible)
            if not visible == name == keywords[name]:
                self.llm_to_python[visible] = keywords[name]
        if lost := keywords.keys() - model.model_fields.keys():
            self.problems.append(f"parameters {sorted(lost)} cannot be fields; change their types")

    def adopt_model(self, model: type[BaseModel]) -> None:
        """Check that the user's own model and the function fit each other."""
        self.llm_to_python = {visible: python for python, visible in self._rename.items()}
        keywords = python_names(model, self.llm_to_python)
        for keyword in keywords.values():
            if keyword in self._withheld or keyword == self.context_param:
                self.problems.append(f"args_model has {keyword!r}, which the host supplies")
            elif keyword not in self._named and not self._takes_any:
                self.problems.append(f"args_model has {keyword!r}, which is not a parameter")
        for parameter in self._visible:
            if parameter.default is Parameter.empty and parameter.name not in keywords.values():
                self.problems.append(
                    f"parameter {parameter.name!r} gets no value; the function is called with "
                    "the fields of args_model as keywords"
                )


def _is_context_type(annotation: Any) -> bool:
    origin, members = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _is_context_type(members[0])
    if origin in (Union, UnionType):
        return all(member is NoneType or _is_context_type(member) for member in members)
    return annotation is ToolContext


def _first_sentence(error: Exception) -> str:
    return str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
