import json

import httpx
from starlette.applications import Starlette
from starlette.routing import Route

import agent_adapter as aa
from agent_adapter.integrations.ag_ui import AGUIBridge, AGUIRun, agui_endpoint, anonymous
from agent_adapter.testing import Call, ScriptedModel

registry = aa.Registry()
model = ScriptedModel([Call("refund", {"order": 7}), "Refunded."])


@registry.tool(confirm=True)
def refund(order: int) -> str:
    """Refund an order."""
    print("refunding", order)
    return "done"


async def agent(run: AGUIRun):
    return await run.loop(model, instructions="You help with orders.")


# The port is asked once the user has agreed.
port = aa.CallbackApproval(lambda request: request.tool == "refund")
bridge = AGUIBridge(aa.Executor(registry), port=port)
endpoint = agui_endpoint(bridge, agent, authenticate=anonymous)
app = Starlette(routes=[Route("/agent", endpoint, methods=["POST"])])


async def front_end(**more) -> dict:
    question = {"id": "m1", "role": "user", "content": "Refund order 7."}
    body = {"threadId": "t1", "messages": [question], **more}
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
        response = await client.post("http://localhost/agent", json=body)
    return json.loads(response.text.rpartition("data: ")[2])["outcome"]


(interrupt,) = aa.run_sync(front_end(runId="r1"))["interrupts"]
print(interrupt["message"], interrupt["metadata"]["arguments"])
answer = {"interruptId": interrupt["id"], "status": "resolved", "payload": {"approved": True}}
print(aa.run_sync(front_end(runId="r2", resume=[answer])))
