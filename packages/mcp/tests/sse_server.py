"""An HTTP+SSE server on the listening socket that it inherits, which prints each call."""

import socket
import sys

import uvicorn
from mcp.server import MCPServer
from starlette.requests import Request
from starlette.responses import Response

server = MCPServer("mail", log_level="CRITICAL")
failures = []


@server.tool()
def send(text: str) -> str:
    print(text, flush=True)
    if text == "then fail":
        failures.append(Response(status_code=502))
    return text


async def app(scope, receive, send):
    if Request(scope).headers.get("x-key") != "k":
        await Response(status_code=401)(scope, receive, send)
    else:
        await (failures.pop() if failures else sse)(scope, receive, send)


sse = server.sse_app()
config = uvicorn.Config(app, lifespan="off", log_level="critical")
uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
