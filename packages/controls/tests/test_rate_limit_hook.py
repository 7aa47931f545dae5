import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

import agent_adapter as aa
from agent_adapter.errors import ConfigError
from agent_adapter.hooks import Rate

registry = aa.Registry()
registry.wrap(lambda: "ok", name="search", description="Search.", kind="web")
registry.wrap(lambda: "ok", name="local", description="Look locally.")


@registry.tool(kind="web", confirm=True)
def post(text: str) -> str:
    """Post."""
    return text


class Time:
    """A clock that stands still, and the delays that were asked of it."""

    def __init__(self):
        self.now, self.delays = 0.0, []

    async def sleep(self, seconds):
        self.delays.append(seconds)

    def executor(self, rates, **options):
        hook = aa.RateLimitHook(rates, clock=lambda: self.now, sleep=self.sleep)
        return aa.Executor(registry, hooks=[hook], **options)


async def test_a_burst_passes_then_calls_are_spaced_and_a_pause_refills_one_burst():
    time = Time()
    executor = time.executor({"web": Rate(2, 10)})
    for time.now in (0, 0, 0, 0, 12, 1000, 1000, 1000):
        await executor.run("search")
        await executor.run("local")
    assert time.delays == [5, 10, 3, 5]


async def test_model_calls_wait_under_llm():
    time = Time()
    model = time.executor({"llm": Rate(1, 3)}).model(aa.CallableModel(lambda request: "Hi"))
    for _ in range(2):
        await model.generate(aa.LLMRequest(messages=(aa.Message(role="user", content="Hello"),)))
    assert time.delays == [3]


def test_threads_with_their_own_loops_share_one_limit():
    time = Time()
    executor = time.executor({"web": Rate(1, 1)})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: asyncio.run(executor.run("search")), range(41)))
    assert sorted(time.delays) == list(range(1, 41))


@pytest.mark.parametrize(("cancelled", "then"), [([0], [1, 4]), ([0, 1, 2], [1, 2])])
async def test_a_cancelled_waiter_gives_back_its_own_place(cancelled, then):
    asked = asyncio.Queue()

    async def sleep(seconds):
        asked.put_nowait(seconds)
        await asyncio.Event().wait()

    hook = aa.RateLimitHook({"web": Rate(1, 1)}, clock=lambda: 0, sleep=sleep)
    executor, waiters = aa.Executor(registry, hooks=[hook]), []

    async def queue_up():
        waiters.append(asyncio.create_task(executor.run("search")))
        return await asked.get()

    async def cancel(tasks):
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    await executor.run("search")
    assert [await queue_up() for _ in range(3)] == [1, 2, 3]
    await cancel([waiters[index] for index in cancelled])
    assert [await queue_up() for _ in range(2)] == then
    await cancel(waiters)


async def test_an_edited_call_takes_one_place():
    time = Time()
    edit = aa.CallbackApproval(lambda _: aa.Decision(approved=True, edited_args={"text": "b"}))
    assert await time.executor({"web": Rate(1, 1)}, approval=edit).run("post", {"text": "a"}) == "b"
    assert time.delays == []


@pytest.mark.parametrize(
    "make", [lambda: Rate(0, 1), lambda: Rate(1, 0), lambda: aa.RateLimitHook({"web": 5})]
)
def test_a_bad_rate_is_refused(make):
    with pytest.raises(ConfigError, match="Rate"):
        make()
