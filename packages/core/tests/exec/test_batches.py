import asyncio

import pytest

import agent_adapter as aa
from agent_adapter.errors import PlanInvalid


@pytest.fixture
def executor(shop):
    """The shop, with a tool that crashes, one that cancels itself and one that never ends."""
    shop.began = asyncio.Event()

    async def hang():
        shop.began.set()
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0)
            shop.done.append("cleaned up")

    async def crash():
        await asyncio.sleep(0)
        raise OSError

    async def give_up():
        raise asyncio.CancelledError

    async def cancel_own_task():
        asyncio.current_task().cancel()
        await asyncio.sleep(0)

    for func in (hang, crash, give_up, cancel_own_task):
        shop.registry.wrap(func, description="Misbehave.")
    return aa.Executor(shop.registry, approval=aa.DeferredApproval(aa.MemoryApprovalStore()))


def call(name, **arguments):
    return aa.ToolCall(name=name, arguments=arguments)


async def test_a_batch_runs_at_once_and_answers_in_order(shop, executor):
    everyone = asyncio.Barrier(3)

    @shop.registry.tool
    async def meet(n: int) -> int:
        """Wait for two others."""
        await everyone.wait()
        return n

    results = await executor.run_many([call("meet", n=n) for n in range(9)], concurrency=3)
    assert [result.value for result in results] == list(range(9))


async def test_each_call_has_one_outcome_whatever_its_siblings_do(executor):
    names = ("crash", "give_up", "cancel_own_task", "ghost")
    calls = [call("refund", order="A"), *map(call, names), call("mail", to="x")]
    statuses = [result.status for result in await executor.run_many(calls)]
    assert statuses == ["pending", "error", "cancelled", "cancelled", "error", "ok"]
    assert len(await executor.pending()) == 1


async def test_cancelling_the_caller_cancels_and_awaits_every_call(shop, executor):
    batch = asyncio.create_task(executor.run_many([call("hang"), call("hang")]))
    await shop.began.wait()
    batch.cancel()
    with pytest.raises(asyncio.CancelledError):
        await batch
    assert shop.done == ["cleaned up"] * 2


async def test_fail_fast_cancels_the_running_and_skips_the_rest(shop, executor):
    calls = [call("hang"), call("crash"), call("mail", to="x")]
    results = await executor.run_many(calls, concurrency=2, on_error="fail_fast")
    assert [result.status for result in results] == ["cancelled", "error", "cancelled"]
    assert shop.done == ["cleaned up"]


def test_a_plan_feeds_results_forward_and_stops_behind_a_failure(executor):
    steps = [
        aa.Step("next", "status", lambda got: {"order": got["first"].value}, depends_on="first"),
        aa.Step("first", "status", {"order": "A"}),
        aa.Step("broken", "status", lambda got: got["missing"]),
        aa.Step("behind", "mail", {"to": "x"}, depends_on=["broken", "first"]),
    ]
    results = executor.run_plan_sync(steps)
    assert results["next"].value == "A has shipped has shipped"
    assert [result.status for result in results.values()] == ["ok", "ok", "error", "cancelled"]


async def test_a_bad_plan_lists_every_problem_before_anything_runs(shop, executor):
    steps = [
        aa.Step("ok", "mail", {"to": "x"}),
        aa.Step("ok", "ghost"),
        aa.Step("a", "status", depends_on=["b", "nobody"]),
        aa.Step("b", "status", depends_on=["a"]),
    ]
    with pytest.raises(PlanInvalid) as invalid:
        await executor.run_plan(steps)
    assert (len(invalid.value.problems), shop.done) == (4, [])


async def test_a_parked_plan_goes_on_without_repeating_a_step(shop, executor):
    steps = [
        aa.Step("warn", "mail", {"to": "before"}),
        aa.Step("pay", "refund", {"order": "A"}),
        aa.Step("tell", "mail", {"to": "after"}, depends_on=["pay"]),
    ]
    ctx = executor.context()
    first = await executor.run_plan(steps, ctx)
    await executor.resume(first["pay"].approval_id, True)
    assert all(result.ok for result in (await executor.run_plan(steps, ctx, done=first)).values())
    assert shop.done == [("mail", "before"), ("refund", "A", 10), ("mail", "after")]


async def test_any_async_work_runs_in_parallel_under_a_deadline(shop, executor):
    hang, crash = shop.registry.get("hang").func, shop.registry.get("crash").func
    assert await executor.parallel(lambda: asyncio.sleep(0, "a"), asyncio.sleep(0, "b")) == [
        "a",
        "b",
    ]
    with pytest.raises(TimeoutError, match=r"0\.01 s"):
        await executor.parallel(hang, hang(), timeout=0.01, concurrency=1)
    with pytest.raises(OSError):
        await executor.parallel(hang, crash)
    assert shop.done == ["cleaned up"] * 2
    failure, value = await executor.parallel(crash, asyncio.sleep(0, 1), on_error="collect")
    assert (type(failure), value) == (OSError, 1)
