"""A relay's calls to a 2026-07-28 server over HTTP, which skip the SDK's transport."""

import json

import pytest
from mcp import Client
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

import agent_adapter as aa
from agent_adapter.integrations.mcp import (
    ERROR_KIND_META,
    Relay,
    Upstream,
    import_mcp,
    list_mcp_tools,
    mcp_server,
)

FRESH = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
ANSWER = {"type": "string", "x-mcp-header": "Answer"}
TOOL = {"name": "pay", "inputSchema": {"type": "object", "properties": {"answer": ANSWER}}}
PAID = {"content": [{"type": "text", "text": "paid"}], "resultType": "complete"}


class Server:
    """It answers a call as the call asks."""

    def __init__(self):
        self.calls = []

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            request = Request(scope, receive)
            await self.answer(request, await request.json())(scope, receive, send)

    def answer(self, request, asked):
        def reply(**outcome):
            return {"jsonrpc": "2.0", "id": asked["id"], **outcome}

        def stream(*messages):
            events = "".join(f"data: {json.dumps(it)}\r\n\r\n" for it in messages)
            return Response(f": ping\r\n\r\n{events}", media_type="text/event-stream")

        if asked["method"] != "tools/call":
            about = {"supportedVersions": ["2026-07-28"], "capabilities": {}, "tools": [TOOL]}
            return JSONResponse(reply(result=about | FRESH))
        wanted = request.headers["mcp-param-answer"]
        if wanted == "moved" and not request.url.query:
            return RedirectResponse("/mcp?here", 307)
        self.calls.append((request.headers["x-key"], "aiohttp" in request.headers["user-agent"]))
        note = {"jsonrpc": "2.0", "method": "notifications/message", "params": {}}
        return {
            "stream": stream(note, reply(result=PAID)),
            "cut": stream(note),
            "large": JSONResponse(reply(result=PAID | {"more": "x" * 5000})),
            "broken": Response("{", media_type="application/json"),
            "invalid": JSONResponse(reply(result={"content": 7})),
            "proxy": Response("", 502),
            "refused": Response("", 401),
            "error": JSONResponse(reply(error={"code": -32602, "message": "no"}), 400),
        }.get(wanted, JSONResponse(reply(result=PAID)))


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        *((answer, "paid") for answer in ("json", "stream", "moved")),
        *((answer, "tool-timeout") for answer in ("cut", "large", "broken", "invalid", "proxy")),
        *((answer, "tool-error") for answer in ("refused", "error")),
    ],
)
async def test_a_write_is_sent_once_and_is_in_doubt_if_its_reply_is_lost(
    listening, answer, expected
):
    server, relay, registry = Server(), Relay(), aa.Registry()
    options = {"relay": relay, "headers": {"X-Key": "k"}, "max_response_bytes": 4000}
    async with listening(lambda _: server) as url, Upstream(f"{url}/mcp", **options) as upstream:
        await import_mcp(registry, upstream, pinned=(await list_mcp_tools(upstream)).values())
        async with Client(mcp_server(registry, executor=aa.Executor(registry), relay=relay)) as app:
            result = await app.call_tool("pay", {"answer": answer})
    assert (result.meta[ERROR_KIND_META] if result.is_error else result.content[0].text) == expected
    assert server.calls == [("k", answer != "moved")]
