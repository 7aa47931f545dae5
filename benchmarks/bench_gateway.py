"""The gateway's CPU for a call to an HTTP server of 50 tools, beside FastMCP's proxy."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil
from harness import Row
from subjects import ARGUMENTS, f

CALLS, ROUNDS, TOOLS = 100, 7, 50
GATEWAY = [sys.executable, "-m", "agent_adapter", "gateway"]


def serve(side, port, upstream=""):
    if side == "fastmcp":
        from fastmcp.server import create_proxy

        proxy = create_proxy(upstream)
        return proxy.run("http", port=int(port), show_banner=False, log_level="error")
    from mcp.server import MCPServer
    from mcp.types import ToolAnnotations

    server, read = MCPServer("up", log_level="ERROR"), ToolAnnotations(read_only_hint=True)
    for number in range(TOOLS):
        server.add_tool(f, name=f"f{number}", annotations=read)
    return server.run("streamable-http", port=int(port))


async def start(stack, command, **options):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    line = [part.replace("PORT", str(port)) for part in command]
    process = stack.enter_context(psutil.Popen(line, stderr=subprocess.DEVNULL, **options))
    stack.callback(process.terminate)
    while process.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return process, f"http://127.0.0.1:{port}/mcp"
        await asyncio.sleep(0.1)
    raise RuntimeError(f"{line} did not start")


async def cost_of(process, client):
    began = sum(process.cpu_times()[:2])
    for _ in range(CALLS):
        result = await client.call_tool("f0", ARGUMENTS)
    assert result.structured_content == {"result": "x"}
    return (sum(process.cpu_times()[:2]) - began) / CALLS * 1e6


async def rows():
    from agent_adapter.integrations.mcp import mcp_client

    login = {"Authorization": "Bearer token"}
    env = os.environ | {"AA_AUDIT_KEY": "k" * 32, "AGENT_ADAPTER_TOKENS": "token=ada"}
    env["FASTMCP_CHECK_FOR_UPDATES"] = "off"
    with ExitStack() as stack:
        at = {"cwd": stack.enter_context(tempfile.TemporaryDirectory()), "env": env}
        _, up = await start(stack, [sys.executable, __file__, "upstream", "PORT"])
        settings = json.dumps({"mcpServers": {"up": {"url": up, "prefix": ""}}})
        await asyncio.to_thread(Path(at["cwd"], "gateway.yaml").write_text, settings)
        lock = [*GATEWAY, "lock", "--yes"]
        await asyncio.to_thread(subprocess.run, lock, check=True, capture_output=True, **at)
        ours, url = await start(stack, [*GATEWAY, "--port", "PORT"], **at)
        peer, its = await start(stack, [sys.executable, __file__, "fastmcp", "PORT", up], **at)
        async with mcp_client(url, headers=login) as one, mcp_client(its) as other:
            rounds = [(await cost_of(ours, one), await cost_of(peer, other)) for _ in range(ROUNDS)]
    name = f"A gateway call to a server of {TOOLS} tools, with its defaults, gateway CPU"
    yield Row(name, "FastMCP's proxy", *map(min, zip(*rounds, strict=True)), 0.1)


if __name__ == "__main__":
    serve(*sys.argv[1:])
