import json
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


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AA_AUDIT_KEY", Home.key)
    Path("about.txt").write_text("Read a note.")
    return Home()
