import asyncio
from contextlib import asynccontextmanager

import pytest
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import TaskUpdater
from a2a.types import AgentSkill, Part, Task, TaskState, TaskStatus
from starlette.applications import Starlette

import agent_adapter as aa
from agent_adapter.errors import (
    ApprovalDenied,
    ConfigError,
    ToolArgsInvalid,
    ToolError,
    ToolNotFound,
    ToolTimeout,
)
from agent_adapter.integrations.a2a import (
    a2a_executor,
    agent_card,
    bounded_task_store,
    call_remote,
    connect_a2a,
    import_a2a,
)


@pytest.fixture
def connected(shop, listening):
    @asynccontextmanager
    async def connect(make_app=shop.app):
        async with listening(make_app) as url:
            headers = {"Authorization": "Bearer ann"}
            async with await connect_a2a(url, headers=headers, allow_private=True) as connection:
                yield connection

    return connect


async def imported(connection, **options):
    registry = aa.Registry()
    await import_a2a(registry, connection, **options)
    return aa.Executor(registry, cache=aa.MemoryCache())


def sdk_app(agent, card):
    handler = DefaultRequestHandler(agent, bounded_task_store(), card)

    @asynccontextmanager
    async def lifespan(_):
        yield
        await handler.aclose()

    routes = [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")]
    return Starlette(routes=routes, lifespan=lifespan)


class Planner(AgentExecutor):
    """It asks one question, and then answers."""

    async def execute(self, context, queue):
        updater = TaskUpdater(queue, context.task_id, context.context_id)
        if context.current_task is None:
            status = TaskStatus(state=TaskState.TASK_STATE_SUBMITTED)
            task = Task(id=context.task_id, context_id=context.context_id, status=status)
            await queue.enqueue_event(task)
            await updater.requires_input(updater.new_agent_message([Part(text="Which day?")]))
        else:
            await updater.start_work()
            link = Part(url="https://maps.example/1")
            await updater.add_artifact([Part(text="Boo")], "plan")
            rest = [Part(text=f"ked {context.get_user_input()}"), link]
            await updater.add_artifact(rest, "plan", append=True)
            await updater.complete()

    async def cancel(self, context, queue):
        raise NotImplementedError


async def test_values_cross_both_ways_without_loss(shop, connected):
    deep = [1]
    for _ in range(40):
        deep = [deep]
    media = [
        "look",
        "here",
        aa.Image(b"png", "image/png"),
        aa.File(b"%", "application/pdf", "a.pdf"),
    ]
    shop.registry.wrap(lambda: media, name="media", description="Media.")
    async with connected() as connection:
        executor = await imported(connection)
        for value in ["", "7", 3, 0.5, False, None, {"n": [1, {}]}, 2**53 + 1, deep]:
            back = await executor.run("echo", {"value": value})
            assert (back, type(back)) == (value, type(value))
        assert await executor.run("media") == media
        assert await asyncio.to_thread(executor.run_sync, "whoami") == "ann"
    with pytest.raises(ConfigError, match="closed"):
        await executor.run("whoami")


async def test_imported_skills_keep_their_schemas_and_take_our_options(shop, connected):
    async with connected() as connection:
        options = {"prefix": "x_", "confirm": True, "tags": ["untrusted"]}
        executor = await imported(connection, names=["pay", "whoami"], **options)
        pay, whoami = executor.registry
        assert pay.parameters == shop.registry.get("pay").parameters
        assert (pay.effects, whoami.effects, pay.tags) == ("write", "read", {"untrusted"})
        with pytest.raises(ToolArgsInvalid):
            await executor.run("x_pay", {})
        with pytest.raises(ApprovalDenied):
            await executor.run("x_pay", {"amount": 1})
        with pytest.raises(ToolNotFound, match="whoami"):
            await imported(connection, names=["whoamy"])


async def test_a_call_parked_on_the_agent_goes_on_when_it_is_made_again(shop, connected):
    async with connected() as connection:
        executor = await imported(connection)
        for _ in range(2):
            with pytest.raises(ToolError, match="waiting for approval"):
                await executor.run("pay", {"amount": 5})
        (record,) = await shop.executor.pending()
        await shop.executor.decide(record.approval_id, True)
        with pytest.raises(ToolError, match="waiting for approval"):
            await executor.run("pay", {"amount": 5}, executor.context(user_id="other"))
        assert await executor.run("pay", {"amount": 5}) == "paid 5"
    assert shop.paid == [5]


async def test_each_user_has_their_own_credentials_and_cache(connected):
    def credentials(ctx):
        return {"Authorization": f"Bearer {ctx.user_id}"} if ctx.user_id else None

    async with connected() as connection:
        executor = await imported(connection, credentials=credentials, cache_ttl=60)
        for user in ["bob", "ann"] * 2:
            assert await executor.run("whoami", {}, executor.context("r", user_id=user)) == user
        for user, message in [("", "no credentials"), ("eve", "HTTP 401")]:
            with pytest.raises(ToolError, match=message):
                await executor.run("whoami", {}, executor.context(user_id=user))
        with pytest.raises(ConfigError, match="global"):
            await imported(connection, credentials=credentials, cache_scope="global")


async def test_a_task_that_takes_too_long_is_cancelled(shop, connected, eventually):
    async with connected() as connection:
        with pytest.raises(ToolTimeout, match="may have had its effect"):
            await (await imported(connection, task_timeout_s=1)).run("slow")
        await eventually(lambda: shop.log == ["started", "ended"])


async def test_an_agent_that_is_down_can_be_retried(shop, listening):
    async with listening(lambda url: shop.app(url, authenticate=None)) as url:
        connection = await connect_a2a(url, trusted_hosts=["127.0.0.1"])
    async with connection:
        with pytest.raises(ToolError, match="could not be reached") as down:
            await call_remote(connection, "whoami", [{"tool": "whoami"}])
    assert down.value.retryable


async def test_another_agents_skill_takes_a_message_and_can_ask_back(connected):
    def app(url):
        card = agent_card(aa.Registry(), url=url)
        card.skills.append(AgentSkill(id="plan trip", name="Plan", description="Plan.", tags=["t"]))
        return sdk_app(Planner(), card)

    async with connected(app) as connection:
        executor = await imported(connection)
        with pytest.raises(ToolError, match="Which day") as asked:
            await executor.run("plan trip", {"message": "Oslo"})
        answer = {"message": "Monday", "task_id": asked.value.task_id}
        with pytest.raises(ToolError, match="no task of this user"):
            await executor.run("plan trip", answer, executor.context(user_id="other"))
        booked = await executor.run("plan trip", answer)
    assert booked == "Booked Monday\n[link: https://maps.example/1]"


async def test_the_agent_works_in_a_server_built_with_the_sdk(shop, connected):
    agent = a2a_executor(shop.registry, executor=shop.executor, client_approval=True)
    async with connected(lambda url: sdk_app(agent, agent_card(shop.registry, url=url))) as remote:
        with pytest.raises(ToolError) as asked:
            await call_remote(remote, "pay", [{"tool": "pay", "arguments": {"amount": 5}}])
        paid = await call_remote(remote, "pay", [{"approve": True}], task_id=asked.value.task_id)
    assert paid == "paid 5"
