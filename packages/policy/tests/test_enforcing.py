import pytest

import agent_adapter as aa
from agent_adapter.errors import BudgetExceeded, GuardrailBlocked, RunLimitExceeded
from agent_adapter.hooks import CallableGuard
from agent_adapter.policy import PolicyChain, PolicyDenied, PolicyError, load_policy
from agent_adapter.testing import ScriptedModel
from agent_adapter.tracing import CallbackEventSink

MAIL = "ada@example.com"


@pytest.fixture
def registry():
    registry = aa.Registry()

    @registry.tool(effects="read")
    def get_weather(city: str) -> str:
        """The weather."""
        return f"sun in {city}"

    @registry.tool(tags=["money"], effects="write")
    def refund(amount: int | str) -> str:
        """Refund."""
        return f"told {MAIL}"

    registry.wrap(lambda: "gone", name="cancel_order", description="Cancel.", confirm=True)
    return registry


def under(registry, policy, *, env="", **options):
    return load_policy(policy, env=env).apply(aa.Executor(registry, **options))


def status(executor, name, ctx=None, **arguments):
    return executor.run_call_sync(aa.ToolCall(name=name, arguments=arguments), ctx).status


def test_a_policy_denies_by_default_allows_reads_and_explains_itself(registry):
    rules = [{"tools": "get_*", "allow": True, "confirm": "city == 'Oslo'"}]
    policy, plain = load_policy({"default": "deny", "rules": rules}), aa.Executor(registry)
    executor = policy.apply(plain)
    assert status(executor, "get_weather", city="Rome") == "ok"
    assert status(executor, "get_weather", city="Oslo") == "denied"
    with pytest.raises(PolicyDenied, match="no rule allows") as denied:
        executor.run_sync("refund", {"amount": 1})
    assert denied.value.kind == "approval-denied"
    assert [spec.name for spec in executor.visible_tools()] == ["get_weather"]
    assert str(policy.explain("cancel_order")) == "cancel_order: denied\n  default: deny"
    assert "ask for approval when city == 'Oslo'" in str(policy.explain("get_weather"))
    assert status(plain, "refund", amount=1) == "ok"


def test_a_policy_never_loosens_the_code_or_another_rule(registry):
    rules = [{"allow": True}, {"tags": "money", "allow": False, "reason": "frozen"}]
    executor = under(registry, {"rules": rules})
    assert status(executor, "cancel_order") == "denied"
    with pytest.raises(PolicyDenied, match="frozen"):
        executor.run_sync("refund", {"amount": 1})
    assert load_policy({"rules": rules}).explain("refund").allowed is None


def test_limits_are_relaxed_only_if_both_the_file_and_the_host_say_so(registry):
    strict = aa.Executor(registry, limits=aa.RunLimits(max_calls=2, max_concurrency=3))
    with pytest.raises(PolicyError, match="looser than the executor's 2"):
        load_policy({"limits": {"max_calls": 5}}, allow_relax=True).apply(strict)
    relaxed = {"limits": {"max_calls": 5}, "relax": ["limits.max_calls"]}
    assert load_policy(relaxed, allow_relax=True).apply(strict).limits == aa.RunLimits(5, 3)
    with pytest.raises(RunLimitExceeded):
        load_policy({"limits": {"max_calls": 0}}).apply(strict).run_sync("refund", {"amount": 1})


def test_an_undecided_condition_asks_and_says_why(registry):
    hints = []
    port = aa.CallbackApproval(lambda request: hints.append(request.hint) or True)
    rules = [{"effects": "write", "confirm": "amount > 100"}]
    executor = under(registry, {"rules": rules}, approval=port)
    for amount in (5, 500, "lots"):
        executor.run_sync("refund", {"amount": amount})
    assert hints[0] == "the policy asks when amount > 100"
    assert "cannot tell" in hints[1] and "lots" not in hints[1] and len(hints) == 2


def test_rules_hold_by_team_user_and_environment(registry):
    rules = [
        {"tools": "refund", "teams": ["support"], "allow": True},
        {"users": ["mallory"], "allow": False},
    ]
    policy = {"default": {"prod": "deny", "*": "allow"}, "rules": rules}
    executor, support = under(registry, policy, env="prod"), {"team": "support"}
    for caller, expected in [
        ({"extras": support}, "ok"),
        ({"principal": aa.Principal("p", claims=support)}, "ok"),
        ({"principal": aa.Principal("mallory", claims=support)}, "denied"),
        ({"extras": support, "user_id": "mallory"}, "denied"),
        ({"state": support}, "denied"),
    ]:
        assert status(executor, "refund", executor.context(**caller), amount=1) == expected
    assert status(under(registry, policy, env="dev"), "refund", amount=1) == "ok"


def test_a_resume_keeps_the_callers_team_and_obeys_a_newer_policy(registry):
    port = aa.DeferredApproval(aa.MemoryApprovalStore())
    policy = {"default": "deny", "rules": [{"teams": "support", "allow": True}]}
    for later, expected in [(policy, "ok"), ({"default": "deny"}, "denied")]:
        first = under(registry, policy, approval=port)
        with pytest.raises(aa.ApprovalPending) as parked:
            first.run_sync("cancel_order", ctx=first.context(extras={"team": "support"}))
        resumed = under(registry, later, approval=port).resume_sync(parked.value.approval_id, True)
        assert resumed.status == expected


async def test_guards_hold_for_their_tools_also_when_the_executor_is_given_the_policy(registry):
    guards = [
        {"guard": "pii", "tags": "money", "action": "redact"},
        {"guard": "blocklist", "entities": ["Paris, Texas"], "on": ["args", "llm_response"]},
        {"guard": "mine", "users": "eve"},
    ]
    policy = load_policy({"guards": guards}, guards={"mine": CallableGuard(lambda *_: False)})
    executor = aa.Executor(registry, policy=policy)
    assert await executor.run("refund", {"amount": 1}) == "told [email]"
    assert await executor.run("get_weather", {"city": MAIL}) == f"sun in {MAIL}"
    for city, user in [("paris, texas", ""), ("Rome", "eve")]:
        with pytest.raises(GuardrailBlocked):
            await executor.run("get_weather", {"city": city}, executor.context(user_id=user))
    request = aa.LLMRequest(messages=[aa.Message(role="user", content="Where?")])
    with pytest.raises(GuardrailBlocked):
        await anext(executor.model(ScriptedModel(["In Paris, Texas."])).stream(request))


def test_a_teams_budget_is_shared_through_a_store_beside_the_file(registry, tmp_path):
    path = tmp_path / "policy.yml"
    path.write_text("budgets: [{max_usd: 1, scope: team, per: day, store: 'sqlite:///spend.db'}]")

    def spend(team):
        ledger = aa.Ledger(prices=aa.Prices({"tools": {"refund": {"per_call": 1.0}}}))
        executor = under(registry, path, ledger=ledger)
        executor.run_sync("refund", {"amount": 1}, executor.context(extras={"team": team}))

    spend("a")
    spend("b")
    with pytest.raises(BudgetExceeded):
        spend("a")
    assert (tmp_path / "spend.db").exists()


def test_a_teams_budget_stops_a_caller_with_no_team_and_names_the_fix(registry, tmp_path):
    path = tmp_path / "policy.yml"
    path.write_text("budgets: [{max_usd: 1, scope: team, per: day}]")
    ledger = aa.Ledger(prices=aa.Prices({"tools": {"refund": {"per_call": 1.0}}}))
    with pytest.raises(aa.AdapterError, match="give the caller a team"):
        under(registry, path, ledger=ledger).run_sync("refund", {"amount": 1})


@pytest.mark.parametrize("scope", ["team", "user", "principal", "thread"])
def test_a_budget_on_trial_stops_no_caller_whom_it_cannot_place(registry, scope):
    policy = load_policy({"mode": "shadow", "budgets": [{"max_usd": 1, "scope": scope}]})
    call = aa.ToolCall(name="refund", arguments={"amount": 1})
    assert policy.apply(aa.Executor(registry)).run_call_sync(call).ok


def test_a_policy_with_no_file_is_recorded_as_inline(registry):
    executor, events = aa.Executor(registry), []
    executor.add_sink(CallbackEventSink(events.append))
    load_policy({"default": "deny"}).apply(executor)
    assert [event.data["source"] for event in events] == ["inline"]


@pytest.mark.parametrize("through", ["apply", "constructor"])
def test_every_part_of_a_chain_holds(registry, through):
    chain = PolicyChain(
        (
            load_policy({"rules": [{"tools": "get_*", "allow": False, "reason": "closed"}]}),
            load_policy({"rules": [{"tools": "refund", "confirm": "amount > 1"}]}),
            load_policy({"guards": [{"guard": "pii", "action": "redact"}]}),
        )
    )
    is_applied = through == "apply"
    executor = (
        chain.apply(aa.Executor(registry)) if is_applied else aa.Executor(registry, policy=chain)
    )
    assert executor.run_sync("refund", {"amount": 1}) == "told [email]"
    assert status(executor, "refund", amount=2) == "denied"
    with pytest.raises(PolicyDenied, match="closed"):
        executor.run_sync("get_weather", {"city": "x"})
