import os
import signal
import socket
import subprocess
import sys

import flask
import httpx
import pytest
from fastapi import FastAPI
from starlette.responses import PlainTextResponse
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from agent_adapter.errors import ConfigError
from agent_adapter.integrations.mcp import mcp_client
from agent_adapter.server import Principal, bearer_auth, create_wsgi_app, serve

MCP_HEADERS = {"accept": "application/json, text/event-stream"}
LIST_TOOLS = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
COMMAND = ["-m", "agent_adapter.server", "--port", "0", "--registry"]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


async def test_mcp_has_the_same_callers_authorizer_and_approvals(shop, connect, live):
    async def authorize(principal, spec, arguments):
        return spec.name != "order" and (arguments or {}).get("a") != 100

    url = live(shop.app(mcp=True, prefix="/v1", authorize=authorize)) + "/v1"
    nobody, rita = connect(url, "", "rita")
    assert (await nobody.post("/mcp", json=LIST_TOOLS, headers=MCP_HEADERS)).status_code == 401
    async with mcp_client(f"{url}/mcp", headers=bearer("ann")) as ann:
        assert [tool.name for tool in (await ann.list_tools()).tools] == ["add", "pay"]
        assert (await ann.call_tool("add", {"a": "100"})).is_error
        assert (await ann.call_tool("order", {"orders": []})).is_error
        assert (await ann.call_tool("pay", {"amount": 5})).is_error
        (parked,) = (await rita.get("/approvals")).json()["approvals"]
        assert parked["requested_by"] == "ann"
        await rita.decide(parked["approval_id"])
        assert not (await ann.call_tool("pay", {"amount": 5})).is_error
    assert shop.effects == [("pay", 5, "shop", "")]


async def test_it_mounts_in_fastapi_behind_the_hosts_login(shop, connect, live):
    host = FastAPI()

    @host.middleware("http")
    async def log_in(request, call_next):
        request.state.user = request.cookies.get("user")
        return await call_next(request)

    def authenticate(request):
        return (user := request.scope["state"]["user"]) and Principal(user)

    host.mount("/agent", shop.app(authenticate=authenticate, mcp=True))
    client = connect(live(host) + "/agent", "")
    assert (await client.call("add", {"a": 1})).status_code == 401
    client.headers["cookie"] = "user=ann"
    assert (await client.call("add", {"a": 1})).json()["result"] == 2
    assert (await client.get("/readyz")).status_code == 200
    assert (await client.get("/openapi.json")).json()["servers"] == [{"url": "/agent"}]
    assert "add" in (await client.post("/mcp", json=LIST_TOOLS, headers=MCP_HEADERS)).text
    client.headers["origin"] = "https://other.test"
    assert (await client.call("add", {"a": 1})).json()["kind"] == "origin-not-allowed"


async def test_the_app_takes_more_routes_and_starts_twice(shop, connect):
    app = shop.app(mcp=True)
    app.add_route("/mine", lambda request: PlainTextResponse("mine"))
    ann = connect(app, "ann")
    assert (await ann.get("/mine")).text == "mine"
    for _ in range(2):
        assert not app.state.readiness.ready
        async with app.router.lifespan_context(app):
            assert (await ann.post("/mcp", json=LIST_TOOLS, headers=MCP_HEADERS)).status_code == 200
            assert (await ann.get("/readyz")).status_code == 200
            app.state.readiness.drain()
            assert (await ann.get("/readyz")).status_code == 503
            assert (await ann.get("/healthz")).status_code == 200


def test_it_runs_under_wsgi_inside_flask(shop):
    tools = create_wsgi_app(shop.registry, executor=shop.executor(), allow_anonymous=True)
    host = flask.Flask(__name__)
    host.wsgi_app = DispatcherMiddleware(host.wsgi_app, {"/agent": tools})
    client = host.test_client()
    try:
        called = client.post("/agent/tools/add/call", json={"arguments": {"a": 1}})
        assert called.json["result"] == 2
        events = client.get(f"/agent/runs/{called.json['run_id']}/events?follow=false")
        assert "event: tool.finish" in events.text
        assert "add" in client.post("/agent/mcp", json=LIST_TOOLS, headers=MCP_HEADERS).text
        remote = client.get("/agent/tools", environ_base={"REMOTE_ADDR": "192.0.2.1"})
        assert remote.json["kind"] == "non-local-client"
    finally:
        tools.close()


def test_an_anonymous_app_does_not_listen_beyond_loopback(shop):
    with pytest.raises(ConfigError, match="only this machine"):
        serve(shop.app(authenticate=None, allow_anonymous=True), host="0.0.0.0")


def test_tokens_must_name_principals():
    for tokens in ({}, {"t": "ann"}, {"": Principal("ann")}, "t"):
        with pytest.raises(ConfigError):
            bearer_auth(tokens)


def test_headers_that_never_end_time_out_and_a_stop_ends_streams(spawn):
    program = (
        "import agent_adapter as aa, agent_adapter.server as s;"
        "app = s.create_app(aa.Registry(), allow_anonymous=True, mcp=False, body_timeout_s=0.3);"
        "s.serve(app, port=0)"
    )
    server = spawn("-c", program)
    with httpx.stream("GET", f"{server.url}/runs/r/events", timeout=20) as stream:
        with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), 20) as slow:
            slow.sendall(b"GET /tools HTTP/1.1\r\nHo")
            assert slow.recv(100).startswith(b"HTTP/1.1 408")
        server.send_signal(signal.SIGTERM)
        assert stream.read() == b": open\n\n"
    server.wait(20)


@pytest.mark.parametrize(
    ("target", "tokens", "message"),
    [
        ("bank:registry", "", "set AGENT_ADAPTER_TOKENS"),
        ("bank:registry", "hunter2", "entry 1 of AGENT_ADAPTER_TOKENS"),
        ("nowhere:registry", "t=ann", "cannot import 'nowhere'"),
        ("json:loads", "t=ann", "no Registry named 'loads'"),
    ],
)
def test_the_command_says_what_is_wrong(target, tokens, message):
    env = os.environ | {"AGENT_ADAPTER_TOKENS": tokens}
    done = subprocess.run(
        [sys.executable, *COMMAND, target], env=env, capture_output=True, text=True
    )
    assert (done.returncode, message in done.stderr, "hunter2" in done.stderr) == (2, True, False)
