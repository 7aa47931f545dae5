import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import agent_adapter as aa
from agent_adapter.errors import ConfigError, RunLimitExceeded, ToolUsageError

ORDER = {"order": "A"}


async def test_max_calls_counts_per_run_and_per_caller(shop):
    executor = aa.Executor(shop.registry, limits=aa.RunLimits(max_calls=1))
    await executor.run("status", ORDER, aa.ToolContext("r", user_id="u1"))
    with pytest.raises(RunLimitExceeded) as refused:
        await executor.derive().run("status", ORDER, executor.context("r", user_id="u1"))
    assert refused.value.limit == "max_calls"
    unnamed = aa.ToolContext()
    for other in (aa.ToolContext("r", user_id="u2"), aa.ToolContext("r2"), unnamed, unnamed, None):
        assert await executor.run("status", ORDER, other)


async def test_repeating_a_call_id_gets_around_no_limit(shop):
    executor = aa.Executor(shop.registry, limits=aa.RunLimits(max_calls=2))
    ctx = executor.context(call_id="c1")
    await executor.run("status", ORDER, ctx)
    with pytest.raises(ToolUsageError, match="call id reused"):
        await executor.run("status", {"order": "B"}, ctx)
    await executor.run("status", ORDER, ctx)
    with pytest.raises(RunLimitExceeded):
        await executor.run("status", ORDER, ctx)


async def test_once_per_run_is_used_up_by_running_and_not_by_a_denial(shop):
    shop.registry.wrap(shop.registry.get("mail").func, name="send", once_per_run=True, confirm=True)
    port = aa.CallbackApproval(lambda request: request.arguments["to"] != "all")
    executor = aa.Executor(shop.registry, approval=port)
    ctx, calls = (
        executor.context(),
        [aa.ToolCall(name="send", arguments={"to": to}) for to in ("all", "a", "b")],
    )
    assert (await executor.run_call(calls[0], ctx)).status == "denied"
    results = await executor.run_many(calls[1:], ctx)
    assert (results[1].exception.limit, shop.done) == ("once_per_run", [("mail", "a")])


async def test_a_parked_call_holds_its_once_per_run_until_it_is_denied(shop, approvals):
    shop.registry.wrap(shop.registry.get("mail").func, name="send", once_per_run=True, confirm=True)
    executor = aa.Executor(shop.registry, approval=aa.DeferredApproval(approvals))
    ctx = executor.context()

    def send(to):
        return executor.run_call(aa.ToolCall(name="send", arguments={"to": to}), ctx)

    parked = await send("a")
    assert (await send("b")).error.kind == "run-limit-exceeded"
    await executor.resume(parked.approval_id, False)
    assert (await send("b")).status == "pending"


async def test_no_run_gets_its_calls_back_when_others_crowd_it_out(shop):
    began, release = asyncio.Event(), asyncio.Event()

    @shop.registry.tool
    async def slow() -> None:
        """Wait."""
        began.set()
        await release.wait()

    executor = aa.Executor(shop.registry, limits=aa.RunLimits(max_calls=1), max_tracked_runs=2)
    running = asyncio.create_task(executor.run("slow", {}, aa.ToolContext("busy")))
    await began.wait()
    for number in range(5):
        await executor.run("status", ORDER, aa.ToolContext(str(number)))
    with pytest.raises(RunLimitExceeded):
        await executor.run("status", ORDER, aa.ToolContext("busy"))
    with pytest.raises(RunLimitExceeded):
        await executor.run("status", ORDER, aa.ToolContext("0"))
    release.set()
    await running


@pytest.mark.parametrize("limits", [{"max_concurrency": 2}, {"per_kind": {"search": 2}}])
def test_concurrency_caps_hold_across_threads_and_event_loops(limits):
    registry, pair, inside, peaks = aa.Registry(), threading.Barrier(2), [], []

    @registry.tool(kind="search")
    def search() -> None:
        """Run only beside exactly one other."""
        inside.append(1)
        pair.wait(30)
        peaks.append(len(inside))
        pair.wait(30)
        inside.pop()

    executor = aa.Executor(registry, limits=aa.RunLimits(**limits))
    ctx = executor.context()
    with ThreadPoolExecutor(12) as threads:
        list(threads.map(lambda _: aa.run_sync(executor.run("search", {}, ctx)), range(12)))
    assert peaks == [2] * 12


async def test_a_cancelled_waiter_gives_up_its_place(shop):
    release = asyncio.Event()
    shop.registry.wrap(release.wait, name="slow", description="Wait.")
    executor = aa.Executor(shop.registry, limits=aa.RunLimits(max_concurrency=1))
    ctx = executor.context()
    first, second, third = [asyncio.create_task(executor.run("slow", {}, ctx)) for _ in range(3)]
    await asyncio.sleep(0)
    second.cancel()
    release.set()
    assert await asyncio.gather(first, third) == [True, True]


def test_sync_calls_nest_deeply_through_threads_and_loops_under_a_cap_of_one():
    registry = aa.Registry()

    @registry.tool
    def in_thread(depth: int) -> int:
        """Go down from a worker thread."""
        return depth and 1 + executor.run_sync(
            "on_loop" if depth < 12 else "in_thread", {"depth": depth - 1}
        )

    @registry.tool
    async def on_loop(depth: int) -> int:
        """Go down from the loop itself."""
        return depth and 1 + executor.run_sync("in_thread", {"depth": depth - 1})

    executor = aa.Executor(registry, limits=aa.RunLimits(max_concurrency=1))
    assert executor.run_sync("in_thread", {"depth": 200}, executor.context(), timeout=60) == 200


@pytest.mark.parametrize(
    "limits", [{"max_calls": -1}, {"max_concurrency": 0}, {"per_kind": {"a": 0}}]
)
def test_a_limit_that_cannot_work_is_named(limits):
    with pytest.raises(ConfigError, match=next(iter(limits))):
        aa.RunLimits(**limits)
