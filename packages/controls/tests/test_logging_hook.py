import logging

import pytest

import agent_adapter as aa
from agent_adapter.errors import ModelError
from agent_adapter.hooks import NodeInvocation
from agent_adapter.tracing import EventLog

registry = aa.Registry()


@registry.tool
def sign_in(user: str, password: str = "") -> dict:
    """Sign in."""
    if user == "crash":
        raise OSError("private-detail")
    return {"greeting": "private-result", "token": "hunter2"}


registry.wrap(sign_in, name="confirmed", confirm=True)


async def log_of(caplog, name, arguments, level=logging.INFO, call_id="", **options):
    hooks = [aa.LoggingHook(**options)]
    executor = aa.Executor(registry, hooks=hooks, approval=aa.AutoApprove(), sink=EventLog())
    with caplog.at_level(level, "agent_adapter"):
        await executor.run_call(aa.ToolCall(name=name, arguments=arguments, id=call_id))
    return [record for record in caplog.records if record.name == "agent_adapter.calls"]


async def test_a_call_logs_its_start_and_finish_without_secrets_or_its_result(caplog):
    start, finish = await log_of(caplog, "sign_in", {"user": "ann", "password": "hunter2"})
    assert start.message.startswith("tool.start ")
    assert start.message.endswith('tool="sign_in" arguments={"user": "ann", "password": "***"}')
    assert finish.message.startswith("tool.finish ")
    assert "private-result" not in caplog.text


@pytest.mark.parametrize("level", [logging.INFO, logging.DEBUG])
async def test_a_confirmed_calls_content_appears_only_at_debug(caplog, level):
    await log_of(caplog, "confirmed", {"user": "private-user", "password": "hunter2"}, level)
    shown = ["private-user" in caplog.text, "private-result" in caplog.text]
    assert shown == [level == logging.DEBUG] * 2
    assert "hunter2" not in caplog.text


async def test_an_error_is_a_warning_that_names_only_the_exceptions_class(caplog):
    (line,) = await log_of(caplog, "sign_in", {"user": "crash"}, logging.WARNING)
    assert line.levelno == logging.WARNING
    assert 'kind="tool-failed" cause="OSError"' in line.message
    assert "private-detail" not in caplog.text


async def test_nothing_that_a_model_writes_can_forge_or_flood_a_line(caplog):
    forged = "a\nb\r\u2028\x85\x1b[0m"
    await log_of(caplog, forged, {}, call_id=forged)
    lines = await log_of(caplog, "sign_in", {"user": forged + "x" * 100_000})
    assert len(lines) == 3
    assert all(line.message.isprintable() and len(line.message) < 2500 for line in lines)


async def test_the_secret_names_can_be_replaced(caplog):
    start, _ = await log_of(caplog, "sign_in", {"user": "ann"}, redact=["user"])
    assert '"user": "***"' in start.message


async def test_model_calls_are_logged_without_their_text(caplog):
    def reply(request):
        if request.stage == "fail":
            raise OSError("private-detail")
        return "private-reply"

    model = aa.Executor(registry, hooks=[aa.LoggingHook()]).model(aa.CallableModel(reply))
    messages = (aa.Message(role="user", content="private-question"),)
    with caplog.at_level(logging.INFO, "agent_adapter.calls"):
        await model.generate(aa.LLMRequest(messages=messages))
        with pytest.raises(ModelError):
            await model.generate(aa.LLMRequest(messages=messages, stage="fail"))
    kinds = [line.split()[0] for line in caplog.messages if line.startswith("llm.")]
    assert kinds == ["llm.start", "llm.finish", "llm.start", "llm.error"]
    assert "private" not in caplog.text


async def test_nodes_are_logged(caplog):
    hook, inv = aa.LoggingHook(), NodeInvocation("flow", "step", aa.Usage(), aa.ToolContext())
    with caplog.at_level(logging.INFO, "agent_adapter"):
        await hook.before_node(inv)
        await hook.on_node_end(inv, {"field": "private"})
        await hook.on_node_end(inv, OSError("private"))
    assert [m.split()[0] for m in caplog.messages] == ["node.start", "node.finish", "node.error"]
    assert "private" not in caplog.text
