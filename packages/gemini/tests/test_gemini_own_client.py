import pytest
from google import genai
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.integrations.gemini import afc_callables, genai_tool, run_function_calls
from agent_adapter.models import GeminiModel
from agent_adapter.testing import Call

# The SDK subclasses aiohttp's session when a client has no transport of its own.
pytestmark = pytest.mark.filterwarnings("ignore:Inheritance class AiohttpClientSession")
MODEL = "gemini-3-pro-preview"


class Node(BaseModel):
    name: str
    children: list["Node"] = []


@pytest.fixture
async def client(server):
    client = genai.Client(api_key="k", http_options={"base_url": server.url})
    yield client
    await client.aio.aclose()


@pytest.fixture
def refunds(registry):
    refunds = []

    @registry.tool(confirm=True)
    def refund(order: str) -> None:
        """Pay back."""
        refunds.append(order)

    return refunds


async def test_each_call_gets_a_response_in_order(server, client, registry, refunds):
    registry.wrap(lambda: "no", name="hidden", description="Not for Gemini.", targets=["openai"])
    calls = [Call("chart"), Call("weather", {"city": "Atlantis"}), Call("hidden")]
    server.play([[*calls, Call("refund", {"order": "1"})], "ok"])
    chat = client.aio.chats.create(model=MODEL, config={"tools": [genai_tool(registry)]})
    asked = (await chat.send_message("hi")).function_calls
    await chat.send_message(await run_function_calls(asked, executor=aa.Executor(registry)))
    results = server.requests[1].tool_results
    assert [result.tool_call_id for result in results] == [call.id for call in asked]
    assert [bool(result.error_kind) for result in results] == [False, True, True, True]
    assert (results[0].parts[0].data, refunds) == (b"pixels", [])
    assert "hunter2" not in str(server.requests[1].body)
    assert [tool.name for tool in server.requests[0].tools] == [
        declaration["name"] for declaration in aa.attach("gemini", registry)
    ]


async def test_automatic_calls_go_through_the_executor(server, client, registry, refunds):
    @registry.tool
    def count(tree: Node) -> int:
        """Count the children."""
        return len(tree.children)

    shape = {"type": "object", "properties": {"from": {"type": "string"}}}
    registry.add(aa.spec_from_schema("echo", "Echo.", shape, lambda **given: given["from"]))
    calls = [
        Call("weather", {"city": "Oslo", "days": "3"}),
        Call("count", {"tree": {"name": "a", "children": [{"name": "b"}]}}),
        Call("weather", {"city": "Atlantis"}),
        Call("weather", {"city": ["hunter2"]}),
        Call("refund", {"order": "1"}),
    ]

    def call_everything(seen):
        (name,) = seen.tools[-1].parameters["properties"]
        return [*calls, Call("echo", {name: "afar"})]

    server.play([call_everything, "ok"])
    config = {"tools": afc_callables(registry, executor=aa.Executor(registry))}
    assert (
        await client.aio.chats.create(model=MODEL, config=config).send_message("hi")
    ).text == "ok"
    texts = [result.content for result in server.requests[1].tool_results]
    expected = ["sun for 3", '"1"', "tool-failed", "args-invalid", "denied", "afar"]
    assert all(part in text for part, text in zip(expected, texts, strict=True)), texts
    assert "hunter2" not in str(texts)
    assert refunds == []
    assert server.requests[0].tools[0].parameters["required"] == ["city"]


async def test_a_given_client_is_used(server, client):
    server.play(["ok"])
    request = aa.LLMRequest(messages=(aa.Message(role="user", content="hi"),))
    model = GeminiModel(MODEL, client=client)
    assert (await model.generate(request)).text == "ok"
    assert model.cache_key_fields(request)["base_url"] == server.url


async def test_an_automatic_call_that_fails_still_tells_of_its_edit():
    def refund(amount: int) -> str:
        """Refund an amount."""
        raise aa.ToolError("there is nothing to refund")

    (registry := aa.Registry()).wrap(refund, confirm=True)
    port = aa.CallbackApproval(lambda _: aa.Decision(approved=True, edited_args={"amount": 0}))
    (call,) = afc_callables(registry, executor=aa.Executor(registry, approval=port))
    said = await call(amount=5)
    assert "nothing to refund" in said["error"]["message"] and '{"amount": 0}' in said["note"]
