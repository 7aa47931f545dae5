import pytest

import agent_adapter as aa
from agent_adapter.backends.cedar import CedarPolicy
from agent_adapter.errors import ConfigError
from agent_adapter.state import MemoryStateStore

POLICIES = """
permit (principal in Group::"staff", action == Action::"refund", resource);

@confirm("It is large.")
permit (principal in Group::"staff", action == Action::"refund", resource)
when { context.arguments.amount.greaterThan(decimal("100.0")) };

@id("closed") @reason("That order is closed.")
forbid (principal, action, resource)
when { resource.effects == "write" && context.arguments.order.is_closed };
"""
SUPPORT = {
    "uid": {"type": "Group", "id": "support"},
    "attrs": {},
    "parents": [{"type": "Group", "id": "staff"}],
}


@pytest.fixture
def registry():
    registry = aa.Registry()

    @registry.tool(effects="write", portable=False)
    def refund(amount: float, order: dict, note: str | None = None) -> str:
        """Refund."""
        return "paid"

    return registry


@pytest.mark.parametrize(
    ("groups", "amount", "order", "status", "says"),
    [
        (["support"], 5, {"is_closed": False}, "ok", "paid"),
        ("staff", 100.01, {"is_closed": False}, "pending", ""),
        (["sales"], 5, {"is_closed": False}, "denied", "no Cedar policy permits it"),
        (['staff"', "a\nb"], 5, {"is_closed": False}, "denied", "no Cedar policy permits it"),
        (["staff"], 5, {"is_closed": True}, "denied", "That order is closed."),
        (["staff"], 5, {}, "denied", "closed is undecided"),
        (["staff"], 1e300, {"is_closed": False}, "denied", "undecided"),
        (["staff"], 100.00001, {"is_closed": False}, "denied", "undecided"),
        (["staff"], 5, {"__entity": {"type": "User", "id": "a"}}, "denied", "cannot read"),
    ],
)
async def test_cedar_decides_and_a_policy_that_fails_denies(
    registry, groups, amount, order, status, says
):
    policy = CedarPolicy(POLICIES, entities=[SUPPORT])
    executor = aa.Executor(registry, policy=policy, state=MemoryStateStore())
    ctx = aa.ToolContext(principal=aa.Principal("ada", claims={"groups": groups}))
    call = aa.ToolCall(name="refund", arguments={"amount": amount, "order": order})
    result = await executor.run_call(call, ctx)
    assert result.status == status and says in result.text


def test_a_file_with_a_namespace_and_its_own_user(registry, tmp_path):
    text = 'permit (principal, action == Shop::Action::"refund", resource) when { principal.vip };'
    (path := tmp_path / "shop.cedar").write_text(text, "utf-8-sig")
    ada = {"uid": {"type": "Shop::User", "id": "ada"}, "attrs": {"vip": True}, "parents": []}
    executor = aa.Executor(registry, policy=CedarPolicy(path, entities=[ada], namespace="Shop"))
    call = aa.ToolCall(name="refund", arguments={"amount": 1, "order": {}})
    results = [executor.run_call_sync(call, aa.ToolContext(user_id=id)) for id in ("ada", "bob")]
    assert [result.status for result in results] == ["ok", "denied"]


def test_mistakes_are_refused(registry):
    with pytest.raises(ConfigError, match="Cedar refuses"):
        CedarPolicy("permit (principal")
    misspelt = 'forbid (principal, action in [Action::"refnud"], resource);'
    with pytest.raises(ConfigError, match="did you mean 'refund'"):
        aa.Executor(registry, policy=CedarPolicy(misspelt))
    aa.Executor(registry, policy=CedarPolicy(f"@optional {misspelt}"))
