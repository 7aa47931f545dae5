import os
import shutil
import subprocess
from pathlib import Path

import pytest

JS = Path(__file__).parent / "js"
# The MCP conformance kit does not start on older releases.
OLDEST_NODE = 22


@pytest.fixture(scope="session")
def root():
    """The repository."""
    return Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def run():
    """Run a command to its end and give its output; a failure fails the test and shows why."""

    def run(*command, cwd=None, installs=False, expect=0):
        env = dict(os.environ)
        if installs:  # with the user's own package cache and index settings
            env["HOME"] = env["AA_REAL_HOME"]
        for name in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "UV_PYTHON"):
            env.pop(name, None)
        done = subprocess.run(
            list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True
        )
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout + (done.stderr if expect else "")

    return run


@pytest.fixture
async def temporal():
    from temporalio.testing import WorkflowEnvironment

    if (program := shutil.which("temporal")) is None:
        missing = "temporal is not on the PATH: install conda-forge's temporalio-cli"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(missing)
    async with await WorkflowEnvironment.start_local(dev_server_existing_path=program) as server:
        yield server.client


class Node:
    """Node.js at `program`, run in the folder js so that a script finds `modules`."""

    modules = JS / "node_modules"

    def __init__(self, program):
        self.program = program

    def __call__(self, *arguments, expect=0):
        """Run to the end and give the output. It blocks, so serve from a thread or a process."""
        command = [self.program, *map(str, arguments)]
        done = subprocess.run(command, cwd=JS, capture_output=True, text=True, timeout=110)
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout


def _is_new_enough(program):
    version = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    return int(version.lstrip("v").split(".")[0]) >= OLDEST_NODE


@pytest.fixture(scope="session")
def node(root):
    """`node("script.mjs", url)` runs a script of the folder js and gives what it printed."""
    found = (shutil.which("node", path=root / ".cache/node/bin"), shutil.which("node"))
    program = next(filter(_is_new_enough, filter(None, found)), None)
    if program is None or not Node.modules.is_dir():
        stop = pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip
        stop(f"this test needs Node.js {OLDEST_NODE}+, and `npm ci` in tests-integration/js")
    return Node(program)
