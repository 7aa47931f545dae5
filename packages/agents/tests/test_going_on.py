"""A thread goes on while a call waits, and the turn goes on by itself after the decision."""

import asyncio
import threading
import time

import pytest
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.agents import Agent, Sequential
from agent_adapter.errors import ConfigError, GuardrailBlocked, ModelUnavailable
from agent_adapter.exec import recover_tool_loop
from agent_adapter.state import MemoryStateStore
from agent_adapter.testing import Call, ScriptedModel

WHERE = {"thread_id": "t", "user_id": "ann"}
KEY = b"k" * 16


def clerk(request):
    last = request.messages[-1]
    if last.role == "tool":
        return f"It says: {last.content}"
    _, is_refund, amount = last.content.partition("refund ")
    return Call("refund", {"amount": int(amount)}) if is_refund else "Hello."


@pytest.fixture
def paid():
    return []


@pytest.fixture
def registry(paid):
    registry = aa.Registry()

    @registry.tool(confirm=True, effects="write")
    def refund(amount: int) -> str:
        """Refund."""
        paid.append(amount)
        return f"refunded {amount}"

    return registry


@pytest.fixture
def later(monkeypatch):
    now = time.time
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: now() + seconds)


def desk(step=clerk, **options):
    return Agent("desk", model=ScriptedModel(step), tools=["refund"], **options)


@pytest.mark.parametrize("is_stored", [True, False])
async def test_a_user_keeps_chatting_while_two_calls_wait(registry, paid, link, is_stored):
    agent, executor = desk(), aa.Executor(registry, state=link())
    where = {"executor": executor, "user_id": "ann", **({"thread_id": "t"} if is_stored else {})}

    async def then(turn):
        result = await turn
        where.update({} if is_stored else {"thread": result.thread})
        return result

    (first,) = (await then(agent.run("refund 5", **where))).pending
    assert (await then(agent.run("hi", **where))).output == "Hello."
    asked, told, _ = agent.model.requests[-1].messages
    assert asked.content == "refund 5" and 'refund with {"amount":5}' in told.content.replace(
        ": ", ":"
    )
    (second,) = (await then(agent.run("refund 7", **where))).pending
    await executor.decide(second.approval_id, True)
    assert (await then(agent.resume(**where))).output == "It says: refunded 7"
    ended = await then(agent.resume(True, **where))
    assert ended.output == ended.messages[-1].content == "It says: refunded 5" and paid == [7, 5]
    assert ended.thread.waiting == ended.thread.mentioned == () and first != second
    roles = "".join(message.role[0] for message in ended.thread.messages)
    assert roles == "ua" + "ua" + "uata" + "uata"


async def test_a_message_that_comes_twice_asks_once(registry, paid):
    agent, executor = desk(), aa.Executor(registry, state=MemoryStateStore())
    first, again = [await agent.run("refund 5", executor=executor, **WHERE) for _ in range(2)]
    assert first.pending == again.pending and len(await executor.pending()) == 1


async def test_one_waiting_turn_can_be_abandoned_and_the_model_learns_of_it(registry):
    agent, executor = desk(), aa.Executor(registry, state=MemoryStateStore())
    first, second = [await agent.run(f"refund {n}", executor=executor, **WHERE) for n in (5, 7)]
    dropped = first.pending[0].approval_id
    thread = await agent.abandon(executor=executor, approval_id=dropped, **WHERE)
    assert [parked.waiting for parked in thread.waiting] == [second.pending]
    assert "given up" in thread.messages[-1].content and len(await executor.pending()) == 1


@pytest.mark.parametrize("in_workflow", [False, True])
async def test_one_of_several_workers_finishes_the_turn_and_tells_the_host(
    registry, paid, link, in_workflow
):
    def make():
        return Sequential("team", [desk()]) if in_workflow else desk()

    web, told, state = aa.Executor(registry, state=link()), [], link
    agents = [make() for _ in range(3)]
    executors = [aa.Executor(registry, state=state()) for _ in agents]
    workers = [
        aa.Worker(e, agents=[a], on_result=told.append)
        for e, a in zip(executors, agents, strict=True)
    ]
    parked = await make().run("refund 5", executor=web, **WHERE)
    assert await workers[0].run_once() == []
    await web.decide(parked.pending[0].approval_id, True)
    for _ in range(2):
        await asyncio.gather(*(worker.run_once() for worker in workers))
    (answer,) = told
    assert (answer.ctx.user_id, answer.ctx.thread_id) == ("ann", "t")
    assert answer.result.output == "It says: refunded 5" and paid == [5]
    assert (await web.state.find("approval-follow-up")).records == []


async def test_a_worker_in_the_background_serves_async_and_sync_hosts(registry, eventually):
    agent, executor, told = desk(), aa.Executor(registry, state=MemoryStateStore()), []
    worker = aa.Worker(executor, agents=[agent], on_result=lambda c: told.append(c.result.output))

    async def refund(amount, decision):
        parked = await agent.run(f"refund {amount}", executor=executor, **WHERE)
        await executor.decide(parked.pending[0].approval_id, decision)
        await eventually(lambda: len(told) == amount)

    async with worker:
        await refund(1, True)
    with worker:
        await refund(2, False)
    assert "refunded 1" in told[0] and "denied" in told[1]


async def test_a_worker_that_is_shut_down_lets_an_approved_call_finish(registry, paid):
    began, may_end = threading.Event(), threading.Event()
    registry.wrap(
        lambda: began.set() or may_end.wait(10), name="slow", description="Slow.", confirm=True
    )
    agent = Agent("desk", model=ScriptedModel([Call("slow"), "Done."]), tools=["slow"])
    executor, told = aa.Executor(registry, state=MemoryStateStore()), []
    await executor.decide(
        (await agent.run("go", executor=executor, **WHERE)).pending[0].approval_id, True
    )
    async with aa.Worker(executor, agents=[agent], on_result=told.append):
        await asyncio.to_thread(began.wait, 10)
        asyncio.get_running_loop().call_later(0.05, may_end.set)
    assert told[0].result.output == "Done." and await executor.in_doubt() == []


async def test_a_host_that_missed_its_answer_gets_it_later_and_nothing_repeats(
    registry, paid, later
):
    agent, executor, told = desk(), aa.Executor(registry, state=MemoryStateStore()), []

    def tell(continued):
        told.append(continued.result)
        if len(told) == 1:
            raise OSError("the chat service is down")

    worker = aa.Worker(executor, agents=[agent], on_result=tell)
    parked = await agent.run("refund 5", executor=executor, **WHERE)
    await executor.decide(parked.pending[0].approval_id, True)
    await worker.run_once()
    await agent.run("hi", executor=executor, **WHERE)
    for seconds in (5, 500):
        later(seconds)
        await worker.run_once()
    assert [result.output for result in told] == ["It says: refunded 5"] * 2 and paid == [5]
    assert told[0].messages == told[1].messages and len(agent.model.requests) == 3


@pytest.mark.parametrize("error", [ModelUnavailable("down"), GuardrailBlocked("no")])
async def test_a_passing_failure_is_tried_again_and_a_lasting_one_is_told(
    registry, paid, later, error
):
    agent = desk([Call("refund", {"amount": 5}), error, "Done."])
    executor, told = aa.Executor(registry, state=MemoryStateStore()), []
    worker = aa.Worker(executor, agents=[agent], on_result=told.append)
    await executor.decide(
        (await agent.run("x", executor=executor, **WHERE)).pending[0].approval_id, True
    )
    for seconds in (0, 5, 500):
        later(seconds)
        await worker.run_once()
    (answer,) = told
    assert paid == [5] and (
        answer.result.output == "Done." if error.retryable else answer.error is error
    )


async def test_an_edit_that_the_agents_own_guard_refuses_is_asked_about_again(registry, paid):
    class Limit(aa.Hook):
        def before_tool(self, inv):
            if inv.arguments["amount"] > 100:
                raise GuardrailBlocked("too much")

    agent, executor = desk(hooks=[Limit()]), aa.Executor(registry, state=MemoryStateStore())
    worker = aa.Worker(executor, agents=[agent])
    waiting = (await agent.run("refund 5", executor=executor, **WHERE)).pending[0].approval_id
    await executor.decide(waiting, aa.Decision(approved=True, edited_args={"amount": 500}))
    (result,), (record,) = await worker.run_once(), await executor.pending()
    assert result.status == "pending" and "too much" in record.request.hint
    await executor.decide(waiting, True)
    assert [r.output for r in await worker.run_once()] == ["It says: refunded 5"] and paid == [5]


async def test_a_turn_that_the_host_resumed_itself_is_left_alone(registry, paid):
    agent, executor = desk(), aa.Executor(registry, state=MemoryStateStore())
    await agent.run("refund 5", executor=executor, **WHERE)
    await agent.resume(True, executor=executor, **WHERE)
    assert await aa.Worker(executor, agents=[agent]).run_once() == [] and paid == [5]


async def test_an_expiry_lets_the_turn_go_on(registry, later):
    port = aa.DeferredApproval(aa.MemoryApprovalStore(), expires_after_s=60)
    agent, executor = desk(), aa.Executor(registry, approval=port)
    await agent.run("refund 5", executor=executor, **WHERE)
    later(61)
    (result,) = await aa.Worker(executor, agents=[agent]).run_once()
    assert "expired" in result.output


async def test_a_call_in_doubt_is_told_once_and_the_turn_goes_on_when_it_is_settled(
    registry, later
):
    agent, executor, told = desk(), aa.Executor(registry, state=MemoryStateStore()), []
    worker = aa.Worker(executor, agents=[agent], on_result=lambda c: told.append(c.result))
    waiting = (await agent.run("refund 5", executor=executor, **WHERE)).pending[0].approval_id
    await executor.decide(waiting, True)
    await executor.approval.consume(waiting)  # as a worker that then died
    for seconds in (0, 100):
        later(seconds)
        await worker.run_once()
    await executor.settle(waiting, value="refunded by hand")
    later(200)
    await worker.run_once()
    assert [(len(r.in_doubt), r.output) for r in told] == [
        (1, None),
        (0, "It says: refunded by hand"),
    ]


async def test_waiting_turns_cost_an_idle_worker_nothing(registry, tmp_path, link):
    agent, executor = desk(), aa.Executor(registry, state=(store := link()))
    worker, costs = aa.Worker(executor, agents=[agent]), []
    for thread in "abcde":
        await agent.run("refund 5", executor=executor, thread_id=thread)
        store.moved = 0
        await worker.run_once()
        costs.append(store.moved)
    assert len(set(costs)) == 1


@pytest.mark.parametrize("kind", ["flow", "loop"])
async def test_a_durable_flow_or_loop_goes_on_and_its_answer_is_not_lost(
    registry, paid, later, kind
):
    class State(BaseModel):
        answer: str = ""

    async def pay(state):
        return {"answer": await executor.run("refund", {"amount": 5})}

    def tell(continued):
        result = continued.result
        told.append(result.state.answer if kind == "flow" else result.final.text)
        if len(told) == 1:
            raise OSError("the chat service is down")

    executor, told, model = (
        aa.Executor(registry, state=MemoryStateStore()),
        [],
        ScriptedModel(clerk),
    )
    runner, flow = (
        aa.FlowRunner(executor, checkpoint_key=KEY),
        aa.Flow("f", state=State).node("pay", pay).end("pay"),
    )
    durable = {"executor": executor, "checkpoint_key": KEY}
    if kind == "flow":
        await runner.run(flow, State())
    else:
        await aa.run_tool_loop(
            model, registry, [aa.Message(role="user", content="refund 5")], **durable
        )

    def loop(ctx):
        return recover_tool_loop(model, registry, ctx.run_id, ctx=ctx, only_if_free=True, **durable)

    worker = aa.Worker(runner, [flow], loops={"tool_loop": loop}, on_result=tell)
    await executor.decide((await executor.pending())[0].approval_id, True)
    for seconds in (0, 5, 500):
        later(seconds)
        await worker.run_once()
    assert len(told) == 2 and told[0] == told[1] and "refunded 5" in told[0] and paid == [5]


def test_a_worker_says_what_it_lacks(registry):
    with pytest.raises(ConfigError, match="state="):
        aa.Worker(aa.Executor(registry), agents=[desk()])
    with pytest.raises(ConfigError, match="agents go in agents="):
        aa.Worker(aa.Executor(registry, state=MemoryStateStore()), [desk()])
