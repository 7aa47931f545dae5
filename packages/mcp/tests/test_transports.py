"""Servers that answer badly, at length, or over the older transport."""

import asyncio
import gzip
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from mcp import StdioServerParameters
from mcp.server import MCPServer
from starlette.responses import JSONResponse, Response

import agent_adapter as aa
from agent_adapter.errors import ConfigError, IntegrationError, ToolTimeout
from agent_adapter.integrations.mcp import _connection, import_mcp, mcp_client

JSON = "application/json"


@pytest.fixture
def sent():
    return []


@pytest.fixture
def server(sent):
    server = MCPServer("mail", log_level="CRITICAL")

    @server.tool(structured_output=False)
    def send(size: int = 1) -> str:
        sent.append(size)
        return "x" * size

    return server


class Proxy:
    """Answers the next POST with `instead`, if that is set."""

    def __init__(self, app):
        self.app, self.instead = app, None

    async def __call__(self, scope, receive, send):
        app = self.app
        if scope.get("method") == "POST" and self.instead:
            app, self.instead = self.instead, None
        await app(scope, receive, send)


async def imported(client, **options):
    registry = aa.Registry()
    await import_mcp(registry, client, **options)
    return aa.Executor(registry)


@pytest.mark.parametrize("in_json", [True, False])
async def test_a_reply_is_read_up_to_the_limit(server, sent, listening, mode, in_json):
    app = server.streamable_http_app(json_response=in_json)
    async with (
        listening(lambda _: app) as url,
        mcp_client(f"{url}/mcp", mode=mode, max_response_bytes=2_000_000) as client,
    ):
        executor = await imported(client)
        assert len(await executor.run("send", {"size": 1_500_000})) == 1_500_000
        with pytest.raises(ToolTimeout, match=r"2000000 byte.*may have had its effect"):
            await executor.run("send", {"size": 2_000_001})
        assert await executor.run("send") == "x"
    assert sent == [1_500_000, 2_000_001, 1]


async def broken_off(scope, receive, send):
    headers = [(b"content-type", JSON.encode()), (b"content-length", b"99")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": b"{", "more_body": True})


@pytest.mark.parametrize(
    ("reply", "says"),
    [
        (Response("hunter2", 504), "HTTP 504"),
        (JSONResponse({"message": "hunter2"}, 502), "HTTP 502"),
        (Response("hunter2", media_type=JSON), "could not be read"),
        (broken_off, "broke"),
        (Response(gzip.compress(b" " * 9999), 200, {"content-encoding": "gzip"}, JSON), "limit"),
    ],
)
async def test_a_reply_that_gives_no_outcome_is_not_a_refusal(server, listening, reply, says):
    proxy = Proxy(server.streamable_http_app())
    async with (
        listening(lambda _: proxy) as url,
        mcp_client(f"{url}/mcp", max_response_bytes=5000) as client,
    ):
        executor, proxy.instead = await imported(client), reply
        with pytest.raises(ToolTimeout, match=f"{says}.*may have had its effect") as raised:
            await executor.run("send")
        assert "hunter2" not in str(raised.value)
        assert await executor.run("send") == "x"


async def test_a_session_that_ends_with_a_400_is_opened_again(server, sent, listening):
    proxy = Proxy(server.streamable_http_app())
    async with listening(lambda _: proxy) as url, mcp_client(f"{url}/mcp", mode="legacy") as client:
        executor, proxy.instead = await imported(client), Response("No valid session ID", 400)
        assert await executor.run("send") == "x"
    assert sent == [1]


@contextmanager
def sse_process(listener):
    program, fd = Path(__file__).with_name("sse_server.py"), listener.fileno()
    line = [sys.executable, program, str(fd)]
    with subprocess.Popen(line, pass_fds=[fd], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


async def test_an_sse_server_outlives_a_failed_request_and_a_restart(caplog):
    with socket.create_server(("127.0.0.1", 0)) as listener, sse_process(listener) as first:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/sse?key=hunter2"
        async with asyncio.timeout(60), mcp_client(url, sse=True, headers={"x-key": "k"}) as client:
            executor = await imported(client)
            assert await executor.run("send", {"text": "then fail"}) == "then fail"
            with pytest.raises(ToolTimeout):
                await executor.run("send", {"text": "lost"})
            assert await executor.run("send", {"text": "next"}) == "next"
            first.kill()
            assert first.stdout.read() == "then fail\nnext\n"
            with sse_process(listener):
                await client.list_tools()  # a write that races the loss would be in doubt
                assert await executor.run("send", {"text": "again"}) == "again"
        with sse_process(listener), pytest.raises(IntegrationError, match="HTTP 401") as refused:
            await mcp_client(url, sse=True).__aenter__()
    assert "hunter2" not in caplog.text + str(refused.value)


def test_sse_is_for_a_url(server):
    with pytest.raises(ConfigError, match="for a URL"):
        mcp_client(server, sse=True)


async def test_a_process_that_hangs_is_replaced_and_a_slow_one_is_kept(monkeypatch, eventually):
    monkeypatch.setattr(_connection, "_HUNG_AFTER_S", 2)
    program = str(Path(__file__).with_name("stdio_server.py"))
    async with mcp_client(StdioServerParameters(command=sys.executable, args=[program])) as client:
        executor, hasty = await imported(client), await imported(client, timeout=0.1)
        first = await executor.run("process")
        pid = int(first["pid"])

        async def hang():
            os.kill(pid, signal.SIGSTOP)
            with pytest.raises(ToolTimeout):
                await hasty.run("process")

        await hang()
        os.kill(pid, signal.SIGCONT)
        assert await executor.run("process") == first
        await hang()
        await eventually(lambda: not is_alive(pid))
        assert await executor.run("process") != first


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True
