import asyncio
import json
import socket

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Route

import agent_adapter as aa
from agent_adapter.integrations.ag_ui import AGUIBridge, agui_endpoint
from agent_adapter.testing import Call, ScriptedModel


async def test_the_javascript_client_follows_a_run_through_its_interrupts(node):
    registry, refunded = aa.Registry(), []

    @registry.tool
    def orders(ctx: aa.ToolContext) -> list[int]:
        """The user's orders."""
        ctx.progress(1, 1, "listed")
        return [1, 2]

    @registry.tool(confirm=True)
    def refund(order: int) -> str:
        """Refund an order."""
        refunded.append(order)
        return "refunded"

    turn = [Call("orders", {}), Call("refund", {"order": 1}), Call("refund", {"order": 2})]
    model = ScriptedModel([turn, Call("confetti", {}), "One is refunded."])

    async def agent(run):
        await run.loop(model, client_tools=True)
        run.set_state({"refunded": refunded})

    async def authenticate(request):
        return request.headers.get("x-user")

    bridge = AGUIBridge(aa.Executor(registry), port=aa.AutoApprove())
    route = Route("/", agui_endpoint(bridge, agent, authenticate=authenticate), methods=["POST"])
    server = uvicorn.Server(uvicorn.Config(Starlette(routes=[route]), log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        serving = asyncio.create_task(server.serve([listener]))
        try:
            seen = json.loads(await asyncio.to_thread(node, "ag_ui_client.mjs", url))
        finally:
            server.should_exit = True
            await serving

    outcomes = [outcome["type"] for outcome in seen["outcomes"]]
    assert outcomes == ["interrupt", "success", "success", "approval-not-found"]
    assert (refunded, seen["state"], seen["progress"]) == ([1], {"refunded": [1]}, ["listed"])
    _, asked, listed, done, declined, _, _, answer = seen["messages"]
    assert [call["function"]["name"] for call in asked["toolCalls"]] == [c.name for c in turn]
    assert (json.loads(listed["content"]), done["content"]) == ([1, 2], "refunded")
    assert "the user declined" in declined["content"]
    assert answer["content"] == "One is refunded."
    assert model.requests[-1].messages[-1].content == "thrown"
