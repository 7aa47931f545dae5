from functools import partial
from itertools import count

import pytest
from pydantic import BaseModel, Field, SecretStr

import agent_adapter as aa
from agent_adapter.cache import ToolResultCache


class Quote(BaseModel):
    price: float


class Session(BaseModel):
    token: str = Field("", exclude=True)


class Client:
    def __str__(self):
        return "a client"


def executor_for(func, cache=None, **options):
    registry = aa.Registry()
    options = {"name": "look_up", "cache_ttl": 60, "cache_scope": "global"} | options
    registry.wrap(func, description="Look something up.", **options)
    return aa.Executor(registry, cache=cache or aa.MemoryCache())


async def twice(executor, name="look_up"):
    return [await executor.run_call(aa.ToolCall(name=name)) for _ in range(2)]


async def test_a_global_result_is_shared_until_it_expires():
    now, numbers = [0], count()
    executor = executor_for(lambda: next(numbers), aa.MemoryCache(clock=lambda: now[0]))
    contexts = [executor.context(user_id=user) for user in ("ann", "bob")]
    assert [await executor.run("look_up", {}, ctx) for ctx in contexts] == [0, 0]
    now[0] = 60
    assert await executor.run("look_up") == 1


async def test_two_users_with_one_thread_id_do_not_share_results():
    numbers = count()
    executor = executor_for(lambda: next(numbers), cache_scope="thread")
    contexts = [executor.context(thread_id="t", user_id=user) for user in ("ann", "bob", "ann")]
    assert [await executor.run("look_up", {}, ctx) for ctx in contexts] == [0, 1, 0]


@pytest.mark.parametrize("value", [None, (1, b"\xff"), [Quote(price=1.5)]])
async def test_a_hit_gives_an_equal_value(value):
    def look_up() -> list[Quote] | tuple[int, bytes] | None:
        return value

    first, second = await twice(executor_for(look_up))
    assert (first.cached, second.cached, second.value) == (False, True, value)


async def test_a_value_that_would_change_is_not_cached_and_is_logged_once(caplog):
    def sign_in() -> Session:
        return Session(token="hunter2")

    results = await twice(executor_for(sign_in, name="sign_in"), "sign_in")
    assert [(result.cached, result.value.token) for result in results] == [(False, "hunter2")] * 2
    assert caplog.text.count("from tool 'sign_in' is not cached") == 1


async def test_an_entry_that_no_longer_fits_the_annotation_is_a_miss():
    cache = ToolResultCache(aa.MemoryCache())
    await cache.set("key", Quote(price=1), ttl=None, returns=Quote)
    assert (await cache.get("key", Quote)).payload == Quote(price=1)
    assert await cache.get("key", Session) is None


def fetch(credential: object) -> str:
    """Fetch something."""
    return "data"


@pytest.mark.parametrize(
    ("make", "is_data"),
    [
        (str, True),
        (SecretStr, True),
        (lambda text: {"auth": [Session(token=text)]}, True),
        (lambda text: Client(), False),
    ],
)
def test_tools_with_different_fixed_values_have_different_keys(make, is_data):
    def key(credential):
        spec = aa.build_spec(fetch, fixed={"credential": credential}, cache_ttl=1)
        return ToolResultCache(aa.MemoryCache()).key(spec, {}, aa.ToolContext(run_id="r"))

    first = make("hunter2")
    assert key(first) == key(first) != key(make("hunter3"))
    assert (key(first) == key(make("hunter2"))) == is_data
    assert "hunter2" not in key(first)


async def test_partials_of_one_function_do_not_share_results():
    def greet(tenant: str) -> str:
        return tenant

    cache = aa.MemoryCache()
    executors = [executor_for(partial(greet, tenant), cache) for tenant in "ab"]
    assert [await executor.run("look_up") for executor in executors] == ["a", "b"]


async def test_a_broken_cache_is_a_miss_and_its_error_text_stays_out_of_the_log(caplog):
    class Broken:
        async def get(self, *args):
            raise ConnectionError("hunter2")

        set = delete = get

    results = await twice(executor_for(lambda: 1, Broken()))
    assert [(result.value, result.cached) for result in results] == [(1, False)] * 2
    assert "Broken.get failed with ConnectionError" in caplog.text
    assert "Broken.set failed with ConnectionError" in caplog.text
    assert "hunter2" not in caplog.text


async def test_a_repeated_request_is_answered_from_the_cache_for_free():
    numbers = count()
    ledger = aa.Ledger(prices=aa.Prices.load({"models": {"m": {"per_call": 1}}}))
    executor = aa.Executor(aa.Registry(), cache=aa.MemoryCache(), ledger=ledger)
    model = executor.model(aa.CallableModel(lambda _: str(next(numbers)), model="m"), cache_ttl=60)
    request = aa.LLMRequest(messages=(aa.Message(role="user", content="Count."),))
    replies = [await model.generate(request) for _ in range(2)]
    assert [(reply.text, reply.cached) for reply in replies] == [("0", False), ("0", True)]
    assert ledger.total_usd() == 1


class Shop:
    def __init__(self, name, cache_key=None):
        self.name, self.cache_key = name, cache_key

    def look(self) -> str:
        return self.name


def closing_over(value):
    return lambda: str(value)


def from_state(ctx: aa.ToolContext) -> str:
    return ctx.state["name"]


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (closing_over, ["a", "b"]),
        (lambda name: closing_over([name]), ["['a']", "['b']"]),
        (lambda name: Shop(name).look, ["a", "b"]),
        (lambda name: Shop(name, "the same").look, ["a", "a"]),
        (lambda name: from_state, ["a", "b"]),
    ],
)
async def test_tools_that_hold_different_things_do_not_share_results(make, expected):
    cache, seen = aa.MemoryCache(), []
    for name in "ab":
        tools = aa.Registry()
        tools.wrap(make(name), name="look", description="Look.", cache_ttl=9, cache_scope="global")
        executor = aa.Executor(tools, cache=cache)
        seen.append(await executor.run("look", ctx=executor.context(state={"name": name})))
    assert seen == expected
