import asyncio
from dataclasses import make_dataclass
from decimal import Decimal
from typing import NamedTuple

import pytest

import agent_adapter as aa
from agent_adapter.policy import Policy, PolicyDenied, load_policy
from agent_adapter.tracing import CallbackEventSink

PENDING = {"tools": "refund", "allow": False, "when": "order(order_id).status != 'pending'"}


class Shop:
    def __init__(self):
        self.registry, self.events = aa.Registry(), []
        self.sink = CallbackEventSink(self.events.append)
        self.orders, self.paid, self.reads = {"A": {"status": "pending"}}, [], []

        @self.registry.tool(effects="read")
        def get_order(order_id: str, ctx: aa.ToolContext) -> dict:
            """An order."""
            self.reads.append(ctx.user_id)
            return self.orders[order_id]

        @self.registry.tool(effects="write")
        def refund(order_id: str = "A", amount: Decimal = Decimal(1)) -> str:
            """Refund."""
            self.paid.append(amount)
            return "paid"

    def under(self, *rules, file=(), executor=(), **options):
        policy = load_policy({"rules": list(rules), **dict(file)}, **options)
        return aa.Executor(self.registry, policy=policy, sink=self.sink, **dict(executor))

    def decided(self):
        events = [event.data for event in self.events if event.type == "policy.decided"]
        return [(data["rule"], data["decision"], data["shadow"]) for data in events]


@pytest.fixture
def shop():
    return Shop()


async def refund(executor, ctx=None, **arguments):
    return await executor.run_call(aa.ToolCall(name="refund", arguments=arguments), ctx)


def caller(name="ada", **claims):
    return aa.ToolContext(principal=aa.Principal(name, claims=claims))


async def test_a_denial_tells_the_model_its_reason_and_the_log_its_rule(shop):
    rule = {"name": "cap", "tools": "refund", "allow": False, "when": "amount > 99.99"}
    executor = shop.under(rule | {"reason": "Refund 99.99 at most."})
    assert (await refund(executor, amount="99.99")).ok
    denied = await refund(executor, amount="100")
    assert denied.status == "denied" and "Refund 99.99 at most." in denied.text
    assert shop.decided() == [("cap", "deny", False)]
    assert "refund" in [spec.name for spec in executor.visible_tools()]


@pytest.mark.parametrize(
    ("rule", "default", "status"),
    [
        ({"allow": False}, "allow", "denied"),
        ({"allow": True}, "deny", "denied"),
        ({"confirm": True}, "allow", "pending"),
    ],
)
async def test_an_undecided_condition_takes_the_stricter_side(shop, rule, default, status):
    rule = rule | {"tools": "refund", "when": "caller().claims.level > 2"}
    port = {"approval": aa.DeferredApproval(aa.MemoryApprovalStore())}
    executor = shop.under(rule, file={"default": default}, executor=port)
    assert (await refund(executor, caller())).status == status
    assert (await refund(executor, caller(level=3 if rule.get("allow") else 1))).ok


@pytest.mark.parametrize(
    ("selector", "ctx", "is_denied"),
    [
        ({"users": "*@temp.test"}, caller("Carl@Temp.test"), True),
        ({"users": "*@temp.test"}, caller("ada@example.com"), False),
        ({"teams": "eu"}, caller(team=["us", "eu"]), True),
        ({"groups": "trainees"}, caller(groups=["staff", "trainees"]), True),
        ({"groups": "trainees"}, caller(groups="trainees"), True),
        ({"groups": "trainees"}, caller(groups=["trainees-2"]), False),
        ({"when": "'trainees' in caller().groups"}, caller(groups=["trainees"]), True),
        ({"when": "not state().verified"}, aa.ToolContext(state={"verified": True}), False),
        ({"when": "not state().verified"}, aa.ToolContext(), True),
        ({"when": "now('Asia/Tokyo').hour == 9 and now().weekday == 3"}, None, True),
    ],
)
async def test_rules_select_by_caller_state_and_time(shop, selector, ctx, is_denied):
    executor = shop.under({"tools": "refund", "allow": False} | selector, clock=lambda: 60.0)
    assert (await refund(executor, ctx)).ok is not is_denied


@pytest.mark.parametrize("kind", ["sync", "async", "tool"])
async def test_a_fact_is_read_once_for_a_call(shop, kind):
    def read(order_id, ctx):
        shop.reads.append(ctx.user_id)
        return shop.orders[order_id]

    async def read_async(order_id, ctx):
        return read(order_id, ctx)

    facts = {"sync": {"order": read}, "async": {"order": read_async}, "tool": {}}[kind]
    again = PENDING | {"when": "order(order_id).status == 'lost'"}
    executor = shop.under(PENDING, again, file={"facts": {"order": "get_order"}}, facts=facts)
    assert (await refund(executor, aa.ToolContext(user_id="ada"))).ok
    assert shop.reads == ["ada"]
    shop.orders["A"] = {"status": "delivered"}
    assert (await refund(executor)).status == "denied"
    unknown = await refund(executor, order_id="B")
    assert unknown.status == "denied" and "has no answer" in unknown.text


class Row:
    def __init__(self, status):
        self.status, self.itself = status, self


@pytest.mark.parametrize(
    "kind", [Row, make_dataclass("Data", ["status"]), NamedTuple("Pair", [("status", str)])]
)
async def test_a_fact_can_be_any_object(shop, kind):
    def order(order_id) -> kind:
        return kind(order_id)

    executor = shop.under(PENDING, facts={"order": order})
    assert [(await refund(executor, order_id=id)).ok for id in ("pending", "sent")] == [True, False]


@pytest.mark.parametrize("fault", ["raises", "hangs"])
async def test_a_fact_that_fails_denies_the_call_and_tells_no_secret(shop, fault):
    async def order(order_id):
        await asyncio.sleep(3600 if fault == "hangs" else 0)
        raise OSError("password=hunter2")

    executor = shop.under(PENDING, file={"fact_timeout_s": 0.05}, facts={"order": order})
    with pytest.raises(PolicyDenied, match=r"order\(\) failed") as denied:
        await executor.run("refund", {})
    assert denied.value.retryable and "hunter2" not in str(denied.value) and not shop.paid


@pytest.mark.parametrize("port", ["deferred", "immediate"])
@pytest.mark.parametrize("then", ["pending", "delivered"])
async def test_rules_are_checked_again_once_a_call_is_approved(shop, port, then):
    def review(request):
        shop.orders["A"] = {"status": then}
        return True

    ports = {
        "deferred": aa.DeferredApproval(aa.MemoryApprovalStore()),
        "immediate": aa.CallbackApproval(review),
    }
    executor = shop.under(
        PENDING,
        {"tools": "refund", "confirm": True},
        file={"facts": {"order": "get_order"}},
        executor={"approval": ports[port]},
    )
    result = await refund(executor)
    if port == "deferred":
        result = await executor.resume(result.approval_id, review(None))
    assert (result.status, shop.paid) == (("ok", [1]) if then == "pending" else ("denied", []))


async def test_a_shadow_rule_is_recorded_and_not_enforced(shop):
    rule = {"tools": "refund", "allow": False}
    executor = shop.under(
        rule | {"name": "trial", "when": "amount > 10", "mode": "shadow"},
        rule | {"name": "cap", "when": "amount > 100"},
    )
    statuses = [(await refund(executor, amount=amount)).status for amount in (1, 11, 101)]
    assert statuses == ["ok", "ok", "denied"]
    assert shop.decided() == [("trial", "deny", True), ("cap", "deny", False)]


async def test_a_shadow_file_stops_and_hides_nothing(shop):
    file = {"mode": "shadow", "default": "deny", "limits": {"max_calls": 0}}
    executor = shop.under(file=file)
    assert (await refund(executor)).ok and len(executor.visible_tools()) == 2
    assert shop.decided() == [("default", "deny", True)]


async def test_a_call_can_be_decided_without_being_made(shop):
    rules = [{"name": "cap", "tools": "refund", "confirm": "amount * 2 > 10"}, PENDING]
    policy = load_policy({"rules": rules}, facts={"order": lambda id: shop.orders[id]})
    verdict = await policy.decide(shop.registry.get("refund"), {"amount": 6}, aa.ToolContext())
    assert (verdict.decision, verdict.rule, shop.paid) == ("confirm", "cap", [])
    cap, pending = verdict.findings
    assert (cap.holds, cap.seen) == (True, {"amount": 6, "amount * 2": 12})
    assert (pending.holds, pending.seen["order(order_id).status"]) == (False, "pending")


def test_a_subclass_that_hides_more_is_asked_on_every_call():
    class Hiding(Policy):
        def visible(self, spec, ctx, /):
            return ctx.user_id != "eve"

    shop, rules = Shop(), [{"tools": "refund", "confirm": "amount > 100"}]
    executor = aa.Executor(shop.registry, policy=Hiding(load_policy({"rules": rules}).spec))
    with pytest.raises(PolicyDenied):
        executor.run_sync("refund", {}, aa.ToolContext(user_id="eve"))
    assert shop.paid == []
