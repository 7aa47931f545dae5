"""Tests that drive our servers with JavaScript clients live here, beside their scripts."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

HERE = Path(__file__).parent
# The MCP conformance kit does not start on older releases.
OLDEST_NODE = 22


class Node:
    """Node.js at `program`, run in this folder so that a script finds `modules`."""

    modules = HERE / "node_modules"

    def __init__(self, program):
        self.program = program

    def __call__(self, *arguments, expect=0):
        """Run to the end and give the output. It blocks, so serve from a thread or a process."""
        command = [self.program, *map(str, arguments)]
        done = subprocess.run(command, cwd=HERE, capture_output=True, text=True, timeout=110)
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout


def _is_new_enough(program):
    version = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    return int(version.lstrip("v").split(".")[0]) >= OLDEST_NODE


@pytest.fixture(scope="session")
def node(root):
    """`node("script.mjs", url)` runs a script of this folder and gives what it printed."""
    found = (shutil.which("node", path=root / ".cache/node/bin"), shutil.which("node"))
    program = next(filter(_is_new_enough, filter(None, found)), None)
    if program is None or not Node.modules.is_dir():
        stop = pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip
        stop(f"this test needs Node.js {OLDEST_NODE}+, and `npm ci` in tests-integration/js")
    return Node(program)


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
