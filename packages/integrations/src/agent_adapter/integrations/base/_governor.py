"""What one use of `govern` was given, and the tools that it has met."""

from __future__ import annotations

import json
import logging
import threading
from collections import OrderedDict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypedDict

from agent_adapter import ToolError, ToolSpec, spec_from_schema
from agent_adapter.approval import Approvers
from agent_adapter.authoring import suggestion
from agent_adapter.authoring.calls import ConfirmRule, Effects
from agent_adapter.errors import ConfigError, IntegrationError, ToolDefinitionError
from agent_adapter.exec import Executor, PolicyBase, runner_for

from ._exported import ExportedTool
from ._governed import GovernedTool
from ._overriding import layers_of
from ._passage import Manner

MAX_TOOLS = 10_000
_PLAIN = Manner()
_MARKS_OF_A_SECRET = ("format", "writeOnly")
_lock = threading.Lock()
_log = logging.getLogger("agent_adapter.integrations")


class Traits(TypedDict, total=False):
    """What a framework's tool cannot say of itself."""

    effects: Effects
    """Whether it reads, writes or destroys."""
    idempotent: bool
    """Whether running a call twice does no more than running it once."""
    confirm: ConfirmRule
    """Whether a call needs approval, or a function of the call and its context."""
    approvers: Approvers
    """Who must approve its calls."""
    once_per_run: bool
    """Whether a second call in the same run is refused."""
    kind: str
    """What sort of tool it is, for policies."""
    tags: Collection[str]
    """Labels for policies."""
    requires: Collection[str]
    """Permissions that must all be among the caller's `scopes`."""


class Governor:
    """Makes a `GovernedTool` for each of a framework's own tools that an integration finds.

    Args:
        executor: Admits and records their calls.
        target: The integration's name.
        accept: The names of tools that may stay ungoverned, where they cannot be governed.
        traits: More about tools, by name.

    Raises:
        ConfigError: A tool's traits have an unknown key.
    """

    def __init__(
        self,
        executor: Executor,
        target: str,
        *,
        accept: Iterable[str] = (),
        traits: Mapping[str, Traits] | None = None,
    ) -> None:
        self.executor, self.target = executor, target
        self._accepted = frozenset([accept] if isinstance(accept, str) else accept)
        self.traits = dict(traits or {})
        self._tools: OrderedDict[tuple[str, str], GovernedTool] = OrderedDict()
        self._ours: dict[str, ToolSpec] = {}
        self._unused_traits = set(self.traits)
        for name, given in self.traits.items():
            if unknown := sorted(given.keys() - Traits.__optional_keys__):
                known = sorted(Traits.__optional_keys__)
                raise ConfigError(f"the traits of {name!r} have {unknown}; choose from {known}")
            self._spec(name, "", {})

    def __deepcopy__(self, memo: dict[int, Any]) -> Governor:
        return self

    def tool(
        self,
        name: str,
        description: str | None,
        schema: Mapping[str, Any] | None,
        manner: Manner = _PLAIN,
        *,
        is_validated: bool = False,
        stable_runs: bool = True,
        alias: str = "",
    ) -> GovernedTool:
        """The same object each time, for one name and schema.

        Args:
            name: The tool's name.
            description: What the model reads of it.
            schema: The JSON Schema of the model's arguments; None takes any.
            manner: How it ends.
            is_validated: The framework checks and converts the arguments before they come here.
            stable_runs: As for `ExportedTool`.
            alias: Another name by which rules know the tool.
        """
        key = (name, json.dumps(schema, default=str))
        if (known := self._tools.get(key)) is None:
            spec = ours = self._our_spec(name, description or "", schema or {})
            if spec is None:
                shown = _names_only(schema or {}) if is_validated else schema or {}
                spec = self._spec(name, description or "", shown, alias)
                spec = replace(spec, original_name=alias) if alias else spec
            if schema is not None:  # or else the framework shows each tool only when it is called
                for policy in self.executor.setup.policies:
                    if isinstance(policy, PolicyBase):
                        policy.expect(spec)
            made = GovernedTool(
                spec,
                self.target,
                executor=self.executor,
                manner=manner,
                stable_runs=stable_runs,
                stands_in=ours is not None,
            )
            if self._unused_traits and schema is not None:
                made.before_call = self._warn_of_unused_traits
            with _lock:
                known = self._tools.setdefault(key, made)
                if len(self._tools) > MAX_TOOLS:
                    self._tools.popitem(last=False)
        return known

    def named(self, name: str) -> GovernedTool | None:
        """The latest tool that it has met under `name`.

        Args:
            name: The tool's name.
        """
        with _lock:
            return next((t for key, t in reversed(self._tools.items()) if key[0] == name), None)

    def covers(self, inner: object) -> bool:
        """Whether `inner` already applies all of these rules.

        It is one of our tools, a `Governor`, or a framework's tool that has one as `exported`.
        Where these rules only add to those of one of our tools, `tool` will stand in for it.

        Args:
            inner: What a tool that is to be governed wraps.
        """
        if not isinstance(inner, ExportedTool | Governor):
            return any(map(self.covers, layers_of(inner)))
        runner, rules = runner_for(inner.executor), self.executor.setup
        if not isinstance(runner, Executor):
            return False
        is_beneath = runner.setup in rules.derived_from
        if is_beneath and type(inner) is ExportedTool and inner.ctx is None:
            self._ours[inner.name] = inner.spec
        return runner.setup is rules or rules in runner.setup.derived_from

    def refuse(self, name: str, reason: str = "the provider runs it") -> None:
        """Refuse a tool that cannot be governed, unless it is accepted.

        Args:
            name: The tool's name.
            reason: Why it cannot be.

        Raises:
            IntegrationError: Its name is not in `accept`.
        """
        if name not in self._accepted:
            raise IntegrationError(
                f"tool {name!r} cannot be governed, since {reason}: remove it, or pass "
                f"accept=[{name!r}] to let it run with no policy, approval or audit"
            )

    def _warn_of_unused_traits(self) -> None:
        """At the first call, by when an agent has listed its toolsets' tools too."""
        if not self._unused_traits:
            return
        with _lock:
            given, self._unused_traits = self._unused_traits, set()
            specs = [tool.spec for tool in self._tools.values()]
        names = {name for spec in specs for name in (spec.name, spec.original_name) if name}
        for name in sorted(given - names):
            hint = suggestion(name, names)
            _log.warning("traits= names %r, which is no governed tool so far%s", name, hint)

    def _our_spec(self, name: str, description: str, schema: Mapping[str, Any]) -> ToolSpec | None:
        """A sub-agent may have another tool of the same name, and `traits` need another spec."""
        if (spec := self._ours.get(name)) is None or name in self.traits:
            return None
        shown, own = (one.get("properties", {}).keys() for one in (schema, spec.parameters))
        return spec if shown == own and spec.description in description else None

    def _spec(
        self, name: str, description: str, schema: Mapping[str, Any], alias: str = ""
    ) -> ToolSpec:
        traits = self.traits.get(name) or self.traits.get(alias, {})
        options: dict[str, Any] = {"portable": False, **traits}
        about = description.strip() or name
        try:
            return spec_from_schema(name, about, {"type": "object", **schema}, _unrun, **options)
        except ToolDefinitionError:  # a schema that only the framework can read
            return spec_from_schema(name, about, _names_only(schema), _unrun, **options)


def _names_only(schema: Mapping[str, Any]) -> dict[str, Any]:
    properties = {
        name: {key: field[key] for key in _MARKS_OF_A_SECRET if key in field}
        for name, field in schema.get("properties", {}).items()
        if isinstance(field, Mapping)
    }
    return {"type": "object", "properties": properties, "additionalProperties": True}


def _unrun(**arguments: Any) -> None:
    raise ToolError("only its own framework can run this tool")
