import json
import os
import subprocess
import sys
from itertools import count

import pytest

EVENTS = {
    "claude": ("PreToolUse", "PostToolUse", {}),
    "codex": ("PreToolUse", "PostToolUse", {"turn_id": "t"}),
    "gemini": ("BeforeTool", "AfterTool", {"tool_use_id": None}),
}


class Project:
    """A folder in which the hook is run as an agent runs it, in a process for each event."""

    def __init__(self, folder, home):
        self.folder, self.home, self.ids = folder, home, count()
        self.policy, self.state = folder / "policy.yaml", folder / ".agent_adapter/state.db"
        own = {k: v for k, v in os.environ.items() if not k.startswith("AA_")}
        self.env = own | {"HOME": str(home)}

    def rules(self, *rules, **more):
        self.policy.write_text(json.dumps({"rules": rules, **more}))

    def event(self, agent, tool, arguments, **more):
        before, _, own = EVENTS[agent]
        event = {"hook_event_name": before, "session_id": "s", "cwd": str(self.folder)}
        event |= {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"c{next(self.ids)}"}
        return event | own | more

    def start(self, event, *options, command=None):
        command = command or [sys.executable, "-m", "agent_adapter", "hook", self.policy, *options]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(command, cwd=self.folder, env=self.env, text=True, **pipes)
        with process.stdin:
            process.stdin.write(event if isinstance(event, str) else json.dumps(event))
        process.stdin = None
        return process

    def finish(self, process):
        """The decision, which is "" for none and "blocked" for exit code 2, and its reason."""
        out, err = process.communicate(timeout=60)
        if process.returncode:
            assert (process.returncode, out, bool(err.strip())) == (2, "", True), err
            return "blocked", err
        said = json.loads(out or "{}")
        own = said.get("hookSpecificOutput", {})
        if "updatedToolOutput" in own:
            return "replaced", own["updatedToolOutput"]
        reason = said.get("reason") or own.get("permissionDecisionReason", "")
        return said.get("decision") or own.get("permissionDecision", ""), reason

    def send(self, event, *options, command=None):
        return self.finish(self.start(event, *options, command=command))

    def end(self, event, response="", **more):
        after = {before: after for before, after, _ in EVENTS.values()}[event["hook_event_name"]]
        return self.send(event | {"hook_event_name": after, "tool_response": response} | more)


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder, home = tmp_path / 'it\'s a $HOME "project"', tmp_path / "home"
    folder.mkdir()
    home.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("AA_STATE", raising=False)
    return Project(folder, home)
