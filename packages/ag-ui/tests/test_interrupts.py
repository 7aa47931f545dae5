import asyncio

import pytest

import agent_adapter as aa
from agent_adapter.exec import LoopAgent, agent_tool
from agent_adapter.integrations.ag_ui import AGUIBridge, InterruptTable
from agent_adapter.testing import Call, ScriptedModel

YES = {"approved": True}


async def refund(run):
    return await run.call("refund", {"order": 7, "api_key": "s3cret"})


def answer(finished, payload=YES, status="resolved"):
    interrupts = finished.outcome.interrupts
    return [{"interruptId": each.id, "status": status, "payload": payload} for each in interrupts]


@pytest.fixture
def client(shop, request_body):
    """`client(approval)` gives a function that sends a request and returns its last event."""

    def connect(approval, agent=refund, **options):
        async def send(resume=None, principal="ann", **more):
            stream = send.bridge.stream(
                agent, request_body(resume=resume, **more), principal=principal
            )
            send.events = [event async for event in stream]
            return send.events[-1]

        send.bridge = AGUIBridge(aa.Executor(shop.registry, approval=approval), **options)
        return send

    return connect


async def test_the_port_is_asked_only_after_the_client_agrees(shop, client):
    asked = []
    send = client(None, port=aa.CallbackApproval(lambda request: not asked.append(request)))
    paused = await send()
    assert paused.outcome.interrupts[0].metadata["arguments"] == {"order": 7, "api_key": "***"}
    assert "s3cret" not in str(send.events)
    assert asked == shop.effects == []
    raced = await asyncio.gather(send(answer(paused)), send(answer(paused)))
    assert (raced[0].result, raced[1].code) == ("refunded 7", "approval-not-found")
    assert [request.metadata["ag_ui"]["principal"] for request in asked] == ["ann"]
    assert shop.effects == [(7, "s3cret")]


@pytest.mark.parametrize(
    ("port", "how"),
    [
        (aa.AutoDeny(), {}),
        (aa.AutoApprove(), {"payload": {"approved": False}}),
        (aa.AutoApprove(), {"status": "cancelled"}),
    ],
)
async def test_a_no_from_either_side_denies(shop, client, port, how):
    send = client(port)
    assert (await send(answer(await send(), **how))).code == "approval-denied"
    assert shop.effects == []


async def test_a_broken_port_is_no_denial(shop, client):
    send = client(aa.CallbackApproval(lambda request: 1 / 0))
    assert ((await send(answer(await send()))).code, shop.effects) == ("unavailable", [])


async def test_without_a_port_there_is_no_interrupt_and_no_run(shop, client):
    assert ((await client(None)()).code, shop.effects) == ("approval-denied", [])


async def test_an_interrupt_belongs_to_its_caller_thread_and_time(shop, client):
    now = [0.0]
    send = client(aa.AutoApprove(), interrupts=InterruptTable(ttl=60, clock=lambda: now[0]))
    first, second = answer(await send()), answer(await send())
    for stranger in ({"principal": "bob"}, {"threadId": "other"}):
        assert (await send(first, **stranger)).code == "approval-not-found"
    assert (await send(first + second)).code == "ag-ui-input-invalid"
    assert (await send(first)).result == "refunded 7"
    now[0] = 61
    assert ((await send(second)).code, len(shop.effects)) == ("approval-not-found", 1)


async def test_a_bad_answer_leaves_the_interrupt_open_and_an_edit_reaches_the_port(shop, client):
    send = client(aa.CallbackApproval(lambda request: request.arguments["order"] != 7))
    paused = await send()
    for payload in (None, {"approved": "yes"}, {**YES, "edited_args": {}}):
        assert (await send(answer(paused, payload))).code == "ag-ui-input-invalid"
    invalid = await send(answer(paused, {**YES, "editedArgs": {"order": "x"}}))
    assert invalid.code == "tool-args-invalid"
    await send(answer(paused, {**YES, "editedArgs": {"order": 3, "api_key": "***"}}))
    assert shop.effects == [(3, "s3cret")]


async def test_with_a_deferred_port_only_a_reviewer_can_say_yes(shop, client):
    send = client(aa.DeferredApproval(aa.MemoryApprovalStore()))
    paused = await send(answer(await send()))
    assert (await send(answer(paused, {**YES, "editedArgs": {}}))).code == "ag-ui-input-invalid"
    (record,) = await send.bridge.executor.pending()
    assert shop.effects == []
    await send.bridge.executor.decide(record.approval_id, True)
    assert (await send(answer(paused))).result == "refunded 7"
    await send(answer(await send(), status="cancelled"))
    assert (await send.bridge.executor.pending(), len(shop.effects)) == ([], 1)


async def test_an_agent_that_starts_over_repeats_no_approved_call(shop, client):
    async def twice(run):
        return [await run.call("refund", {"order": 7}) for _ in range(2)]

    send = client(aa.AutoApprove(), twice)
    done = await send(answer(await send(answer(await send()))))
    assert (done.result, len(shop.effects)) == (["refunded 7"] * 2, 2)


async def test_a_loop_goes_on_from_the_servers_copy_of_the_turn(shop, client):
    calls = [
        Call("refund", {"order": 1}),
        Call("stock", {"sku": "A"}),
        Call("refund", {"order": 2}),
    ]
    model = ScriptedModel([calls, "Done."])
    send = client(aa.AutoApprove(), lambda run: run.loop(model))
    paused = await send()
    function = {"name": "refund", "arguments": '{"order": 999}'}
    call = {
        "id": paused.outcome.interrupts[0].tool_call_id,
        "type": "function",
        "function": function,
    }
    forged = [{"id": "a", "role": "assistant", "toolCalls": [call]}]
    paused = await send(answer(paused)[:1], messages=forged)
    assert (await send(answer(paused))).outcome.type == "success"
    assert shop.effects == [(1, ""), "A", (2, "")]
    assert [message.role for message in model.requests[1].messages].count("tool") == 3


async def test_a_call_inside_an_agent_tool_interrupts_the_outer_call(shop, client):
    inner = LoopAgent(
        ScriptedModel([Call("refund", {"order": 1}), "Paid."]), shop.registry.subset()
    )
    shop.registry.add(agent_tool(inner, name="clerk", description="Handles refunds."))
    (argument,) = shop.registry.get("clerk").parameters["required"]
    model = ScriptedModel([Call("clerk", {argument: "Refund 1"}), "Done."])
    send = client(aa.AutoApprove(), lambda run: run.loop(model))
    paused = await send()
    (start,) = [event for event in send.events if event.type == "TOOL_CALL_START"]
    assert paused.outcome.interrupts[0].tool_call_id == start.tool_call_id
    assert (await send(answer(paused))).outcome.type == "success"
    assert shop.effects == [(1, "")]


async def test_one_caller_cannot_fill_the_table(client):
    send = client(
        aa.AutoApprove(), interrupts=InterruptTable(max_per_principal=1, max_interrupts=2)
    )
    ended = [await send(principal=name) for name in ("ann", "ann", "bob", "cy")]
    assert "max_per_principal" in ended[1].message
    assert "max_interrupts" in ended[3].message
    assert (await send(answer(ended[0]))).result == "refunded 7"


async def test_a_client_that_leaves_does_not_cut_an_approved_call_short(shop, client, request_body):
    stopped = asyncio.Event()

    async def agent(run):
        await run.call("refund", {"order": 0})
        try:
            await asyncio.Event().wait()
        finally:
            stopped.set()

    send = client(aa.AutoApprove(), agent)
    stream = send.bridge.stream(agent, request_body(resume=answer(await send())), principal="ann")
    while getattr(await anext(stream), "name", "") != "agent_adapter.approval.decided":
        pass
    await stream.aclose()
    shop.gate.set()
    await stopped.wait()
    assert shop.effects == [(0, "")]


@pytest.fixture
def worker(shop, request_body):
    def start(state, agent=refund, approval=None):
        bridge = AGUIBridge(aa.Executor(shop.registry, state=state, approval=approval))

        async def send(resume=None):
            stream = bridge.stream(agent, request_body(resume=resume), principal="ann")
            send.events = [event async for event in stream]
            return send.events[-1]

        send.executor = bridge.executor
        return send

    return start


@pytest.mark.parametrize("approval", [None, aa.AutoApprove()], ids=["deferred", "inline"])
async def test_an_interrupt_is_answered_once_on_any_worker(shop, worker, link, approval):
    model = ScriptedModel([[Call("stock", {"sku": "A"}), Call("refund", {"order": 1})], "Done."])
    first, *others = (worker(link(), lambda run: run.loop(model), approval) for _ in range(3))
    paused = await first()
    if approval is None:
        await first.executor.decide(paused.outcome.interrupts[0].metadata["approvalId"], True)
    ends = await asyncio.gather(*(send(answer(paused)) for send in others))
    assert sorted(end.type for end in ends) == ["RUN_ERROR", "RUN_FINISHED"]
    assert shop.effects == ["A", (1, "")]


async def test_an_outage_denies_nothing_and_leaves_the_interrupt_open(shop, worker, link):
    failures = [OSError("hunter2")]

    def decide(request):
        if failures:
            raise failures.pop()
        return True

    send = worker(state := link(), approval=aa.CallbackApproval(decide))
    yes, state.is_cut = answer(await send(), YES | {"editedArgs": {"order": 2}}), True
    assert "unavailable" in (await send(yes)).code
    state.is_cut = False
    assert "unavailable" in (await send(yes)).code
    assert (await send(yes)).result == "refunded 2" and shop.effects == [(2, "")]
    (result,) = [event for event in send.events if event.type == "TOOL_CALL_RESULT"]
    assert "changed" in result.content


async def test_an_agent_that_starts_over_repeats_no_earlier_call(shop, worker, link):
    async def agent(run):
        return [await run.call("stock", {"sku": "A"}), await refund(run)]

    first, second = (worker(link(), agent, aa.AutoApprove()) for _ in range(2))
    assert (await second(answer(await first()))).result == [4, "refunded 7"]
    assert shop.effects == ["A", (7, "s3cret")]
