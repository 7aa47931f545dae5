"""The full treatment of a call's arguments: decode, limit, repair and validate."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from itertools import filterfalse, islice
from typing import Any, Protocol

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from agent_adapter.errors import ToolArgsInvalid
from agent_adapter.schema._check import Check
from agent_adapter.schema._constraints import compile_pattern
from agent_adapter.schema._faults import MAX_LISTED, Fault, describe, unknown_key
from agent_adapter.schema._repair import Repair
from agent_adapter.schema._rules import Rules
from agent_adapter.schema._shortcut import Shortcut
from agent_adapter.schema._walk import allows_extra_keys, bounded_copy, facets

from ._arguments import BoundArguments, NotJson
from ._decode import decode_arguments
from ._json import JsonCopier, OverLimit, too_many_bytes


class Bindable(Protocol):
    """What a binder reads of a `ToolSpec`."""

    @property
    def name(self) -> str: ...
    @property
    def func(self) -> Callable[..., Any]: ...
    @property
    def args_model(self) -> type[BaseModel]: ...
    @property
    def parameters(self) -> dict[str, Any]: ...
    @property
    def fixed(self) -> Mapping[str, Any]: ...
    @property
    def llm_to_python(self) -> Mapping[str, str]: ...
    @property
    def context_param(self) -> str | None: ...
    @property
    def max_argument_bytes(self) -> int: ...
    @property
    def max_argument_depth(self) -> int: ...


class Refused(Exception):
    """The arguments have these faults."""

    def __init__(self, faults: list[Fault]) -> None:
        self.faults = faults


class Binder(ABC):
    """The steps that tools from functions and tools from schemas share."""

    def __init__(self, spec: Bindable) -> None:
        self._spec = spec
        self._rules = Rules(bounded_copy(spec.parameters))
        self._shortcut = Shortcut(self._rules)
        # An open schema must not let a model set what the host supplies.
        self._reserved = {*spec.fixed, spec.context_param}

    def bind(self, arguments: Mapping[str, Any] | str | None) -> BoundArguments:
        """The bound arguments, or `ToolArgsInvalid`."""
        try:
            return self._bind(*self._read(arguments))
        except Refused as refused:
            faults = refused.faults
        except OverLimit as error:
            faults = [Fault((), f"{error} (the tool's {error.setting})")]
        except NotJson as error:
            faults = [Fault((), str(error))]
        except RecursionError:
            faults = [Fault((), "the arguments are nested too deeply to check")]
        # Raised out here so that it chains to no exception that holds a value.
        raise ToolArgsInvalid(tool=self._spec.name, errors=describe(faults))

    @abstractmethod
    def _bind(self, data: dict[str, Any], instances: set[str]) -> BoundArguments:
        """Bind JSON data; `instances` names the arguments that held model instances."""

    def _copier(self) -> JsonCopier:
        return JsonCopier(self._spec.max_argument_bytes, self._spec.max_argument_depth)

    def _read(self, arguments: Any) -> tuple[dict[str, Any], set[str]]:
        if isinstance(arguments, str):
            return self._decode(arguments), set()
        arguments = {} if arguments is None else arguments
        if not isinstance(arguments, Mapping) or not all(isinstance(k, str) for k in arguments):
            raise NotJson("the arguments must be a JSON object of names and values")
        copier, data, instances, faults = self._copier(), {}, set(), {}
        for key, value in arguments.items():
            name, before = copier.copy(key), copier.instances
            try:
                data[name] = copier.copy(value, 2)
            except NotJson as error:
                faults[name] = Fault((name,), str(error))
            if copier.instances > before:
                instances.add(name)
        if faults:
            raise Refused([*faults.values(), *self._faults_beside(data, set(faults))])
        return data, instances

    def _faults_beside(self, data: dict[str, Any], unreadable: set[str]) -> list[Fault]:
        try:
            self._bind(data, set())
        except Refused as refused:
            return [f for f in refused.faults if f.path and f.path[0] not in unreadable]
        return []

    def _decode(self, text: str) -> dict[str, Any]:
        spec = self._spec
        try:
            return decode_arguments(
                text, max_bytes=spec.max_argument_bytes, max_depth=spec.max_argument_depth
            )
        except OverLimit:
            raise
        except ValueError as error:
            raise NotJson(str(error)) from None

    def _repair(
        self, data: dict[str, Any], *, is_thorough: bool = False
    ) -> tuple[dict[str, Any], bytes, list[Fault]]:
        """The repaired data, its JSON text, and what the schema still finds wrong with it."""
        root, faults = self._rules.root, []
        if not self._shortcut.passes(root, data):
            check = Check(self._rules, self._shortcut, is_thorough=is_thorough)
            repaired = Repair(check, coerce=True).apply(root, data)
            if repaired is not data:
                data = self._copier().copy(repaired)  # decoded text is subject to the limits too
            faults = check.faults(root, data)
        text = to_json(data)
        if len(text) > self._spec.max_argument_bytes:
            raise too_many_bytes(self._spec.max_argument_bytes)
        return data, text, faults


class SchemaBinder(Binder):
    """Binds the arguments of a tool that a JSON Schema describes."""

    def __init__(self, spec: Bindable) -> None:
        super().__init__(spec)
        parts = facets(self._rules.root, self._rules.root)
        self._known = dict.fromkeys(
            name
            for part in parts
            for keyword in ("properties", "required")
            for name in part.get(keyword, ())
        )
        self._patterns = [source for part in parts for source in part.get("patternProperties", ())]
        self._open = not any("properties" in part for part in parts) or any(
            allows_extra_keys({**part, "patternProperties": None}) for part in parts
        )

    def _bind(self, data: dict[str, Any], instances: set[str]) -> BoundArguments:
        data, text, faults = self._repair(data)
        unknown = list(islice(filterfalse(self._takes, data), MAX_LISTED + 1))
        if faults or unknown:
            others = [f for f in faults if not (f.path and f.path[0] in unknown)]
            raise Refused([*(unknown_key(key, self._known) for key in unknown), *others])
        renew = partial(self._keywords, text)
        return BoundArguments(data, renew(), renew)

    def _takes(self, key: str) -> bool:
        if self._spec.llm_to_python.get(key, key) in self._reserved:
            return False
        if key in self._known:
            return True
        if key in self._spec.llm_to_python.values():
            return False
        patterns = map(compile_pattern, self._patterns)
        return self._open or any(pattern is None or pattern.search(key) for pattern in patterns)

    def _keywords(self, text: bytes) -> dict[str, Any]:
        names = self._spec.llm_to_python
        return {names.get(key, key): value for key, value in from_json(text).items()}
