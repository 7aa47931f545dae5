"""The server's CPU for an authenticated call, beside a bare Starlette route."""

import json
import re
import socket
import sys
import time

from harness import Row
from served import connections_to
from subjects import ARGUMENTS, f, registry

CALLS, ROUNDS = 500, 15
BODY = json.dumps({"arguments": ARGUMENTS})
HEADERS = "HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer t\r\n"
CALL = f"POST /tools/f/call {HEADERS}Content-Type: application/json\r\n"
CALL += f"Content-Length: {len(BODY)}\r\n\r\n{BODY}"


def serve(side, descriptor):
    import uvicorn
    from starlette.applications import Starlette
    from starlette.responses import JSONResponse

    import agent_adapter as aa
    from agent_adapter.server import Principal, bearer_auth, create_app

    async def call(request):
        return JSONResponse({"result": await f(**(await request.json())["arguments"])})

    async def cpu(request):
        return JSONResponse(time.process_time())

    if side == "ours":
        tools, auth = registry(), bearer_auth({"t": Principal("app")})
        app = create_app(tools, executor=aa.Executor(tools), authenticate=auth)
    else:
        app = Starlette()
        app.add_route("/tools/f/call", call, methods=["POST"])
    app.add_route("/cpu", cpu)
    options = {"loop": "uvloop", "http": "httptools", "timeout_keep_alive": 600}
    config = uvicorn.Config(app, log_level="warning", **options)
    uvicorn.Server(config).run([socket.socket(fileno=int(descriptor))])


async def ask(connection, request):
    reader, writer = connection
    writer.write(request.encode())
    head = await reader.readuntil(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200"), head
    return await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))


async def cost_of_a_call(connection):
    began = float(await ask(connection, f"GET /cpu {HEADERS}\r\n"))
    for _ in range(CALLS):
        await ask(connection, CALL)
    return (float(await ask(connection, f"GET /cpu {HEADERS}\r\n")) - began) / CALLS * 1e6


async def rows():
    async with connections_to(__file__, "ours", "bare") as connections:
        rounds = [[await cost_of_a_call(each) for each in connections] for _ in range(ROUNDS)]
    best = map(min, zip(*rounds, strict=True))
    yield Row("An authenticated HTTP call, server CPU", "bare Starlette on uvloop", *best, 2.5)


if __name__ == "__main__":
    serve(*sys.argv[1:])
