import asyncio
import json

import pytest
from a2a.server.tasks import InMemoryTaskStore

import agent_adapter as aa
from agent_adapter.approval import StateApprovalStore
from agent_adapter.errors import ConfigError
from agent_adapter.integrations.a2a import (
    CARD_PATH,
    _shared_tasks,
    a2a_app,
    agent_card,
    bounded_task_store,
    static_bearer,
)

PAY = {"tool": "pay", "arguments": {"amount": 5}}
WHOAMI = {"tool": "whoami"}


def state(task):
    return task["status"]["state"].removeprefix("TASK_STATE_")


def told(task):
    return task["status"]["message"]["parts"][1]["data"]


def result(task):
    return task["artifacts"][0]["parts"][0]["text"]


async def skills(agent, **headers):
    card = (await agent.http.get(CARD_PATH, headers=headers)).json()
    assert json.loads(
        card["capabilities"]["extensions"][0]["params"]["tools"]["pay"]["inputSchema"]
    )
    return [skill["id"] for skill in card["skills"]]


async def test_a_public_agent_serves_callers_with_a_token(shop, wire):
    app = a2a_app(
        shop.registry,
        url="https://tools.example.com/a2a/",
        executor=shop.executor,
        authenticate=static_bearer({"s3cret": "agent-team"}),
        host="0.0.0.0",
        allowed_hosts=["tools.example.com"],
    )
    async with wire(app, "192.0.2.1") as agent:
        assert (await agent.http.get(CARD_PATH)).status_code == 421
        agent.http.headers["host"] = "tools.example.com"
        refused = await agent.http.get(CARD_PATH)
        assert (refused.status_code, refused.headers["www-authenticate"]) == (401, "Bearer")
        assert (await agent.send(WHOAMI, "wrong"))["error"]["data"]["kind"] == "unauthorized"
        assert result(await agent.send(WHOAMI, "s3cret")) == "agent-team"


@pytest.mark.parametrize(
    ("client", "headers", "status"),
    [
        ("127.0.0.1", {}, 200),
        ("192.0.2.1", {}, 403),
        ("127.0.0.1", {"host": "rebound.example"}, 421),
        ("127.0.0.1", {"origin": "https://other.example"}, 403),
    ],
)
@pytest.mark.parametrize("options", [{"authenticate": None}, {"allow_anonymous": True}])
async def test_anonymous_callers_must_be_local(shop, wire, client, headers, status, options):
    async with wire(shop.app(**options), client) as agent:
        assert (await agent.http.get(CARD_PATH, headers=headers)).status_code == status


async def test_a_card_shows_only_what_its_reader_may_call(shop, wire):
    async with wire(shop.app(public_card=True), "192.0.2.1") as agent:
        assert "admin" in await skills(agent, authorization="Bearer ann")
        assert "admin" not in await skills(agent, authorization="Bearer bob")
        shop.registry.wrap(shop.whoami, name="later")
        assert await skills(agent) == ["echo", "whoami", "slow", "pay", "later"]
        assert state(await agent.send({"tool": "admin"}, "bob")) == "REJECTED"
        assert "admin" not in json.dumps(told(await agent.send({"tool": "zzz"}, "bob")))
        assert (await agent.http.post("/", json={})).status_code == 401
    assert len(agent_card(shop.registry, url="https://a.example").skills) == 5
    assert [skill.id for skill in aa.attach("a2a", shop.registry)] == shop.registry.names


async def test_authorize_sees_validated_arguments_and_fails_closed(shop, wire):
    async def authorize(caller, spec, arguments):
        assert caller.id == "ann"
        return spec.name == "pay" and (arguments is None or arguments["amount"] != 500)

    async with wire(shop.app(authorize=authorize)) as agent:
        assert await skills(agent, authorization="Bearer ann") == ["pay"]
        assert state(await agent.send(PAY)) == "INPUT_REQUIRED"
        large = {"tool": "pay", "arguments": {"amount": "500"}}
        for call in (large, WHOAMI):
            assert told(await agent.send(call))["error"]["kind"] == "forbidden"
        assert told(await agent.send(PAY, "bob"))["error"]["kind"] == "unavailable"


@pytest.mark.parametrize(
    ("sent", "ends", "says"),
    [
        ("hello", "REJECTED", "one tool for each task"),
        ('{"tool": ', "REJECTED", "not valid JSON"),
        ({"tool": "echo", "args": {}}, "REJECTED", "keys besides"),
        ({"tool": "echo", "arguments": {"value": "x" * 999}}, "REJECTED", "max_data_bytes"),
        ({"tool": "pay", "arguments": {"amount": 2**53 + 1}}, "REJECTED", "text part"),
        ({"tool": "pay", "arguments": {"amount": "hunter2"}}, "FAILED", "invalid arguments"),
        ({"tool": "pay", "arguments": [1]}, "FAILED", "invalid arguments"),
        ({"tool": "broken"}, "FAILED", "ValueError"),
    ],
)
async def test_a_bad_call_ends_its_task_with_the_reason(shop, wire, sent, ends, says):
    @shop.registry.tool
    def broken() -> str:
        """Fail."""
        raise ValueError("hunter2")

    async with wire(shop.app(max_data_bytes=500)) as agent:
        task = await agent.send(sent)
    assert (state(task), says in told(task)["error"]["message"]) == (ends, True)
    assert "hunter2" not in json.dumps(task["status"])


async def test_bad_bodies_get_a_4xx(shop, wire):
    async def slowly():
        yield b"{"
        await asyncio.Future()

    cases = [(b"{", 400), (b"\xff", 400), (b"[" * 5000, 400), (b" " * 9001, 413), (slowly(), 408)]
    app = shop.app(authenticate=None, max_body_bytes=9000, body_timeout_s=0.05)
    async with wire(app) as agent:
        assert (await agent.http.post("/", content=b"{}")).status_code == 415
        agent.http.headers["content-type"] = "application/json"
        for body, status in cases:
            assert (await agent.http.post("/", content=body)).status_code == status
        for body in (b"[]", b"7", b"null", b'{"jsonrpc":"2.0","id":1,"method":"SendMessage"}'):
            assert (await agent.http.post("/", content=body)).json()["error"]["code"] != -32603


@pytest.mark.parametrize("levels", [25, 26, 60])
async def test_a_deep_data_part_runs_or_is_refused(shop, wire, levels):
    value = 1
    for _ in range(levels):
        value = {"a": value}
    async with wire(shop.app()) as agent:
        task = await agent.send({"tool": "echo", "arguments": {"value": value}})
    assert state(task) == "COMPLETED" if levels == 25 else "deeper" in task["error"]["message"]


async def test_only_a_reviewer_approves_and_the_call_runs_once(shop, wire):
    async with wire(shop.app()) as agent:
        task = await agent.send(PAY)
        assert state(await agent.send({"approve": True}, taskId=task["id"])) == "INPUT_REQUIRED"
        await shop.executor.decide(told(task)["approval_id"], True)
        other = {"tool": "pay", "arguments": {"amount": 6}}
        await asyncio.gather(*(agent.send(other, taskId=task["id"]) for _ in range(5)))
        assert result(await agent.rpc("GetTask", id=task["id"])) == "paid 5"
    assert shop.paid == [5]


async def test_without_a_port_a_gated_call_is_rejected(shop, wire):
    async with wire(shop.app(executor=aa.Executor(shop.registry))) as agent:
        assert (state(await agent.send(PAY)), shop.paid) == ("REJECTED", [])


@pytest.mark.parametrize(
    ("answer", "ends"), [(True, "COMPLETED"), (False, "REJECTED"), ("yes", "INPUT_REQUIRED")]
)
async def test_under_client_approval_the_caller_answers(shop, wire, answer, ends):
    call = {
        "tool": "pay",
        "arguments": {"amount": 5, "api_key": "hunter2"},
    }
    async with wire(shop.app(client_approval=True)) as agent:
        task = await agent.send(call)
        assert told(task)["arguments"]["api_key"] == "***"
        assert state(await agent.send({"approve": answer}, taskId=task["id"])) == ends
    assert shop.paid == [5] * (answer is True)


async def test_a_task_is_its_callers_alone(shop, wire):
    async with wire(shop.app(client_approval=True)) as agent:
        task = await agent.send(PAY)
        for method in ("GetTask", "CancelTask", "SubscribeToTask"):
            assert (await agent.rpc(method, "bob", id=task["id"]))["error"]["code"] == -32001
        assert "error" in await agent.send({"approve": True}, "bob", taskId=task["id"])
        assert (await agent.rpc("ListTasks", "bob"))["tasks"] == []
        assert len((await agent.rpc("ListTasks"))["tasks"]) == 1
    assert shop.paid == []


async def test_cancelling_stops_a_call_and_denies_a_parked_one_on_any_worker(
    shop, wire, eventually
):
    store = bounded_task_store()
    async with wire(shop.app(task_store=store)) as one, wire(shop.app(task_store=store)) as two:
        running = await one.send({"tool": "slow"}, now=True)
        await eventually(lambda: shop.log)
        assert state(await two.send("again", taskId=running["id"])) == "WORKING"
        assert state(await one.rpc("CancelTask", id=running["id"])) == "CANCELED"
        assert shop.log == ["started", "ended"]
        for worker in (one, two):
            await worker.rpc("CancelTask", id=(await one.send(PAY))["id"])
            assert await shop.executor.pending() == []


async def test_a_context_is_a_run(shop, wire):
    executor = aa.Executor(shop.registry, limits=aa.RunLimits(max_calls=1))
    async with wire(shop.app(executor=executor)) as agent:
        ends = [
            state(await agent.send(WHOAMI, who, contextId="c")) for who in ("ann", "bob", "ann")
        ]
    assert ends == ["COMPLETED", "COMPLETED", "FAILED"]


async def test_a_full_store_drops_finished_tasks_and_never_starts_a_call_it_cannot_keep(shop, wire):
    now = 0
    store = bounded_task_store(ttl=10, max_tasks=2, max_per_owner=1, clock=lambda: now)
    async with wire(shop.app(task_store=store)) as agent:
        finished = await agent.send(WHOAMI)
        parked = await agent.send(PAY)
        assert "error" in await agent.rpc("GetTask", id=finished["id"])
        assert "max_per_owner" in (await agent.send({"tool": "slow"}))["error"]["message"]
        assert (result(await agent.send(WHOAMI, "bob")), shop.log) == ("bob", [])
        now = 11
        assert "error" in await agent.rpc("GetTask", id=parked["id"])


async def test_a_broken_store_tells_the_client_nothing(shop, wire):
    class Broken(InMemoryTaskStore):
        async def get(self, *_):
            raise OSError("postgres://user:hunter2@db")

    async with wire(shop.app(task_store=Broken())) as agent:
        assert "unavailable" in (await agent.rpc("GetTask", id="t"))["error"]["message"]


@pytest.mark.parametrize(
    "options",
    [{"authenticate": None, "host": "0.0.0.0"}, {"url": "example.com"}, {"authenticate": {}}],
)
def test_bad_settings_are_refused(shop, options):
    with pytest.raises(ConfigError):
        shop.app(**options)


def test_a_lone_token_in_place_of_a_table_is_refused():
    with pytest.raises(aa.errors.ConfigError, match="tokens must be a Mapping"):
        static_bearer("s3cret")


async def test_a_parked_task_goes_on_at_any_worker_and_outlasts_an_outage(shop, wire, link):
    tasks, executor = link(), aa.Executor(shop.registry, state=link())
    approvals = link()
    flaky = aa.Executor(
        shop.registry, state=tasks, approval=aa.DeferredApproval(StateApprovalStore(approvals))
    )
    async with wire(shop.app(executor=executor)) as one, wire(shop.app(executor=flaky)) as two:
        id = (task := await one.send(PAY))["id"]
        edit = aa.Decision(approved=True, edited_args={"amount": 2})
        await executor.decide(told(task)["approval_id"], edit)
        assert "error" in await two.rpc("GetTask", "bob", id=id)
        approvals.is_cut = True
        assert state(await two.send("go", taskId=id)) == "INPUT_REQUIRED"
        approvals.is_cut = False
        done = await two.send("go", taskId=id)
        assert (result(done), shop.paid) == ("paid 2", [2])
        assert "changed" in done["status"]["message"]["parts"][0]["text"]
        assert [state(task) for task in (await one.rpc("ListTasks"))["tasks"]] == ["COMPLETED"]


@pytest.mark.parametrize("effects", [None, "write"])
async def test_a_dead_workers_task_is_taken_over_and_its_call_is_not_repeated(
    shop, wire, link, eventually, monkeypatch, effects
):
    monkeypatch.setattr(_shared_tasks, "LEASE_S", 1.0)
    shop.registry.wrap(shop.slow, name="job", effects=effects)
    dying, executor = link(), aa.Executor(shop.registry, state=link())
    async with wire(shop.app(executor=aa.Executor(shop.registry, state=dying))) as agent:
        id = (await agent.send({"tool": "job"}, now=True))["id"]

        async def is_in(wanted):
            return state(await agent.rpc("GetTask", id=id)) == wanted

        await eventually(lambda: shop.log and is_in("WORKING"))
        dying.is_cut = True
    async with wire(shop.app(executor=executor)) as agent:
        await eventually(lambda: is_in("INPUT_REQUIRED"))
        task = await agent.send("go", taskId=id)
        assert told(task)["error"]["kind"] == "recovery-needs-decision"
        await executor.settle((await executor.in_doubt())[0].approval_id, value="seen")
        assert result(await agent.send("go", taskId=id)) == "seen"
    assert shop.log.count("started") == 1


async def test_a_tools_question_is_answered_with_a_message(shop, wire):
    async def order(ctx: aa.ToolContext) -> int:
        """Ask how many."""
        return await ctx.ask("How many?", int)

    shop.registry.wrap(order, asks=True)
    async with wire(shop.app()) as agent:
        task = await agent.send({"tool": "order"})
        assert (told(task)["question"], told(task)["schema"]) == ("How many?", {"type": "integer"})
        for answer, ends in (("many", "INPUT_REQUIRED"), (3, "COMPLETED")):
            assert state(await agent.send({"answer": answer}, taskId=task["id"])) == ends


async def test_a_client_does_not_approve_what_is_kept_for_others(shop, wire):
    shop.registry.wrap(
        lambda: shop.paid.append(1), name="wire", description="Wire.", approvers={"count": 1}
    )
    async with wire(shop.app(client_approval=True)) as agent:
        task = await agent.send({"tool": "wire"})
        assert state(await agent.send({"approve": True}, taskId=task["id"])) == "INPUT_REQUIRED"
    assert shop.paid == []
