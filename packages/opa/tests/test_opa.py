import os
import shutil
import socket
import subprocess
import time
from contextlib import closing, suppress

import httpx2
import pytest

import agent_adapter as aa
from agent_adapter.backends.opa import OpaPolicy
from agent_adapter.errors import ConfigError
from agent_adapter.state import MemoryStateStore

REGO = """
package agents

allow if "support" in input.caller.claims.groups
confirm if input.arguments.amount > 100
deny contains "Refund 500 at most." if input.arguments.amount > 500
deny contains "That order is closed." if to_number(input.arguments.order) < 10
"""


@pytest.fixture(scope="module")
def opa(tmp_path_factory):
    if not shutil.which("opa"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the program opa")
    (rules := tmp_path_factory.mktemp("opa") / "agents.rego").write_text(REGO)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
    command = ["opa", "run", "--server", "--skip-version-check", f"--addr={address}", rules]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        for _ in range(600):
            with suppress(httpx2.TransportError):
                if httpx2.get(f"http://{address}/health").is_success:
                    break
            time.sleep(0.1)
        yield f"http://{address}/v1/data"
        server.terminate()


def refund(url, group="support", amount=5, order="20", **options):
    registry = aa.Registry()

    @registry.tool
    def refund(amount: int, order: str) -> str:
        """Refund."""
        return "paid"

    ctx = aa.ToolContext(principal=aa.Principal("ada", claims={"groups": [group]}))
    call = aa.ToolCall(name="refund", arguments={"amount": amount, "order": order})
    with closing(OpaPolicy(url, **options)) as policy:
        executor = aa.Executor(registry, policy=policy, state=MemoryStateStore())
        return executor.run_call_sync(call, ctx)


@pytest.mark.parametrize(
    ("path", "call", "status", "says"),
    [
        ("agents", {}, "ok", "paid"),
        ("agents/allow", {}, "ok", "paid"),
        ("agents", {"amount": 101}, "pending", ""),
        ("agents", {"amount": 501}, "denied", "Refund 500 at most."),
        ("agents", {"group": "sales"}, "denied", "does not allow"),
        ("agents/allow", {"group": "sales"}, "denied", "no decision"),
        ("agnets", {}, "denied", "no decision"),
        ("agents/deny", {}, "error", "neither a boolean"),
        ("agents", {"order": "x"}, "error", "HTTP 500"),
    ],
)
def test_only_a_clear_allowance_lets_a_call_run(opa, path, call, status, says):
    result = refund(f"{opa}/{path}", **call)
    assert result.status == status and says in result.text


def test_a_server_that_does_not_answer_stops_the_call_until_it_is_tried_again():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://me:hunter2@127.0.0.1:{silent.getsockname()[1]}/v1/data/agents"
        result = refund(url, timeout_s=0.1)
    assert result.error.kind == "unavailable" and "hunter2" not in result.text


def test_a_url_with_no_rule_is_refused():
    with pytest.raises(ConfigError, match="v1/data/PACKAGE"):
        OpaPolicy("localhost:8181")
