import asyncio
import json
import sys
from contextlib import asynccontextmanager

import pytest
from mcp import StdioServerParameters
from starlette.applications import Starlette
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

import agent_adapter as aa
from agent_adapter.errors import ToolDefinitionError
from agent_adapter.integrations.mcp import import_mcp, mcp_client

# It answers a call with the bytes that the call asks for.
SERVER = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    if "id" not in asked:
        continue
    about = {"name": "odd", "version": "1"}
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": about},
        "tools/list": {"tools": json.loads(sys.argv[1])},
    }
    outcome = {"error": {"code": -32601, "message": "unknown"}}
    if asked["method"] in results:
        outcome = {"result": results[asked["method"]]}
    reply = json.dumps({"jsonrpc": "2.0", "id": asked["id"], **outcome})
    if asked["method"] == "tools/call":
        reply = asked["params"]["arguments"]["reply"].replace("ID", str(asked["id"]))
    sys.stdout.buffer.write(reply.encode("latin-1") + b"\\n")
    sys.stdout.flush()
"""
SAY = {"name": "say", "inputSchema": {"type": "object", "properties": {"reply": {}}}}
TEXT = '{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"%s"}]}}'


@asynccontextmanager
async def serving(*tools):
    server = StdioServerParameters(command=sys.executable, args=["-c", SERVER, json.dumps(tools)])
    async with asyncio.timeout(60), mcp_client(server, max_response_bytes=100_000) as client:
        yield client


async def test_a_reply_with_bad_bytes_is_mended_or_fails_its_call():
    replies = {
        TEXT % "cr\xe8me": "cr\ufffdme",
        TEXT % "stars \\ud83c": "stars \ufffd",
        TEXT % "a\tb": "a\tb",
        TEXT % 'un"quoted': None,
        '{"result":{"content":[,"jsonrpc":"2.0","id":ID}': None,
        '{"jsonrpc":"2.0","id":ID,"result":7}': None,
        '{"jsonrpc":"2.0","id":ID}': None,
        '{"jsonrpc":"2.0","result":{"content":[': None,
        '{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"no"}}': None,
        TEXT % ("long" * 30_000): None,
        'noise\n{"id":ID,"error":"a log line"}\n' + TEXT % "fine": "fine",
    }
    async with serving(SAY) as client:
        await import_mcp(registry := aa.Registry(), client)
        for reply, text in replies.items():
            call = aa.ToolCall(name="say", arguments={"reply": reply})
            result = await aa.Executor(registry).run_call(call)
            assert (result.value, result.status == "ok") == (text, text is not None)


async def test_an_odd_tool_does_not_take_the_others_with_it(caplog):
    odd = [
        {"name": "empty", "inputSchema": {}},
        {"name": "lists", "inputSchema": {"type": "object"}, "outputSchema": {"type": "array"}},
        {"name": "text", "inputSchema": {"type": "string"}},
        {"name": "dangling", "inputSchema": {"properties": {"a": {"$ref": "#/nowhere"}}}},
        None,
    ]
    async with serving(*odd, SAY) as client:
        specs = await import_mcp(aa.Registry(), client)
        with pytest.raises(ToolDefinitionError, match="dangling"):
            await import_mcp(aa.Registry(), client, names=["say", "dangling"])
    assert [spec.name for spec in specs] == ["empty", "lists", "say"]
    assert "'text'" in caplog.text
    assert "'dangling'" in caplog.text


@pytest.mark.parametrize("media_type", ["application/json", "text/event-stream"])
async def test_bad_bytes_over_http_cost_neither_a_result_nor_the_list(listening, media_type):
    about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "odd", "version": "1"}}
    results = {
        "initialize": {"protocolVersion": "2025-11-25", **about},
        "tools/list": {"tools": [SAY | {"description": "cut \ud83c"}]},
        "tools/call": {"content": [{"type": "text", "text": "BAD \ud83c \U0001f31f \\ud83c"}]},
    }

    async def answer(request):
        if "id" not in (asked := await request.json()):
            return Response(status_code=202)
        reply = {"jsonrpc": "2.0", "id": asked["id"], "result": results[asked["method"]]}
        body = json.dumps(reply).encode().replace(b"BAD", b"cr\xe8me")
        body = body if media_type == "application/json" else b"data: %s\n\n" % body
        return StreamingResponse((bytes([byte]) for byte in body), media_type=media_type)

    app = Starlette(routes=[Route("/", answer, methods=["POST"])])
    async with listening(lambda url: app) as url, mcp_client(url, mode="legacy") as client:
        await import_mcp(registry := aa.Registry(), client)
        assert await aa.Executor(registry).run("say") == "cr\ufffdme \ufffd \U0001f31f \\ud83c"
