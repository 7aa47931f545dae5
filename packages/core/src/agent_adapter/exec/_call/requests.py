"""The request or the effect record for a call, and finding the call's tool again from it."""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

from agent_adapter._digest import call_digest
from agent_adapter._tools._registry import Registry
from agent_adapter._tools._spec import ToolSpec
from agent_adapter.approval import (
    ApprovalDecision,
    ApprovalRecord,
    ApprovalRequest,
    StateApprovalStore,
)
from agent_adapter.approval._store import new_record
from agent_adapter.errors import ToolNotFound
from agent_adapter.runtime._ids import new_id

from .._loop.current import CONVERSATION
from .._runs.callers import RUN_NOTE, caller_of
from .._runs.standing import snapshot
from .._setup import Setup
from .call import AGENT_KIND, Call, Ticket
from .identity import Identity
from .past import EFFECT, LOST

_REPEAT = "an identical call in this run was cut short, and may have had its effect"
_NOT_GATED = ApprovalDecision(approved=True, reason="the call needed no approval")


def request_for(call: Call, ticket: Ticket) -> ApprovalRequest:
    setup, run = call.setup, call.ctx.run
    approvals = setup.deferred and setup.deferred.store
    is_with_run = isinstance(approvals, StateApprovalStore) and approvals.state is setup.state
    added = (*setup.derived_from, setup)[0].before_tool.lacks(setup.before_tool.names())
    data = whereabouts(call.identity) | {
        # It was counted and passed the hooks, which a framework's gate asks before.
        "screened": True,
        "external": call.route.is_external,
        RUN_NOTE: snapshot(run, with_holds=not is_with_run),
        "said": (history := CONVERSATION.get()) and history.excerpt(),
        "approvers": list(map(asdict, call.inv.approvers)),
        "follows": list(call.ask.follows),
        "after_tool": setup.after_tool.names(),
        "before_tool": [name for name in setup.before_tool.names() if name in added],
        "may_repeat": doubt_mark(call) in run.marks or LOST in call.inv.approval_reasons,
    }
    reasons = [*call.inv.approval_reasons, _REPEAT * (doubt_mark(call) in run.marks)]
    return _request(call, ticket, new_id("apr_"), data).model_copy(
        update={"hint": "; ".join(filter(None, reasons)), "rejoin_key": call.identity.rejoin_key}
    )


def whereabouts(call: Identity) -> dict[str, Any]:
    """The `resume_data` by which `tool_of` finds the call's tool again."""
    agents: list[str] = []
    outermost = call
    while (parent := outermost.parent) is not None:
        outermost = parent
        agents = [outermost.name, *agents] if outermost.spec.inner else agents
    return {
        "agents": agents,
        "inside": outermost.rejoin_key if agents else "",
        "shadowed": is_shadowed(call.spec, outermost.setup, agents),
    }


def effect_of(call: Call, ticket: Ticket) -> ApprovalRecord:
    """The record of a call that starts now, and has no request in the approval store."""
    request = _request(call, ticket, ticket.approval_id or new_id("eff_"), {EFFECT: True})
    # Nothing is resumed from it, so it has no use for the caller's claims and state.
    caller = request.caller.model_copy(update={"claims": None, "state": None})
    started = {"consumed": True, "starts": 1, "started_at": request.created_at}
    return new_record(request.model_copy(update={"caller": caller})).model_copy(
        update={"status": "approved", "decision": ticket.decision or _NOT_GATED, **started}
    )


def doubt_mark(call: Call) -> str:
    return f"doubt:{call.identity.digest}"


def _request(call: Call, ticket: Ticket, approval_id: str, data: dict[str, Any]) -> ApprovalRequest:
    identity, arguments = call.identity, ticket.bound.json
    data = data | {
        "secrets": sorted(call.spec.secret_names(arguments)),
        "made_as": identity.digest if identity.digest != call_digest(call.name, arguments) else "",
        "asked": identity.asked,
        "turn": identity.turn,
        "place": identity.place,
    }
    return ApprovalRequest(
        approval_id=approval_id,
        run_id=call.ctx.run_id,
        call_id=identity.id,
        tool=call.name,
        arguments=arguments,
        created_at=time.time(),
        caller=caller_of(call.ctx),
        resume_data={name: value for name, value in data.items() if value},
    )


def is_shadowed(spec: ToolSpec, setup: Setup, agents: Iterable[str] = ()) -> bool:
    """Whether the executor would find another tool under the name of `spec`.

    Args:
        spec: The tool.
        setup: The executor's `setup`.
        agents: The names of the agent tools that the call is inside, outermost first.
    """
    registry, _ = _inside(agents, setup, setup.registry)
    if spec.name not in registry or (own := registry.get(spec.name)) is spec:
        return False
    same_values = all(value is spec.fixed.get(name) for name, value in own.fixed.items())
    return not (own.func == spec.func and own.fixed.keys() == spec.fixed.keys() and same_values)


def tool_of(
    request: ApprovalRequest, setup: Setup, registry: Registry | None
) -> tuple[ToolSpec, Setup]:
    """A request's tool and rules; inside an agent tool, those are the agent's own."""
    agents = request.resume_data.get("agents", ())
    found, rules = _inside(agents, setup, setup.registry if registry is None else registry)
    if request.tool not in found or (registry is None and request.resume_data.get("shadowed")):
        raise ToolNotFound(
            f"the parked call is of a tool {request.tool!r} that is not in this executor's "
            "registry: pass registry= with the one that it came from",
            tool=request.tool,
        )
    return found.get(request.tool), rules


def _inside(agents: Iterable[str], setup: Setup, registry: Registry) -> tuple[Registry, Setup]:
    for agent in agents:
        if agent not in registry or (inner := (outer := registry.get(agent)).inner) is None:
            continue
        registry = registry if inner.tools is None else inner.tools
        if inner.executor is not None:
            own = inner.executor.setup
            rules = own.called_by(setup) if outer.kind == AGENT_KIND else own.forwarded_by(setup)
            setup = replace(rules, approval=setup.approval)
        setup = setup.with_hooks(inner.hooks)
    return registry, setup
