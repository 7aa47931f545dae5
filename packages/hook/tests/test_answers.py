import asyncio
import sqlite3
from contextlib import closing

import pytest

import agent_adapter as aa
from agent_adapter.audit import read_entries, verify
from agent_adapter.runs import RunFolder
from agent_adapter.state import wait_for

SHELLS = {"claude": "Bash", "codex": "Bash", "gemini": "run_shell_command"}
NO_RM = {"kinds": "shell", "allow": False, "when": "'rm' in shell(command).programs"}
INSIDE = {"kinds": "write", "allow": False, "when": "not under(path, '.')", "reason": "stay in"}
ASKS = {"kinds": ["shell", "write"], "confirm": True, "reason": "look first"}


def shell(project, command, agent="claude", **more):
    return project.event(agent, SHELLS[agent], {"command": command}, **more)


def patch(project, *lines):
    text = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
    return project.event("codex", "apply_patch", {"command": text})


def audited(project):
    folder = project.state.parent
    return list(read_entries(folder / "audit", key=(folder / "audit.key").read_text()))


def reviewer(project):
    project.state.parent.mkdir(exist_ok=True)
    return aa.Executor(aa.Registry(), state=project.state)


async def waiting(executor):
    async def found():
        return [record.request for record in await executor.pending()] or None

    async with asyncio.timeout(30):
        return await wait_for(found, every_s=0.05)


@pytest.mark.parametrize(
    ("agent", "form"), [("claude", "deny"), ("codex", "blocked"), ("gemini", "deny")]
)
def test_one_rule_holds_in_each_agent_and_a_conversation_is_one_logged_run(project, agent, form):
    project.rules(NO_RM | {"reason": "use the bin"})
    decision, reason = project.send(shell(project, "timeout 5 env rm x", agent))
    assert (decision, "use the bin" in reason) == (form, True)
    allowed = shell(project, "ls", agent)
    assert project.send(allowed) == ("", "")
    assert project.end(allowed, "a secret.txt") == ("", "")
    actions = [entry["action"] for entry in audited(project)]
    assert actions == ["policy.decided", "tool.denied", "tool.admitted", "tool.finish"]
    (run,) = RunFolder(project.state.parent / "runs").refresh()
    assert (run.run_id, run.calls, run.status, run.skipped) == ("s", 2, "denied", 0)
    (file,) = (project.state.parent / "runs").iterdir()
    assert '"command":"ls"' in file.read_text() and "secret.txt" not in file.read_text()


def test_hooks_that_run_at_once_keep_a_conversations_limit_and_its_log(project):
    project.rules(limits={"max_calls": 3})
    started = [project.start(shell(project, f"echo {n}")) for n in range(6)]
    assert sorted(project.finish(one)[0] for one in started) == [""] * 3 + ["deny"] * 3
    assert project.send(shell(project, "ls", session_id="another")) == ("", "")
    folder = project.state.parent
    assert verify(folder / "audit", key=(folder / "audit.key").read_text()).ok
    assert sum(entry["action"] == "tool.admitted" for entry in audited(project)) == 4


@pytest.mark.parametrize("agent", ["claude", "gemini"])
async def test_only_a_call_that_ended_well_lets_a_later_one_through(project, agent):
    when = "command == 'ship' and not any(c.command == 'check' for c in calls('shell'))"
    project.rules({"kinds": "shell", "allow": False, "when": when})
    unheard, failed, passed = (shell(project, "check", agent) for _ in range(3))
    project.send(unheard)
    project.send(failed)
    failing = {"hook_event_name": "PostToolUseFailure"} if agent == "claude" else {}
    assert project.end(failed, {"llmContent": "Output: no\nExit Code: 1"}, **failing) == ("", "")
    assert project.send(shell(project, "ship", agent))[0] == "deny"
    project.send(passed)
    project.end(passed, {"llmContent": "Output: yes"})
    assert project.send(shell(project, "ship", agent))[0] == ""
    assert await reviewer(project).in_doubt() == []


def test_a_patch_is_judged_file_by_file_and_a_refused_one_uses_up_no_limit(project):
    project.rules(INSIDE, limits={"max_calls": 2})
    moved = patch(project, "*** Add File: a", "+x", "*** Update File: b", " *** Move to: ../c")
    assert "stay in" in project.send(moved)[1]
    assert "has no path" in project.send(patch(project, "*** Something New: ../c"))[1]
    fine = patch(project, "*** Add File: a", "+*** Delete File: /c", "*** Delete File: b")
    assert project.send(fine) == project.end(fine) == ("", "")
    assert sum(entry["action"] == "tool.finish" for entry in audited(project)) == 2


def test_a_path_is_judged_by_its_name_and_by_where_it_leads(project):
    project.rules(INSIDE, {"kinds": "read", "allow": False, "when": "matches(path, '*/.env')"})
    (project.folder / "out").symlink_to(project.home)
    (project.folder / "notes").symlink_to(".env")
    (project.folder / "sub").mkdir()
    calls = [("write_file", path) for path in ("~/a", "out/a", "out/../a", "%2e%2e/a")]
    for tool, path in [*calls, ("read_file", "notes")]:
        assert project.send(project.event("gemini", tool, {"file_path": path}))[0] == "deny", path
    inside = project.event("claude", "Write", {"file_path": "../a"}, cwd=f"{project.folder}/sub")
    assert project.send(inside) == ("", "")


def test_each_address_in_a_fetch_is_judged_and_then_changes_need_approval(project):
    project.rules({"kinds": "fetch", "allow": False, "when": "not host_in(url, ['a.test'])"})
    both = project.event("gemini", "web_fetch", {"prompt": "read http://a.test and http://b.test"})
    assert project.send(both)[0] == "deny"
    assert project.send(shell(project, "ls", "gemini"))[0] == ""
    assert project.send(both | {"tool_input": {"prompt": "read http://a.test"}})[0] == ""
    decision, reason = project.send(shell(project, "ls", "gemini"))
    assert (decision, "untrusted content from 'web_fetch'" in reason) == ("ask", True)


def test_one_name_selects_an_mcp_tool_in_each_agent(project):
    project.rules({"tools": "mcp__pay__*", "allow": False, "when": "amount > 5"})
    context = {"server_name": "pay", "tool_name": "send"}
    geminis = project.event("gemini", "mcp_pay_send", {"amount": 9}, mcp_context=context)
    assert project.send(geminis)[0] == "deny"
    long = "mcp__pay__" + "x" * 80
    assert project.send(project.event("claude", long, {"amount": 9}))[0] == "deny"
    assert project.send(project.event("claude", long, {"amount": 1}))[0] == ""


def test_the_agent_asks_and_the_log_has_an_approval_only_once_the_call_has_run(project):
    project.rules(ASKS)
    asked = shell(project, "ls")
    assert project.send(asked) == ("ask", "look first")
    assert "approval.decided" not in [entry["action"] for entry in audited(project)]
    project.end(asked)
    assert [e["action"] for e in audited(project)][-2:] == ["approval.decided", "tool.finish"]


@pytest.mark.parametrize(
    ("decision", "answer"),
    [
        (aa.Decision(approved=True), ""),
        (aa.Decision(approved=False, reason="not today"), "not today"),
        (aa.Decision(approved=True, edited_args={"command": "pwd"}), '"pwd"'),
    ],
)
async def test_codex_waits_for_the_inbox(project, decision, answer):
    project.rules(ASKS)
    # It would run the tool on an "ask", so its event outweighs a wrong --agent.
    process = project.start(asked := shell(project, "ls", "codex"), "--agent", "claude")
    (request,) = await waiting(executor := reviewer(project))
    assert (request.arguments, request.hint) == ({"command": "ls"}, "look first")
    await executor.approval.store.decide(request.approval_id, decision)
    said, reason = project.finish(process)
    assert (said, answer in reason) == ("deny" if answer else "", True)
    project.end(asked)
    assert await executor.in_doubt() == []


async def test_a_rule_with_approvers_waits_for_them_and_not_for_the_agents_user(project):
    project.rules(ASKS | {"approvers": {"users": ["ada"]}})
    process = project.start(shell(project, "ls"))
    (request,) = await waiting(executor := reviewer(project))
    await executor.decide(request.approval_id, aa.Decision(approved=True), decided_by="ada")
    assert project.finish(process) == ("", "")


async def test_with_no_answer_a_call_is_denied_in_time_and_leaves_the_inbox(project):
    project.rules(ASKS)
    two = patch(project, "*** Delete File: a", "*** Delete File: b")
    decision, reason = project.send(two, "--timeout", "6")
    assert (decision, "nobody answered in time" in reason) == ("blocked", True)
    assert await reviewer(project).pending() == []


def test_a_guard_keeps_a_result_from_the_model(project):
    project.rules(guards=[{"guard": "pii", "on": "result", "action": "redact"}])
    project.send(read := shell(project, "cat a"))
    replaced = {"stdout": "to [email]", "isImage": False}
    assert project.end(read, replaced | {"stdout": "to a@example.com"}) == ("replaced", replaced)
    project.rules(guards=[{"guard": "pii", "on": "result"}])
    project.send(read := shell(project, "cat a", "gemini"))
    decision, reason = project.end(read, {"llmContent": "to a@example.com"})
    assert (decision, "a@example.com" in reason) == ("deny", False)


@pytest.mark.parametrize(
    ("policy", "event", "cause"),
    [
        (None, {}, "cannot read"),
        ("rules: [", {}, "not valid YAML"),
        ("rules: [{tools: Bahs, allow: false}]", {}, "did you mean 'Bash'"),
        ("rules: [{kinds: write, allow: false, when: pth == 'a'}]", {}, "did you mean 'path'"),
        ("rules: []", "", "not JSON"),
        ("rules: []", "[]", "not a JSON object"),
        ("rules: []", {"session_id": None}, "no session_id"),
        ("rules: []", {"hook_event_name": "pretooluse"}, "not among the events"),
        ("rules: []", {"tool_input": {"cmd": "ls"}}, "has no command: give one in its argument"),
        ("rules: []", {"tool_input": {"command": 7}}, "of Bash must be text, not a number"),
        ("rules: []", {"tool_name": "Grep", "tool_input": {"path": ["a"]}}, "text, not a list"),
        (
            "rules: []",
            {"tool_name": "read_many_files", "tool_input": {"include": "secrets"}},
            "'include' of read_many_files must be a list, not text",
        ),
        ("rules: []", {"cwd": 7}, "TypeError"),
    ],
)
def test_every_failure_blocks_and_says_why(project, policy, event, cause):
    if policy is not None:
        project.policy.write_text(policy)
    decision, reason = project.send(
        event if isinstance(event, str) else shell(project, "ls") | event
    )
    assert (decision, cause in reason) == ("blocked", True), reason


@pytest.mark.parametrize("module", ["yaml", "agent_adapter.coding_agents._commands"])
def test_a_module_that_fails_to_load_blocks(project, module):
    project.rules()
    (project.home / "sitecustomize.py").write_text(f"import sys; sys.modules[{module!r}] = None")
    project.env |= {"PYTHONPATH": str(project.home), "AA_DEBUG": "1"}
    assert project.send(shell(project, "ls"))[0] == "blocked"


def test_a_store_or_a_log_that_is_broken_or_stuck_blocks(project):
    project.rules()
    assert project.send(shell(project, "ls"), "--state", "own.db") == ("", "")
    with closing(sqlite3.connect(project.folder / "own.db")) as holder:
        holder.execute("begin exclusive")
        stuck = project.send(shell(project, "ls"), "--state", "own.db", "--timeout", "1")
    assert (stuck[0], "not done after 0.75 seconds" in stuck[1]) == ("blocked", True)
    assert project.send(shell(project, "ls"), "--state", "policy.yaml")[0] == "blocked"
    (project.state.parent / "audit/manifest.json").write_text("{}")
    assert "manifest.json" in project.send(shell(project, "ls"))[1]


@pytest.mark.parametrize("words", ["--confirm inbx", "--timeout 0", "--timeout nan", "--stat a.db"])
def test_a_wrong_option_blocks_and_is_named(project, words):
    project.rules()
    decision, reason = project.send("", *words.split())
    assert decision == "blocked" and words.split()[0] in reason.splitlines()[-1]


def test_the_state_may_be_named_in_the_environment(project):
    project.rules()
    project.env["AA_STATE"] = "own.db"
    assert project.send(shell(project, "ls")) == ("", "")
    assert (project.folder / "own.db").exists() and not project.state.exists()


def test_an_event_that_is_about_no_call_passes(project):
    assert project.send({"hook_event_name": "Stop", "session_id": "s"}) == ("", "")
