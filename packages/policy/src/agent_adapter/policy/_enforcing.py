"""Carrying a verdict out on a call."""

from __future__ import annotations

from typing import Any

from agent_adapter import ToolSpec
from agent_adapter.cache import digest
from agent_adapter.errors import PolicyDenied
from agent_adapter.hooks import ToolInvocation
from agent_adapter.tracing import EventType, emit, make_event

from ._cases import CallCase, World
from ._history.visit import Visit
from ._language.values import Undecided
from ._plans import DEFAULT, Plan
from ._verdicts import Verdict

_CALLS = "calls"


def denial(verdict: Verdict, spec: ToolSpec) -> PolicyDenied:
    error = PolicyDenied(verdict.reason, tool=spec.name, rule=verdict.rule)
    error.retryable = verdict.is_passing
    return error


def enforce(verdict: Verdict, inv: ToolInvocation) -> None:
    if verdict.shadow is not None:
        _announce(verdict.shadow, inv, is_shadow=True)
    if verdict.decision == "deny":
        raise denial(verdict, inv.spec)  # the executor announces it
    is_heard = getattr(inv.ctx.sink, "sinks", inv.ctx.sink)  # a hub may have none
    if is_heard and verdict.rule != DEFAULT and not inv.approved:
        _announce(verdict, inv, is_shadow=False)
    for ask in verdict.asks:
        inv.require_approval(ask.reason, approvers=ask.approvers)


async def check(world: World, plan: Plan, inv: ToolInvocation) -> None:
    """For rules that read facts or the past, or whose calls other rules read."""
    store = world.store_for(inv.ctx)
    # All the policies of a call share its visit, since they may keep it in the same series.
    visit: Visit = inv.scratch.get(key := (Visit, id(store))) or Visit(store, world.clock)
    facts, was_approved = inv.scratch.get(id(world)) or ({}, inv.approved)
    if was_approved != inv.approved:  # it has waited for a person meanwhile
        facts = {}
    if visit.approved != inv.approved:  # once, or it would drop what an earlier policy just read
        visit.approved, visit.heads = inv.approved, {}
    inv.scratch[key], inv.scratch[id(world)] = visit, (facts, inv.approved)
    visit.id, visit.is_only_read = _id_of(inv) or visit.id, inv.spec.effects == "read"

    async def judge() -> None:
        case = CallCase(world, plan.typed(inv.arguments), inv.ctx)
        case.known_facts, case.visit = facts, visit
        enforce(await case.settled(lambda: plan.judge_either_way(case)), inv)
        try:
            additions = await case.settled(lambda: case.additions(inv.spec, plan.kept_in))
        except Undecided as doubt:
            reason = f"a rule counts this call, and cannot tell where (undecided: {doubt})"
            raise denial(
                Verdict("deny", "by", reason, is_passing=doubt.is_passing), inv.spec
            ) from None
        visit.place(id(world), additions, dict(inv.arguments))

    await judge()
    if plan.reads_past or plan.kept_in:
        visit.judges[id(world)] = judge
        if (store, visit.starting) not in inv.starting:
            inv.commit_with_start(store, visit.starting)
            inv.commit_with_outcome(store, lambda result: visit.ending(result, inv.has_returned))


def hand_over(world: World, inv: ToolInvocation, notes: dict[str, Any]) -> None:
    visit: Visit | None = inv.scratch.get((Visit, id(world.store_for(inv.ctx))))
    if visit is not None and visit.additions:
        notes[_CALLS] = visit.as_json()


def take_over(world: World, inv: ToolInvocation, notes: dict[str, Any]) -> None:
    # The policies of a call share one visit, so the first of them ends it.
    if (started := notes.pop(_CALLS, None)) is not None:
        visit = Visit.started_as(started, world.store_for(inv.ctx), world.clock)
        inv.commit_with_outcome(visit.store, lambda result: visit.ending(result, inv.has_returned))


def _id_of(inv: ToolInvocation) -> str:
    """For a call that cannot run twice at once: an id that it also has if it is run again."""
    spec, ctx = inv.spec, inv.ctx
    is_unique = getattr(ctx.scope, "is_unique", False)
    is_recorded = inv.approved or (spec.writes and not spec.idempotent and is_unique)
    return digest([ctx.owner, ctx.run_id, ctx.call_id]) if is_recorded else ""


def _announce(verdict: Verdict, inv: ToolInvocation, *, is_shadow: bool) -> None:
    # Once, however often the call is judged.
    if (key := (Verdict, verdict.rule, verdict.decision, is_shadow)) not in inv.scratch:
        inv.scratch[key] = True
        facts: dict[str, Any] = {"rule": verdict.rule, "decision": verdict.decision}
        facts |= {"tool": inv.spec.name, "shadow": is_shadow}
        emit(inv.ctx.sink, make_event(EventType.POLICY_DECIDED, inv.ctx, **facts))
