import subprocess
import sys
import textwrap

import pytest

import agent_adapter as aa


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
