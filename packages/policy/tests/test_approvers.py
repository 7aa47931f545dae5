import pytest

import agent_adapter as aa
from agent_adapter.errors import ApprovalForbidden
from agent_adapter.policy import PolicyError, load_policy
from agent_adapter.state import MemoryStateStore

LARGE = {"confirm": "amount > 100", "approvers": {"groups": "finance", "users": "cfo@*"}}
FAY = aa.Principal("fay", claims={"groups": ["staff", "finance"]})
ADA = aa.Principal("ada", claims={"groups": ["finance"]})
SAM = aa.Principal("sam", claims={"groups": ["support"]})


@pytest.fixture
def paid():
    return []


def shop(paid, rule=LARGE, **options):
    registry = aa.Registry()

    @registry.tool(confirm=True)
    def refund(amount: int) -> None:
        """Refund."""
        paid.append(amount)

    return aa.Executor(registry, policy=load_policy({"rules": [rule]}), **options)


async def refund(executor, amount):
    call = aa.ToolCall(name="refund", arguments={"amount": amount})
    return await executor.run_call(call, aa.ToolContext(principal=ADA))


@pytest.mark.parametrize("reviewer", [FAY, "cfo@example.com"])
async def test_only_a_named_reviewer_approves_and_never_the_caller(paid, reviewer):
    executor = shop(paid, state=MemoryStateStore())
    id = (await refund(executor, 500)).approval_id
    edit = aa.Decision(approved=True, edited_args={"amount": 400})
    for outsider in (SAM, ADA, "fay", ""):
        for decide, answer in ((executor.decide, True), (executor.resume, edit)):
            with pytest.raises(ApprovalForbidden, match="the group finance"):
                await decide(id, answer, decided_by=outsider)
    assert not paid
    assert (await executor.resume(id, True, decided_by=reviewer)).ok and paid == [500]


async def test_a_rule_can_want_two_people(paid):
    rule = {"confirm": True, "approvers": {"groups": ["finance"], "count": 2}}
    executor = shop(paid, rule, state=MemoryStateStore())
    id = (await refund(executor, 500)).approval_id
    assert (await executor.resume(id, True, decided_by=FAY)).status == "pending" and not paid
    gus = aa.Principal("gus", claims={"groups": "finance"})
    assert (await executor.resume(id, True, decided_by=gus)).ok and paid == [500]


async def test_anyone_can_deny(paid):
    executor = shop(paid, state=MemoryStateStore())
    id = (await refund(executor, 500)).approval_id
    assert (await executor.resume(id, False, decided_by=SAM)).status == "denied"


async def test_an_edit_cannot_take_a_call_past_the_reviewers_authority(paid):
    executor = shop(paid, state=MemoryStateStore())
    id = (await refund(executor, 5)).approval_id
    edit = aa.Decision(approved=True, edited_args={"amount": 500})
    for decide in (executor.decide, executor.resume):
        with pytest.raises(ApprovalForbidden, match="the group finance"):
            await decide(id, edit, decided_by=SAM)
    assert (await executor.resume(id, True, decided_by=SAM)).ok and paid == [5]


@pytest.mark.parametrize(("groups", "runs"), [(["finance"], [500]), (["support"], [])])
async def test_an_immediate_ports_answer_is_held_to_the_same_rule(paid, groups, runs):
    answer = aa.Decision(approved=True, decided_by="fay", groups=groups)
    await refund(shop(paid, approval=aa.CallbackApproval(lambda request: answer)), 500)
    assert paid == runs


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        ({"confirm": True, "approvers": {}}, "names nobody"),
        ({"confirm": True, "approvers": {"users": "a", "count": 2}}, "fewer users"),
        ({"allow": True, "approvers": {"users": "a"}}, "add confirm"),
        ({"confirm": True, "approvers": {"group": "a"}}, "did you mean 'groups'"),
    ],
)
def test_approvers_that_could_not_hold_refuse_the_file(rule, says):
    with pytest.raises(PolicyError, match=says):
        load_policy({"rules": [rule]})
