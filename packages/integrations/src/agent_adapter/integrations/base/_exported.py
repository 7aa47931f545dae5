"""A tool as a framework holds it, and what the framework's gate asks of it."""

from __future__ import annotations

import gc
from collections.abc import Collection
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from pydantic import BaseModel, ConfigDict

from agent_adapter import Registry, ToolCall, ToolContext, ToolResult, ToolSpec
from agent_adapter.approval import ApprovalRequest, evaluate_confirm
from agent_adapter.authoring import require_methods, require_type
from agent_adapter.authoring.calls import (
    Ask,
    Bridge,
    call_digest,
    carrying,
    id_in,
    screen,
)
from agent_adapter.authoring.plugins import INTEGRATIONS, check_versions
from agent_adapter.errors import (
    AdapterError,
    IntegrationError,
    Unavailable,
)
from agent_adapter.exec import Executor, runner_for
from agent_adapter.runtime import new_id

from ._contexts import asked_digest, call_context, host_context
from ._pauses import Pauses
from ._runnable import Arguments, RunnableTool
from ._screened import Screened
from ._tokens import OneDecision

if TYPE_CHECKING:
    from ._protocols import ToolRunner

_exported: WeakValueDictionary[object, ExportedTool] = WeakValueDictionary()


class ExportedTool(RunnableTool):
    """What a framework's own tool wraps: a schema to show, and a way to run a call.

    Args:
        spec: The tool.
        target: The integration's name; the versions of its framework are checked.
        executor: By default, whichever executor is the default at the time of a call.
        ctx: The run of every call. Without it that is the current context, else the framework's.
        reserved: Argument names that the framework keeps for itself. The model sees them with a
            trailing `_`, and the tool gets them under their own names.
        stable_runs: False if the framework's run id changes when a paused run goes on, or if its
            gate cannot know that id.
    """

    is_external = False
    """The framework runs the function itself."""

    def __init__(
        self,
        spec: ToolSpec,
        target: str = "",
        *,
        executor: ToolRunner | None = None,
        ctx: ToolContext | None = None,
        reserved: Collection[str] = (),
        stable_runs: bool = True,
    ) -> None:
        if target:
            check_versions(INTEGRATIONS, target)
        self.spec = require_type("the tool", spec, ToolSpec)
        self.name, self.description = spec.name, spec.description
        self.executor = require_methods("executor", executor, "run_spec")
        self.ctx = ctx and require_type("ctx", ctx, ToolContext)
        self.id = new_id()
        self.target = target
        self._stable_runs = stable_runs
        self._pauses, self._screened = Pauses(), Screened()
        _exported[self.id] = _exported[target, self.name] = self
        if self.is_external:
            _exported[target, spec.original_name or self.name, True] = self
        self._aliases = (
            _aliases(spec.parameters.get("properties", {}), reserved) if reserved else {}
        )

    @staticmethod
    def find(target: str, name: str, id: str = "") -> ExportedTool | None:
        """For a gate that is given no registry: the tool with this `id`, or else the latest that
        this process exported to `target` under `name`, on the terms of `of`.

        Args:
            target: The integration's name.
            name: The tool's name.
            id: The id of one export of the tool, if the framework kept it.
        """
        if (exact := _exported.get(id)) is not None and exact.name == name:
            return exact
        latest = _exported.get((target, name))
        return None if latest is None else ExportedTool.of(target, latest.spec)

    @staticmethod
    def of(target: str, spec: ToolSpec, id: str = "") -> ExportedTool:
        """For a gate that is given a registry: the export of `spec` with this `id`, or else the
        latest, provided that none has a `ctx=`.

        Args:
            target: The integration's name.
            spec: The tool.
            id: The id of one export of the tool, if the framework kept it.

        Raises:
            IntegrationError: There is none, or a guess could pick another caller's `ctx=`.
        """
        if (exact := _exported.get(id)) is not None and exact.spec is spec:
            return exact
        if any(tool.ctx for tool in _exports(target, spec)):
            gc.collect()  # an agent that the host has dropped is no candidate
        if not (found := _exports(target, spec)):
            raise IntegrationError(
                f"tool {spec.name!r} is not exported to {target} in this process: build the "
                "agent, from this registry, before resolving its approvals"
            )
        if any(tool.ctx for tool in found):
            raise IntegrationError(
                f"tool {spec.name!r} is exported to {target} with a ctx=, and the paused call "
                "does not say whether that is its own: pass the agent's tools as tools="
            )
        return found[-1]

    @staticmethod
    def paused(
        target: str, name: str, registry: Registry | None, id: str = ""
    ) -> ExportedTool | None:
        """For a gate: the tool of a paused call, if it is one of `registry` or a governed one.

        Args:
            target: The integration's name.
            name: The tool's name.
            registry: The tools that the gate was given, if any.
            id: The id of one export of the tool, if the framework kept it.
        """
        if (exact := _exported.get(id)) is not None and exact.is_external:
            return exact
        for spec in () if registry is None else registry.for_target(target):
            if spec.name == name:
                return ExportedTool.of(target, spec, id)
        return _exported.get((target, name, True))

    def __deepcopy__(self, memo: dict[int, Any]) -> ExportedTool:
        # Frameworks copy their tools, and a copy of the executor would have limits of its own.
        return self

    @property
    def parameters(self) -> dict[str, Any]:
        """The JSON Schema to show the model; a copy, since frameworks edit theirs."""
        schema, shown = deepcopy(self.spec.parameters), self._aliases
        schema["properties"] = {shown.get(k, k): v for k, v in schema.get("properties", {}).items()}
        if "required" in schema:
            schema["required"] = [shown.get(name, name) for name in schema["required"]]
        return schema

    @cached_property
    def schema_model(self) -> type[BaseModel]:
        """For a framework that insists on a pydantic model: it shows `parameters` and accepts
        anything, as `model_extra`, so that validation stays with the executor."""

        def json_schema(cls: type, *args: Any, **options: Any) -> dict[str, Any]:
            return self.parameters

        members = {
            "__module__": __name__,
            "model_config": ConfigDict(extra="allow"),
            "model_json_schema": classmethod(json_schema),
        }
        return type(self.name, (BaseModel,), members)

    @property
    def is_screened(self) -> bool:
        """Whether a policy, a hook or untrusted content may want a call to pause.

        Not under a port that answers on the spot, which the executor asks by itself.
        """
        if type(runner := runner_for(self.executor)) is not Executor:
            return False
        setup = runner.setup
        is_ruled = bool(setup.policies or setup.before_tool or self.spec.writes)
        return is_ruled and (setup.approval is None or setup.deferred is not None)

    async def needs_approval(
        self,
        arguments: Arguments,
        native: ToolContext | None = None,
        *,
        turn: str = "",
        pauses: bool = True,
    ) -> bool:
        """Whether the gate should stop this call. One that the executor refuses anyway does not.

        A gate that `pauses` also stops a call for which a policy or a hook wants an approval. If
        they want none, `run` goes on from there, so they see the call once.

        Args:
            arguments: The call's arguments, as the framework has them.
            native: What the framework knows of the call: its ids, its user and its live objects.
            turn: A digest that tells the call from others to which a model gave the same id.
            pauses: Whether the gate can pause the framework's run.
        """
        if self._admitted(arguments) is not None:
            return False
        is_screened, arguments = pauses and self.is_screened, self.own_names(arguments)
        if not (self.spec.confirm or is_screened) or (bound := self._bind(arguments)) is None:
            return False
        ctx = call_context(self.ctx, native)
        call = ToolCall(name=self.name, arguments=bound.json, id=ctx.call_id)
        try:
            is_gated = await evaluate_confirm(self.spec.confirm, call, ctx)
        except AdapterError:
            return False
        if is_screened and not is_gated:
            is_gated = await self._screen(arguments, native, turn)
        if is_gated and ctx.call_id:
            key = (ctx.call_id, call_digest(self.name, bound.json), turn)
            self._pauses.note(key, host_context(self.ctx))
        return is_gated

    async def _screen(self, arguments: Arguments, native: ToolContext | None, turn: str) -> bool:
        """Whether the call has to pause; if not, it is held for `run`."""
        seen, ctx = call_context(self.ctx, native), call_context(self.ctx, native)
        self._take_screened(arguments, seen)
        bridge = self._bridge(arguments, ctx, None, False, turn or new_id())
        ask = await self._screened_by_rules(arguments, ctx, bridge)
        if isinstance(ask, Ask) and (asked := asked_digest(self.name, arguments)):
            self._screened.hold(seen, asked, host_context(self.ctx), ask)
        return isinstance(ask, ApprovalRequest)

    async def wanted_request(
        self, arguments: Arguments, ctx: ToolContext
    ) -> ApprovalRequest | None:
        """For a paused call: the request that the policy and the hooks want, with their reasons.

        Args:
            arguments: The call's arguments, as the framework has them.
            ctx: The run and the caller.
        """
        if type(runner := runner_for(self.executor)) is not Executor:
            return None
        self._take_screened(arguments, ctx)  # by the time that it runs, that is out of date
        if not (runner.setup.policies or runner.setup.before_tool or self.spec.writes):
            return None
        stand_in = replace(ctx, call_id=new_id("call_"))
        wanted = await self._screened_by_rules(arguments, stand_in, Bridge(has_own_id=True))
        if isinstance(wanted, ApprovalRequest):
            return wanted
        if isinstance(wanted.refusal, Unavailable):  # a request would lack its approvers
            raise wanted.refusal
        return None

    async def _screened_by_rules(
        self, arguments: Arguments, ctx: ToolContext, bridge: Bridge
    ) -> Ask | ApprovalRequest:
        ctx.scope = carrying(ctx.scope, ctx.run_id, bridge=bridge)
        ask = Ask(self.name, arguments, id_in(ctx), self.spec, is_a_models=True)
        runner = runner_for(self.executor)
        assert isinstance(runner, Executor)
        return await screen(runner.setup, ask, ctx, is_external=self.is_external)

    def is_answered(self, arguments: Arguments, native: ToolContext, *, turn: str = "") -> bool:
        """For a framework that does not say so: whether the gate has answered for this call.

        Args:
            arguments: The call's arguments, as the framework has them.
            native: What the framework knows of the call: its ids, its user and its live objects.
            turn: A digest that tells the call from others to which a model gave the same id.
        """
        ctx = call_context(self.ctx, native)
        token = self._take_token(self.own_names(arguments), ctx, native, turn)
        # With no turn, a used decision may be that of an earlier call with this id.
        is_spent = token is not None and isinstance(token.port, OneDecision) and token.port.is_used
        return token is not None and bool(turn or not is_spent)

    def host_of(self, arguments: Arguments, call_id: str, turn: str = "") -> ToolContext | None:
        """The host's context for a call on which a framework has paused.

        Args:
            arguments: The call's arguments, as the framework has them.
            call_id: The framework's id for the call.
            turn: A digest that tells the call from others to which a model gave the same id.

        Raises:
            IntegrationError: No context is current, and the call could be one of several.
        """
        if (host := host_context(self.ctx)) is not None:
            return host
        if (bound := self._bind(self.own_names(arguments))) is None:
            return None
        return self._pauses.host_of(self.name, (call_id, call_digest(self.name, bound.json), turn))


def _exports(target: str, spec: ToolSpec) -> list[ExportedTool]:
    live = (ref() for ref in _exported.valuerefs())
    return [tool for tool in live if tool and tool.spec is spec and tool.target == target]


def _aliases(names: Collection[str], reserved: Collection[str]) -> dict[str, str]:
    aliases: dict[str, str] = {}
    for name in (name for name in names if name in reserved):
        alias = f"{name}_"
        while alias in names or alias in reserved or alias in aliases.values():
            alias += "_"
        aliases[name] = alias
    return aliases


async def run_tool(
    spec: ToolSpec,
    arguments: Arguments,
    *,
    executor: ToolRunner | None = None,
    ctx: ToolContext | None = None,
    call_id: str = "",
) -> ToolResult:
    """Run one call that a model or a framework made, and give its outcome as a result.

    Args:
        spec: The tool.
        arguments: The call's arguments, as the framework has them.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller.
        call_id: The framework's id for the call.
    """
    tool = ExportedTool(spec, executor=executor, ctx=ctx)
    return await tool.run(arguments, ToolContext(call_id=call_id))
