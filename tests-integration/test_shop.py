"""The example shop, whose rules are all in its policy file."""

import json
import sys
from pathlib import Path
from subprocess import run

SHOP = Path(__file__).parents[1] / "examples/shop"


def printed(*arguments):
    done = run([sys.executable, *arguments], cwd=SHOP, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_each_rule_decides_a_case_and_lets_another_through():
    command = "-m agent_adapter policy test policy.yaml cases.yaml --tools shop:registry --json"
    report = json.loads(printed(*command.split(), "--every-rule"))
    findings = [(case, rule) for case in report["cases"] for rule in case["rules"]]
    rules = {rule["rule"] for _, rule in findings}
    assert len(rules) == 24
    assert rules <= {case["rule"] for case in report["cases"]}
    passed = {r["rule"] for case, r in findings if case["decision"] != "deny" and not r["holds"]}
    assert rules - passed == {"customer-confirms"}  # it has no condition


def test_the_executor_enforces_them():
    *calls, approved = printed("shop.py").splitlines()
    statuses = [line.split(": ")[1] for line in calls]
    assert statuses == ["denied", "ok", "denied", "ok", "ok", "pending"]
    assert approved == "refunded 100"
