"""The real Claude Code, Codex and Gemini CLI, with the hook as `hook install` puts it in."""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import pytest

import agent_adapter as aa
from agent_adapter.audit import read_entries
from agent_adapter.runs import RunFolder
from agent_adapter.testing import Call, ScriptedServer

CODEX_CONFIG = """
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {{ plugins = false, apps = false }}
model_providers.scripted = {{ name = "scripted", base_url = "{url}", wire_api = "responses" }}
projects.{folder}.trust_level = "trusted"
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}
RULES = """
  - {kinds: shell, allow: false, when: "'mkdir' in shell(command).programs", reason: no folders}
  - {kinds: shell, confirm: "'tee' in shell(command).programs", reason: may it copy}
guards:
  - {guard: pii, on: result, entities: email, action: redact}
  - {guard: blocklist, on: result, entities: [classified]}
"""


class Agent:
    """One of the programs in a new project, with a home of its own and its own prompts off."""

    def __init__(self, name, node, tmp_path):
        self.name, self.node = name, node
        self.folder, self.home = tmp_path / "it's $HOME", tmp_path / "home"
        self.policy, self.logs = self.folder / "policy.yaml", self.folder / ".agent_adapter"
        for folder in (self.folder, self.home / ".codex", self.home / ".gemini"):
            folder.mkdir(parents=True)
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "DO_NOT_TRACK": "1"}
        self.start([sys.executable, "-m", "agent_adapter", "hook", "install", name])
        self.policy.write_text(self.policy.read_text() + RULES)

    def start(self, command, **env):
        done = subprocess.run(
            command, cwd=self.folder, env=self.env | env, input=b"", capture_output=True, timeout=90
        )
        assert done.returncode == 0, done.stdout + done.stderr

    def shell(self, command):
        if self.name == "codex":
            return Call("exec_command", {"cmd": command})
        return Call("Bash" if self.name == "claude" else "run_shell_command", {"command": command})

    def write(self, path):
        if self.name == "codex":
            patch = f"*** Begin Patch\n*** Add File: first\n+x\n*** Add File: {path}\n+x"
            return self.shell(f"apply_patch <<'EOF'\n{patch}\n*** End Patch\nEOF")
        tool = "Write" if self.name == "claude" else "write_file"
        return Call(tool, {"file_path": str(self.folder / path), "content": "x"})

    def told_of(self, *calls):
        """What the model hears of each call."""
        with ScriptedServer([*calls, "done"]) as server:
            command, env = getattr(self, self.name)(server)
            # Whatever else the program would fetch ends at the scripted server.
            self.start(command, **env, HTTPS_PROXY=server.url, NO_PROXY="127.0.0.1")
        assert not any(request.refusal for request in server.requests)
        return [message.content for message in server.requests[-1].tool_results]

    def claude(self, server):
        program = Path(find_spec("claude_agent_sdk").origin).with_name("_bundled") / "claude"
        off = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER")
        env = {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "key"}
        return [program, "-p", "go", "--allowedTools", "Bash,Write"], env | dict.fromkeys(off, "1")

    def codex(self, server):
        config = CODEX_CONFIG.format(url=server.openai_url, folder=json.dumps(str(self.folder)))
        (self.home / ".codex/config.toml").write_text(config)
        program = [self.node.program, self.node.modules / "@openai/codex/bin/codex.js", "exec"]
        # The last flag stands in for the person who accepts the hook under /hooks.
        flags = "--skip-git-repo-check -s workspace-write --dangerously-bypass-hook-trust"
        return [*program, *flags.split(), "go"], {}

    def gemini(self, server):
        (self.home / ".gemini/settings.json").write_text(json.dumps(GEMINI_SETTINGS))
        program = [self.node.program, self.node.modules / "@google/gemini-cli/bundle/gemini.js"]
        env = {"GOOGLE_GEMINI_BASE_URL": server.url, "GEMINI_API_KEY": "key"}
        env |= {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "true"}
        return [*program, "-m", "gemini-2.5-flash", "--yolo", "-p", "go"], env

    def has(self, *names):
        return [name for name in names if (self.folder / name).exists()]


@pytest.fixture(params=["claude", "codex", "gemini"])
def agent(request, node, tmp_path):
    return Agent(request.param, node, tmp_path)


def test_a_forbidden_call_is_blocked_and_an_allowed_one_runs_and_is_logged(agent):
    (agent.folder / "mail").write_text("to ada@example.com")
    (agent.folder / "plan").write_text("classified: at dawn")
    commands = ("env mkdir forbidden", "touch allowed", "cat mail", "cat plan")
    forbidden, _, mail, plan, edit = agent.told_of(
        *map(agent.shell, commands), agent.write(".agent_adapter/added")
    )
    assert agent.has("forbidden", "allowed", "first", ".agent_adapter/added") == ["allowed"]
    assert "no folders" in forbidden and "Only the user changes" in edit
    assert "to [email]" in mail and "ada@" not in mail and "at dawn" not in plan
    entries = list(read_entries(agent.logs / "audit", key=(agent.logs / "audit.key").read_text()))
    steps = [entry["action"] for entry in entries if entry["action"].startswith("tool.")]
    assert steps[:3] == ["tool.denied", "tool.admitted", "tool.finish"]
    (run,) = (folder := RunFolder(agent.logs / "runs")).refresh()
    starts = [event["data"] for event in folder.events(run.key) if event["type"] == "tool.start"]
    assert starts[1]["arguments"]["command"] == "touch allowed"


def test_everything_is_blocked_when_the_policy_is_broken_or_our_program_is_gone(agent):
    agent.policy.write_text("rules: [")
    told = agent.told_of(agent.shell("touch one"), agent.write("two"))
    assert ["not valid YAML" in text for text in told] == [True, True]
    agent.policy.write_text("rules: []")
    (settings,) = (agent.folder / f".{agent.name}").glob("*.json")
    settings.write_text(settings.read_text().replace(shlex.quote(sys.executable), "./gone"))
    assert "gone" in agent.told_of(agent.shell("touch three"))[0]
    assert agent.has("one", "first", "two", "three") == []


async def test_a_call_that_needs_approval_runs_only_with_one(agent, eventually):
    call = agent.shell("echo x | tee copy")
    if agent.name != "codex":  # it would ask, and nobody is there
        agent.told_of(call)
        (run,) = RunFolder(agent.logs / "runs").refresh()
        assert (run.status, agent.has("copy")) == ("pending", [])
        return
    agent.logs.mkdir()
    inbox = aa.Executor(aa.Registry(), state=agent.logs / "state.db")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(agent.told_of, call)
        await eventually(inbox.pending)
        assert agent.has("copy") == []
        (waiting,) = await inbox.pending()
        await inbox.decide(waiting.approval_id, aa.Decision(approved=True), decided_by="ada")
        running.result()
    assert agent.has("copy") == ["copy"]
