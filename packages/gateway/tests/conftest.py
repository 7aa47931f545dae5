import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner

from agent_adapter.gateway._command import gateway

NOTES = {"command": sys.executable, "args": [str(Path(__file__).with_name("notes_server.py"))]}


class Home:
    """A folder with a gateway file."""

    notes = NOTES
    key = "a key for the audit log"
    command = (sys.executable, "-m", "agent_adapter", "gateway")

    def write(self, **settings):
        Path("gateway.yaml").write_text(json.dumps(settings, indent=1))

    def run(self, *arguments, expect=0, input=None):
        done = CliRunner().invoke(gateway, arguments, input=input, catch_exceptions=False)
        assert done.exit_code == expect, done.output
        return done

    def desk(self, name):
        script = str(Path(__file__).with_name("desk_server.py"))
        return {"command": sys.executable, "args": ["-S", script, name]}

    def noted(self, name):
        return [line.strip() for line in Path(f"{name}.txt").read_text().splitlines()]

    def audited(self):
        """The action and the tool of each entry."""
        files = Path(".agent_adapter/audit").glob("*.jsonl")
        lines = (line for file in files for line in file.read_text().split("\n")[:-1])
        return [(it.get("action"), it.get("data", {}).get("tool")) for it in map(json.loads, lines)]

    def is_alive(self, pid):
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return False
        return True

    def pids(self):
        return list(map(int, Path("pids.txt").read_text().split()))

    @contextmanager
    def serving(self, *options):
        line = [*self.command, "gateway.yaml", "--port=0", *options]
        with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as self.process:
            try:
                self.said = ""
                while not (found := re.search(r"running on (http://\S+)", self.said)):
                    said = self.process.stderr.readline()
                    assert said, self.said
                    self.said += said
                yield found[1]
            finally:
                self.process.terminate()


@pytest.fixture(scope="session")
def new_home(tmp_path_factory):
    @contextmanager
    def entered(**variables):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(tmp_path_factory.mktemp("home"))
            for name, value in {"AA_AUDIT_KEY": Home.key, **variables}.items():
                patch.setenv(name, value)
            Path("about.txt").write_text("Read a note.")
            yield Home()

    return entered


@pytest.fixture
def home(new_home):
    with new_home() as entered:
        yield entered
