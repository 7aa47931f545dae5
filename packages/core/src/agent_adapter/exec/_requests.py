"""The request for a call, and finding that call's tool again from the request."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from agent_adapter._digest import call_digest
from agent_adapter.approval._records import ApprovalRequest
from agent_adapter.errors import ToolNotFound
from agent_adapter.runtime._ids import new_id

from ._call import AGENT_KIND
from ._callers import RUN_NOTE, caller_of, snapshot
from ._guards import doubt_mark

if TYPE_CHECKING:
    from collections.abc import Iterable

    from agent_adapter._tools._registry import Registry
    from agent_adapter._tools._spec import ToolSpec

    from ._call import Call
    from ._setup import Setup

_REPEAT = "an identical call in this run was cut short, and may have had its effect"


def request_for(call: Call) -> ApprovalRequest:
    agents: list[str] = []
    outermost = call
    while outermost.parent is not None:
        outermost = outermost.parent
        agents = [outermost.name, *agents] if outermost.spec.inner else agents
    arguments, reasons = call.bound.json, call.inv.approval_reasons
    data: dict[str, Any] = {
        # It was counted and passed the hooks, which a framework's gate asks before.
        "screened": True,
        RUN_NOTE: snapshot(call.ctx.run),
        "agents": agents,
        "inside": outermost.rejoin_key if agents else "",
        "secrets": sorted(call.spec._secrets),
        "made_as": call.digest if call.digest != call_digest(call.name, arguments) else "",
        "shadowed": is_shadowed(call.spec, outermost.own_setup, agents),
    }
    return ApprovalRequest(
        approval_id=new_id("apr_"),
        run_id=call.ctx.run_id,
        call_id=call.id,
        tool=call.name,
        arguments=arguments,
        hint="; ".join(
            filter(None, [*reasons, _REPEAT * (doubt_mark(call) in call.ctx.run.marks)])
        ),
        created_at=time.time(),
        caller=caller_of(call.ctx),
        rejoin_key=call.rejoin_key,
        resume_data={name: value for name, value in data.items() if value},
    )


def is_shadowed(spec: ToolSpec, setup: Setup, agents: Iterable[str] = ()) -> bool:
    """Whether the executor would find another tool under the name of `spec`."""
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
            own = inner.executor._setup
            rules = own.called_by(setup) if outer.kind == AGENT_KIND else own.forwarded_by(setup)
            setup = replace(rules, approval=setup.approval)
        setup = setup.with_hooks(inner.hooks)
    return registry, setup
