"""Handing a call that a framework delivers to the executor."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from agent_adapter import ToolContext, ToolResult, ToolSpec
from agent_adapter.authoring.calls import (
    Ask,
    Bridge,
    call_digest,
    carrying,
    id_in,
    is_interrupt,
    perform,
    run_admitted,
    shared_loop,
    status_of,
)
from agent_adapter.errors import (
    ErrorInfo,
    ToolArgsInvalid,
    Unavailable,
)
from agent_adapter.exec import Executor, is_control_flow, runner_for
from agent_adapter.runtime import new_id

from ._arguments import CUT_OFF_KEY
from ._contexts import asked_digest, call_context, host_context, run_of_its_own, turn_digest
from ._screened import Screened
from ._tokens import Admitted, OneDecision, Token, admitted, handed_on, place_of, tokens

if TYPE_CHECKING:
    from agent_adapter.authoring.calls import BoundArguments

    from ._protocols import ToolRunner

Arguments = Mapping[str, Any] | str | None
CUT_OFF = "the arguments were cut off or could not be read; send the call again"


class RunnableTool:
    """The part of `ExportedTool` that runs a call, with whatever a gate has left for it."""

    spec: ToolSpec
    name: str
    target: str
    executor: ToolRunner | None
    ctx: ToolContext | None
    _aliases: dict[str, str]
    _screened: Screened
    _stable_runs: bool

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

    def _take_screened(self, arguments: Arguments, ctx: ToolContext) -> Ask | None:
        if not self._screened:
            return None
        return self._screened.take(ctx, asked_digest(self.name, arguments), host_context(self.ctx))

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
