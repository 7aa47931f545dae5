import subprocess
import sys
import textwrap
from types import SimpleNamespace

import pytest

import agent_adapter as aa


@pytest.fixture
def shop():
    """A registry with a read tool, a plain write and a gated write, and what they have done."""
    registry, done = aa.Registry(), []

    @registry.tool(parallel_safe=True)
    async def status(order: str) -> str:
        """Look an order up."""
        return f"{order} has shipped"

    @registry.tool
    def mail(to: str) -> str:
        """Send a mail."""
        done.append(("mail", to))
        return "sent"

    @registry.tool(confirm=True)
    def refund(order: str, amount: int = 10) -> dict:
        """Refund an order."""
        done.append(("refund", order, amount))
        return {"refunded": amount}

    return SimpleNamespace(registry=registry, done=done)


@pytest.fixture(params=["memory", "sqlite"])
def approvals(request, tmp_path):
    """Each of core's approval stores in turn."""
    if request.param == "memory":
        return aa.MemoryApprovalStore()
    return aa.SQLiteApprovalStore(tmp_path / "approvals.db")


@pytest.fixture
def python(tmp_path):
    """Start Python source as a process in the test's folder; it is ended with the test."""
    started = []

    def start(source, *arguments):
        command = [sys.executable, "-c", textwrap.dedent(source), *arguments]
        pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
        started.append(subprocess.Popen(command, cwd=tmp_path, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
