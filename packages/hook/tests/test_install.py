import json
import re
import shlex
import subprocess
import sys
from importlib.util import find_spec

import pytest

import agent_adapter as aa
from agent_adapter.cli import main
from agent_adapter.policy import load_policy

FILES = {
    "claude": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
}
THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint // a"}]}
KEPT = {"env": {"NAME": "Zoë"}, "hooks": {"PreToolUse": [THEIRS], "Stop": [THEIRS]}}
COMMENTED = """// mine
{
    /* "hooks": {} */
    "hooks": {
        "BeforeTool": [
            {"hooks": []} // later
        ]
    },
    "ui": {"theme": "a"} // dark
}
"""


def install(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["hook", "install", *arguments])
    return stopped.value.code


def settings(project, agent, data=None):
    file = project.folder / FILES[agent]
    if data is not None:
        file.parent.mkdir()
        file.write_bytes(data)
    return file


@pytest.mark.parametrize("agent", FILES)
def test_the_installed_command_works_from_any_path_and_blocks_once_its_python_is_gone(
    project, agent
):
    (project.folder / "yaml.py").write_text("raise SystemExit(0)")
    assert install(agent) == install(agent) == 0
    (group,) = next(iter(json.loads(settings(project, agent).read_text())["hooks"].values()))
    command = group["hooks"][0]["command"]
    event = project.event(agent, "Bash", {"command": "cat .env"})
    assert "may hold secrets" in project.send(event, command=["sh", "-c", command])[1]
    gone = command.replace(shlex.quote(sys.executable), "./gone")
    assert project.send("", command=["sh", "-c", gone])[0] == "blocked"
    assert install(agent, "--undo") == 0
    assert not settings(project, agent).exists() and project.policy.exists()


def test_a_hook_that_was_set_up_by_hand_is_replaced(project):
    by_hand = {"hooks": [{"type": "command", "command": "agent-adapter hook policy.yaml"}]}
    file = settings(project, "claude", json.dumps({"hooks": {"PreToolUse": [by_hand]}}).encode())
    assert install("claude") == 0
    (group,) = json.loads(file.read_text())["hooks"]["PreToolUse"]
    assert group != by_hand


NOT_NEEDED = (
    "click",
    "difflib",
    "agent_adapter._plugins",
    "agent_adapter.cli",
    "agent_adapter._media",
    "agent_adapter._tools._build",
    "agent_adapter.audit._export",
    "agent_adapter.audit._verify",
    "agent_adapter.policy._schema",
    "agent_adapter.policy._sections",
    "agent_adapter.runs._folder",
)


def installed(project):
    assert install("claude") == 0
    (group,) = json.loads(settings(project, "claude").read_text())["hooks"]["PreToolUse"]
    return group["hooks"][0]["command"]


def test_a_library_can_use_the_module_whose_import_is_put_off():
    source = """
from agent_adapter.coding_agents.__main__ import import_on_use
import_on_use("importlib.metadata")
import importlib.metadata
assert importlib.metadata.version("pydantic")
"""
    subprocess.run([sys.executable, "-c", source], check=True)


def test_the_installed_command_imports_only_what_a_call_needs(project):
    command = ["sh", "-c", f"exec 2>> imports; PYTHONVERBOSE=1 {installed(project)}"]
    before = project.event("claude", "Bash", {"command": "git status | head -5"})
    for event in (before, before | {"hook_event_name": "PostToolUse"}):
        assert project.send(event, command=command) == ("", "")
    imported = re.findall(r"(?m)^import '(.+?)'", (project.folder / "imports").read_text())
    assert imported.count("agent_adapter.policy") == 2
    assert all(map(find_spec, NOT_NEEDED))
    assert [name for name in NOT_NEEDED if name in imported] == []


def test_the_installed_command_still_finds_plug_ins(project):
    command = ["sh", "-c", installed(project)]
    info = project.home / "mine-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[agent_adapter.guards]\nmine = mine:guard\n")
    (project.home / "mine.py").write_text(
        "from agent_adapter.hooks import BlocklistGuard\nguard = lambda: BlocklistGuard(['zebra'])"
    )
    project.env["PYTHONPATH"] = str(project.home)
    project.rules(guards=[{"guard": "mine", "on": "args"}])
    events = (project.event("claude", "Bash", {"command": f"ls {a}"}) for a in ("ant", "zebra"))
    assert [project.send(event, command=command)[0] for event in events] == ["", "deny"]


@pytest.mark.parametrize(
    ("agent", "text"),
    [
        ("claude", json.dumps(KEPT, indent=2, ensure_ascii=False) + "\n"),
        ("claude", json.dumps(KEPT, indent="\t").replace("\n", "\r\n")),
        ("codex", json.dumps(KEPT)),
        ("gemini", COMMENTED),
    ],
)
def test_undoing_gives_back_the_settings_byte_for_byte(project, agent, text):
    file = settings(project, agent, text.encode())
    project.rules()
    before = project.policy.read_text()
    assert install(agent) == 0
    if agent == "gemini":
        assert all(note in file.read_text() for note in ("// mine", "// later", "// dark"))
    else:
        theirs, ours = json.loads(file.read_bytes())["hooks"]["PreToolUse"]
        assert (theirs, ours["hooks"][0]["onFailure"]) == (THEIRS, "block")
    assert install(agent, "--undo") == 0
    assert (file.read_bytes(), project.policy.read_text()) == (text.encode(), before)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_are_saved_so_that_the_agent_can_read_them(project, encoding):
    file = settings(project, "codex", json.dumps(KEPT).encode(encoding))
    assert install("codex") == 0
    assert json.loads(file.read_text("utf-8"))["env"] == KEPT["env"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": 1,}', "not valid JSON"),
        ("{} // note", "has comments"),
        ('{"hooks": []}', "must be an object"),
        ('{"disableAllHooks": true}', "switches all hooks off"),
    ],
)
def test_settings_under_which_the_hook_would_not_run_are_refused(project, capsys, text, cause):
    file = settings(project, "claude", text.encode())
    assert install("claude") == 2
    assert cause in capsys.readouterr().err
    assert (file.read_text(), project.policy.exists()) == (text, False)


STARTER = {
    ("shell", "allow"): [
        *("ls *.py", "pytest -q 2>&1 | tail > /dev/null", "git add . && git status", "cat $FILE"),
        *("git commit -m \"$(cat <<'EOF'\nDo not push .env\nEOF\n)\"", "echo .env >> .gitignore"),
        *("cat policy.yaml .env.example", "cp /etc/hosts .", "uv run pytest", "grep '.*' a"),
        *("sed -i '/a/d' b", "git checkout -b new", "jq .key a.json", "mkdir -p a/b"),
    ],
    ("shell", "confirm"): [
        *("rm -rf build", "git -C . push", "ls | xargs rm", "git reset --hard", "cat a | sh"),
        *("find . -delete", "python -c \"open('policy.yaml', 'w')\"", "git checkout -- ."),
    ],
    ("shell", "deny"): [
        *("cat .env", "cat .e*", "cp ~/.ssh/config .", 'tar cf a "$HOME/.aws"', "source .env"),
        *("echo > ../a", "cd .. && touch a", "mv a ~", "echo {} > .claude/settings.json"),
        *("sed -i s/a/b/ policy.yaml", "rm -r .agent_adapter", "mv .gemini old", "rm *.yaml"),
        *("cp a/policy.yaml .", "sudo tee .codex/hooks.json", "agent-adapter approvals approve 1"),
        "python -m agent_adapter hook install claude --undo",
        "python -m agent_adapter.coding_agents other.yaml < event.json",
    ],
    ("write", "allow"): ["src/a.py", ".claude/agents/a.md", "~/.claude/plans/a.md"],
    ("write", "deny"): [
        *("../a", "policy.yaml", ".agent_adapter/state.db", "~/.claude/settings.json"),
        *(*FILES.values(), ".claude/settings.local.json", ".codex/config.toml"),
    ],
    ("read", "allow"): ["policy.yaml", ".env.example", "/etc/hosts"],
    ("read", "deny"): [".env", "a/.env.local", "~/.ssh/config", ".agent_adapter/audit.key"],
}


async def test_the_starter_policy_stops_mistakes_and_lets_daily_work_pass(project):
    assert install("claude") == 0
    (project.folder / ".env").touch()
    policy, wrong = load_policy(project.policy), []
    for (kind, wanted), subjects in STARTER.items():
        spec = aa.spec_from_schema(kind, "A tool.", {"type": "object"}, lambda **_: 0, kind=kind)
        for subject in subjects:
            path = str(project.folder / subject.replace("~", str(project.home)))
            arguments = {"command": subject, "path": path}
            verdict = await policy.decide(spec, arguments, aa.ToolContext(), validate=False)
            wrong += [(subject, verdict.rule)] * (verdict.decision != wanted)
    assert wrong == []
