import asyncio
import json
import runpy
import sys
from pathlib import Path

import pytest

TOOLS = Path(__file__).with_name("served_tools.py")


@pytest.fixture
def tools():
    defined = runpy.run_path(TOOLS)
    return {"registry": defined["registry"], "executor": defined["executor"]}


@pytest.mark.parametrize("transport", ["http", "stdio"])
@pytest.mark.parametrize(("mode", "revision"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
async def test_the_javascript_mcp_client(node, listening, tools, transport, mode, revision):
    mcp = pytest.importorskip("agent_adapter.integrations.mcp")
    if transport == "stdio":
        printed = node("mcp_client.mjs", mode, sys.executable, TOOLS)
    else:
        sessions = {"stateless": False, "json_response": False} if mode == "legacy" else {}
        app = mcp.streamable_http_app(**tools, client_approval=True, **sessions)
        async with listening(lambda _: app) as url:
            printed = await asyncio.to_thread(node, "mcp_client.mjs", mode, f"{url}/mcp")
    seen = json.loads(printed)
    assert (seen["revision"], seen["tools"]) == (revision, ["add", "picture", "pay"])
    assert seen["sum"]["structuredContent"] == {"result": 3}
    assert seen["progress"] == ["adding"]
    assert seen["invalid"]["_meta"][mcp.ERROR_KIND_META] == "tool-args-invalid"
    assert seen["picture"]["content"][0]["data"] == "cG5n"
    assert seen["approved"]["content"][0]["text"] == "paid 5"
    assert (seen["declined"]["isError"], len(seen["asked"])) == (True, 2)


async def test_the_javascript_a2a_client(node, listening, tools):
    a2a = pytest.importorskip("agent_adapter.integrations.a2a")
    options = {"authenticate": a2a.static_bearer({"s3cret": "js"}), "client_approval": True}
    async with listening(lambda url: a2a.a2a_app(**tools, url=url, **options)) as url:
        seen = json.loads(await asyncio.to_thread(node, "a2a_client.mjs", url, "s3cret"))
    parts = {key: seen[key]["artifacts"][0]["parts"][0] for key in ("sum", "picture", "approved")}
    assert seen["skills"] == ["add", "picture", "pay"]
    assert (parts["sum"]["data"], parts["picture"]["raw"]) == (3, "cG5n")
    assert seen["parked"]["status"]["state"] == "TASK_STATE_INPUT_REQUIRED"
    assert parts["approved"]["text"] == "paid 5"
    assert seen["streamed"] == ["task", "statusUpdate", "artifactUpdate", "statusUpdate"]
