from fastapi import FastAPI
from fastapi.testclient import TestClient

import agent_adapter as aa
from agent_adapter.server import Principal, RequestInfo, create_app

registry = aa.Registry()
SESSIONS = {"session=abc": Principal("ann", claims={"team": "sales"})}


@registry.tool
def whoami(ctx: aa.ToolContext) -> str:
    """Name the caller."""
    return ctx.principal.id


async def signed_in(request: RequestInfo) -> Principal | None:
    return SESSIONS.get(request.headers.get("cookie"))


app = FastAPI()
app.mount("/agent", create_app(registry, executor=aa.Executor(registry), authenticate=signed_in))

with TestClient(app) as client:
    print(client.post("/agent/tools/whoami/call").status_code)
    print(
        client.post("/agent/tools/whoami/call", headers={"cookie": "session=abc"}).json()["result"]
    )
