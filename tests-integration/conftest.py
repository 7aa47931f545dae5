import os
import subprocess
from pathlib import Path

import pytest

# Read before the tests get their scratch home: installs need the user's cache and index settings.
INSTALLER_ENV = dict(os.environ)


@pytest.fixture(scope="session")
def root():
    """The repository."""
    return Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def run():
    """Run a command to its end and give its output; a failure fails the test and shows why."""

    def run(*command, cwd=None, installs=False, expect=0):
        env = dict(INSTALLER_ENV if installs else os.environ)
        for name in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "UV_PYTHON"):
            env.pop(name, None)
        done = subprocess.run(
            list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True
        )
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout + (done.stderr if expect else "")

    return run
