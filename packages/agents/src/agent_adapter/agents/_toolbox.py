"""An agent's tools: what was given, resolved for a run, under the agent's defaults."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Any, cast

from agent_adapter import Registry, ToolSpec
from agent_adapter.approval import ConfirmRule, evaluate_confirm
from agent_adapter.authoring import declared_spec, suggestion
from agent_adapter.errors import ConfigError

from ._base import BaseAgent

Tool = ToolSpec | BaseAgent | str | Callable[..., Any] | Iterable[Any]
Entry = tuple[ToolSpec | str, Callable[..., Any] | None]
"""A tool or its name, and the bare function that it was made from, if any."""


def entries(tools: Tool) -> Iterator[Entry]:
    if isinstance(tools, ToolSpec | str):
        yield tools, None
    elif isinstance(tools, BaseAgent):
        yield tools.as_tool(), None
    elif callable(tools):
        yield declared_spec(tools), tools
    elif isinstance(tools, Iterable) and not isinstance(tools, Mapping | bytes):
        for tool in tools:
            yield from entries(tool)
    else:
        raise ConfigError(
            "tools holds functions, ToolSpecs, names, agents, or lists or Registries of them; "
            f"got {type(tools).__name__}"
        )


def resolved(given: Iterable[Entry], registry: Registry) -> Iterator[ToolSpec]:
    for tool, function in given:
        if isinstance(tool, str):
            yield registry.get(tool)
        else:
            # A decorator returns the bare function; its `confirm` and `effects` must not be lost.
            yield (function and registry.spec_of(function)) or tool


@dataclass(frozen=True, slots=True)
class Defaults:
    timeout: float | None
    retries: int
    confirm: ConfirmRule | frozenset[str]

    def require_named(self, specs: Iterable[ToolSpec], agent: str, *, may_vary: bool) -> None:
        """A misspelt name would leave its tool unguarded.

        Where the tools `may_vary`, a name is wrong only if an unguarded tool is much like it.
        """
        if not isinstance(named := self.confirm, frozenset):
            return
        tools = {spec.name: spec for tool in specs for spec in (tool, *_behind(tool))}
        for name in sorted(named - tools.keys()):
            if not may_vary:
                hint = suggestion(name, list(tools))
                raise ConfigError(f"confirm names {name!r}, no tool of agent {agent!r}{hint}")
            for spec in tools.values():
                is_guarded = spec.confirm is True or spec.name in named or spec.effects == "read"
                if not is_guarded and _is_much_like(name, spec.name):
                    raise ConfigError(
                        f"confirm names {name!r}, no tool of agent {agent!r} in this run; did you "
                        f"mean {spec.name!r}? If not, give confirm as a function of (call, ctx)"
                    )

    def on(self, spec: ToolSpec) -> ToolSpec:
        if spec.inner and spec.inner.adapt:
            spec = cast("ToolSpec", spec.inner.adapt(spec, self.on))
            is_named = isinstance(self.confirm, frozenset) and spec.name in self.confirm
            return replace(spec, confirm=True) if is_named else spec
        changed: dict[str, Any] = {}
        if spec.inner is None:  # it would start over, and repeat its calls
            if self.timeout is not None and spec.timeout is None:
                changed["timeout"] = self.timeout
            if self.retries and not spec.retries:
                changed["retries"] = self.retries
        rule = spec.name in self.confirm if isinstance(self.confirm, frozenset) else self.confirm
        if rule is not False and spec.confirm is not True:
            is_alone = rule is True or spec.confirm is False
            changed["confirm"] = rule if is_alone else _either(spec.confirm, rule)
        return replace(spec, **changed) if changed else spec


def _is_much_like(named: str, tool: str) -> bool:
    """A slip of the keys, or a prefix left out. `get_user` is not like `set_user`."""
    named, tool = (name.lower().replace("-", "_") for name in (named, tool))
    is_near = named[:1] == tool[:1] and SequenceMatcher(None, named, tool).ratio() >= 0.8
    return is_near or tool.endswith(f"_{named}")


def _behind(tool: ToolSpec) -> Iterable[ToolSpec]:
    """The catalogue that a tool search's `call_tool` stands in for."""
    return (tool.inner.tools or ()) if tool.inner and tool.inner.adapt else ()


def _either(first: ConfirmRule, second: ConfirmRule) -> ConfirmRule:
    async def rule(call: Any, ctx: Any) -> bool:
        return await evaluate_confirm(first, call, ctx) or await evaluate_confirm(second, call, ctx)

    return rule
