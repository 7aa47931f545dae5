import json
from typing import Literal

import pytest
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.policy import PolicyError, load_policy


class Order(BaseModel):
    status: Literal["pending", "delivered"]
    total: float


def order(order_id: str) -> Order:
    return Order(status="pending", total=5)


def refund(order_id: str, amount: float, to: list[str]) -> str:
    return "done"


@pytest.fixture
def registry():
    registry = aa.Registry()
    registry.wrap(order, name="get_order", description="An order.", effects="read")
    registry.wrap(refund, description="Refund.", effects="write", tags=["money"])
    return registry


def refusal(tmp_path, registry, line):
    path = tmp_path / "policy.yaml"
    path.write_text(f"rules:\n  - {{tools: get_order, allow: true}}\n  - {line}\n")
    with pytest.raises(PolicyError) as refused:
        aa.Executor(registry, policy=load_policy(path, facts={"order": order}))
    assert "line 3" in str(refused.value)
    return str(refused.value)


@pytest.mark.parametrize(
    ("when", "says"),
    [
        ("amont > 1", "did you mean 'amount'"),
        ("ordr(order_id).total > 1", "did you mean 'order'"),
        ("order(order_id).stauts == 'pending'", "did you mean 'status'"),
        ("order(order_id).status == 'pendng'", "did you mean 'pending'"),
        ("order().total > 1", "which takes order_id"),
        ("amount > '100'", "remove the quotes"),
        ("amount == 'many'", "cannot be compared"),
        ("order_id > 100", "number(...)"),
        ("amount in ['1', '2']", "cannot be compared"),
        ("'amount' > 100", "the same for every call"),
        ("amount > 5 or 1 == 1", "the same for every call"),
        ("amount == amount", "the same for every call"),
        ("len(to) >= 0", "the same for every call"),
        ("order_id", "not true or false"),
        ("amount > 1 and (a == 'x' for a in to)", "not true or false"),
        ("len(calls('refnud')) > 1", "did you mean 'refund'"),
        ("sum(c.amont for c in calls('refund')) > 1", "did you mean 'amount'"),
        ("any(c.result.totl > 1 for c in calls('get_order'))", "did you mean 'total'"),
        ("len(calls('get_order', by=amount)) > 1", "no argument 'amount'"),
        ("'finance' in caller().group", "did you mean 'groups'"),
        ("matches(to, '*@example.com')", "all(...)"),
        ("host_in(order_id, 'https://example.com')", "leave out the scheme"),
        ("now('Europe/Olso').hour > 17", "Europe/Oslo"),
        ("sql(order_id).readonly", "did you mean 'read_only'"),
    ],
)
def test_a_mistake_in_a_condition_refuses_the_file(tmp_path, registry, when, says):
    rule = {"tools": "refund", "allow": False, "when": when}
    assert says in refusal(tmp_path, registry, json.dumps(rule))


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("{tools: [refnud, get_*], allow: false}", "did you mean 'refund'"),
        ("{tools: wipe, allow: false}", "optional: true"),
        ("{tags: mony, allow: false}", "did you mean 'money'"),
        ("{tools: refund, effects: read, allow: false}", "matches no tool"),
        ("{confirm: amount > 1}", "'get_order' has no argument 'amount'"),
        ("{tools: refund, allow: true, when: amount < 5}", "this stops nothing"),
    ],
)
def test_a_rule_that_would_not_hold_refuses_the_file(tmp_path, registry, line, says):
    assert says in refusal(tmp_path, registry, line)


def test_an_optional_rule_holds_once_its_tool_is_there(registry):
    policy = load_policy({"rules": [{"tools": "wipe", "allow": False, "optional": True}]})
    executor = policy.apply(aa.Executor(registry))
    registry.wrap(lambda: "gone", name="wipe", description="Wipe.")
    assert executor.run_call_sync(aa.ToolCall(name="wipe")).status == "denied"


def test_a_near_miss_stops_a_tool_that_is_registered_after_the_policy():
    registry = aa.Registry()
    policy = load_policy({"rules": [{"tools": "delete_acount", "allow": False}]})
    executor = policy.apply(aa.Executor(registry))
    registry.wrap(lambda: "gone", name="delete_account", description="Delete.")
    with pytest.raises(PolicyError, match="did you mean 'delete_account'"):
        executor.run_sync("delete_account", {})


@pytest.mark.parametrize(("tool", "says"), [("get_ordr", "'get_order'"), ("refund", '"read"')])
def test_a_fact_in_the_file_is_a_read_tool(registry, tool, says):
    with pytest.raises(PolicyError, match=says):
        load_policy({"facts": {"order": tool}}).apply(aa.Executor(registry))


def test_a_host_that_knows_its_callers_has_a_rule_for_nobody_refused():
    policy = load_policy({"rules": [{"groups": "finanse", "allow": False}]})
    policy.meet_callers([aa.Principal("ada", claims={"groups": ["finanse"]})])
    with pytest.raises(PolicyError, match="did you mean 'finance'"):
        policy.meet_callers([aa.Principal("ada", claims={"groups": ["finance"]})])


def test_a_tool_named_without_its_prefix_is_offered_with_it(tmp_path):
    registry = aa.Registry()
    registry.wrap(lambda: None, name="meeting_rooms_book", description="Book a room.")
    said = refusal(tmp_path, registry, "{tools: book, teams: guests, allow: false}")
    assert "no tool with book; did you mean 'meeting_rooms_book'?" in said
