"""A tool as a framework holds it."""

from __future__ import annotations

import gc
import json
from collections.abc import Collection, Mapping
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
    is_interrupt,
    perform,
    run_admitted,
    screen,
    shared_loop,
    status_of,
)
from agent_adapter.authoring.plugins import INTEGRATIONS, check_versions
from agent_adapter.errors import (
    AdapterError,
    ErrorInfo,
    IntegrationError,
    ToolArgsInvalid,
    Unavailable,
)
from agent_adapter.exec import Executor, is_control_flow, runner_for
from agent_adapter.runtime import new_id

from ._arguments import CUT_OFF_KEY
from ._contexts import asked_digest, call_context, host_context, run_of_its_own, turn_digest
from ._pauses import Pauses
from ._screened import Screened
from ._tokens import Admitted, OneDecision, Token, admitted, handed_on, place_of, tokens

if TYPE_CHECKING:
    from agent_adapter.authoring.calls import BoundArguments

    from ._protocols import ToolRunner

Arguments = Mapping[str, Any] | str | None
CUT_OFF = "the arguments were cut off or could not be read; send the call again"
_exported: WeakValueDictionary[object, ExportedTool] = WeakValueDictionary()


class ExportedTool:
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

    async def run(
        self,
        arguments: Arguments,
        native: ToolContext | None = None,
        *,
        pauses: bool = False,
        turn: str = "",
        cut_off: bool = False,
    ) -> ToolResult:
        """Run a call; only a cancellation or the framework's own control flow is raised.

        Args:
            arguments: As the model sent them.
            native: What the framework knows of the call: its ids, user and live objects.
            pauses: If the call parks, the framework pauses and brings it back under its id.
                Otherwise the model is told, and an identical call rejoins the request.
            turn: Names the model's reply that made the call. It must be the same when the
                framework delivers the call again, and differ for any other reply, in any
                conversation. Without it each delivery is a new call, unless a gate knows better.
            cut_off: The model did not finish the call, though the framework made arguments of it.
        """
        if not cut_off and (outer := self._admitted(arguments)) is not None:
            if (inside := outer.admission.context) is not None and native is not None:
                inside.extras = {**inside.extras, **native.extras}
            outer.result = await run_admitted(outer.admission)
            return outer.result
        ask, ctx, lent = self._ask(arguments, native, pauses, turn, cut_off)
        try:
            result = await self._perform(ask, ctx)
        except Exception as error:
            if lent is not None and is_interrupt(error):
                lent.give_back()
            raise
        # Only the executor itself says whether the function started.
        if lent is not None and type(runner_for(self.executor)) is Executor and is_outage(result):
            lent.give_back()
        return result

    def _admitted(self, arguments: Arguments) -> Admitted | None:
        """This very call, if a governed tool around this one has admitted it and it has not run."""
        outer = admitted.get()
        if outer is None or outer.spec is not self.spec or outer.admission.context is None:
            return None
        bound = self._bind(self.own_names(arguments))
        return outer if bound and bound.json == outer.admission.call.arguments else None

    def _ask(
        self,
        arguments: Arguments,
        native: ToolContext | None,
        pauses: bool,
        turn: str,
        cut_off: bool,
    ) -> tuple[Ask, ToolContext, OneDecision | None]:
        """What to hand the executor, and the gate's decision that goes with it."""
        arguments, ctx = self.own_names(arguments), call_context(self.ctx, native)
        cut_off = cut_off or (isinstance(arguments, Mapping) and CUT_OFF_KEY in arguments)
        if (shared := self._shared_decision(arguments)) is not None:
            # With no id of the model's, under which the outer tool is already on record.
            ctx = call_context(self.ctx, native and replace(native, call_id=""))
            ctx.scope = carrying(ctx.scope, ctx.run_id, bridge=Bridge(shared))
            return Ask(self.name, arguments, "", self.spec, is_a_models=True), ctx, None
        token = self._take_token(arguments, ctx, native, turn)
        held = self._take_screened(arguments, ctx)
        if held is not None and held.screened is not None and token is None and not cut_off:
            held.screened.ctx.extras = ctx.extras
            return held, ctx, None
        bridge = self._bridge(arguments, ctx, token, pauses, turn)
        ctx.scope = carrying(ctx.scope, ctx.run_id, bridge=bridge)
        # The gate's decision and its edit hold, even if a deploy has since removed the rule.
        is_decided = token is not None and token.port is not None and token.is_asked
        spec = self._gated_spec if is_decided and self.spec.confirm is False else self.spec
        ask = Ask(self.name, arguments, id_in(ctx), spec, is_a_models=True)
        ask.refusal = ToolArgsInvalid(CUT_OFF, tool=self.name) if cut_off else None
        return ask, ctx, bridge.port if isinstance(bridge.port, OneDecision) else None

    def _shared_decision(self, arguments: Arguments) -> OneDecision | None:
        """The decision on this very call, if a governed tool around this one has used it."""
        if (outer := handed_on.get()) is None or outer.call.name != self.name or not outer.unused:
            return None
        if outer.port not in (None, getattr(runner_for(self.executor), "approval", None)):
            return None
        bound, approved = self._bind(arguments), self._bind(self.own_names(outer.call.arguments))
        if bound is None or approved is None or bound.json != approved.json:
            return None
        outer.unused.clear()
        decision = outer.decision.copy_with(edited_args=None)
        return OneDecision(call_digest(self.name, bound.json), decision)

    async def _perform(self, ask: Ask, ctx: ToolContext) -> ToolResult:
        runner = runner_for(self.executor)
        if type(runner) is Executor:
            return await perform(runner.setup, ask, ctx)
        try:
            if ask.refusal is not None:
                raise ask.refusal
            value = await runner.run_spec(ask.spec or self.spec, ask.arguments, ctx)
        except Exception as error:
            if is_control_flow(error):
                raise
            info = ErrorInfo.from_exception(error)
            return ToolResult(ctx.call_id, self.name, status_of(error), None, info, error)
        return ToolResult(ctx.call_id, self.name, "ok", value)

    @cached_property
    def _gated_spec(self) -> ToolSpec:
        return replace(self.spec, confirm=True)

    def run_sync(
        self,
        arguments: Arguments,
        native: ToolContext | None = None,
        *,
        pauses: bool = False,
        turn: str = "",
        cut_off: bool = False,
    ) -> ToolResult:
        """`run`, for a framework's sync path."""
        return shared_loop.run(
            lambda: self.run(arguments, native, pauses=pauses, turn=turn, cut_off=cut_off)
        )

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

    def _take_screened(self, arguments: Arguments, ctx: ToolContext) -> Ask | None:
        if not self._screened:
            return None
        return self._screened.take(ctx, asked_digest(self.name, arguments), host_context(self.ctx))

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

    def _take_token(
        self, arguments: Arguments, ctx: ToolContext, native: ToolContext | None, turn: str
    ) -> Token | None:
        """What a gate left for this call, if anything."""
        if not tokens.has_any or (bound := self._bind(arguments)) is None:
            return None
        key = (ctx.owner, id_in(ctx), call_digest(self.name, bound.json), self.target)
        place = place_of(host_context(self.ctx), native, turn)
        return tokens.find(key, place, stable_runs=self._stable_runs)

    def _bridge(
        self, arguments: Arguments, ctx: ToolContext, token: Token | None, pauses: bool, turn: str
    ) -> Bridge:
        """What the executor is to know of the call; `ctx` gets the run that it belongs to."""
        if token is not None:
            host = host_context(self.ctx)
            # The decision is in the token's run, which a deferred port looks it up by.
            if token.is_stored or not (host and host.run_id):
                ctx.run_id = token.run_id
            port = token.port.lent() if isinstance(token.port, OneDecision) else token.port
            return Bridge(port, not pauses, bool(token.turn), token.turn)
        if not (call_id := id_in(ctx)):
            return Bridge(rejoins=not pauses)
        if not (turn or pauses):
            return Bridge(rejoins=True, turn=new_id())
        own = turn_digest(turn, call_id, asked_digest(self.name, arguments))
        # Only a call that can be on record has a use for a run that outlives it.
        if not ctx.run_id and (pauses or self.spec.writes or self.spec.confirm is not False):
            ctx.run_id = run_of_its_own("", call_id, own)
        return Bridge(None, not pauses, bool(turn), own)

    def _bind(self, arguments: Arguments) -> BoundArguments | None:
        try:
            return self.spec.bind(arguments)
        except ToolArgsInvalid:
            return None

    def own_names(self, arguments: Arguments) -> Arguments:
        """`arguments` under the tool's names, where the model sees others.

        Args:
            arguments: The call's arguments, as the framework has them.
        """
        if not self._aliases:
            return arguments
        try:
            given = json.loads(arguments) if isinstance(arguments, str) else arguments
        except (ValueError, RecursionError):
            return arguments
        if not isinstance(given, Mapping):
            return arguments
        own = {alias: name for name, alias in self._aliases.items()}
        return {own.get(name, name): value for name, value in given.items()}


def is_outage(result: ToolResult) -> bool:
    """Whether something that is broken stopped the call before its function."""
    return isinstance(result.exception, Unavailable) and not (result.attempts or result.replayed)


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
