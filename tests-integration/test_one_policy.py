"""One policy file gives the same denial, approval and redaction on every surface."""

import json

import httpx
import pydantic_ai
import pytest
from pydantic import BaseModel
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

import agent_adapter as aa
from agent_adapter.flow import Call as CallNode
from agent_adapter.integrations.mcp import mcp_client, mcp_server
from agent_adapter.policy import load_policy
from agent_adapter.server import Principal, bearer_auth, create_app
from agent_adapter.testing import Call, ScriptedModel

POLICY = """
default: allow
rules:
  - {tools: erase, allow: false}
  - {tools: refund, confirm: amount > 100}
guards:
  - {guard: pii, on: [result], action: redact}
"""


async def plain_code(executor, name, arguments):
    return await executor.run(name, arguments)


async def tool_loop(executor, name, arguments):
    model = ScriptedModel([Call(name, arguments), "Done."])
    ask = [aa.Message(role="user", content="Go.")]
    await aa.run_tool_loop(model, executor.registry, ask, executor=executor)
    return model.requests[-1].messages[-1].content


async def flow(executor, name, arguments):
    class State(BaseModel):
        answer: str = ""

    steps = aa.Flow("one", state=State).node("call", CallNode(name, lambda _: arguments, "answer"))
    result = await aa.FlowRunner(executor).run(steps.end("call"), {})
    return result.state.answer or result.status


async def framework(executor, name, arguments):
    def reply(messages, info):
        if len(messages) == 1:
            return ModelResponse([ToolCallPart(name, arguments)])
        return ModelResponse([TextPart(str(messages[-1].parts[0].content))])

    tools = aa.attach("pydantic_ai", executor.registry, executor=executor)
    return (await pydantic_ai.Agent(FunctionModel(reply), tools=tools).run("Go.")).output


async def mcp(executor, name, arguments):
    async with mcp_client(mcp_server(executor.registry, executor=executor)) as client:
        try:
            return (await client.call_tool(name, arguments)).content[0].text
        except Exception as refusal:
            return str(refusal)


async def http(executor, name, arguments):
    auth = bearer_auth({"token": Principal("app")})
    app = create_app(executor.registry, executor=executor, authenticate=auth)
    options = {"base_url": "http://localhost", "headers": {"Authorization": "Bearer token"}}
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), **options) as client:
        reply = await client.post(f"/tools/{name}/call", json={"arguments": arguments})
    return json.dumps(reply.json())


@pytest.mark.parametrize("surface", [plain_code, tool_loop, flow, framework, mcp, http])
async def test_a_policy_holds_on(surface, tmp_path):
    registry, ran, asked = aa.Registry(), [], []

    @registry.tool
    def erase() -> str:
        """Erase everything."""
        ran.append("erase")
        return "erased"

    @registry.tool
    def refund(amount: int) -> str:
        """Refund an order."""
        ran.append(amount)
        return "refunded to ada@example.com"

    def review(request):
        asked.append(request.arguments["amount"])
        return request.arguments["amount"] < 1000

    (tmp_path / "policy.yaml").write_text(POLICY)
    bare = aa.Executor(registry, approval=aa.CallbackApproval(review))
    executor = load_policy(tmp_path / "policy.yaml").apply(bare)

    async def told(name, **arguments):
        try:
            return await surface(executor, name, arguments)
        except aa.AdapterError as refusal:
            return str(refusal)

    assert "erased" not in await told("erase")
    for allowed in (await told("refund", amount=5), await told("refund", amount=500)):
        assert "refunded to " in allowed and "ada@" not in allowed
    assert "denied" in await told("refund", amount=5000)
    assert (ran, asked) == ([5, 500], [500, 5000])


@pytest.mark.parametrize("surface", [plain_code, tool_loop, flow, framework, mcp, http])
async def test_a_teams_budget_refuses_a_caller_with_no_team_on(surface):
    registry, ran = aa.Registry(), []
    registry.wrap(lambda: ran.append("search"), name="search", description="Search.")
    policy = load_policy({"budgets": [{"max_usd": 1, "scope": "team"}]})
    try:
        told = await surface(policy.apply(aa.Executor(registry)), "search", {})
    except aa.AdapterError as refusal:
        told = str(refusal)
    assert "this caller has no team" in told and not ran
    assert surface is not http or json.loads(told)["status"] == 403
