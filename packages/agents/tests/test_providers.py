import pytest

from agent_adapter.agents import Agent, Sequential, Skill, Skills
from agent_adapter.testing import Call, ScriptedServer


@pytest.mark.parametrize("on_text", [None, lambda text: None])
@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini"])
async def test_a_providers_own_client_and_rules_take_what_agents_send(shop, provider, on_text):
    ports = pytest.importorskip(f"agent_adapter.models.{provider}")
    port, name = {
        "openai": ("OpenAIModel", "gpt-5.4"),
        "anthropic": ("AnthropicModel", "claude-sonnet-4-5"),
        "gemini": ("GeminiModel", "gemini-3-flash-preview"),
    }[provider]
    script = [Call("refund", {"amount": 5}), "five", '{"value": [5]}', "a", "b", '{"value": []}']
    with ScriptedServer(script) as server:
        url = server.openai_url if provider == "openai" else server.url
        address = {"http_options": {"base_url": url}} if provider == "gemini" else {"base_url": url}
        model = getattr(ports, port)(name, client_kwargs={"api_key": "k", **address})
        skills = Skills([Skill("refund", "Paying back", "Be quick.")])
        agent = Agent("a", model=model, tools=["refund"], output_type=list[int], skills=skills)
        where = {"executor": shop.executor, "thread_id": "t", "on_text": on_text}
        await agent.run("A refund", **where)
        assert (await agent.resume(True, **where)).output == [5]
        members = [Agent("b", model=model), Agent("c", model=model), agent]
        assert (
            await Sequential("s", members, threads=agent.threads).run("x", **where)
        ).output == []
        server.assert_finished()
