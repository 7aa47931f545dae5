"""Binding the arguments of a tool that a pydantic model describes.

The function always gets what validation makes of `BoundArguments.json`, so a call that is stored
and resumed cannot differ from one that runs at once. That JSON shows the validated values where
they validate to themselves, and otherwise what was given.
"""

from __future__ import annotations

import logging
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import to_json

from agent_adapter.errors import ToolError
from agent_adapter.schema._check import Check
from agent_adapter.schema._faults import MAX_LISTED, Fault, unknown_key

from ._arguments import BoundArguments, NotJson
from ._binding import Bindable, Binder, Refused
from ._callables import parameters_of
from ._failing_fast import failing_fast
from ._fields import Arguments, has_static_default, python_names, visible_name
from ._json import JsonCopier, OverLimit
from ._plain_models import plain_types
from ._reflect import equivalent, reflect
from ._validation_faults import validation_faults

_log = logging.getLogger("agent_adapter.tools")
_SMALL_BYTES = 2048  # up to here, every fault is reported
_CHANGED_AGAIN = "Input changes each time it is validated; pass its fields as a dict instead"


class _Validated(NamedTuple):
    data: dict[str, Any]
    text: bytes
    model: BaseModel


class ModelBinder(Binder):
    """Validates with the tool's `args_model`."""

    def __init__(self, spec: Bindable) -> None:
        super().__init__(spec)
        fields = spec.args_model.model_fields
        self._field_names = {visible_name(name, field): name for name, field in fields.items()}
        self._python_names = python_names(spec.args_model, spec.llm_to_python)
        self._reserved |= {*fields, *self._python_names.values(), *parameters_of(spec.func)}
        self._properties = {k for n in self._rules.nodes.values() for k in n.get("properties", ())}
        self._defaults: dict[str, Any] = {}
        self._plain_defaults: dict[str, Any] = {}
        for visible, name in self._field_names.items():
            if has_static_default(fields[name]):
                self._note_default(visible, fields[name])

    def _note_default(self, name: str, field: FieldInfo) -> None:
        copier = JsonCopier()
        try:
            default = copier.copy(field.default)
        except ValueError:
            return
        schema = self._rules.root.get("properties", {}).get(name)
        if copier.secrets or schema is None:
            return
        self._defaults[name] = default
        if (
            self._spec.args_model.__base__ is Arguments
            and type(field.default) in (plain_types(field) or ())
            and not Check(self._rules).faults(schema, default)
        ):
            self._plain_defaults[name] = default

    def _bind(self, data: dict[str, Any], instances: set[str]) -> BoundArguments:
        current = self._validate(self._plain_defaults | data)
        shown = self._reflect(current)
        changes = {k: v for k, v in shown.items() if not _same_json(v, current.data[k])}
        for name, default in self._defaults.items():
            if name not in shown:
                changes[name] = JsonCopier().copy(default)
        if changes:
            current, shown = self._settle(current, shown, changes, instances)
        ordered = {name: shown[name] for name in self._field_names if name in shown} | shown
        renew = partial(self._renew, current.text)
        return BoundArguments(ordered, self._keywords(current.model, self._python_names), renew)

    def _settle(
        self,
        current: _Validated,
        shown: dict[str, Any],
        changes: dict[str, Any],
        instances: set[str],
    ) -> tuple[_Validated, dict[str, Any]]:
        """Make each change to the JSON that leaves the function's values as they are."""
        settled = shown | {name: current.data[name] for name in changes if name in shown}
        if (whole := self._attempt(current, settled, changes)) is not None:
            return whole, settled | changes
        for name, value in changes.items():
            single = self._attempt(current, settled, {name: value}) if len(changes) > 1 else None
            if single is not None:
                current, settled[name] = single, value
            elif name in instances:
                raise Refused([Fault((name,), _CHANGED_AGAIN)])
        return current, settled

    def _attempt(
        self, current: _Validated, settled: dict[str, Any], changes: dict[str, Any]
    ) -> _Validated | None:
        try:
            attempt = self._validate(settled | changes)
            shown = self._reflect(attempt)
        except (Refused, NotJson, OverLimit):
            return None
        stays = all(_same_json(shown.get(name), value) for name, value in changes.items())
        return attempt if stays and equivalent(attempt.model, current.model) else None

    def _validate(self, data: dict[str, Any]) -> _Validated:
        repaired, text, schema_faults = self._repair(data)
        if len(schema_faults) <= MAX_LISTED // 2:
            return self._judge(repaired, text, schema_faults)
        # The check may have stopped early. That is enough only if pydantic agrees with it.
        try:
            self._judge(repaired, text, schema_faults)
        except Refused as refused:
            if {fault.path for fault in refused.faults} & {fault.path for fault in schema_faults}:
                raise
        return self._judge(*self._repair(data, is_thorough=True))

    def _judge(self, data: dict[str, Any], text: bytes, schema_faults: list[Fault]) -> _Validated:
        # pydantic has the last word, except that it ignores unknown keys and takes `true` for 1.
        faults = [fault for fault in schema_faults if fault.kind in ("unknown", "boolean")]
        names = self._rules.root.get("properties", {})
        faults += [unknown_key(k, names) for k in data if k in self._reserved and k not in names]
        is_large = len(text) > _SMALL_BYTES
        if faults and is_large:
            raise Refused(faults)
        args_model = self._spec.args_model
        try:
            model = (failing_fast(args_model) if is_large else args_model.model_validate_json)(text)
            if schema_faults and any(hasattr(value, "__next__") for value in vars(model).values()):
                faults += schema_faults  # an Iterable's items would fail only inside the function
            if not faults:
                return _Validated(data, text, model)
        except ValidationError as error:
            covered = {fault.path for fault in faults}
            found = validation_faults(error, data, self._properties, schema_faults)
            faults += [fault for fault in found if fault.path not in covered]
            _log.debug("tool %r refused its arguments", self._spec.name, exc_info=True)
        except ToolError as error:
            faults.append(Fault((), str(error)))
        except Exception as error:
            faults.append(Fault((), f"a validator of the tool raised {type(error).__name__}"))
            _log.debug("a validator of tool %r failed", self._spec.name, exc_info=True)
        raise Refused(faults)

    def _reflect(self, validated: _Validated) -> dict[str, Any]:
        shown, values = {}, vars(validated.model)
        for name, given in validated.data.items():
            try:
                known = name in self._field_names
                shown[name] = reflect(given, values[self._field_names[name]]) if known else given
            except NotJson as error:
                raise Refused([Fault((name,), str(error))]) from None
        return shown

    def _keywords(self, model: BaseModel, fields: Iterable[str]) -> dict[str, Any]:
        values, names = vars(model), self._python_names
        return {names[f]: values[f] for f in fields if f in names} | (model.model_extra or {})

    def _renew(self, text: bytes) -> dict[str, Any]:
        # Only what was given: an id from a default factory must stay the same across retries.
        model = self._spec.args_model.model_validate_json(text)
        return self._keywords(model, model.model_fields_set)


def _same_json(first: Any, second: Any) -> bool:
    # As text, because in Python 1 equals True.
    return first is second or to_json(first) == to_json(second)
