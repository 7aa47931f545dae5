import pytest

import agent_adapter as aa
from agent_adapter.approval import Pauses
from agent_adapter.errors import CallsPaused
from agent_adapter.state import MemoryStateStore
from agent_adapter.testing import ScriptedModel
from agent_adapter.tracing import EventLog

MAIL = aa.ToolCall(name="mail", arguments={"to": "x"})
STATUS = aa.ToolCall(name="status", arguments={"order": "A"})
REFUND = aa.ToolCall(name="refund", arguments={"order": "A"})


async def test_a_pause_reaches_a_worker_that_is_already_running(shop, link, eventually):
    operator, worker = (aa.Executor(shop.registry, state=link()) for _ in range(2))

    async def is_stopped():
        return isinstance((await worker.run_call(STATUS)).exception, CallsPaused)

    assert not await is_stopped()
    await Pauses(operator).pause(reason="an incident")
    await eventually(is_stopped)
    assert "incident" not in (await worker.run_call(MAIL)).text and shop.done == []


@pytest.mark.parametrize(
    ("scope", "stopped"),
    [
        ({}, [True, True, True, True]),
        ({"tool": "ma*"}, [True, False, True, False]),
        ({"caller": "Ann"}, [True, True, False, False]),
        ({"caller": "shop"}, [False, False, True, True]),
        ({"tool": "mail", "caller": "ann"}, [True, False, False, False]),
    ],
)
async def test_a_pause_stops_just_what_it_names_until_it_is_ended(shop, scope, stopped):
    executor = aa.Executor(shop.registry, state=MemoryStateStore(), sink=(log := EventLog()))
    callers = [executor.context(user_id="ann"), executor.context(principal=aa.Principal("shop"))]

    async def outcomes():
        return [not (await executor.run_call(c, ctx)).ok for ctx in callers for c in (MAIL, STATUS)]

    pauses = Pauses(executor)
    pause = await pauses.pause(**scope, by="ops")
    assert not await pauses.unpause(tool="other") and await pauses.list() == [pause]
    assert await outcomes() == stopped
    assert await pauses.unpause(**scope) and await outcomes() == [False] * 4
    assert [e.type for e in log.events if e.type.startswith("calls.")] == [
        "calls.paused",
        "calls.unpaused",
    ]


async def test_the_pauses_are_not_read_for_each_call_and_an_unread_one_stops_calls(shop, link):
    executor = aa.Executor(shop.registry, state=(store := link()))
    store.is_cut = True
    assert (await executor.run_call(STATUS)).error.retryable
    store.is_cut, reads = False, set()
    for _ in range(50):
        assert (await executor.run_call(STATUS)).ok
        reads.add(store.moved)
    assert len(reads) < 25


async def test_a_pause_asks_nobody_and_uses_up_no_approval_and_no_limit(shop):
    limits = aa.RunLimits(max_calls=2)
    executor = aa.Executor(shop.registry, state=MemoryStateStore(), limits=limits)
    ctx = executor.context("r")
    waiting = (await executor.run_call(REFUND, ctx)).approval_id
    await Pauses(executor).pause()
    assert (await executor.resume(waiting, True)).error.kind == "paused"
    for call in (MAIL, MAIL, aa.ToolCall(name="refund", arguments={"order": "B"})):
        assert (await executor.run_call(call, ctx)).error.retryable
    assert await executor.pending() == [] and shop.done == []
    await Pauses(executor).unpause()
    assert (await executor.resume(waiting)).ok and (await executor.run_call(MAIL, ctx)).ok


async def test_a_paused_loop_stops_and_can_go_on_later(shop):
    executor = aa.Executor(shop.registry, state=MemoryStateStore())
    model, said = (
        ScriptedModel([{"tool_calls": [MAIL]}, "Sent."]),
        [aa.Message(role="user", content="Mail x")],
    )
    await Pauses(executor).pause()
    with pytest.raises(CallsPaused) as stopped:
        await aa.run_tool_loop(model, shop.registry, said, executor=executor)
    await Pauses(executor).unpause()
    ended = await aa.run_tool_loop(model, shop.registry, stopped.value.history, executor=executor)
    assert ended.final.text == "Sent." and shop.done == [("mail", "x")]
