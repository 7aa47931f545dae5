import base64
import os
import subprocess
import sys

import pytest

import agent_adapter as aa
from agent_adapter import errors
from agent_adapter.models import LiteLLMModel, load_model
from agent_adapter.testing import Call, Failure, Reply, ScriptedServer
from agent_adapter.testing.contracts import ModelPortContract

# LiteLLM itself ignores these warnings about its own code, but pytest resets the filters.
pytestmark = pytest.mark.filterwarnings(
    "ignore:.*`ReadOnly` qualifier", "ignore:Accessing the .* attribute on the instance"
)
HI = aa.Message(role="user", content="hi")
TOOL = aa.ToolDef(name="now", description="The time.", parameters={"type": "object"})


class TestLiteLLMModel(ModelPortContract):
    base_path = "/v1"
    key_variable = "OPENAI_API_KEY"
    name = "openai/gpt-test"

    @pytest.fixture
    def port(self):
        def port(url, *, credentials=None, **client):
            client["api_base"] = url
            return LiteLLMModel(self.name, client_kwargs=client, credentials=credentials)

        return port


class TestLiteLLMModelInAnotherFormat(TestLiteLLMModel):
    base_path = ""
    key_variable = "ANTHROPIC_API_KEY"
    name = "anthropic/claude-sonnet-4-6"


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


def connect(server, name, *script):
    server.play(script)
    return load_model(f"litellm:{name}", client_kwargs={"base_url": server.url, "api_key": "k"})


async def replayed(server, name, streamed):
    model = connect(server, name, Reply(calls=[Call("now")], reasoning="a long thought"), "ok")
    request = aa.LLMRequest(messages=(HI,), tools=(TOOL,))
    if streamed:
        reply = [event async for event in model.stream(request)][-1].response
    else:
        reply = await model.generate(request)
    result = aa.Message(role="tool", content="noon", tool_call_id=reply.tool_calls[0].id)
    await model.generate(aa.LLMRequest(messages=(HI, reply.message, result), tools=(TOOL,)))
    server.assert_finished()
    return server.requests[1].body


@pytest.mark.parametrize("streamed", [False, True])
async def test_claudes_thinking_is_replayed(server, streamed):
    body = await replayed(server, "anthropic/claude-sonnet-4-6", streamed)
    assert body["messages"][1]["content"][0]["thinking"] == "a long thought"


@pytest.mark.parametrize("streamed", [False, True])
async def test_geminis_signature_is_replayed(server, streamed):
    body = await replayed(server, "gemini/gemini-3-pro-preview", streamed)
    (call,) = [part for part in body["contents"][1]["parts"] if "text" not in part]
    assert base64.b64decode(call["thoughtSignature"]).startswith(b"scripted-signature")


@pytest.mark.parametrize("provider", ["deepseek", "groq", "mistral", "openrouter", "xai"])
async def test_a_failure_is_sent_once_and_prints_nothing(server, provider, capfd):
    model = connect(server, f"{provider}/some-model", Failure(503), "ok")
    with pytest.raises(errors.ModelUnavailable) as caught:
        await model.generate(aa.LLMRequest(messages=(HI,)))
    assert (caught.value.provider, caught.value.model) == (provider, "some-model")
    assert (await model.generate(aa.LLMRequest(messages=(HI,)))).text == "ok"
    assert capfd.readouterr() == ("", "")


async def test_a_requests_model_cannot_take_the_key_to_another_provider(server):
    model = connect(server, "openai/gpt-test", "ok")
    await model.generate(aa.LLMRequest(messages=(HI,), model="anthropic/claude"))
    assert (server.requests[0].api, server.requests[0].model) == ("chat", "anthropic/claude")


def test_a_bad_setting_is_refused_at_once():
    with pytest.raises(errors.ConfigError, match="provider/model"):
        LiteLLMModel("gpt-test")
    with pytest.raises(errors.ConfigError, match="ignored"):
        LiteLLMModel("vertex_ai/gemini", credentials=lambda ctx: "key")


def test_importing_it_opens_no_connection():
    program = """
import os, sys
sys.addaudithook(lambda e, _: e in ("socket.getaddrinfo", "socket.connect") and os._exit(3))
from agent_adapter.models import LiteLLMModel
"""
    env = {name: value for name, value in os.environ.items() if not name.startswith("LITELLM_")}
    assert subprocess.run([sys.executable, "-c", program], env=env).returncode == 0


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("reason", ["MALFORMED_FUNCTION_CALL", "TOO_MANY_TOOL_CALLS"])
async def test_a_failure_that_litellm_calls_a_stop_is_none(server, reason, stream):
    reply = Reply("Now", [Call("now")], stop_reason=reason)
    model = connect(server, "gemini/gemini-2.5-pro", reply)
    request = aa.LLMRequest(messages=(HI,), tools=(TOOL,))
    if stream:
        found = [event async for event in model.stream(request)][-1].response
    else:
        found = await model.generate(request)
    assert found.finish_reason == "other"
    assert found.tool_calls[0].malformed


async def test_the_environments_proxy_is_used(server, monkeypatch):
    with ScriptedServer(["from the proxy"]) as proxy:
        for name in ("no_proxy", "NO_PROXY", "http_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        model = connect(server, "anthropic/claude-sonnet-4-6", "direct")
        assert (await model.generate(aa.LLMRequest(messages=(HI,)))).text == "from the proxy"
