"""One cap, reached in each of the ways in which a call can come."""

import pytest
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter import testing
from agent_adapter.agents import Agent
from agent_adapter.flow import Call
from agent_adapter.hooks import Hook
from agent_adapter.policy import load_policy
from agent_adapter.state import MemoryStateStore, open_state

CAP = {
    "tools": "credit",
    "allow": False,
    "when": "sum(c.amount for c in calls('credit', per='user')) + amount > 100",
}


@pytest.fixture
def paid():
    return []


def telecom(paid, *rules, idempotent=False, facts=None, **options):
    registry = aa.Registry()

    @registry.tool(effects="write", idempotent=idempotent)
    def credit(amount: int) -> str:
        """Credit a bill."""
        paid.append(amount)
        return "done"

    return aa.Executor(
        registry, policy=load_policy({"rules": [CAP, *rules]}, facts=facts), **options
    )


def credit(amount=60, **more):
    return aa.ToolCall(name="credit", arguments={"amount": amount}, **more)


def ada():
    return aa.ToolContext(user_id="ada", run_id="r")


@pytest.mark.parametrize("idempotent", [False, True])
def test_sync_calls_with_one_id_across_restarts(paid, tmp_path, idempotent):
    for amount in (60, 60, 61):
        executor = telecom(paid, idempotent=idempotent, state=open_state(tmp_path / "s.db"))
        executor.run_call_sync(credit(amount, id="same"), ada())
    assert paid == [60]


async def test_a_hook_that_raises_the_amount(paid):
    class Doubles(Hook):
        async def before_tool(self, inv):
            inv.replace_arguments({"amount": 2 * inv.arguments["amount"]})

    executor = telecom(paid, hooks=[Doubles()])
    for amount in (60, 30, 30):
        await executor.run_call(credit(amount), ada())
    assert paid == [60]


async def test_an_edit_on_resume(paid):
    executor = telecom(paid, {"tools": "credit", "confirm": True}, state=MemoryStateStore())
    parked = [await executor.run_call(credit(amount), ada()) for amount in (1, 2)]
    for one in parked:
        await executor.resume(
            one.approval_id, aa.Decision(approved=True, edited_args={"amount": 60})
        )
    assert paid == [60]


async def test_a_fact_that_calls_for_a_named_reviewer_only_after_the_call_parked(paid):
    risky = []
    asks = {"tools": "credit", "confirm": True}
    fraud = {"tools": "credit", "confirm": "is_risky()", "approvers": {"groups": "fraud"}}
    facts = {"is_risky": lambda: bool(risky)}
    executor = telecom(paid, asks, fraud, facts=facts, state=MemoryStateStore())
    parked = await executor.run_call(credit(), ada())
    risky.append(True)
    assert "fraud" in (await executor.resume(parked.approval_id, True, decided_by="sam")).text
    assert not paid


async def test_a_store_that_cannot_commit(paid):
    class Broken(MemoryStateStore):
        async def commit(self, writes):
            raise OSError("no space left")

    assert not (await telecom(paid, state=Broken()).run_call(credit(), ada())).ok
    assert not paid


async def test_an_agent_that_is_a_tool_and_makes_two_calls_at_once(paid):
    executor = telecom(paid)
    inner = testing.ScriptedModel([[testing.Call("credit", {"amount": 60})] * 2, "done"])
    billing = Agent("billing", model=inner, tools=list(executor.registry), description="Bills.")
    registry = aa.Registry([billing.as_tool()])
    outer = aa.Executor(registry, policy=load_policy({"rules": [CAP]}))
    (name,) = registry.get("billing").parameters["properties"]
    assert (await outer.run_call(aa.ToolCall(name="billing", arguments={name: "go"}), ada())).ok
    assert paid == [60]


class Bill(BaseModel):
    receipt: str = ""


async def test_a_flow(paid):
    flow = aa.Flow("credits", state=Bill)
    for name in ("first", "second"):
        flow.node(name, Call("credit", lambda bill: {"amount": 60}, into="receipt"))
    flow.edge("first", "second").end("second")
    run = await aa.FlowRunner(telecom(paid)).run(flow, {})
    assert (run.status, run.denied_at, paid) == ("denied", "second", [60])
