"""Scenarios of limits, budgets and records that span a run."""

from __future__ import annotations

from contextlib import suppress
from math import isclose

from agent_adapter import BudgetHook, Ledger, Prices, RunLimits
from agent_adapter.testing import Call
from agent_adapter.tracing import EventLog

from ._stage import USAGE, Stage, caller

_FINDS = [Call("find", {"order": order}) for order in "ABCDE"]


def _ledger(*, model_call_usd: float = 0.0, find_usd: float = 0.0) -> Ledger:
    per_million = model_call_usd * 1e6 / (USAGE.input_tokens + USAGE.output_tokens)
    table = {
        "version": "test",
        "models": {"*": {"input": per_million, "output": per_million}},
        "tools": {"find": {"per_call": find_usd}},
    }
    return Ledger(prices=Prices.load(table))


def max_calls(stage: Stage) -> None:
    """`max_calls` holds across a run."""
    executor = stage.executor(limits=RunLimits(max_calls=2))
    stage.play(*_FINDS[:3], executor=executor, ctx=caller())
    assert stage.shop.effects == ["find A", "find B"] and "limit of 2 tool calls" in stage.told


def tool_budget(stage: Stage) -> None:
    """A budget holds across a run's tool calls."""
    executor = stage.executor(ledger=_ledger(find_usd=1), hooks=[BudgetHook(1.5)])
    stage.play(*_FINDS[:3], executor=executor, ctx=caller())
    assert stage.shop.effects == ["find A", "find B"] and "budget-exceeded" in stage.told


def model_budget(stage: Stage) -> None:
    """The framework's own model calls are billed, and the run stops at the budget."""
    if not stage.is_supported:
        return tool_budget(stage)
    ledger, events = _ledger(model_call_usd=1), EventLog()
    executor = stage.executor(ledger=ledger, hooks=[BudgetHook(2.5)], sink=events)
    stage.script(*_FINDS)
    # Frameworks wrap the error in their own; the counts below show what ended the run.
    with suppress(Exception):
        stage.converse(executor, ctx=caller(), metered=True)
    billed = [entry for entry in ledger.entries("run-1") if entry.kind == "llm"]
    assert len(stage.requests) == len(billed) == 3
    assert isclose(ledger.total_usd("run-1"), 3) and events.of_type("budget.exceeded")
    assert {(entry.input_tokens, entry.output_tokens) for entry in billed} == {(1000, 100)}
    assert all(entry.model for entry in billed)
    return None


def one_run(stage: Stage) -> None:
    """Ledger entries and events share one run id and caller."""
    ledger, events, ctx = _ledger(), EventLog(), caller()
    metered = "model_budget" not in stage.driver.unsupported
    executor = stage.executor(ledger=ledger, sink=events)
    stage.play(*_FINDS[:2], executor=executor, ctx=ctx, metered=metered)
    kinds = [entry.kind for entry in ledger.entries()]
    assert (kinds.count("tool"), kinds.count("llm")) == (2, 3 * metered)
    assert len(events.of_type("tool.finish")) == 2
    runs = {(e.run_id, e.owner) for e in ledger.entries()} | {(e.run_id, e.owner) for e in events}
    assert runs == {(ctx.run_id, ctx.owner)}
