"""What conditions ask the host: its own functions, or read tools that the file names."""

from __future__ import annotations

import asyncio
import inspect
import logging
import typing
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import is_dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from functools import cache, partial
from typing import Any

from pydantic import BaseModel

from agent_adapter import Executor, Registry, ToolContext, ToolSpec
from agent_adapter.authoring import log_failure, suggestion, to_jsonable
from agent_adapter.errors import ToolArgsInvalid, ToolError
from agent_adapter.runtime import call_off_loop

from ._errors import Fault
from ._language.checking import Signature
from ._language.functions import BUILT_IN
from ._language.types import Type, of_annotation, of_schema
from ._language.values import Undecided

Fact = Callable[..., Any]
"""Takes what a condition passes it, and the `ToolContext` if it has a parameter named `ctx`."""

_log = logging.getLogger("agent_adapter.policy")
_MAX_DEPTH = 64


class Facts:
    def __init__(self, given: Mapping[str, Fact], named: Mapping[str, str], timeout_s: float):
        self._given, self._timeout_s = dict(given), timeout_s
        # A function from the host stands in for the file's tool, as in a test.
        self.named = {name: tool for name, tool in named.items() if name not in given}
        self.tools: dict[str, ToolSpec] = {}
        self._with_context = {
            n for n, fact in given.items() if callable(fact) and "ctx" in _parameters(fact)
        }

    def standing_in(self, given: Mapping[str, Fact]) -> Facts:
        """These facts, with `given` in place of those of the same names."""
        facts = Facts({**self._given, **given}, self.named, self._timeout_s)
        facts.tools = self.tools
        return facts

    def faults(self) -> Iterator[Fault]:
        for name in (*self._given, *self.named):
            place = ("facts", name) if name in self.named else ()
            if name in BUILT_IN or not name.isidentifier():
                yield Fault(place, f"a fact cannot be called {name!r}: choose another name")
            elif name in self._given and not callable(self._given[name]):
                yield Fault(place, f"facts[{name!r}] must be a function, sync or async")

    def tool_faults(self, tools: Mapping[str, ToolSpec]) -> Iterator[Fault]:
        for name, tool in self.named.items():
            if (spec := tools.get(tool)) is None:
                yield Fault(("facts", name), f"there is no tool {tool!r}{suggestion(tool, tools)}")
            elif spec.effects != "read" or spec.confirm is not False:
                why = 'must declare effects="read", and need no approval, to be a fact'
                yield Fault(("facts", name), f"tool {tool!r} {why}")

    def signatures(self, tools: Mapping[str, ToolSpec]) -> dict[str, Signature]:
        found = {name: _signature_of(fact) for name, fact in self._given.items() if callable(fact)}
        for name, tool in self.named.items():
            found[name] = _tool_signature(tools[tool]) if tool in tools else Signature()
        return found

    async def read(
        self, name: str, arguments: Sequence[Any], keywords: Mapping[str, Any], ctx: ToolContext
    ) -> Any:
        """The fact's value as a condition's data, or the `Undecided` that its failure is."""
        try:
            async with asyncio.timeout(self._timeout_s):
                if name in self.named:
                    return plain(await self._from_tool(name, arguments, keywords, ctx))
                more = {"ctx": ctx} if name in self._with_context else {}
                return plain(
                    await call_off_loop(partial(self._given[name], *arguments, **keywords, **more))
                )
        except Exception as error:
            cause = error.__cause__ if isinstance(error.__cause__, LookupError) else error
            if is_absent := isinstance(cause, LookupError | ToolError | ToolArgsInvalid):
                doubt = Undecided(f"the fact {name}() has no answer for these values")
            else:
                log_failure(_log, f"the fact {name}()", error)
                doubt = Undecided(f"the fact {name}() failed with {type(error).__name__}")
            doubt.is_passing = not is_absent
            return doubt

    async def _from_tool(
        self, name: str, arguments: Sequence[Any], keywords: Mapping[str, Any], ctx: ToolContext
    ) -> Any:
        # The calling executor's own tool, since one policy can serve several registries.
        tool, call = self.named[name], ctx.scope and ctx.scope.tool_call
        own = call.setup.registry if call else ()
        spec = own.get(tool) if tool in own else self.tools[tool]  # type: ignore[union-attr]
        if spec.effects != "read":
            raise TypeError
        given = dict(zip(spec.parameters.get("properties", {}), arguments, strict=False)) | {
            **keywords
        }
        # As the same caller but outside the run: no model sees it, and no rule counts it.
        caller = ToolContext(
            "",
            "",
            ctx.state,
            ctx.extras,
            ctx.thread_id,
            user_id=ctx.user_id,
            principal=ctx.principal,
        )
        return await _bare_executor().run_spec(spec, to_jsonable(given), caller)


def plain(value: Any, depth: int = 0) -> Any:
    """`value` as JSON data, but with its decimals, times and durations as they are."""
    if type(value) in (str, int, float, bool, Decimal, timedelta, _Attributes) or value is None:
        return value
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, BaseModel):
        value = value.model_dump(by_alias=True)
    elif isinstance(value, tuple) and hasattr(value, "_fields"):
        value = dict(zip(value._fields, value, strict=True))
    if depth < _MAX_DEPTH and isinstance(value, Mapping):
        return {str(to_jsonable(key)): plain(part, depth + 1) for key, part in value.items()}
    if depth < _MAX_DEPTH and isinstance(value, list | tuple | set | frozenset):
        return [plain(part, depth + 1) for part in value]
    is_data = is_dataclass(value) or isinstance(value, Enum | str | int | float | date | Collection)
    return to_jsonable(value) if is_data or not hasattr(value, "__dict__") else _Attributes(value)


class _Attributes(Mapping[str, Any]):
    """An object such as an ORM's row, read only as far as a rule asks: it may have cycles."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __getitem__(self, name: str) -> Any:
        try:
            if not name.startswith("_") and not callable(found := getattr(self._value, name)):
                return plain(found)
        except Exception as error:
            raise KeyError(name) from error
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return (name for name in list(vars(self._value)) if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"<{type(self._value).__name__} {id(self._value)}>"


@cache
def _bare_executor() -> Executor:
    return Executor(Registry())


def _parameters(fact: Fact) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(fact).parameters
    except (TypeError, ValueError):  # a built-in, such as a dict's `__getitem__`
        return {"args": inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)}


def _signature_of(fact: Fact) -> Signature:
    own = [parameter for name, parameter in _parameters(fact).items() if name != "ctx"]
    try:
        gives = of_annotation(typing.get_type_hints(fact).get("return", Any))
    except (NameError, TypeError):
        gives = of_annotation(Any)
    if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in own):
        return Signature(gives=gives)
    return Signature(tuple(p.name for p in own), sum(p.default is p.empty for p in own), gives)


def _tool_signature(spec: ToolSpec) -> Signature:
    names = tuple(spec.parameters.get("properties", {}))
    return Signature(names, len(spec.parameters.get("required", ())), result_type(spec))


def result_type(spec: ToolSpec) -> Type:
    if spec.output_schema is not None:
        return of_schema(spec.output_schema)
    return of_annotation(Any if spec.returns is None else spec.returns)
