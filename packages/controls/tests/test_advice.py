import time
from dataclasses import replace
from itertools import count

import pytest

import agent_adapter as aa
from agent_adapter.approval import (
    ApprovalRecord,
    accept,
    approval_context,
    confirm_from_config,
    propose_rules,
)
from agent_adapter.errors import ConfigError

_ids = count()


def decided(approved=True, by="ann", tool="refund", edited_args=None, **arguments):
    name = f"a{next(_ids)}"
    request = aa.ApprovalRequest(
        approval_id=name, run_id="r", call_id=name, tool=tool, arguments=arguments
    )
    decision = aa.Decision(approved=approved, decided_by=by, edited_args=edited_args, decided_at=1)
    status = "approved" if approved else "denied"
    return ApprovalRecord(request=request, status=status, decision=decision)


def history(**more):
    return [decided(by="ab"[n % 2], order="AB"[n % 2], amount=n, **more) for n in range(5, 10)]


def test_a_reviewer_sees_similar_decisions_and_no_values():
    asked = decided(order="A", amount=10, password="x", note={"ada@example.com": 1})
    same = decided(False, "bo", order="A", amount=10, password="y", note={"ada@example.com": 1})
    near = decided(order="A", amount=8)
    others = [asked, decided(order="Z", amount=900), decided(tool="mail", order="A", amount=10)]
    context = approval_context(asked.request, [near, same, *others])
    assert (context.approved, context.denied, context.deciders) == (1, 1, ("ann", "bo"))
    assert [(e.approval_id, e.similarity, e.matched) for e in context.examples] == [
        (same.approval_id, 1.0, ("amount", "note.*", "order")),
        (near.approval_id, 0.6, ("order",)),
    ]


async def test_an_accepted_rule_skips_the_question_only_inside_its_bounds(shop):
    (rule,) = propose_rules([*history(), decided(False, order="A", amount=500)])
    assert "amount between 5 and 9 and order in ['A', 'B']" in rule.describe()
    assert (rule.evidence.approved, rule.evidence.denied_outside) == (5, 1)
    assert propose_rules(history(), min_count=6) == []
    accepted, committed = accept(rule, accepted_by="ann"), {}
    exec(accepted.code, committed)
    assert committed["confirm"] == accepted.confirm == confirm_from_config(accepted.config)

    spec = replace(shop.registry.get("refund"), confirm=accepted.confirm)
    executor = aa.Executor(aa.Registry([spec]))
    for order, amount, status in [("B", 9, "ok"), ("B", 10, "denied"), ("C", 6, "denied")]:
        call = aa.ToolCall(name="refund", arguments={"order": order, "amount": amount})
        assert (await executor.run_call(call)).status == status
    inside, ctx = {"order": "A", "amount": 5}, aa.ToolContext()
    assert accepted.confirm(aa.ToolCall(name="refund", arguments=inside | {"to": "x"}), ctx)
    assert accepted.confirm(aa.ToolCall(name="mail", arguments=inside), ctx)
    overdue = replace(accepted.confirm, clock=lambda: time.time() + 91 * 86400)
    assert overdue(aa.ToolCall(name="refund", arguments=inside), ctx)


@pytest.mark.parametrize(
    "records",
    [
        history()[:4] * 2,
        [decided(order="A") for _ in range(9)],
        [*history(), decided(False, order="A", amount=6)],
        [*history(), decided(order="A", amount=6, edited_args={"order": "A", "amount": 1})],
        history(api_key="k"),
        history(items=[1]),
    ],
)
def test_thin_or_contested_evidence_proposes_nothing(records):
    assert propose_rules(records) == []


def test_ids_are_listed_and_text_cannot_become_code():
    records = [decided(by=f"x\nraise SystemExit({n})", user_id=n * 10) for n in range(5)]
    (rule,) = propose_rules(records)
    assert rule.conditions[0].op == "in"
    exec(accept(rule, accepted_by="'''\n1/0").code, {})
    with pytest.raises(ConfigError, match="accepted_by"):
        accept(rule, accepted_by="")
    with pytest.raises(ConfigError, match="review_by"):
        confirm_from_config({"tool": "refund", "conditions": [], "accepted_by": "ann"})
