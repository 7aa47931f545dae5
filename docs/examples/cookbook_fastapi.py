from fastapi import FastAPI
from fastapi.responses import JSONResponse
from fastapi.testclient import TestClient

import agent_adapter as aa

registry = aa.Registry()


@registry.tool(confirm=lambda call, ctx: call.arguments["amount"] > 100)
def refund(amount: int) -> str:
    """Refund an amount."""
    return f"refunded {amount}"


executor = aa.Executor(registry, approval=aa.DeferredApproval.sqlite("approvals.db"))
app = FastAPI()


@app.post("/refunds/{amount}")
async def ask(amount: int):
    try:
        return await executor.run("refund", {"amount": amount}, executor.context(user_id="ada"))
    except aa.ApprovalPending as parked:
        return JSONResponse(parked.approval_id, 202)


@app.post("/approvals/{approval_id}")
async def approve(approval_id: str):  # behind your reviewers' login
    return (await executor.resume(approval_id, True, decided_by="bo")).value


with TestClient(app) as client:
    print(client.post("/refunds/20").json())
    waiting = client.post("/refunds/500")
    print(waiting.status_code, client.post(f"/approvals/{waiting.json()}").json())
