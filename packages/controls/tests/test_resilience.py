import asyncio
from types import SimpleNamespace

import pytest

import agent_adapter as aa
from agent_adapter.errors import RunLimitExceeded
from agent_adapter.hooks import CircuitBreakerHook, StuckLoopHook
from agent_adapter.testing import Call, ScriptedModel

ASK = [aa.Message(role="user", content="hello")]


@pytest.fixture
def service(shop):
    service = SimpleNamespace(error=OSError(), calls=0, now=0.0, gate=None, registry=shop.registry)

    @shop.registry.tool
    async def ping() -> str:
        """Ping."""
        service.calls += 1
        if service.gate:
            await service.gate.wait()
        if service.error:
            raise service.error
        return "pong"

    return service


def breaking(service, **options):
    hook = CircuitBreakerHook(2, reset_after_s=10, clock=lambda: service.now, **options)
    executor = aa.Executor(service.registry, hooks=[hook])

    async def ping(**caller):
        result = await executor.run_call(aa.ToolCall(name="ping"), executor.context(**caller))
        return "ok" if result.ok else result.error.kind

    return executor, ping


async def test_a_circuit_opens_is_probed_by_one_call_and_closes(service):
    executor, ping = breaking(service)
    assert [await ping() for _ in range(3)] == ["tool-failed", "tool-failed", "circuit-open"]
    assert await executor.run("status", {"order": "A"})
    service.now = 10
    assert [await ping(), await ping()] == ["tool-failed", "circuit-open"]
    service.now, service.error, service.gate = 20, None, asyncio.Event()
    probe = asyncio.create_task(ping())
    while service.calls < 4:
        await asyncio.sleep(0)
    assert await ping() == "circuit-open"
    service.gate.set()
    assert [await probe, await ping(), service.calls] == ["ok", "ok", 5]


async def test_answers_do_not_open_a_circuit_and_a_success_clears_its_count(service):
    _, ping = breaking(service)
    for service.error in (OSError(), None, OSError(), *[aa.ToolError("no such order")] * 3):
        await ping()
    assert service.calls == 6


async def test_a_circuit_can_be_each_callers_own(service):
    _, ping = breaking(service, scope="caller")
    kinds = [await ping(user_id=user) for user in "aaab"]
    assert kinds[2:] == ["circuit-open", "tool-failed"]


async def loop(registry, turns, **options):
    executor = aa.Executor(registry, hooks=[StuckLoopHook(**options)])
    model = ScriptedModel([*turns, "done"])
    return await aa.run_tool_loop(model, registry, ASK, executor=executor, max_steps=40)


def status(order):
    return Call("status", {"order": order})


async def test_a_stuck_model_is_warned_and_then_stopped(shop):
    with pytest.raises(RunLimitExceeded) as stopped:
        await loop(shop.registry, [Call("mail", {"to": "a"})] * 10)
    kinds = [message.error_kind for message in stopped.value.history if message.role == "tool"]
    assert kinds == [""] * 3 + ["repeated-call"] * 3
    assert stopped.value.limit == "stuck_loop" and len(shop.done) == 3


@pytest.mark.parametrize("turns", [[status("A"), status("B")] * 9, [Call("status", {})] * 9])
async def test_cycles_and_repeated_mistakes_are_stuck_too(shop, turns):
    with pytest.raises(RunLimitExceeded):
        await loop(shop.registry, turns)


async def test_progress_a_heeded_warning_and_polling_go_on(shop):
    progress = [call for order in "BCDEFGH" for call in (status("A"), status(order))]
    assert all(result.ok for result in (await loop(shop.registry, progress)).tool_results)
    assert (await loop(shop.registry, [status("A")] * 4 + [status("B")])).finish == "stop"
    assert (await loop(shop.registry, [status("A")] * 9, ignore=["stat*"])).finish == "stop"
