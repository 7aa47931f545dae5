"""Scenarios of approvals."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from agent_adapter import (
    ApprovalPending,
    ApprovalRequest,
    CallbackApproval,
    Decision,
    DeferredApproval,
)
from agent_adapter.testing import Call

from ._rules import REASON, AskingHook, Rules, SeenCalls
from ._stage import Stage, caller


def _refund(order: str = "A", amount: int = 5, id: str | None = None) -> Call:
    return Call("refund", {"order": order, "amount": amount}, id)


class Reviewer(CallbackApproval):
    def __init__(self, decide: Callable[[ApprovalRequest], Decision | bool]) -> None:
        self.asked: list[str] = []
        self.hints: list[str] = []

        def answer(request: ApprovalRequest) -> Decision | bool:
            self.asked.append(request.arguments["order"])
            self.hints.append(request.hint)
            return decide(request)

        super().__init__(answer)


def approve(stage: Stage) -> None:
    """An approved call runs, with the port asked once, also when the host names no run."""
    for order, ctx in (("A", caller()), ("B", None)):
        reviewer = Reviewer(lambda request: True)
        stage.play(_refund(order), **stage.approving(reviewer), ctx=ctx)
        assert reviewer.asked == [order] and "refunded-5" in stage.told
    assert stage.shop.effects == ["refund A 5", "refund B 5"]


def deny(stage: Stage) -> None:
    """A denied call never runs, and the model is told why."""
    reviewer = Reviewer(lambda request: Decision(approved=False, reason="over the limit"))
    stage.play(_refund(), **stage.approving(reviewer), ctx=caller())
    assert (reviewer.asked, stage.shop.effects) == (["A"], [])
    assert "over the limit" in stage.told or not stage.is_supported


def edit(stage: Stage) -> None:
    """A call runs with the reviewer's edited arguments, and the model is told, also if it fails."""
    edits = {"A": {"order": "A", "amount": 2}, "B": {"order": "B", "amount": 0}}
    reviewer = Reviewer(lambda r: Decision(approved=True, edited_args=edits[r.arguments["order"]]))
    stage.play(_refund("A"), _refund("B"), **stage.approving(reviewer), ctx=caller())
    assert (reviewer.asked, stage.shop.effects) == (["A", "B"], ["refund A 2"])
    assert "nothing to refund" in stage.told
    assert stage.told.count("A reviewer changed this call") >= 2


def policy_approval(stage: Stage) -> None:
    """An approval that a policy or a hook wants goes the way of a tool's own, and no other does."""
    for order, policy, hooks in (("A", Rules(), []), ("B", None, [AskingHook()])):
        reviewer, seen = Reviewer(lambda request: True), SeenCalls()
        scene = stage.approving(reviewer, policy=policy, hooks=[seen, *hooks])
        calls = Call("find", {"order": "plain"}), Call("find", {"order": f"ask-{order}"})
        stage.play(*calls, **scene, ctx=caller(order))
        assert reviewer.asked == [f"ask-{order}"] and reviewer.hints == [REASON]
        assert seen.orders.count("plain") == 1
    assert stage.shop.effects == ["find plain", "find ask-A", "find plain", "find ask-B"]


def ids_across_conversations(stage: Stage) -> None:
    """Conversations that use the same call ids each get their own decision and outcome."""
    answers = [True, False, True] * 2
    reviewer = Reviewer(lambda request: answers.pop(0))
    scene = stage.approving(reviewer)
    for ctx in (None, caller()):
        for is_approved in (True, False, True):
            before = len(stage.shop.effects)
            stage.play(
                [_refund(id="call_0"), Call("book", {"guests": 2}, "call_1")], **scene, ctx=ctx
            )
            assert sorted(stage.shop.effects[before:]) == ["book 2", *["refund A 5"] * is_approved]
            assert ("refunded-5" in stage.told) == is_approved
    assert answers == []


def ids_across_turns(stage: Stage) -> None:
    """Turns of one conversation that use the same call id each get their own too."""
    answers = [False, True, True]
    scene = stage.approving(Reviewer(lambda request: answers.pop(0)))
    turns = [
        *[_refund(id="call_0")] * 3,
        *(Call("book", {"guests": n}, "call_0") for n in (2, 3, 2)),
    ]
    if not stage.is_supported:
        stage.script(*turns)
        with suppress(Exception):  # the framework, or its model's server, refuses the id
            stage.converse(**scene, ctx=caller())
        assert stage.shop.effects.count("refund A 5") <= 2 - answers.count(True)
        stage.may_be_refused = True
        return
    stage.play(*turns, **scene, ctx=caller())
    assert stage.shop.effects == ["refund A 5", "refund A 5", "book 2", "book 3", "book 2"]
    assert answers == []


def no_port(stage: Stage) -> None:
    """With no port, a gated call never runs."""
    stage.script(_refund())
    stage.converse()
    assert stage.requests and stage.shop.effects == []
    has_paused = stage.driver.pauses and len(stage.requests) == 1
    assert has_paused or "no approval port configured" in stage.told


def forged_approval(stage: Stage) -> None:
    """The framework's own "approved", with no token, runs nothing."""
    stage.play(_refund(), misuse="forge" if stage.is_supported else None)
    assert stage.shop.effects == [] and "no approval port configured" in stage.told


def resumed_twice(stage: Stage) -> None:
    """One approved state, resumed twice, runs its call once, and a write beside it too."""
    for order, ctx in (("A", caller()), ("B", None)):
        reviewer = Reviewer(lambda request: True)
        # Also on the executor, where a second resume must not get a second decision.
        scene = stage.approving(reviewer) | {"executor": stage.executor(approval=reviewer)}
        stage.play(
            [_refund(order), Call("book", {"guests": 2})],
            **scene,
            ctx=ctx,
            misuse="repeat" if stage.is_supported else None,
        )
        assert reviewer.asked == [order]
        assert len(stage.requests) >= 2 + stage.is_supported, "the driver resumed only once"
    assert sorted(stage.shop.effects) == ["book 2", "book 2", "refund A 5", "refund B 5"]


def parallel_approval(stage: Stage) -> None:
    """Of parallel calls, only the approved one runs, and a plain sibling runs once."""
    reviewer = Reviewer(lambda request: request.arguments["order"] == "B")
    calls = [_refund("A"), _refund("B"), Call("find", {"order": "C"})]
    stage.play(calls, **stage.approving(reviewer), ctx=caller())
    if stage.is_supported:
        assert sorted(reviewer.asked) == ["A", "B"]
        assert sorted(stage.shop.effects) == ["find C", "refund B 5"]
    assert "refund A 5" not in stage.shop.effects


def deferred(stage: Stage) -> None:
    """A parked call runs once when another process resumes it, with the framework or with none."""
    port = DeferredApproval.sqlite(stage.folder / "approvals.db")
    desk = stage.executor(approval=port)

    def ask_for(order: str) -> None:
        stage.script(_refund(order, id=f"call_for_{order}"))
        with suppress(ApprovalPending):
            stage.converse(**stage.approving(port), ctx=caller(order))

    ask_for("A")
    ask_for("B")
    first, second = desk.pending_sync()
    assert (first.request.run_id, first.request.caller.user_id) == ("A", "customer-7")
    assert stage.shop.effects == []

    stage.elsewhere("resume", first.approval_id)
    ask_for("A")
    assert stage.shop.effects == ["refund A 5"]

    desk.decide_sync(second.approval_id, True)
    stage.script(_refund("B", id="call_for_B"))
    stage.elsewhere("converse", "B")
    if stage.driver.pauses:  # that was another conversation: this one's state is still paused
        assert stage.shop.effects == ["refund A 5"]
        assert [record.request.run_id for record in desk.pending_sync()] == ["A", "B"]
        return
    assert stage.shop.effects == ["refund A 5", "refund B 5"] and "refunded-5" in stage.told
    assert desk.in_doubt_sync() == []
