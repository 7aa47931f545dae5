import asyncio
import re
import subprocess
import sys
import tomllib
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import pytest

import agent_adapter as aa

STORE = ("--store", "parked.db")


def needs(extra):
    is_missing = find_spec(f"agent_adapter.{extra}") is None
    return pytest.mark.skipif(is_missing, reason=f"it needs the {extra} extra")


def test_help_lists_every_command_and_loads_none():
    command = [sys.executable, "-X", "importtime", "-m", "agent_adapter", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"  {name} " in done.stdout for name in ("approvals", "init", "policy", "tools"))
    assert "agent_adapter.integrations" not in done.stderr and "yaml" not in done.stderr


def add_distribution(folder, name, metadata, entry_points=""):
    (info := folder / f"{name}-1.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n{metadata}\n")
    (info / "entry_points.txt").write_text(entry_points)


def test_another_distribution_adds_a_command(tmp_path):
    add_distribution(tmp_path, "x", "Summary: Greets.", "[agent_adapter.commands]\nhi = hi:hi")
    (tmp_path / "hi.py").write_text(
        "import click\nhi = click.command('hi')(lambda: print('hello'))"
    )
    for argument, said in [("--help", "Greets."), ("hi", "hello")]:
        command = [sys.executable, "-m", "agent_adapter", argument]
        assert said in subprocess.check_output(command, cwd=tmp_path, text=True)


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("tool list", "did you mean 'tools'"),
        ("tools list shop", "MODULE:NAME"),
        ("tools list shop:registy", "did you mean 'registry'"),
        ("tools list nowhere:registry", "No module named 'nowhere'"),
        (
            "tools list broken.py:registry",
            "ZeroDivisionError: division by zero (broken.py, line 2)",
        ),
        ("tools list shop:paid", "not a Registry"),
        ("tools show shop:registry refnd", "did you mean 'refund'"),
        ("tools call shop:registry refund --args {", "not JSON"),
        ("tools call shop:registry refund 5", "KEY=VALUE"),
        ("approvals list", "--state"),
        ("approvals list --store typo.db", "names no file"),
        ("guide --section recipe", "did you mean 'recipes'"),
        ("init django x", "'fastapi'"),
        ("init agno x --source .", "has no agent-adapter-core"),
        pytest.param("audit verify .", "AA_AUDIT_KEY", marks=needs("audit")),
    ],
)
def test_a_mistake_gets_one_clear_line(cli, line, says):
    Path("broken.py").write_text("\n1 / 0")
    (message,) = cli(*line.split(), expect=2).err.splitlines()
    assert message.startswith("error: ") and says in message
    assert says in cli(*line.split(), "--json", expect=2).json["error"]["message"]


def test_serve_names_the_extra_that_it_lacks(cli, monkeypatch):
    others = [folder for folder in aa.__path__ if not Path(folder, "server").is_dir()]
    monkeypatch.setattr(aa, "__path__", others)
    monkeypatch.delattr(aa, "server", raising=False)
    monkeypatch.delitem(sys.modules, "agent_adapter.server", raising=False)
    assert 'pip install ".[server]"' in cli("serve", "shop:registry", expect=2).err


def test_a_user_with_no_login_name_can_decide(cli, monkeypatch):
    monkeypatch.setattr("getpass.getuser", lambda: {}["uid not found"])
    cli("approvals", "deny", parked := park(cli), *STORE)
    record = aa.run_sync(aa.SQLiteApprovalStore("parked.db").get(parked))
    assert record.decision.decided_by == "console"


def test_tools_are_listed_shown_and_checked(cli):
    assert (
        "refund  write    always    Refund an amount." in cli("tools", "list", "shop:registry").out
    )
    shown = cli(
        "tools", "show", "shop.py:registry", "refund", "--provider", "openai", "--json"
    ).json
    assert shown["parameters"]["required"] == ["amount", "note", "password"]
    assert "confirm: True" in cli("tools", "show", "shop:registry", "refund").out
    checked = cli("tools", "check", "shop:registry", "--json").json
    assert [row["openai"]["verdict"] for row in checked["tools"].values()] == [
        "strict",
        "non-strict",
    ]
    assert checked["estimated_tokens"]["gemini"] > checked["tools"]["label"]["gemini"]["tokens"] > 0
    assert "non-strict ~" in cli("tools", "check", "shop:registry", "--strict", expect=1).out


def test_a_call_takes_the_whole_call_path(cli):
    call = ("tools", "call", "shop:registry")
    assert cli(*call, "label", 'tags={"a": 1}').out == '["a"]\n'
    assert "--yes" in cli(*call, "refund", "amount=5", expect=1).err
    assert "amount" in cli(*call, "refund", "amount=x", "--yes", expect=1).err
    assert cli(*call, "refund", "--args", '{"amount": 5}', "--yes").out == "refunded 5\n"
    assert sys.modules["shop"].paid == [5]


def park(cli, *pairs):
    call = ("tools", "call", "shop:registry", "refund", "amount=5", *pairs)
    return cli(*call, "--approvals", "parked.db", "--json", expect=3).json["approval_id"]


def test_a_parked_call_is_reviewed_edited_and_run_once(cli):
    parked = park(cli, "note=\x1b[2J\x9b", "password=hunter2")
    for text in (
        cli("approvals", "list", *STORE).out,
        cli("approvals", "show", parked, *STORE).out,
    ):
        assert parked in text and not any(hidden in text for hidden in ("\x1b", "\x9b", "hunter2"))
    approve = ("approvals", "approve", parked, *STORE, "--executor", "shop:registry")
    assert "amount" in cli(*approve, "--edit", '{"amount": "x"}', expect=2).err
    assert cli(*approve, "--edit", '{"amount": 3}', "--run").out.startswith(
        "ok: refunded 3\n\nA reviewer changed"
    )
    assert "not run again" in cli(*approve, "--run", expect=2).err
    assert "Nothing is waiting" in cli("approvals", "list", *STORE).out


def test_an_approval_is_taken_back_and_a_call_in_doubt_is_settled(cli):
    first, second = park(cli), park(cli)
    for parked in (first, second):
        cli("approvals", "approve", parked, *STORE, "--by", "ann")
    assert cli("approvals", "deny", first, *STORE, "--json").json["state"] == "denied"
    aa.run_sync(aa.SQLiteApprovalStore("parked.db").consume(second))
    (doubtful,) = cli("approvals", "list", *STORE, "--json").json
    assert (doubtful["approval_id"], doubtful["state"]) == (second, "in-doubt")
    cli("approvals", "deny", second, *STORE, expect=2)
    cli("approvals", "settle", second, *STORE, "--value", '"paid"')
    listed = cli("approvals", "list", *STORE, "--state", "all", "--json").json
    assert [row["state"] for row in listed] == ["denied", "done"]


def test_one_state_option_parks_lists_and_settles_any_call_in_doubt(cli, monkeypatch):
    parked = cli(
        "tools",
        "call",
        "shop:registry",
        "refund",
        "amount=1",
        "--state",
        "s.db",
        "--json",
        expect=3,
    ).json["approval_id"]
    executor = aa.Executor(aa.Registry(), state="s.db")

    async def charge() -> None:
        """Be cut short."""
        raise asyncio.CancelledError

    with suppress(aa.AdapterError):
        asyncio.run(
            executor.run_spec(aa.build_spec(charge, effects="write"), {}, aa.ToolContext("r", "c"))
        )
    listed = cli("approvals", "list", "--state", "s.db", "--json").json
    assert [(row["tool"], row["state"]) for row in listed] == [
        ("refund", "pending"),
        ("charge", "in-doubt"),
    ]
    monkeypatch.setenv("AA_STATE", "s.db")
    doubtful = listed[1]["approval_id"]
    assert "charge" in cli("approvals", "show", doubtful).out
    cli("approvals", "settle", doubtful, "--value", "null")
    assert (
        "refunded 1"
        in cli("approvals", "approve", parked, "--run", "--executor", "shop:registry").out
    )
    assert cli("approvals", "list", "--json").json == []
    assert len(cli("approvals", "list", "--status", "done", "--json").json) == 1
    assert "no file" in cli("approvals", "list", "--state", "typo.db", expect=2).err


def test_the_doctor_finds_a_dependency_out_of_range(cli, tmp_path):
    assert {"python", "core"} <= {row["subject"] for row in cli("doctor", "--json").json["checks"]}
    add_distribution(tmp_path, "agent_adapter_x", "Requires-Dist: click<1")
    sys.path.append(str(tmp_path))
    assert "needs click<1, and has 8." in cli("doctor", expect=1).out


def test_the_guide_holds_the_tested_examples(cli, monkeypatch):
    cli("guide", "--out", "docs/guide.md")
    text = Path("docs/guide.md").read_text()
    examples = list((Path(__file__).parents[3] / "docs/examples").rglob("*.py"))
    assert examples and all(file.read_text().strip() in text for file in examples)
    saved = [file for file in examples if "tutorials" in file.parts]
    assert saved and all(f'title="{f.name}"\n{f.read_text().strip()}' in text for f in saved)
    assert "--8<--" not in text and cli("guide", "--section", "policy").out.startswith("# Policies")
    few = [aa.__path__[0], *(p for p in aa.__path__ if Path(p, "policy").is_dir())]  # for speed
    monkeypatch.setattr(aa, "__path__", few)
    full = cli("guide", "--full", "--json").json["api"]
    assert "  - `async run(self, name: str, " in full and " at 0x" not in full


@pytest.mark.parametrize("template", ["fastapi", "pydantic-ai", "adk", "agno", "strands", "crewai"])
def test_a_starter_project_has_the_address_of_every_distribution_that_it_needs(cli, template):
    checkout, ours = Path(__file__).parents[3], re.compile(r"^agent-adapter-([\w-]+)", re.MULTILINE)
    cli("init", template, "app", "--source", str(checkout))
    listed = ours.findall(Path("app/requirements.txt").read_text())
    assert "core" in listed
    for name in listed:
        project = tomllib.loads((checkout / f"packages/{name}/pyproject.toml").read_text())
        assert set(ours.findall("\n".join(project["project"]["dependencies"]))) <= set(listed), name


def test_init_overwrites_nothing(cli):
    assert "app.py" in cli("init", "fastapi", "my app", "--json").json["files"]
    assert "already has" in cli("init", "fastapi", "my app", expect=2).err


@needs("policy")
def test_a_policy_is_checked(cli):
    Path("p.yaml").write_text(
        "rules:\n- {tools: refnd, envs: prod, allow: no}\nguards: [{guard: g}]"
    )
    check = ("policy", "check", "p.yaml", "--env", "prod")
    assert "line 3, guards[0]: unknown guard" in cli(*check, expect=1).err
    assert "deny (refnd)" in cli(*check, "--given", "g").out
    assert "'refund'" in cli(*check, "--given", "g", "--tools", "shop:registry", expect=1).err


@needs("audit")
def test_an_audit_log_is_verified_and_exported(cli, monkeypatch):
    from agent_adapter.audit import AuditEntry, FileAuditStore

    monkeypatch.setenv("AA_AUDIT_KEY", "k" * 16)
    store = FileAuditStore("log")
    store.write(AuditEntry("note", 5))
    cli("audit", "verify", "log", "--sealed", expect=1)
    store.close()
    cli(
        "audit", "verify", "log", "--anchor", cli("audit", "verify", "log", "--json").json["anchor"]
    )
    cli("audit", "export", "log", "--format", "csv", "--out", "log.csv")
    next(Path("log").glob("*.jsonl")).write_text("")
    assert "FAILED" in cli("audit", "verify", "log", expect=1).out
    cli("audit", "export", "log", "--out", "log.csv", expect=1)
    assert ",note," in Path("log.csv").read_text()
