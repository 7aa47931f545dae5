import os
import shutil
import subprocess
from pathlib import Path

import pytest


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
