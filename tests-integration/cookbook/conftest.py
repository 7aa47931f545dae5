"""A bicycle hire shop, on which each task of the cookbook is done from start to end."""

import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

import agent_adapter as aa
from agent_adapter.testing import Call, ScriptedModel


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ran():
    """The tool functions that have run, each with its argument."""
    return []


@pytest.fixture
def registry(ran):
    registry = aa.Registry()

    @registry.tool(parallel_safe=True)
    def free_bikes(dock: str) -> str:
        """Count the free bicycles at a dock."""
        ran.append(("free_bikes", dock))
        return f"{len(dock)} at {dock}"

    @registry.tool(confirm=True)
    def waive_fee(ride: str) -> str:
        """Waive the fee of a ride."""
        ran.append(("waive_fee", ride))
        return f"waived {ride}"

    return registry


@pytest.fixture
def executor(registry):
    return aa.Executor(registry)


@pytest.fixture
def question():
    return [aa.Message(role="user", content="Any bikes at the pier?")]


@pytest.fixture
def clerk():
    """`clerk(tool, **arguments)` is a model that makes that call, and reports its result."""

    def clerk(tool="free_bikes", **arguments):
        def reply(request):
            last = request.messages[-1]
            if last.role == "tool":
                return f"I see {last.content}"
            return Call(tool, arguments or {"dock": "pier"})

        return ScriptedModel(reply)

    return clerk


@pytest.fixture
def started():
    """`started(*arguments)` runs Python until the test ends, and gives the URL that it prints."""
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, *arguments]
            process = stack.enter_context(
                subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            )
            stack.callback(process.send_signal, signal.SIGTERM)
            return next(line for line in process.stdout if "http" in line).split()[-1]

        yield start
