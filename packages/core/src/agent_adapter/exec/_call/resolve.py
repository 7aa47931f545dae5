"""Finding a call's tool and its run, before any stage sees it."""

from __future__ import annotations

from functools import cache

from agent_adapter._context import ToolContext
from agent_adapter._run_state import RunState
from agent_adapter._tools._spec import ToolSpec
from agent_adapter.errors import ToolNotFound
from agent_adapter.hooks._invocations import ToolInvocation
from agent_adapter.runtime._current import CURRENT
from agent_adapter.runtime._ids import quick_ids

from .._runs.contexts import child_context
from .._setup import Setup
from .call import Ask, Bridge, Call
from .identity import Identity
from .reuse import id_in_turn, is_first_use
from .routes import Stages, route_for

_NO_BRIDGE = Bridge(has_own_id=True)


def begin(
    setup: Setup, ask: Ask, given: ToolContext | None, stages: Stages, is_external: bool = False
) -> Call:
    """The call, inside the run of `given` or of the current context. Pair it with `leave`."""
    if (screened := ask.screened) is not None:
        if screened.route.in_run:
            setup.runs.enter((screened.identity.owner, screened.ctx.run_id), screened.ctx.run)
        return screened
    began, current, spec = setup.clock(), CURRENT.get(), ask.spec
    if spec is None:
        try:
            spec = (setup.registry if ask.registry is None else ask.registry).get(ask.name)
        except ToolNotFound:
            spec = unknown_tool()
    name = str(ask.name) if spec.kind == "unknown" else spec.name
    outer = current if given is None else given
    is_named = ask.id and outer is not None and outer.run_id
    call_id, run_id = ("", "") if is_named else quick_ids()
    identity = Identity(ask.id or call_id, run_id, setup, spec, name, ask.arguments)
    if outer is None:
        hub = setup.hub
        ctx = ToolContext(run_id, identity.id, {}, {}, "", setup.ledger, setup.cache, hub)
        ctx.store, ctx.scope, sinks = setup.state, identity, hub.sinks
        route = route_for(setup, spec, stages, False, False, False, is_external)
    else:
        bridge = (outer.scope and outer.scope.bridge) or _NO_BRIDGE
        setup = setup.with_port(bridge.port)
        _place(identity, ask, outer, current, bridge)
        is_inner, is_journalled = identity.around is not None, identity.journal is not None
        in_run = bool(outer.run_id)
        route = route_for(setup, spec, stages, in_run, is_inner, is_journalled, is_external)
        run = outer.run if in_run else RunState()
        if in_run and not ask.holds_run:
            run = setup.runs.enter((identity.owner, identity.run_id), run)
        if identity.turn and in_run and not is_first_use(run, ask.id, identity.turn):
            identity.id = id_in_turn(ask.id, identity.turn)
        ctx = child_context(setup, outer, identity.run_id, identity.id, run, identity)
        sink = ctx.sink
        sinks = setup.hub.sinks if sink is setup.hub or sink is None else (sink,)
    if sinks and sinks is setup.hub.sinks and not setup.hub.wants_starts:
        identity.is_announced = True
    inv = ToolInvocation(spec, None, ctx, name)
    return Call(ask, setup, route, spec, ctx, identity, inv, sinks, began)


def leave(call: Call) -> None:
    if call.route.in_run and not call.ask.holds_run:
        call.setup.runs.leave((call.identity.owner, call.identity.run_id))


def _place(
    identity: Identity, ask: Ask, outer: ToolContext, current: ToolContext | None, bridge: Bridge
) -> None:
    """Tell `identity` whose call it is, and inside which call, node or journal it is made."""
    identity.owner, identity.twin = outer.owner, ask.twin
    identity.run_id = run_id = outer.run_id or identity.run_id
    identity.has_id, identity.is_unique = bool(ask.id), bridge.has_own_id or not ask.id
    identity.turn = bridge.turn if ask.id else ""
    identity.rejoins = not ask.id or bridge.rejoins
    if (scope := outer.scope) is not None and scope.run_id == run_id:
        identity.journal = scope.journal
    running = None if current is None else current.scope
    around = (scope and scope.numbering) or (running and running.numbering)
    if around is not None and around.run_id == run_id:
        identity.around, identity.journal = around, identity.journal or around.journal


@cache
def unknown_tool() -> ToolSpec:
    """What hooks get as the spec of a call that named no registered tool."""
    from agent_adapter._tools._build import build_spec

    return build_spec(lambda: None, name="unknown", description="No such tool.", kind="unknown")
