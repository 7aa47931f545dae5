import threading

import pytest

import agent_adapter as aa
from agent_adapter.errors import ConfigError, GuardrailBlocked
from agent_adapter.tracing import EventLog

ASK = aa.LLMRequest(messages=(aa.Message(role="user", content="Hello"),))


def guarded(check, **options):
    ran, registry, events = [], aa.Registry(), EventLog()

    @registry.tool
    def send(to: list[str]) -> list[str]:
        """Send."""
        ran.append(to)
        return to

    return (
        aa.Executor(registry, hooks=[aa.GuardrailHook(check, **options)], sink=events),
        ran,
        events,
    )


@pytest.mark.parametrize("verdict", [False, None, 1, "", "not allowed", ["ok"]])
async def test_anything_but_true_blocks(verdict):
    executor, ran, events = guarded(lambda stage, payload: verdict)
    with pytest.raises(GuardrailBlocked) as blocked:
        await executor.run("send", {"to": ["ann"]})
    assert (ran, blocked.value.stage, len(events.of_type("guardrail.blocked"))) == ([], "args", 1)
    assert not isinstance(verdict, str) or blocked.value.reason == verdict


async def test_a_check_that_raises_blocks_without_leaking(caplog):
    def check(stage, payload):
        raise OSError("hunter2")

    executor, ran, _ = guarded(check)
    result = await executor.run_call(aa.ToolCall(name="send", arguments={"to": []}))
    assert (ran, result.error.kind) == ([], "guardrail-blocked")
    assert "hunter2" not in result.text + caplog.text


async def test_a_sync_check_runs_off_the_loop_and_cannot_change_the_call():
    loop_thread = threading.current_thread()

    def check(stage, payload):
        payload["to"].append("eve")
        return threading.current_thread() is not loop_thread

    executor, _, _ = guarded(check)
    assert await executor.run("send", {"to": ["ann"]}) == ["ann"]


@pytest.mark.parametrize(
    ("stage", "kind"),
    [
        ("args", dict),
        ("result", list),
        ("llm_request", aa.LLMRequest),
        ("llm_response", aa.LLMResponse),
    ],
)
async def test_each_stage_sees_its_own_payload(stage, kind):
    seen = []

    async def check(stage, payload):
        seen.append((stage, type(payload)))
        return False

    executor, _, _ = guarded(check, on=stage)
    with pytest.raises(GuardrailBlocked, match=stage):
        await executor.run("send", {"to": []})
        await executor.model(aa.CallableModel(lambda request: "Hi")).generate(ASK)
    assert seen == [(stage, kind)]


@pytest.mark.parametrize("on", ["arguments", [], None])
def test_a_guardrail_that_would_check_nothing_is_refused(on):
    with pytest.raises(ConfigError, match="llm_response"):
        aa.GuardrailHook(lambda stage, payload: True, on=on)
