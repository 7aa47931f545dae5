import asyncio

import pytest
from mcp import Client, MCPError
from mcp.types import ElicitResult

import agent_adapter as aa
from agent_adapter.approval import MemoryApprovalStore
from agent_adapter.integrations.mcp import (
    APPROVAL_ID_META,
    CALL_ID_META,
    ERROR_KIND_META,
    RUN_ID_META,
    mcp_client,
    mcp_server,
)

PAY = ("pay", {"amount": 5})
YES = ElicitResult(action="accept", content={"approve": True})


def answering(answer, asked=None):
    async def callback(_, params):
        if asked is not None:
            asked.append(params.message)
        return answer

    return callback


async def test_without_a_port_a_willing_client_approves_nothing(shop, mode):
    server = mcp_server(shop.registry, executor=aa.Executor(shop.registry))
    async with Client(server, mode=mode, elicitation_callback=answering(YES)) as client:
        result = await client.call_tool(*PAY)
    assert (result.meta[ERROR_KIND_META], shop.paid) == ("approval-denied", [])


async def test_a_parked_call_runs_once_under_its_ids(shop, served, mode):
    async with served() as url, Client(url, mode=mode) as client:
        parked = (await client.call_tool(*PAY)).meta
        await shop.executor.decide(parked[APPROVAL_ID_META], True)
        ids = {key: parked[key] for key in (RUN_ID_META, CALL_ID_META)}
        assert (await client.call_tool("pay", {"amount": 6}, meta=ids)).is_error
        await asyncio.gather(*(client.call_tool(*PAY, meta=ids) for _ in range(5)))
        assert (await client.call_tool(*PAY, meta=ids)).content[0].text == "paid 5"
    assert shop.paid == [5]


async def test_an_identical_call_rejoins_its_own_callers_request_on_any_worker(
    shop, served, by_header
):
    async with (
        served(principal=by_header) as one,
        served(principal=by_header) as two,
        mcp_client(one, headers={"x-user": "ann"}) as ann,
        mcp_client(two, headers={"x-user": "ann"}) as ann_again,
        mcp_client(one, headers={"x-user": "bob"}) as bob,
    ):
        parked = (await ann.call_tool(*PAY)).meta
        assert (await ann_again.call_tool(*PAY)).meta == parked
        await shop.executor.decide(parked[APPROVAL_ID_META], True)
        ids = {key: parked[key] for key in (RUN_ID_META, CALL_ID_META)}
        assert (await bob.call_tool(*PAY, meta=ids)).is_error
        assert (await bob.call_tool(*PAY)).is_error
        assert not (await ann_again.call_tool(*PAY)).is_error
        assert (await ann.call_tool(*PAY)).meta[APPROVAL_ID_META] != parked[APPROVAL_ID_META]
    assert shop.paid == [5]


async def test_a_call_that_a_hook_parked_is_rejoined_after_a_restart(shop, served):
    class Asks(aa.Hook):
        def before_tool(self, inv):
            inv.require_approval("it is late")

    executor = shop.executor.derive(hooks=[Asks()])
    async with served(executor=executor) as url, Client(url) as client:
        parked = (await client.call_tool("add", {"a": 1})).meta
    await executor.decide(parked[APPROVAL_ID_META], True)
    async with served(executor=executor) as url, Client(url) as client:
        assert (await client.call_tool("add", {"a": 1})).content[0].text == "2"
    assert await executor.pending() == []


@pytest.mark.parametrize("how", ["decide", "resume"])
async def test_a_held_call_completes_once_approved(shop, served, eventually, how):
    async with served(approval_wait_s=30) as url, Client(url) as client:
        call = asyncio.create_task(client.call_tool(*PAY))
        (record,) = await eventually(shop.executor.pending)
        await getattr(shop.executor, how)(record.approval_id, True)
        assert (await call).content[0].text == "paid 5"
    assert shop.paid == [5]


async def test_a_held_call_that_a_gated_inner_call_parks_completes(shop, served, eventually):
    @shop.registry.tool
    async def order() -> str:
        """Order."""
        return await shop.executor.run(*PAY)

    async with served(approval_wait_s=30) as url, Client(url) as client:
        call = asyncio.create_task(client.call_tool("order"))
        (record,) = await eventually(shop.executor.pending)
        await shop.executor.decide(record.approval_id, True)
        assert (await call).content[0].text == "paid 5"
    assert shop.paid == [5]


@pytest.mark.parametrize(
    ("answer", "paid"),
    [
        (YES, [5]),
        (ElicitResult(action="accept", content={"approve": "true"}), []),
        (ElicitResult(action="decline"), []),
        (None, []),
    ],
)
async def test_under_client_approval_only_a_yes_runs(shop, served, mode, answer, paid):
    asked = []
    callback = answer and answering(answer, asked)
    async with (
        served(client_approval=True, stateless=False, json_response=False) as url,
        Client(url, mode=mode, elicitation_callback=callback) as client,
    ):
        result = await client.call_tool("pay", {"amount": 5, "api_key": "hunter2"})
    assert (shop.paid, result.is_error) == (paid, not paid)
    assert asked == ['Run pay with {"amount": 5, "api_key": "***"}?'] * (answer is not None)
    assert await shop.executor.pending() == []


async def test_an_answer_is_good_for_one_call_of_one_caller(shop, served, by_header):
    shared = {"request_state_keys": ["k" * 32], "approval_store": MemoryApprovalStore()}
    options = {"client_approval": True, "principal": by_header, **shared}

    def client(url, user):
        return mcp_client(url, headers={"x-user": user}, elicitation_callback=answering(YES))

    async with (
        served(**options) as one,
        served(**options) as two,
        client(one, "ann") as first,
        client(two, "ann") as ann,
        client(two, "bob") as bob,
    ):
        asked = await first.session.call_tool(*PAY, allow_input_required=True)
        answers, state = dict.fromkeys(asked.input_requests, YES), asked.request_state
        for who, amount, sent in [(bob, 5, state), (ann, 6, state), (ann, 5, state[:-4])]:
            with pytest.raises(MCPError, match="requestState"):
                await who.call_tool(
                    "pay", {"amount": amount}, input_responses=answers, request_state=sent
                )
        unasked = await ann.session.call_tool(
            *PAY, input_responses=answers, allow_input_required=True
        )
        assert (unasked.result_type, shop.paid) == ("input_required", [])
        for _ in range(2):
            result = await ann.call_tool(*PAY, input_responses=answers, request_state=state)
            assert result.content[0].text == "paid 5"
    assert shop.paid == [5]
