import json
from decimal import Decimal

import pytest

import agent_adapter as aa
from agent_adapter.errors import Forbidden
from agent_adapter.inbox import APPROVER_SCOPE, Inbox, InboxRequest, routes_of
from agent_adapter.integrations.base.serving import RequestInvalid, RequestRefused

ANN, FAY, GUS = aa.Principal("ann"), aa.Principal("fay"), aa.Principal("gus")
RITA = aa.Principal("rita", frozenset({APPROVER_SCOPE}))
LONG = "0.1234567890123456789012"


async def parked(authorize=None, **options):
    registry = aa.Registry()

    @registry.tool(confirm=True, **options)
    def pay(amount: int, rate: float = 1.0, fees: list[Decimal] | None = None) -> str:
        """Pay."""
        return f"{amount} {rate} {fees and [*map(str, fees)]}"

    executor = aa.Executor(registry, approval=aa.DeferredApproval(aa.MemoryApprovalStore()))
    call = aa.ToolCall(name="pay", arguments={"amount": 100, "fees": ["1"]})
    result = await executor.run_call(call, executor.context(principal=ANN))
    return Inbox(executor, authorize=authorize), result.approval_id


async def approve(inbox, who, approval_id, edit="null", **more):
    (route,) = (route for route in routes_of(inbox) if route.template.endswith("/decision"))
    body = f'{json.dumps({"approved": True, **more})[:-1]}, "edited_args": {edit}}}'
    return await route.answer(InboxRequest(who, approval_id, {}, body.encode()))


@pytest.mark.parametrize("rate", [LONG, f'"{LONG}"', 2**53 + 1, "1e-400"])
async def test_a_number_that_would_be_rounded_is_refused_and_a_decimal_is_kept(rate):
    inbox, name = await parked()
    with pytest.raises(RequestInvalid, match="rate: it would be rounded"):
        await approve(inbox, RITA, name, f'{{"amount": 1, "rate": {rate}}}')
    await approve(inbox, RITA, name, f'{{"amount": {10**30}, "rate": 0.10, "fees": [2, {LONG}]}}')
    assert (await inbox.executor.resume(name)).value == f"{10**30} 0.1 ['2', '{LONG}']"


async def test_a_reviewers_limit_holds_for_their_own_edit_and_for_anothers():
    async def limits(principal, record):
        return record.request.arguments["amount"] <= {"fay": 500, "gus": 5000}[principal.id]

    inbox, name = await parked(limits, approvers={"count": 2})
    with pytest.raises(Forbidden, match="as you edited it"):
        await approve(inbox, FAY, name, '{"amount": "5000"}')
    assert (await approve(inbox, GUS, name, '{"amount": 5000}'))["state"] == "pending"
    with pytest.raises(Forbidden):
        await approve(inbox, FAY, name)


async def test_a_grant_stays_within_a_limit_and_is_shown_only_to_those_who_may_decide():
    async def only_fay(principal, record):
        return principal.id == "fay"

    inbox, name = await parked(only_fay)
    for wide in ({"covers": "run"}, {"covers": "like", "any_of": ["amount"]}):
        with pytest.raises(Forbidden, match="cannot make a grant"):
            await approve(inbox, FAY, name, grant=wide)
    with pytest.raises(RequestInvalid, match="numbers"):
        await approve(inbox, FAY, name, grant={"covers": "like", "up_to": ["fees"]})
    grant = (await approve(inbox, FAY, name, grant={"covers": "like"}))["grant"]
    assert [(await inbox.grants(who))["grants"] for who in (FAY, GUS, ANN)] == [[grant], [], []]
    with pytest.raises(RequestRefused, match="no such grant"):
        await inbox.revoke(GUS, grant["id"])


async def test_the_conversation_is_for_reviewers_and_not_for_the_caller():
    inbox, name = await parked()
    assert (await inbox.read(ANN, name))["can_decide"] is False
    with pytest.raises(Forbidden):
        await inbox.context(ANN, name)
