import asyncio
import json
import random
from datetime import datetime, timedelta
from decimal import Decimal

import pytest

import agent_adapter as aa
from agent_adapter.approval import CallbackApproval
from agent_adapter.errors import GuardrailBlocked
from agent_adapter.hooks import Hook, ShortCircuit
from agent_adapter.policy import PolicyChain, load_policy
from agent_adapter.state import MemoryStateStore, open_state, scan

DAILY = "sum(c.amount for c in calls('refund', per='user', within='24h')) + amount > 500"
YES = CallbackApproval(lambda request: True)


class Shop:
    def __init__(self, state):
        self.registry, self.state, self.paid, self.now = aa.Registry(), state, [], 1.8e9

        @self.registry.tool(effects="read")
        def verify(email: str, password: str = "") -> dict:
            """Find a customer."""
            if "@" not in email:
                raise aa.ToolError("no such customer")
            return {"id": email.partition("@")[0], "card": "4111"}

        @self.registry.tool(effects="write")
        async def refund(amount: int, customer: str = "ada", note: str = "") -> str:
            """Refund."""
            await asyncio.sleep(0)
            if note == "fail":
                raise aa.ToolError("the bank said no")
            self.paid.append(amount)
            return "paid"

    def policy(self, when, does="deny"):
        rule = {"allow": False} if does == "deny" else {"confirm": True}
        rules = [{"tools": "refund", "when": when, **rule}]
        return load_policy({"rules": rules}, clock=lambda: self.now)

    def worker(self, when, does="deny"):
        return aa.Executor(self.registry, policy=self.policy(when, does), state=self.state)


@pytest.fixture(params=["memory", "sqlite"])
def shop(request, tmp_path):
    return Shop(MemoryStateStore() if request.param == "memory" else open_state(tmp_path / "s.db"))


async def call(executor, name, user="ada", run="", thread="", **arguments):
    ctx = aa.ToolContext(run_id=run, user_id=user, thread_id=thread)
    return await executor.run_call(aa.ToolCall(name=name, arguments=arguments), ctx)


async def test_twenty_refunds_at_once_on_four_workers_cannot_pass_a_cap_together(shop):
    workers = [shop.worker(DAILY) for _ in range(4)]
    results = await asyncio.gather(*(call(workers[n % 4], "refund", amount=100) for n in range(20)))
    assert sorted(result.status for result in results) == ["denied"] * 15 + ["ok"] * 5
    assert sum(shop.paid) == 500
    assert (await call(workers[0], "refund", user="bob", amount=500)).ok
    shop.now += 86_401
    assert (await call(workers[1], "refund", amount=500)).ok


async def test_a_cap_holds_with_no_state_store():
    shop = Shop(None)
    executor = shop.worker(DAILY)
    await asyncio.gather(*(call(executor, "refund", amount=100) for _ in range(20)))
    assert sum(shop.paid) == 500


async def test_the_calls_that_race_past_a_threshold_wait_for_approval(shop):
    executor = shop.worker(DAILY, "confirm")
    results = await asyncio.gather(*(call(executor, "refund", amount=200) for _ in range(6)))
    assert sorted(result.status for result in results) == ["ok"] * 2 + ["pending"] * 4
    parked = next(result for result in results if not result.ok)
    assert (await executor.resume(parked.approval_id, True)).ok
    assert (await call(executor, "refund", amount=1)).status == "pending"


async def test_approved_calls_cannot_pass_a_cap_that_filled_while_they_waited(shop):
    chain = PolicyChain((shop.policy(DAILY), shop.policy("amount > 1", "confirm")))
    executor = aa.Executor(shop.registry, policy=chain, state=shop.state)
    parked = [await call(executor, "refund", amount=300) for _ in range(3)]
    results = await asyncio.gather(*(executor.resume(one.approval_id, True) for one in parked))
    assert sorted(result.status for result in results) == ["denied", "denied", "ok"]


async def test_a_call_that_failed_or_was_denied_does_not_count(shop):
    executor = shop.worker(DAILY)
    assert (await call(executor, "refund", amount=400, note="fail")).status == "error"
    assert (await call(executor, "refund", amount=600)).status == "denied"
    assert (await call(executor, "refund", amount=500)).ok


async def test_a_rule_reads_an_earlier_result_on_another_worker_and_no_more_is_kept(shop):
    when = "not any(c.result.id == customer for c in calls('verify'))"
    first, second = shop.worker(when), shop.worker(when)
    await call(first, "verify", run="r", email="nobody")
    assert not (await call(second, "refund", run="r", amount=1)).ok
    await call(first, "verify", run="r", email="ada@example.com", password="hunter2")
    assert (await call(second, "refund", run="r", amount=1)).ok
    assert not (await call(second, "refund", run="r", amount=1, customer="bob")).ok
    assert not (await call(second, "refund", run="other", amount=1)).ok
    assert not (await call(second, "refund", run="r", user="eve", amount=1)).ok
    kept = json.dumps([record.body async for record in scan(shop.state, "history")])
    assert '"ada"' in kept and not any(part in kept for part in ("hunter2", "4111", "example"))


async def test_a_check_that_is_still_running_lets_nothing_through(shop):
    started, may_end = asyncio.Event(), asyncio.Event()

    @shop.registry.tool(effects="read")
    async def verify_slowly() -> None:
        """Find a customer."""
        started.set()
        await may_end.wait()

    executor = shop.worker("len(calls('verify_slowly')) == 0")
    checking = asyncio.create_task(call(executor, "verify_slowly", run="r"))
    await started.wait()
    assert (await call(executor, "refund", run="r", amount=1)).status == "denied"
    may_end.set()
    assert (await checking).ok and (await call(executor, "refund", run="r", amount=1)).ok


async def test_a_write_in_doubt_never_becomes_one_that_succeeded(shop):
    @shop.registry.tool(effects="write")
    async def back_up(is_slow: bool) -> None:
        """Make a backup."""
        if is_slow:
            raise TimeoutError

    executor = shop.worker("not any(c.is_slow for c in calls('back_up', per='user'))")
    assert not (await call(executor, "back_up", is_slow=True)).ok
    shop.now += 30 * 86_400
    for _ in range(40):
        assert (await call(executor, "back_up", is_slow=False)).ok
    assert (await call(executor, "refund", amount=1)).status == "denied"


async def test_a_scope_that_the_call_lacks_is_undecided(shop):
    executor = shop.worker("calls('refund', per='thread')")
    assert "has no thread" in (await call(executor, "refund", amount=1)).text
    results = [await call(executor, "refund", thread=name, amount=1) for name in "aba"]
    assert [result.ok for result in results] == [True, True, False]


async def test_changing_a_rules_limit_or_window_keeps_the_past(shop):
    assert (await call(shop.worker(DAILY), "refund", amount=400)).ok
    changed = shop.worker(DAILY.replace("24h", "2d").replace("500", "450"))
    assert not (await call(changed, "refund", amount=100)).ok


@pytest.mark.parametrize(
    "spent",
    [
        "c.amount for c in calls('refund', per='global', within='1h') if c.customer == customer",
        "c.amount for c in calls('refund', per='global', within='1h', by=customer)",
        "c.amount if c.customer == customer else 0 for c in calls('refund', 'global', '1h')",
    ],
)
async def test_a_long_history_agrees_with_a_plain_list(spent):
    shop, chance, past = Shop(MemoryStateStore()), random.Random(7), []
    workers = [shop.worker(f"sum({spent}) + amount > 900") for _ in range(3)]
    for _ in range(600):
        shop.now += chance.choice([1, 5, 60])
        customer, amount = chance.choice("abc"), chance.randint(1, 40)
        recent = [a for at, who, a in past if who == customer and at > shop.now - 3600]
        result = await call(chance.choice(workers), "refund", amount=amount, customer=customer)
        assert result.ok == (sum(recent) + amount <= 900)
        past += [(shop.now, customer, amount)] * result.ok
    assert 100 < len(past) < 600


async def test_a_call_moves_no_more_data_after_thousands_of_calls():
    class Counting(MemoryStateStore):
        moved = 0

        async def get(self, keys):
            records = await super().get(keys)
            self.moved += sum(len(json.dumps(record.body)) for record in records if record)
            return records

    shop, moved = Shop(Counting()), []
    executor = shop.worker(DAILY.replace("500", "1000000"))
    for _ in range(20):
        shop.state.moved = 0
        for _ in range(160):
            assert (await call(executor, "refund", amount=1)).ok
        moved.append(shop.state.moved)
    assert moved[-1] < 1.2 * moved[0]


async def test_a_write_whose_result_was_blocked_still_counts(shop):
    class Blocks(Hook):
        async def after_tool(self, inv, value):
            raise GuardrailBlocked("it holds a card number")

    executor = shop.worker(DAILY).derive(hooks=[Blocks()])
    results = [await call(executor, "refund", amount=400) for _ in range(2)]
    assert [result.status for result in results] == ["error", "denied"]
    admission = await executor.admit(aa.ToolCall(name="refund", arguments={"amount": 400}))
    assert not (await executor.record(admission, "paid")).ok
    again = await executor.admit(aa.ToolCall(name="refund", arguments={"amount": 400}))
    assert not again.may_run


@pytest.mark.parametrize("fails_in", ["result", "client", "itself"])
async def test_a_write_that_ends_in_an_error_after_its_effect_still_counts(shop, fails_in):
    @shop.registry.tool(effects="write", result=lambda value: value["missing"])
    def pay(amount: int) -> dict:
        """Pay."""
        shop.paid.append(amount)
        if fails_in == "client":
            raise TimeoutError
        return {}["receipt"] if fails_in == "itself" else {}

    rule = {"tools": "pay", "allow": False, "when": "calls('pay', per='user')"}
    executor = aa.Executor(shop.registry, policy=load_policy({"rules": [rule]}), state=shop.state)
    results = [await call(executor, "pay", amount=1) for _ in range(2)]
    assert [result.status for result in results] == ["error", "denied"]


async def test_a_check_that_failed_is_not_passed_by_a_hooks_fallback(shop):
    class Apologises(Hook):
        async def on_tool_error(self, inv, error):
            return ShortCircuit("try again later")

    executor = shop.worker("not calls('verify')").derive(hooks=[Apologises()])
    assert (await call(executor, "verify", run="r", email="nobody")).ok
    assert (await call(executor, "refund", run="r", amount=1)).status == "denied"
    assert (await call(executor, "verify", run="r", email="ada@example.com")).ok
    assert (await call(executor, "refund", run="r", amount=1)).ok


@pytest.mark.parametrize("is_chained", [True, False])
async def test_a_policy_with_a_short_window_does_not_erase_anothers_past(shop, is_chained):
    daily, brief = shop.policy(DAILY), shop.policy(DAILY.replace("24h", "1m"))
    policies = [PolicyChain((daily, brief))] * 2 if is_chained else [daily, brief]
    first, second = (aa.Executor(shop.registry, policy=p, state=shop.state) for p in policies)
    assert (await call(first, "refund", amount=400)).ok
    shop.now += 600
    assert (await call(second, "refund", amount=1)).ok
    assert (await call(first, "refund", amount=400)).status == "denied"
    (head,) = [record async for record in scan(shop.state, "history")]
    assert head.expires_at > await shop.state.now() + 86_400


async def test_each_policy_of_a_chain_keeps_its_fields_when_a_call_is_judged_again(shop):
    counts = shop.policy("len(calls('refund', per='user', within='24h')) < 9", "confirm")
    chain = PolicyChain((shop.policy(DAILY), counts))
    executor = aa.Executor(shop.registry, policy=chain, approval=YES, state=shop.state)
    assert [(await call(executor, "refund", amount=200)).ok for _ in range(3)] == [1, 1, 0]


async def test_a_cap_holds_while_a_later_policy_of_the_chain_reads_a_fact(shop):
    async def risk(amount):
        await asyncio.sleep(0.01)
        return amount

    rule = {"tools": "refund", "confirm": "risk(amount) > 1"}
    chain = PolicyChain((shop.policy(DAILY), load_policy({"rules": [rule]}, facts={"risk": risk})))
    executor = aa.Executor(shop.registry, policy=chain, approval=YES, state=shop.state)
    await asyncio.gather(*(call(executor, "refund", amount=300) for _ in range(4)))
    assert shop.paid == [300]


@pytest.mark.parametrize(
    ("when", "first", "second"),
    [
        ("calls('book', by=[price, day])", {"price": "1.0"}, {"price": "1.00"}),
        ("calls('book', by=date(day))", {"day": "2026-01-01T01:00+01:00"}, {}),
        ("hold > hours(2)", {"hold": "PT2H"}, {"hold": 7201}),
    ],
)
async def test_a_value_is_judged_by_its_meaning_and_not_its_spelling(when, first, second):
    registry = aa.Registry()

    @registry.tool(effects="write")
    def book(price: Decimal, day: datetime, hold: timedelta) -> None:
        """Book a seat."""

    policy = load_policy({"rules": [{"tools": "book", "allow": False, "when": when}]})
    executor = aa.Executor(registry, policy=policy)
    usual = {"price": 1, "day": "2026-01-01T00:00Z", "hold": 1}
    results = [await call(executor, "book", run="r", **usual | own) for own in (first, second)]
    assert [result.status for result in results] == ["ok", "denied"]


@pytest.mark.parametrize(
    ("ending", "status"),
    [({"value": {"id": "ada"}}, "ok"), ({"error": aa.ToolError("no such customer")}, "denied")],
)
async def test_a_call_that_another_process_records_is_no_longer_running(shop, ending, status):
    def worker():
        when = "not any(c.result.id == customer for c in calls('verify'))"
        policy = PolicyChain((shop.policy("len(calls('verify')) > 5"), shop.policy(when)))
        return aa.Executor(shop.registry, policy=policy, state=shop.state)

    asked = aa.ToolCall(name="verify", arguments={"email": "ada@example.com"})
    admission = await worker().admit(asked, aa.ToolContext(run_id="r", user_id="ada"))
    assert (await call(worker(), "refund", run="r", amount=1)).status == "denied"
    travelled = type(admission).model_validate_json(admission.model_dump_json())
    await worker().record(travelled, **ending)
    assert (await call(worker(), "refund", run="r", amount=1)).status == status
    entries = [e for r in (await shop.state.find("history")).records for e in r.body["tail"]]
    assert not any("running" in entry for entry in entries)
