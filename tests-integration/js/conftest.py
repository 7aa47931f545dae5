"""Tests that drive our servers with JavaScript clients live here, beside their scripts."""

import os
import shutil
import subprocess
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
