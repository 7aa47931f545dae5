import itertools

import pytest

import agent_adapter as aa
from agent_adapter import models
from agent_adapter.testing import Call, Reply, ScriptedServer

for name in ("openai", "anthropic", "gemini", "litellm"):
    pytest.importorskip(f"agent_adapter.models.{name}")

# LiteLLM itself ignores these warnings about its own code, but pytest resets the filters.
pytestmark = pytest.mark.filterwarnings(
    "ignore:.*`ReadOnly` qualifier", "ignore:Accessing the .* attribute on the instance"
)
PORTS = {
    "chat": lambda server: models.OpenAIModel("gpt-5.4", api="chat"),
    "responses": lambda server: models.OpenAIModel("gpt-5.4"),
    "anthropic": lambda server: models.AnthropicModel("claude-opus-5-5"),
    "gemini": lambda server: models.GeminiModel("gemini-3-pro-preview"),
    "litellm": lambda server: models.LiteLLMModel(
        "anthropic/claude-sonnet-4-6", client_kwargs={"api_base": server.url}
    ),
}


@pytest.fixture
def server(monkeypatch):
    with ScriptedServer(api_key="from-the-environment") as server:
        for name in ("OPENAI", "ANTHROPIC", "GEMINI"):
            monkeypatch.setenv(f"{name}_API_KEY", "from-the-environment")
        monkeypatch.setenv("OPENAI_BASE_URL", server.openai_url)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url)
        yield server


@pytest.fixture
def registry():
    registry = aa.Registry()

    @registry.tool
    def weather(city: str) -> list:
        """The forecast and its chart."""
        return [f"{city}: sun", aa.Image(b"pixels", "image/png")]

    return registry


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(PORTS, 2)))
async def test_a_tool_conversation_moves_to_another_provider_and_back(
    server, registry, first, second
):
    def turn(*cities):
        calls = [Call("weather", {"city": city}) for city in cities]
        return Reply("Looking", calls, reasoning="hm")

    server.play([turn("Oslo", "Rome"), turn("Lima"), "Sunny."])
    executor, tools = aa.Executor(registry), (registry.get("weather").tool_def(),)
    history = [aa.Message(role="system", content="Brief."), aa.Message(role="user", content="hi")]
    for name in (first, second, first):
        reply = await PORTS[name](server).generate(aa.LLMRequest(messages=history, tools=tools))
        results = await executor.run_many(reply.tool_calls)
        history += [reply.message, *map(aa.Message.from_result, results)]
        history = [aa.Message.model_validate_json(m.model_dump_json()) for m in history]
    server.assert_finished()
    seen = server.requests[-1]
    asked = [call.arguments["city"] for message in seen.messages for call in message.tool_calls]
    assert asked == ["Oslo", "Rome", "Lima"]
    assert all(city in m.content for city, m in zip(asked, seen.tool_results, strict=True))
    assert [part.data for message in seen.messages for part in message.parts] == [b"pixels"] * 3


async def test_one_line_changes_the_model_of_a_loop(server, registry):
    local = {"base_url": server.openai_url, "api_key": "from-the-environment"}
    for model in (
        models.OpenAIModel("gpt-4.1"),
        models.AnthropicModel("claude-sonnet-4-5"),
        models.GeminiModel("gemini-2.5-flash"),
        models.OpenAIModel("llama3.1", api="chat", strict_tools=False, client_kwargs=local),
    ):
        server.play([Call("weather", {"city": "Oslo"}), "Sunny."])
        question = [aa.Message(role="user", content="hi")]
        result = await aa.run_tool_loop(model, registry, question, executor=aa.Executor(registry))
        assert (result.final.model, result.final.text) == (model.model, "Sunny.")
        assert "Oslo: sun" in server.requests[-1].tool_results[0].content
