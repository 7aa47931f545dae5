"""Scenarios in which the tools are the framework's own, under `govern`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from agent_adapter import ApprovalRequest, Decision, Executor, Ledger, Registry, RunLimits, govern
from agent_adapter.errors import PolicyDenied
from agent_adapter.hooks import Hook, ToolInvocation
from agent_adapter.testing import Call
from agent_adapter.tracing import EventLog

from . import _tool_scenarios as tools
from ._approval_scenarios import Reviewer
from ._rules import DENIAL, REASON, Censor, Rules, SeenCalls
from ._shop import SECRET
from ._stage import Stage, caller


def set_up(stage: Stage, governs: str) -> None:
    """Give each scene tools of the framework's own, in place of ours."""
    shop = stage.shop

    def find(order: str) -> str:
        """Find an order.

        Args:
            order: Its id.
        """
        return shop.crash() if order == "crash" else shop.find(order)

    def refund(order: str, amount: int) -> str:
        """Refund an order.

        Args:
            order: Its id.
            amount: How much.
        """
        return shop.refund(order, amount)

    def tip(amount: int = 1) -> str:
        """Give a tip.

        Args:
            amount: How much.
        """
        return shop.tip(amount)

    stage.registry = Registry()
    own = [stage.driver.own_tool(function) for function in (find, refund, tip)]
    stage.always = {"governs": governs, "own_tools": own}


def _find(order: str) -> Call:
    return Call("find", {"order": order})


def _refund(order: str, amount: int = 5) -> Call:
    return Call("refund", {"order": order, "amount": amount})


def deny(stage: Stage) -> None:
    """A policy denies a call, which never runs, and lets the next one run; by each entry point."""
    for _ in stage.each_way():
        before = len(stage.shop.effects)
        stage.play(_refund("locked"), _find("A"), executor=stage.executor(policy=Rules()))
        assert stage.shop.effects[before:] == ["find A"]
        assert DENIAL in stage.told and "found-A" in stage.told


def approve_once(stage: Stage) -> None:
    """A call that a policy holds runs only if approved, and once, even if it is resumed twice."""
    reviewer = Reviewer(lambda request: request.arguments["order"] != "ask-A")
    scene = stage.approving(reviewer, policy=Rules())
    stage.play(_refund("ask-A"), **scene, ctx=caller())
    for order, ctx in (("ask-B", caller()), ("ask-C", None)):
        stage.play(
            _refund(order), **scene, ctx=ctx, misuse="repeat" if stage.driver.pauses else None
        )
    assert (reviewer.asked, reviewer.hints) == (["ask-A", "ask-B", "ask-C"], [REASON] * 3)
    assert stage.shop.effects == ["refund ask-B 5", "refund ask-C 5"]


def edit(stage: Stage) -> None:
    """A reviewer's edit runs and the model is told, unless the policy denies the edit."""
    edits = {"ask-A": {"order": "ask-A", "amount": 2}, "ask-B": {"order": "locked", "amount": 2}}

    def decide(request: ApprovalRequest) -> Decision:
        if request.revision:  # a stored edit was refused, and the hint says why
            return Decision(approved=False, reason=request.hint)
        return Decision(approved=True, edited_args=edits[request.arguments["order"]])

    scene = stage.approving(Reviewer(decide), policy=Rules())
    stage.play(_refund("ask-A"), _refund("ask-B"), **scene, ctx=caller())
    assert stage.shop.effects == ["refund ask-A 2"] and DENIAL in stage.told
    assert "refunded-2" in stage.told and "A reviewer changed this call" in stage.told


def limit(stage: Stage) -> None:
    """`max_calls` holds across a run."""
    executor = stage.executor(limits=RunLimits(max_calls=2))
    stage.play(*map(_find, "ABC"), executor=executor, ctx=caller())
    assert stage.shop.effects == ["find A", "find B"] and "limit of 2 tool calls" in stage.told


def audit(stage: Stage) -> None:
    """The events and the ledger have each call once, with its caller, arguments and outcome."""
    events, ledger, ctx = EventLog(), Ledger(), caller()
    executor = stage.executor(policy=Rules(), sink=events, ledger=ledger)
    stage.play(_find("A"), _find("locked"), _find("crash"), executor=executor, ctx=ctx)
    started = [event.data["arguments"] for event in events.of_type("tool.start")]
    assert started == [{"order": order} for order in ("A", "locked", "crash")]
    (finish,) = events.of_type("tool.finish")
    assert finish.data["tool"].endswith("find") and "found-A" in str(finish.data["result"])
    assert [event.data["status"] for event in events.of_type("tool.error")] == ["denied", "error"]
    assert [entry.ok for entry in ledger.entries()] == [True, False, False]
    assert {(event.run_id, event.owner) for event in events} == {(ctx.run_id, ctx.owner)}


def native(stage: Stage) -> None:
    """The framework's own features, as its row names them, still work in a governed tool."""

    def play(own_tools: Sequence[Any], *calls: Call) -> tuple[object, str]:
        events = EventLog()
        stage.script(*calls)
        executor = stage.executor(policy=Rules(), sink=events)
        result = stage.converse(executor, own_tools=own_tools)
        ended = [e.data["tool"] for e in events if e.type in ("tool.finish", "tool.error")]
        assert all(any(name.endswith(call.name) for name in ended) for call in calls)
        return result, stage.told

    assert stage.driver.features
    stage.driver.check_features(play)


def failures(stage: Stage) -> None:
    """A broken policy blocks a call; the model reads neither a crash nor what a hook withholds."""
    executor = stage.executor(policy=Rules(), hooks=[Censor()])
    stage.play(_find("broken"), _find("crash"), _find("private"), executor=executor)
    assert stage.shop.effects == ["find private"]
    assert "the policy failed" in stage.told and "[withheld]" in stage.told
    assert SECRET not in stage.sent and "found-private" not in stage.sent


def once(stage: Stage) -> None:
    """A tool that is governed twice, or is one of our own, passes each of its executors once."""
    stage.registry.wrap(stage.shop.track)
    executor = Executor(stage.registry, hooks=[seen := SeenCalls()])
    twice = govern(stage.always["own_tools"], executor)
    stage.play(_find("A"), Call("track", {"order": "B"}), executor=executor, own_tools=twice)
    assert seen.orders == ["A", "B"] and stage.shop.effects == ["find A", "track B"]

    other = Executor(Registry(), hooks=[seen_by_other := SeenCalls()])
    calls = _find("C"), Call("track", {"order": "D"})
    stage.play(*calls, executor=executor, own_tools=twice, governor=other)
    assert seen.orders[2:] == seen_by_other.orders == ["C", "D"]
    assert stage.shop.effects[2:] == ["find C", "track D"] and "tracked-D" in stage.told

    if not (stage.driver.runs_tools_apart and stage.always["governs"] == "agent"):
        _derived(stage)
    if stage.driver.pauses:  # one answer to the pause serves both executors
        stage.registry.wrap(stage.shop.refund, name="repay", confirm=True)
        reviewer = Reviewer(lambda request: True)
        for order, ctx in (("E", None), ("ask-F", caller())):
            call = Call("repay", {"order": order, "amount": 1})
            governor = Executor(Registry(), policy=Rules())
            stage.play(call, **stage.approving(reviewer), governor=governor, ctx=ctx)
        assert reviewer.asked == ["E", "ask-F"]
        assert stage.shop.effects[-2:] == ["refund E 1", "refund ask-F 1"]


def _derived(stage: Stage) -> None:
    """What a derived executor shares with that of one of our tools sees each call once."""
    events, ledger, before = EventLog(), Ledger(), len(stage.shop.effects)
    seen, limits = SeenCalls(), RunLimits(max_calls=3)
    executor = Executor(stage.registry, hooks=[seen], sink=events, ledger=ledger, limits=limits)
    calls = [Call("track", {"order": order}) for order in ("locked", "G", "H", "I", "J")]
    stage.play(*calls, executor=executor, governor=executor.derive(hooks=[_Locks()]), ctx=caller())
    assert stage.shop.effects[before:] == ["track G", "track H"] and "tracked-H" in stage.told
    assert seen.orders == ["locked", "G", "H"] and DENIAL in stage.told
    assert len(events.of_type("tool.finish")) == 2 and len(ledger.entries()) == len(calls)

    # One request has the tool's own `confirm` and what the derived executor's rules add.
    stage.registry.wrap(stage.shop.refund, name="return_money", confirm=True)
    reviewer = Reviewer(lambda request: True)
    scene = {"executor": stage.executor(), **stage.approving(reviewer)}
    call = Call("return_money", {"order": "ask-K", "amount": 1})
    stage.play(call, **scene, governor=scene["executor"].derive(policy=Rules()), ctx=caller())
    assert reviewer.asked == ["ask-K"] and stage.shop.effects[before + 2 :] == ["refund ask-K 1"]
    assert reviewer.hints == [REASON] or not stage.driver.pauses or stage.driver.pauses_unseen


class _Locks(Hook):
    async def before_tool(self, inv: ToolInvocation) -> None:
        if inv.arguments["order"] == "locked":
            raise PolicyDenied(DENIAL)


def cut_off(stage: Stage) -> None:
    """A call whose arguments were cut off never runs."""
    tools.cut_off(stage)
