"""Turns that fail, are cancelled or lose their worker, on two workers that share a store."""

import asyncio
import time
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import pytest

import agent_adapter as aa
from agent_adapter.agents import (
    Agent,
    Custom,
    Loop,
    Sequential,
    ThreadConflict,
    ThreadStore,
    _journal,
    current_executor,
)
from agent_adapter.chat import ChatMessage, ChatSession, reply_pieces
from agent_adapter.errors import ModelUnavailable, StoreUnavailable
from agent_adapter.state import MemoryStateStore
from agent_adapter.testing import Call, Failure, Hang, ScriptedModel


@pytest.fixture
def desk():
    """A clerk that orders, refunds if `gated`, mails and answers; `troubles` replace its answer."""
    registry, numbers = aa.Registry(), count()
    desk = SimpleNamespace(registry=registry, ran=[], troubles=[], gated=False, stuck=[])

    @registry.tool(effects="write")
    def order(note: str, ctx: aa.ToolContext) -> str:
        """Place an order."""
        desk.ran.append("order")
        ctx.state["orders"] = ctx.state.get("orders", 0) + 1
        return "order 7"

    @registry.tool(confirm=True)
    def refund() -> None:
        """Refund it."""
        desk.ran.append("refund")

    @registry.tool
    async def mail(note: str) -> None:
        """Send a mail."""
        desk.ran.append("mail")
        if desk.stuck:
            await desk.stuck.pop().wait()

    def step(request):
        note = {"note": f"never the same {next(numbers)}"}
        calls = [Call("order", note), *[Call("refund")] * desk.gated, Call("mail", note)]
        done = sum(message.role == "tool" for message in request.messages)
        return (calls[done:] or [desk.troubles.pop() if desk.troubles else "done"])[0]

    desk.model = ScriptedModel(step)
    desk.clerk = Agent("clerk", model=desk.model, tools=[registry])
    return desk


def leading(name, call, **options):
    def step(request):
        last = request.messages[-1]
        if last.role == "tool" and last.error_kind:
            return Failure(503)
        return last.content if last.role == "tool" else Call(call, {"task": "x"})

    return Agent(name, model=ScriptedModel(step), **options)


SHAPES = {
    "alone": lambda clerk: clerk,
    "workflow": lambda clerk: Sequential("s", [Loop("l", [clerk], max_iterations=1)]),
    "tool": lambda clerk: leading("top", "clerk", tools=[clerk]),
    "transfer": lambda clerk: leading("top", "transfer_to_clerk", sub_agents=[clerk]),
}


def on(desk, state):
    return {"executor": aa.Executor(desk.registry, state=state), "thread_id": "t", "user_id": "ann"}


async def cut_short(desk, how, state, turn):
    """Run `turn` until the clerk is about to answer, and end it there."""
    desk.troubles.append(trouble := Failure(503) if how == "failed" else Hang("done"))
    task = asyncio.create_task(turn)
    if how != "failed":
        assert await asyncio.to_thread(trouble.reached.wait, 20)
        state.is_cut = how == "killed"
        task.cancel()
    (ended,) = await asyncio.gather(task, return_exceptions=True)
    assert isinstance(ended, BaseException)


@pytest.mark.parametrize("is_resume", [False, True])
@pytest.mark.parametrize("how", ["failed", "cancelled", "killed"])
@pytest.mark.parametrize("shape", SHAPES)
async def test_another_worker_goes_on_and_repeats_no_effect(
    desk, link, monkeypatch, shape, how, is_resume
):
    if how == "killed":
        monkeypatch.setattr(_journal, "LEASE_S", 1.0)
    agent, first, desk.gated = SHAPES[shape](desk.clerk), link(), is_resume
    if is_resume:
        assert (await agent.run("x", **on(desk, link()))).status == "pending"

    def attempt(state):
        where = on(desk, state)
        return agent.resume(True, **where) if is_resume else agent.run("x", **where)

    await cut_short(desk, how, first, attempt(first))
    result = await attempt(last := link())
    assert (result.output, result.state) == ("done", {"orders": 1})
    assert desk.ran == ["order", *["refund"] * is_resume, "mail"]
    assert [message.content for message in result.messages].count("x") == 1
    assert not (await last.find("thread-step"))[0] and not (await last.find("thread-open"))[0]


@pytest.mark.parametrize("shape", ["alone", "workflow"])
async def test_a_turn_with_another_input_is_shown_the_effects_of_the_failed_one(desk, link, shape):
    agent, first = SHAPES[shape](desk.clerk), link()
    await cut_short(desk, "failed", first, agent.run("x", **on(desk, first)))
    result = await agent.run("Did it work?", **on(desk, link()))
    assert desk.ran == ["order", "mail"] and result.output == "done"
    assert [m.content for m in result.messages[:3:2]] == ["x", "order 7"]


async def test_a_model_hears_of_the_effects_of_an_agent_that_failed(desk):
    desk.troubles.append(Failure(503))
    model = ScriptedModel(
        [Call("clerk", {"task": "x"}), lambda request: request.messages[-1].content]
    )
    result = await Agent("top", model=model, tools=[desk.clerk]).run("x", **on(desk, None))
    assert "calls of order, mail had their effects" in result.output


async def test_an_abandoned_turn_leaves_its_effects_in_the_thread(desk, link):
    desk.gated = True
    await desk.clerk.run("x", **on(desk, link()))
    thread = await desk.clerk.abandon(**on(desk, link()))
    assert [m.content for m in thread.messages if m.role == "tool"] == ["order 7"]


@pytest.mark.parametrize("shape", SHAPES)
async def test_one_worker_at_a_time_holds_a_waiting_turn(desk, link, shape):
    agent, desk.gated = SHAPES[shape](desk.clerk), True
    await agent.run("x", **on(desk, link()))
    resumes = [agent.resume(True, **on(desk, link())) for _ in range(3)]
    ends = await asyncio.gather(*resumes, return_exceptions=True)
    assert sum(isinstance(end, ThreadConflict) for end in ends) == 2
    assert desk.ran == ["order", "refund", "mail"]


@pytest.mark.parametrize("reruns", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
async def test_a_call_that_was_cut_short_is_in_doubt_until_a_person_settles_it(
    desk, link, eventually, shape, reruns
):
    agent = SHAPES[shape](desk.clerk)
    desk.stuck.append(asyncio.Event())
    task = asyncio.create_task(agent.run("x", **on(desk, link())))
    await eventually(lambda: "mail" in desk.ran)
    task.cancel()
    await asyncio.wait([task])
    for attempt in (agent.run("x", **on(desk, link())), agent.resume(**on(desk, link()))):
        (request,) = (await attempt).in_doubt
    verdict = {"rerun_in_doubt": True} if reruns else {"settled": {request.call_id: "sent"}}
    assert (await agent.resume(**verdict, **on(desk, link()))).output == "done"
    assert desk.ran == ["order", "mail", *["mail"] * reruns]


@pytest.mark.parametrize("shape", SHAPES)
async def test_a_declared_write_that_was_cut_short_is_not_repeated(desk, link, eventually, shape):
    desk.registry.add(replace(desk.registry.remove("mail"), effects="write"))
    agent = SHAPES[shape](replace(desk.clerk))
    desk.stuck.append(asyncio.Event())
    task = asyncio.create_task(agent.run("x", **on(desk, link())))
    await eventually(lambda: "mail" in desk.ran)
    task.cancel()
    await asyncio.wait([task])
    (request,) = (await agent.run("x", **(where := on(desk, link())))).in_doubt
    if request.approval_id:
        await where["executor"].settle(request.approval_id, value="sent")
    settled = {} if request.approval_id else {request.call_id: "sent"}
    assert (await agent.resume(settled=settled, **where)).output == "done"
    assert desk.ran == ["order", "mail"]


async def test_a_function_gets_its_values_back_even_if_the_executor_keeps_nothing(desk, link):
    failures = [OSError()]

    async def work(text, ctx):
        placed = await current_executor().run("order", {"note": text})
        if failures:
            raise failures.pop()
        return placed

    def attempt():
        agent = Custom("work", work, threads=ThreadStore(link()))
        return agent.run("x", executor=aa.Executor(desk.registry), thread_id="t")

    with pytest.raises(aa.AdapterError):
        await attempt()
    assert (await attempt()).output == "order 7" and desk.ran == ["order"]


async def test_no_effect_starts_while_the_thread_store_is_down(desk, link):
    state = link()

    def cut(reply, ctx):
        state.is_cut = True

    agent = Agent(
        "a", model=desk.model, tools=[desk.registry], on_step=cut, threads=ThreadStore(state)
    )
    with pytest.raises(StoreUnavailable) as raised:
        await agent.run("x", executor=aa.Executor(desk.registry), thread_id="t")
    assert desk.ran == [] and "hunter2" not in str(raised.value)


async def test_a_snapshot_that_the_host_keeps_is_resumed_once(desk, link):
    desk.gated, where = True, {"executor": aa.Executor(desk.registry, state=link())}
    where["thread"] = (await desk.clerk.run("x", **where)).thread
    desk.troubles.append(Failure(503))
    with pytest.raises(ModelUnavailable):
        await desk.clerk.resume(True, **where)
    first, *others = await asyncio.gather(*(desk.clerk.resume(True, **where) for _ in range(3)))
    assert first.output == "done" and first.thread.parked is None
    for again in others:
        assert (again.output, again.thread, again.run_id) == ("done", first.thread, first.run_id)
    assert desk.ran == ["order", "refund", "mail"]


async def test_an_old_snapshot_goes_on_from_where_its_turn_has_got_to(link):
    ran, now = [], [time.time()]

    def pay(amount: int) -> None:
        """Pay."""
        ran.append(amount)

    def mail() -> None:
        """Tell the customer."""
        ran.append("mail")

    script = [Call("pay", {"amount": 1}), Call("mail", {}), Call("pay", {"amount": 2})]
    model = ScriptedModel([*script, Call("mail", {}), '{"value": 3}'])
    threads = ThreadStore(MemoryStateStore(clock=lambda: now[0]))
    options = {"confirm": ["pay"], "output_type": int, "threads": threads}
    agent = Agent("a", model=model, tools=[pay, mail], **options)
    where = {"executor": aa.Executor(state=link())}
    where["thread"] = (await agent.run("x", **where)).thread
    second = await agent.resume(True, **where)
    assert (await agent.resume(True, **where)).pending == second.pending
    assert (await agent.resume(True, **where | {"thread": second.thread})).output == 3
    assert (await agent.resume(True, **where)).output == 3
    now[0] += 8 * 86400
    with pytest.raises(ThreadConflict, match="already resumed"):
        await agent.resume(True, **where)
    assert ran == [1, "mail", 2, "mail"]


@pytest.mark.parametrize("again", ["x", "Did it work?"])
async def test_a_chat_repeats_no_effect_of_a_failed_turn(desk, link, again):
    state, history = {}, []

    async def say(text):
        executor = aa.Executor(desk.registry, state=link())
        session = ChatSession("c", tuple(history), state, executor, f"run {len(history)}")
        history.append(aa.Message(role="user", content=text))
        pieces = reply_pieces(desk.clerk.as_chat(), ChatMessage(text), session)
        history.append(aa.Message(role="assistant", content="".join([p async for p in pieces])))

    desk.troubles.append(Failure(503))
    with pytest.raises(ModelUnavailable):
        await say("x")
    await say(again)
    if again != "x":  # later turns see them too
        await say("Thanks.")
    assert desk.ran == ["order", "mail"] and history[-1].content == "done"
