"""The server's CPU for an MCP `tools/call` over HTTP, beside the SDK's own server."""

import json
import socket
import sys
import time

from bench_server import ask
from harness import Row
from served import connections_to
from subjects import ARGUMENTS, f, registry

CALLS, ROUNDS = 200, 15
CPU = "GET /cpu HTTP/1.1\r\nHost: localhost\r\n\r\n"


def request(revision):
    params = {"name": "f", "arguments": ARGUMENTS}
    if revision == "2026-07-28":
        params["_meta"] = {
            "io.modelcontextprotocol/protocolVersion": revision,
            "io.modelcontextprotocol/clientCapabilities": {},
        }
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    return (
        "POST /mcp HTTP/1.1\r\nHost: localhost:1\r\nContent-Type: application/json\r\n"
        f"Accept: application/json, text/event-stream\r\nMcp-Protocol-Version: {revision}\r\n"
        f"Mcp-Method: tools/call\r\nMcp-Name: f\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    )


def serve(side, descriptor):
    import uvicorn
    from mcp.server import MCPServer
    from starlette.responses import JSONResponse

    import agent_adapter as aa
    from agent_adapter.integrations.mcp import streamable_http_app

    async def cpu(_):
        return JSONResponse(time.process_time())

    if side == "ours":
        tools = registry()
        app = streamable_http_app(tools, executor=aa.Executor(tools))
    else:
        server = MCPServer("peer", log_level="WARNING")
        server.add_tool(f)
        app = server.streamable_http_app(stateless_http=True, json_response=True)
    app.add_route("/cpu", cpu)
    config = uvicorn.Config(app, log_level="warning", timeout_keep_alive=600)
    uvicorn.Server(config).run([socket.socket(fileno=int(descriptor))])


async def cost_of(call, connection):
    began = float(await ask(connection, CPU))
    for _ in range(CALLS):
        reply = await ask(connection, call)
    assert json.loads(reply)["result"]["structuredContent"] == {"result": "x"}
    return (float(await ask(connection, CPU)) - began) / CALLS * 1e6


async def rows():
    async with connections_to(__file__, "ours", "sdk") as connections:
        for revision in ("2026-07-28", "2025-11-25"):
            call = request(revision)
            rounds = [[await cost_of(call, each) for each in connections] for _ in range(ROUNDS)]
            best = map(min, zip(*rounds, strict=True))
            yield Row(
                f"MCP `tools/call`, {revision}, server CPU", "the SDK's `MCPServer`", *best, 1.1
            )


if __name__ == "__main__":
    serve(*sys.argv[1:])
