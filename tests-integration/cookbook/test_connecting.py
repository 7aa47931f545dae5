"""Giving tools to frameworks and clients, and importing those of others."""

import json
import shutil
import sys
from pathlib import Path

import httpx
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

import agent_adapter as aa
from agent_adapter.integrations.a2a import a2a_app, connect_a2a, import_a2a, static_bearer
from agent_adapter.integrations.mcp import import_mcp, mcp_client, streamable_http_app
from agent_adapter.integrations.openapi import import_openapi
from agent_adapter.server import Principal, bearer_auth, create_app

THEIR_TOOL = '''from langchain_core.tools import tool


@tool
def fare(minutes: int) -> int:
    """Price a ride."""
    return 2 * minutes
'''


async def test_tools_are_attached_by_a_frameworks_name_or_its_object(registry, executor):
    from agents import Agent, FunctionTool

    names = ["free_bikes", "waive_fee"]
    definitions = aa.attach("openai", registry, executor=executor)
    assert [tool["function"]["name"] for tool in definitions] == names
    native = aa.attach(Agent(name="desk"), registry, executor=executor)
    assert [tool.name for tool in native if isinstance(tool, FunctionTool)] == names


async def test_a_rest_apis_reads_run_and_its_writes_need_approval(listening):
    from fastapi import FastAPI

    api, rides, registry = FastAPI(), {"r1": 12}, aa.Registry()

    @api.get("/rides/{ride}", operation_id="getRide")
    def show(ride: str) -> int:
        return rides[ride]

    @api.delete("/rides/{ride}", operation_id="eraseRide")
    def erase(ride: str) -> int:
        return rides.pop(ride)

    Path("openapi.json").write_text(json.dumps(api.openapi()))
    async with listening(lambda url: api) as url:
        source = {"spec": "openapi.json", "base_url": url}
        import_openapi(registry, **source, operations=["getRide"])
        import_openapi(registry, **source, operations=["eraseRide"], confirm=True)
        executor = aa.Executor(registry)
        with pytest.raises(aa.ApprovalDenied):
            await executor.run("eraseRide", {"ride": "r1"})
        assert await executor.run("getRide", {"ride": "r1"}) == 12
        await executor.derive(approval=aa.AutoApprove()).run("eraseRide", {"ride": "r1"})
    assert rides == {}


async def test_tools_are_served_over_mcp_to_this_machine(registry, executor, listening):
    app, imported = streamable_http_app(registry, executor=executor), aa.Registry()
    async with listening(lambda url: app) as url, mcp_client(f"{url}/mcp") as client:
        await import_mcp(imported, client)
        assert await aa.Executor(imported).run("free_bikes", {"dock": "pier"}) == "4 at pier"
    afar = httpx.ASGITransport(app, client=("192.0.2.1", 1))
    async with httpx.AsyncClient(transport=afar) as stranger:
        assert (await stranger.post("http://localhost/mcp", json={})).status_code == 403


async def test_tools_are_served_over_http_to_callers_with_a_token(registry, executor, listening):
    login = bearer_auth({"kiosk-token": Principal(id="kiosk")})
    app = create_app(registry, executor=executor, authenticate=login)
    async with listening(lambda url: app) as url, httpx.AsyncClient(base_url=url) as client:
        count = {"url": "/tools/free_bikes/call", "json": {"arguments": {"dock": "pier"}}}
        assert (await client.post(**count)).status_code == 401
        reply = await client.post(**count, headers={"Authorization": "Bearer kiosk-token"})
    assert reply.json()["result"] == "4 at pier"


async def test_tools_are_served_as_an_a2a_agent_under_a_public_name(registry, executor):
    url, login = "https://hire.example.com/a2a/", static_bearer({"peer-token": "peer"})
    names = {"host": "0.0.0.0", "allowed_hosts": ["hire.example.com"]}
    app = a2a_app(registry, url=url, executor=executor, authenticate=login, **names)
    site = Starlette(routes=[Mount("/a2a", app)])
    in_process, imported = httpx.ASGITransport(site), aa.Registry()
    async with httpx.AsyncClient(transport=in_process) as stranger:
        assert (await stranger.post(url, json={})).status_code == 401
    options = {"http_transport": in_process, "trusted_hosts": ["hire.example.com"]}
    signed_in = {"Authorization": "Bearer peer-token"}
    async with await connect_a2a(url, headers=signed_in, **options) as agent:
        await import_a2a(imported, agent)
        assert await aa.Executor(imported).run("free_bikes", {"dock": "pier"}) == "4 at pier"


def test_a_project_is_started_and_a_frameworks_tools_are_moved_in(run):
    command = (sys.executable, "-m", "agent_adapter")
    run(*command, "init", "pydantic-ai", "hire")
    assert "passed" in run(sys.executable, "-m", "pytest", "-q", cwd="hire")
    shutil.rmtree("hire")

    Path("fares.py").write_text(THEIR_TOOL)
    Path("move.patch").write_text(run(*command, "migrate", ".", "--diff"))
    assert Path("fares.py").read_text() == THEIR_TOOL
    run("git", "apply", "move.patch")
    assert "agent_adapter" in Path("fares.py").read_text()
    use = "from fares import fare; print(fare.invoke({'minutes': 5}))"
    assert run(sys.executable, "-c", use) == "10\n"
