import asyncio

import pytest

import agent_adapter as aa
from agent_adapter.approval import DeferredApproval
from agent_adapter.errors import ApprovalDenied, ApprovalPending
from agent_adapter.exec import PolicyBase


async def test_an_approved_call_runs_once_and_only_its_caller_gets_the_result(shop, connect):
    ann, rita = connect(shop.app(), "ann", "rita")
    approval_id = await ann.park()
    assert shop.effects == []
    answers = await asyncio.gather(*(rita.decide(approval_id) for _ in range(5)))
    (decided,) = [answer.json() for answer in answers if answer.status_code == 200]
    assert (decided["state"], decided["decision"]["decided_by"]) == ("ok", "rita")
    assert "result" not in decided
    late = await rita.decide(approval_id, False)
    assert (late.status_code, late.json()["kind"]) == (409, "approval-already-decided")
    assert (await ann.get(f"/approvals/{approval_id}")).json()["result"] == "paid 5"
    assert (await ann.post(f"/approvals/{approval_id}/resume")).status_code == 409
    assert shop.effects == [("pay", 5, "shop", "")]


async def test_others_can_neither_read_resume_nor_decide(shop, connect):
    ann, bob, rita = connect(shop.app(), "ann", "bob", "rita")
    path = f"/approvals/{(approval_id := await ann.park())}"
    refused = [bob.get(path), bob.post(f"{path}/resume"), rita.post(f"{path}/resume")]
    refused += [bob.decide(approval_id), ann.decide(approval_id)]
    assert [(await response).status_code for response in refused] == [403] * 5
    lists = [(await who.get("/approvals")).json()["approvals"] for who in (ann, bob, rita)]
    assert [[item["can_decide"] for item in items] for items in lists] == [[False], [], [True]]
    assert (await rita.decide("apr_unknown")).status_code == 404
    assert (await rita.decide(approval_id, "yes")).status_code == 422
    assert shop.effects == []


async def test_authorize_decision_never_lets_an_invoker_without_the_scope_approve(shop, connect):
    async def anyone_but_rita(principal, record):
        return principal.id != "rita"

    ann, bob, rita = connect(shop.app(authorize_decision=anyone_but_rita), "ann", "bob", "rita")
    approval_id = await ann.park()
    assert (await rita.get("/approvals")).json()["approvals"] == []
    statuses = [(await who.decide(approval_id)).status_code for who in (ann, rita, bob)]
    assert statuses == [403, 403, 200]


async def test_an_edit_is_checked_and_keeps_a_masked_secret(shop, connect):
    class SmallSums(PolicyBase):
        def check(self, inv):
            if inv.arguments["amount"] > 100:
                raise ApprovalDenied("too much")

    policy = SmallSums()
    ann, rita = connect(shop.app(executor=shop.executor(policy=policy)), "ann", "rita")
    approval_id = await ann.park({"amount": 5, "api_key": "hunter2"})
    listed = await rita.get("/approvals")
    shown = listed.json()["approvals"][0]["arguments"]
    assert (await rita.decide(approval_id, edited_args={"amount": "x"})).status_code == 422
    assert (await rita.decide(approval_id, edited_args={"amount": 500})).status_code == 403
    done = await rita.decide(approval_id, edited_args=shown | {"amount": 3})
    assert done.json()["decision"]["edited_args"]["amount"] == 3
    assert "hunter2" not in listed.text + done.text
    assert shop.effects == [("pay", 3, "shop", "hunter2")]


@pytest.mark.parametrize(("approved", "status"), [(True, 200), (False, 403)])
@pytest.mark.parametrize("elsewhere", [False, True])
async def test_a_repeated_key_follows_its_approval(shop, connect, approved, status, elsewhere):
    ann, rita = connect(shop.app(), "ann", "rita")
    approval_id = await ann.park(key="k")
    assert await ann.park(key="k") == approval_id
    await (shop.executor() if elsewhere else rita).decide(approval_id, approved)
    assert (await ann.call("pay", {"amount": 5}, key="k")).status_code == status
    await shop.store.purge()
    assert (await ann.call("pay", {"amount": 5}, key="k")).status_code == status
    assert len(shop.effects) == approved


async def test_a_caller_resumes_what_was_decided_elsewhere(shop, connect):
    ann = connect(shop.app(executor=shop.executor(approval=None), approvals=shop.store), "ann")
    path = f"/approvals/{(approval_id := await ann.park())}/resume"
    assert (await ann.post(path)).status_code == 202
    await shop.executor().decide(approval_id, True)
    assert (await ann.post(path)).json()["result"] == "paid 5"


async def test_a_call_from_another_program_is_decided_here_and_runs_there(shop, connect):
    registry = aa.Registry()
    registry.wrap(lambda: "sent", name="mail", description="Mail.", confirm=True)
    other = aa.Executor(registry, approval=DeferredApproval(shop.store))
    with pytest.raises(ApprovalPending) as parked:
        await other.run("mail")
    rita, approval_id = connect(shop.app(), "rita"), parked.value.approval_id
    assert (await rita.decide(approval_id, edited_args={})).status_code == 422
    assert (await rita.decide(approval_id)).json()["state"] == "approved"
    assert (await other.resume(approval_id)).value == "sent"


async def test_an_expired_call_is_denied(shop, connect):
    executor = shop.executor(approval=DeferredApproval(shop.store, expires_after_s=0.2))
    ann, rita = connect(shop.app(executor=executor), "ann", "rita")
    approval_id = await ann.park(key="k")
    while (await ann.get(f"/approvals/{approval_id}")).json()["state"] != "expired":
        await asyncio.sleep(0.01)
    assert (await rita.get("/approvals")).json()["approvals"] == []
    assert (await rita.decide(approval_id)).status_code == 404
    assert (await ann.call("pay", {"amount": 5}, key="k")).status_code == 403


async def test_a_list_says_when_there_is_more(shop, connect):
    ann, rita = connect(shop.app(), "ann", "rita")
    first, _ = await ann.park(), await ann.park()
    for who in (ann, rita):
        page = (await who.get("/approvals?limit=1")).json()
        assert ([item["approval_id"] for item in page["approvals"]], page["more"]) == (
            [first],
            True,
        )


async def test_the_same_call_in_the_same_run_rejoins_its_request(shop, connect):
    ann = connect(shop.app(), "ann")
    assert await ann.park(run_id="r") == await ann.park(run_id="r") != await ann.park()


async def test_a_retry_waits_while_the_reviewers_request_runs_its_call(shop, connect):
    shop.registry.wrap(shop.with_odd_tools().registry.get("slow").func, name="gated", confirm=True)
    ann, rita = connect(shop.app(), "ann", "rita")
    deciding = asyncio.create_task(
        rita.decide((await ann.call("gated", key="k")).json()["approval_id"])
    )
    await shop.entered.wait()
    assert (await ann.call("gated", key="k")).json()["kind"] == "request-in-progress"
    deciding.cancel()
    await asyncio.wait([deciding])
    assert (await ann.call("gated", key="k")).json()["kind"] == "recovery-needs-decision"
    assert shop.effects == ["slow"]
