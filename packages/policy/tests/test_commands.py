import json
import sys
from pathlib import Path

import pytest

import agent_adapter as aa
from agent_adapter.cli import load_reference, main
from agent_adapter.policy import load_policy
from agent_adapter.runs import record

TOOLS = """
import agent_adapter as aa
registry = aa.Registry()
facts = {"is_vip": lambda customer: customer == "ada"}

@registry.tool(effects="write")
def refund(customer: str, amount: int, api_key: str = "") -> str:
    "Refund."
    return "paid"
"""
POLICY = """
rules:
  - name: daily
    tools: refund
    when: sum(c.amount for c in calls('refund', per='user', within='24h')) + amount > 100
    allow: false
  - name: strangers
    tools: refund
    confirm: not is_vip(customer)
  - name: trainees
    groups: trainees
    allow: false
    mode: shadow
"""
CASES = """
facts: {is_vip: {ada: true, "007": false}}
cases:
  - name: over the cap
    earlier: [{tool: refund, arguments: {customer: ada, amount: 60}, ago: 2h}]
    call: {tool: refund, arguments: {customer: ada, amount: 50}}
    expect: deny
    rule: daily
  - name: a stranger
    call: {tool: refund, arguments: {customer: 007, amount: 50}}
    expect: confirm
"""
HOST = ("--tools", "till.py:registry", "--facts", "till.py:facts")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    for name, text in {"till.py": TOOLS, "policy.yaml": POLICY, "cases.yaml": CASES}.items():
        Path(name).write_text(text)

    def run(command, *arguments, expect=0):
        with pytest.raises(SystemExit) as ended:
            main(["policy", command, "policy.yaml", *arguments])
        said = "".join(capsys.readouterr())
        assert ended.value.code == expect, said
        return said

    yield run
    sys.modules.pop("till", None)


def edit(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))


@pytest.mark.parametrize("host", [(), HOST])
def test_cases_pass_and_the_rules_that_none_reaches_are_listed(run, host):
    assert run("test", "cases.yaml", *host) == "no case reaches trainees\n2 passed, 0 failed\n"
    report = json.loads(run("test", "cases.yaml", *host, "--every-rule", "--json", expect=1))
    assert (report["ok"], report["unreached"]) == (False, ["trainees"])


def test_a_failed_case_shows_what_each_rule_saw(run):
    edit("cases.yaml", "ago: 2h", "ago: 2d")
    said = run("test", "cases.yaml", expect=1)
    assert "FAILED over the cap: expected deny by daily, got allow" in said
    assert "daily does not hold" in said and "amount = 50" in said and "1 passed, 1 failed" in said


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("expect: deny", "expect: denied", "line 7"),
        ("rule: daily", "rule: dayly", "did you mean 'daily'"),
        ("ago: 2h", "agoo: 2h", "did you mean 'ago'"),
        ("ago: 2h", "ago: 2", "a duration"),
        ("amount: 50", "amont: 50", "amount"),
        ("call: {tool: refund", "call: {tool: refnud", "'refund'"),
    ],
)
def test_a_mistake_in_the_cases_is_no_pass_and_no_failure(run, old, new, says):
    edit("cases.yaml", old, new)
    assert says in run("test", "cases.yaml", *HOST, expect=2)


def test_check_takes_the_hosts_facts(run):
    assert "no function or fact 'is_vip'" in run("check", expect=1)
    assert run("check", *HOST) == run("check", "--given", "is_vip")


def host(policy, **options):
    facts = load_reference("till.py:facts")
    policy = load_policy(policy, facts=facts)
    return aa.Executor(load_reference("till.py:registry"), policy=policy, **options)


def refund(executor, amount, user="sue", **more):
    call = aa.ToolCall(name="refund", arguments={"customer": "ada", "amount": amount, **more})
    return executor.run_call_sync(call, aa.ToolContext(user_id=user))


def test_explain_shows_each_rule_with_the_live_past_and_no_secret(run):
    edit("policy.yaml", "not is_vip(customer)", "api_key != 'x' and not is_vip(customer)")
    assert refund(host("policy.yaml", state="state.db"), 70).ok
    call = ("refund", '{"customer": "bob", "amount": 40, "api_key": "hunter2"}', *HOST)
    said = run("explain", *call, "--user", "sue", "--state", "state.db")
    assert said.startswith("deny by daily") and "+ amount = 110" in said
    assert "is_vip(customer) = false" in said and "trainees is not for this caller" in said
    assert "hunter2" not in said
    report = json.loads(run("explain", *call, "--group", "trainees", "--json"))
    assert (report["decision"], report["shadow"]) == ("confirm", "deny")


def recorded(**options):
    old = {"rules": [{"tools": "refund", "allow": False, "when": "amount == 7"}]}
    with record(executor := host(old), **options):
        for amount, user in [(60, "sue"), (60, "sue"), (30, "sue"), (7, "tom"), ("x", "tom")]:
            refund(executor, amount, user)


def test_replay_lists_what_a_new_file_decides_differently(run):
    recorded(capture_content=True, capture_confirm_content=True)
    Path("callers.yaml").write_text("'*': {groups: staff}")
    report = json.loads(run("replay", *HOST, "--callers", "callers.yaml", "--json"))
    changed = [(call["was"], call["now"], call["rule"]) for call in report["changed"]]
    assert changed == [("allow", "deny", "daily"), ("deny", "allow", "default")]
    assert (report["same"], report["unknown"]) == (2, [])
    assert "give them in --callers" in run("replay", *HOST, "--check", expect=1)


def test_replay_does_not_guess_at_arguments_that_were_not_kept(run):
    recorded()
    edit("policy.yaml", "groups: trainees", "users: nobody")
    said = run("replay", *HOST)
    assert "the call has no amount" in said and "0 the same, 0 changed, 4 unknown" in said


def test_the_cases_in_the_docs_pass(run):
    examples = Path(__file__).parents[3] / "docs/examples"
    Path("policy.yaml").write_text((examples / "policy_conditions.yaml").read_text())
    assert "2 passed" in run("test", str(examples / "policy_cases.yaml"))
