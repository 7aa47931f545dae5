import os
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.testing import Call, Replay, ReplayMiss, ScriptedModel

KEY = "sk-" + "a1" * 12


class Receipt(BaseModel):
    number: int
    api_key: str


def converse(replay, effects, question=f"Refund me; my key is {KEY}", port=None):
    def refund(amount: int, password: str, ctx: aa.ToolContext) -> Receipt:
        """Refund."""
        effects.append(amount)
        if amount > 9:
            raise aa.ToolError("too much") if amount < 99 else OSError("hunter2")
        return Receipt(number=1, api_key="hunter2")

    def real_model():
        effects.append("model")
        return ScriptedModel(
            [*(Call("refund", {"amount": n, "password": "hunter2"}) for n in (99, 50, 5)), "Done."]
        )

    tools = replay.tools(aa.Registry([aa.build_spec(refund, confirm=True)]))
    options = {"executor": aa.Executor(approval=port or aa.AutoApprove()), "on_text": len}
    asked = [aa.Message(role="user", content=question)]
    with replay:
        return aa.run_sync(aa.run_tool_loop(replay.model(real_model), tools, asked, **options))


def test_a_replay_has_the_same_outcomes_no_effect_and_no_secret(tmp_path):
    path, effects = tmp_path / "calls.json", []
    live = converse(Replay(path, record=True), effects)
    assert effects == ["model", 99, 50, 5] and not any(
        s in path.read_text() for s in (KEY, "hunter2")
    )
    for recording in (path, Path(__file__).with_name("recording_v1.json")):
        again = converse(Replay(recording), effects := [])
        assert [r.error for r in again.tool_results] == [r.error for r in live.tool_results]
        assert again.tool_results[-1].value == Receipt(number=1, api_key="***")
        assert (again.final.text, again.usage, effects) == ("Done.", live.usage, [])


def test_a_miss_fails_with_a_diff_and_approvals_still_run():
    path = Path(__file__).with_name("recording_v1.json")
    with pytest.raises(ReplayMiss, match=r'\n-.*Refund me.*\n\+ +"content": "Hello"'):
        converse(Replay(path), [], "Hello")
    with pytest.raises(ReplayMiss, match=r"\+.*approval-denied"):
        converse(Replay(path), [], port=aa.AutoDeny())


def test_the_fixture_records_on_request_and_a_swallowed_miss_still_fails(tmp_path):
    (tmp_path / "test_app.py").write_text('''
import contextlib, os, agent_adapter as aa

def test_it(replay):
    def send(to: str):
        """Send."""
        open("sent", "a").write(to)
    with contextlib.suppress(Exception):
        tools = replay.tools(aa.Registry([aa.build_spec(send)]))
        aa.Executor(tools).run_sync("send", {"to": os.environ["TO"]})
''')
    codes = []
    for to, *flags in (["a", "--aa-record"], ["a"], ["b"]):
        command = [sys.executable, "-m", "pytest", "-p", "agent_adapter", *flags]
        env = os.environ | {"TO": to, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        codes.append(subprocess.run(command, cwd=tmp_path, env=env, capture_output=True).returncode)
    assert codes == [0, 0, 1] and (tmp_path / "sent").read_text() == "a"
