"""Tests that drive our servers with JavaScript clients live here, beside their scripts."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def oidc(node):
    """`oidc(client_id=redirect_uri)` starts npm's `oidc-provider`, and gives its issuer."""
    with ExitStack() as stack:

        def start(**redirects):
            clients = [
                {
                    "client_id": name,
                    "client_secret": f"{name}'s secret: 100%",
                    "redirect_uris": [uri],
                    "grant_types": ["authorization_code", "refresh_token", "client_credentials"],
                }
                for name, uri in redirects.items()
            ]
            line = [node.program, HERE / "oidc_server.mjs", json.dumps(clients)]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            server = stack.enter_context(subprocess.Popen(line, **pipes))
            stack.callback(server.kill)
            return next(said.split()[1] for said in server.stdout if said.startswith("issuer "))

        yield start


@pytest.fixture
def host():
    """`host()` gives a URL, and the function that serves an app there from a thread."""
    import uvicorn

    with ExitStack() as stack:

        def reserve():
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))

            def serve(app):
                options = {"log_config": None, "ws": "none", "timeout_graceful_shutdown": 0.2}
                server = uvicorn.Server(uvicorn.Config(app, **options))
                thread = threading.Thread(target=server.run, args=([listener],))
                thread.start()
                stack.callback(thread.join)
                stack.callback(setattr, server, "should_exit", True)

            return f"http://127.0.0.1:{listener.getsockname()[1]}", serve

        yield reserve


@pytest.fixture(scope="session")
def gateway_before(tmp_path_factory):
    """`with gateway_before(source) as url` passes on all of one MCP server, with no approvals."""
    pytest.importorskip("agent_adapter.gateway")
    command = [sys.executable, "-m", "agent_adapter", "gateway"]

    @contextmanager
    def serving(source):
        folder = tmp_path_factory.mktemp("gateway")
        sources = {"all": source | {"prefix": "", "sampling": True, "roots": True}}
        settings = {"mcpServers": sources, "approvals": {"leave_to_policy": "*"}}
        (folder / "gateway.yaml").write_text(json.dumps(settings))
        options = {"cwd": folder, "env": os.environ | {"AA_AUDIT_KEY": "k" * 32}, "text": True}
        subprocess.run([*command, "lock", "--yes"], check=True, capture_output=True, **options)
        line = [*command, "--port=0", "--allow-anonymous"]
        with subprocess.Popen(line, stderr=subprocess.PIPE, **options) as process:
            try:
                addresses = (re.search(r"running on (http://\S+)", it) for it in process.stderr)
                yield f"{next(filter(None, addresses))[1]}/mcp"
            finally:
                process.terminate()

    return serving
