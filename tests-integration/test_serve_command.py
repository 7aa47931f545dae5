"""`agent-adapter serve`, as a process."""

import os
import re
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

pytest.importorskip("agent_adapter.server")

import httpx2
from mcp import StdioServerParameters

from agent_adapter.errors import IntegrationError
from agent_adapter.integrations.mcp import ERROR_KIND_META, mcp_client

SHOP = """
import agent_adapter as aa
print("loading")
registry = aa.Registry()
registry.wrap(lambda: "pong", name="ping", description="Ping.")
registry.wrap(lambda: "paid", name="pay", description="Pay.", confirm=True)
"""
ENV = {**os.environ, "AGENT_ADAPTER_TOKENS": "s3cret=app"}
LOGIN = {"Authorization": "Bearer s3cret"}


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop.py").write_text(SHOP)


def command(*options, without=()):
    code = f"import sys; sys.modules |= dict.fromkeys({without}); import agent_adapter.cli as c"
    return [sys.executable, "-c", code + "; c.main()", "serve", "shop:registry", *options]


@contextmanager
def serving(line):
    with subprocess.Popen([*line, "--port=0"], env=ENV, stderr=subprocess.PIPE, text=True) as child:
        try:
            yield next(found[0] for s in child.stderr if (found := re.search(r"http://\S+", s)))
        finally:
            child.terminate()


async def test_it_serves_the_api_and_mcp_and_parks_calls():
    with serving(command("--approvals", "calls.db")) as url:
        async with httpx2.AsyncClient(base_url=url, headers=LOGIN) as http:
            assert (await http.post("/tools/ping/call", json={})).json()["result"] == "pong"
            assert (await http.post("/tools/pay/call", json={})).status_code == 202
        async with mcp_client(f"{url}/mcp", headers=LOGIN) as client:
            assert (await client.call_tool("pay")).meta[ERROR_KIND_META] == "approval-pending"


async def test_streamable_http_needs_only_the_mcp_distribution_and_checks_tokens():
    with serving(command("--mcp", "http", without=["agent_adapter.server"])) as url:
        async with mcp_client(f"{url}/mcp", headers=LOGIN) as client:
            assert (await client.call_tool("ping")).content[0].text == "pong"
        with pytest.raises(IntegrationError, match="credentials"):
            async with mcp_client(f"{url}/mcp"):
                pass


async def test_stdio_needs_only_the_mcp_distribution_and_keeps_prints_off_the_wire(caplog):
    program, *args = command("--mcp", "stdio", without=["agent_adapter.server"])
    async with mcp_client(StdioServerParameters(command=program, args=args)) as client:
        assert (await client.call_tool("ping")).content[0].text == "pong"
    assert "Failed to parse" not in caplog.text


@pytest.mark.parametrize(
    ("line", "says"),
    [
        (command(without=["agent_adapter.server"]), 'pip install ".[server]"'),
        (command("--mcp=stdio", without=["agent_adapter.integrations.mcp"]), '".[mcp]"'),
        (command(), "set AGENT_ADAPTER_TOKENS"),
    ],
)
def test_what_is_missing_is_named_in_one_line(line, says):
    done = subprocess.run(line, capture_output=True, text=True, timeout=60)
    (error,) = done.stderr.removeprefix("loading\n").splitlines()
    assert done.returncode == 2 and says in error


@pytest.mark.parametrize("options", [(), ("--mcp=http",)])
def test_a_port_in_use_is_a_mistake_in_the_input(options):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        line = command(*options, f"--port={taken.getsockname()[1]}")
        done = subprocess.run(line, env=ENV, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and "in use" in done.stderr and "Traceback" not in done.stderr
