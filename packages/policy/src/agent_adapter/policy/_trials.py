"""Trying a policy on a call that is not made."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from agent_adapter import ToolContext, ToolResult
from agent_adapter.state import commit_all

from ._cases import CallCase, World
from ._explaining import rule_line
from ._history.visit import Visit
from ._language.values import Undecided
from ._plans import Plan, Rule, holds
from ._reports import Finding
from ._verdicts import Verdict


async def decide(
    world: World, plan: Plan, arguments: Mapping[str, Any], ctx: ToolContext
) -> Verdict:
    case = _case(world, plan, arguments, ctx)
    verdict = await case.settled(partial(plan.judge_either_way, case))
    findings = [await case.settled(partial(_finding, rule, case)) for rule in plan.rules]
    return replace(verdict, findings=tuple(findings))


async def remember(
    world: World, plan: Plan, arguments: Mapping[str, Any], ctx: ToolContext, result: Any
) -> None:
    case = _case(world, plan, arguments, ctx)
    visit = case.visit
    assert visit is not None
    additions = await case.settled(partial(case.additions, plan.spec, plan.kept_in))
    visit.place(id(world), additions, arguments)
    await commit_all(visit.store, [visit.starting])
    ended = ToolResult("", plan.spec.name, "ok", result)
    await commit_all(visit.store, [visit.ending(ended, has_returned=True)])


def _case(world: World, plan: Plan, arguments: Mapping[str, Any], ctx: ToolContext) -> CallCase:
    case = CallCase(world, plan.typed(arguments), ctx)
    case.known_facts, case.visit = {}, Visit(world.store_for(ctx), world.clock)
    return case


def _finding(rule: Rule, case: CallCase) -> Finding:
    case.seen = {}
    is_for_caller = case.world.callers.include(rule.given, case.ctx)
    answer = is_for_caller and holds(rule.conditions, case, explains=True)
    is_undecided = isinstance(answer, Undecided)
    return Finding(
        rule.label,
        rule_line(rule.given),
        is_for_caller,
        None if is_undecided else bool(answer),
        str(answer) if is_undecided else "",
        case.seen,
        rule.is_shadow,
    )
