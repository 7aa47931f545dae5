"""The pydantic model for a function's parameters."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Mapping
from inspect import Parameter
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, Field
from pydantic.fields import FieldInfo

from agent_adapter.schema._names import is_safe_name

from ._fields import Arguments, arguments_model, field_name, python_names, visible_name
from ._plain_models import is_plain
from ._signature import Signature


class SignatureModel:
    """Makes the model, or checks the user's own. Faults are gathered in `problems`."""

    def __init__(self, signature: Signature) -> None:
        self.problems: list[str] = []
        self.llm_to_python: dict[str, str] = {}
        self._signature, self._source, self._rename = signature, signature.source, signature.rename

    def build(self, tool: str, docs: Mapping[str, str]) -> type[BaseModel]:
        """A model with a field for each parameter that the model sees."""
        if not self._signature.is_readable:
            self.problems.append("its signature cannot be read; describe it with args_model=")
        fields: dict[str, Any] = {}
        parameters: dict[str, Parameter] = {}
        for parameter in self._signature.visible:
            name = field_name(parameter.name, {*self._signature.named, *fields})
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
        model = arguments_model(tool, fields)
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
            if visible != keywords[name]:
                self.llm_to_python[visible] = keywords[name]
        if lost := keywords.keys() - model.model_fields.keys():
            self.problems.append(f"parameters {sorted(lost)} cannot be fields; change their types")

    def adopt(self, model: type[BaseModel]) -> None:
        """Check that the user's own model and the function fit each other."""
        if faults := _model_problems(model):
            self.problems += faults
            return
        self.llm_to_python = {visible: python for python, visible in self._rename.items()}
        keywords = python_names(model, self.llm_to_python)
        for keyword in keywords.values():
            if keyword in self._signature.withheld or keyword == self._signature.context_param:
                self.problems.append(f"args_model has {keyword!r}, which the host supplies")
            elif keyword not in self._signature.named and not self._signature.takes_any:
                self.problems.append(f"args_model has {keyword!r}, which is not a parameter")
        for parameter in self._signature.visible:
            if parameter.default is Parameter.empty and parameter.name not in keywords.values():
                self.problems.append(
                    f"parameter {parameter.name!r} gets no value; the function is called with "
                    "the fields of args_model as keywords"
                )


def is_trivially_portable(model: type[BaseModel]) -> bool:
    """Whether it has only scalars under their own names, and so needs no check of its schema."""
    return is_plain(model) and all(
        is_safe_name(visible_name(name, field)) for name, field in model.model_fields.items()
    )


def _model_problems(model: Any) -> list[str]:
    is_model = isinstance(model, type) and issubclass(model, BaseModel)
    if not is_model or model.__pydantic_root_model__:
        return ["args_model must be a pydantic model class with named fields"]
    from ._model_schema import model_schema

    try:
        model_schema(model)
    except Exception as error:
        return [f"args_model has no JSON Schema: {str(error).splitlines()[0]}"]
    return []


def _first_sentence(error: Exception) -> str:
    return str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
