import shutil
import threading
from pathlib import Path

import pytest

import agent_adapter as aa
from agent_adapter.runs import Recorder, RunFolder, record
from agent_adapter.testing import Call, ScriptedModel

ASK = [aa.Message(role="user", content="private question")]


def statuses(folder):
    return {run.run_id: run.status for run in RunFolder(folder).refresh()}


async def test_each_run_has_its_outcome_and_callers_stay_apart(shop, tmp_path):
    executor = aa.Executor(shop.registry, approval=aa.DeferredApproval(aa.MemoryApprovalStore()))
    with record(executor, folder=tmp_path) as recorder:
        for run_id, name in [("../ok", "status"), ("failed", "nope"), ("asks", "refund")]:
            call = aa.ToolCall(name=name, arguments={"order": "A"})
            last = await executor.run_call(call, executor.context(run_id))
        model = ScriptedModel([Call("nope"), "Sorry."])
        await aa.run_tool_loop(model, shop.registry, ASK, executor=executor, run_id="loop")
        recorder.flush()
    assert statuses(tmp_path) == {
        "../ok": "ok",
        "failed": "failed",
        "asks": "pending",
        "loop": "ok",
    }
    with record(executor, folder=tmp_path):  # as another process would
        await executor.resume(last.approval_id, False)
        await executor.run("status", {"order": "A"}, executor.context("loop", user_id="bo"))
    assert statuses(tmp_path)["asks"] == "denied" and len(RunFolder(tmp_path).refresh()) == 5
    assert {path.stat().st_mode & 0o077 for path in tmp_path.iterdir()} == {0}


class AskAboutMail(aa.Hook):
    async def before_tool(self, inv):
        if inv.spec.name == "mail":
            inv.require_approval("private hint")


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, []),
        ({"capture_content": True}, ["question", "status", "reply"]),
        (
            {"capture_content": True, "capture_confirm_content": True},
            ["question", "status", "reply", "refund", "mail", "hint"],
        ),
    ],
)
async def test_content_is_recorded_only_on_request(shop, tmp_path, options, kept):
    executor = aa.Executor(shop.registry, approval=aa.AutoApprove(), hooks=[AskAboutMail()])
    calls = [Call(name, {"order": f"private {name}"}) for name in ("status", "refund")]
    model = ScriptedModel([[*calls, Call("mail", {"to": "private mail"})], "private reply"])
    with record(executor, folder=tmp_path, **options):
        await aa.run_tool_loop(model, shop.registry, ASK, executor=executor)
    text = next(tmp_path.iterdir()).read_text()
    everything = ["question", "status", "reply", "refund", "mail", "hint"]
    assert [word for word in everything if f"private {word}" in text] == kept


def test_format_1_is_read_past_torn_and_foreign_lines_and_on_as_it_grows(tmp_path):
    file = Path(shutil.copy(Path(__file__).with_name("run_v1.jsonl"), tmp_path))
    (tmp_path / "newer.jsonl").write_text('{"format": "aa-run", "v": 2}\n')
    folder, line = RunFolder(tmp_path), b'{"type": "custom.x", "ts": 5}\n'
    (run,) = folder.refresh()
    assert (run.name, run.events, run.status) == ("status", 2, "ok")
    with file.open("ab", buffering=0) as out:
        out.write(b'\xff\n[1]\n{"type": "tool.start", "ts": NaN}\n\n' + line[:9])
        assert (folder.refresh()[0].events, run.skipped) == (2, 4)
        out.write(line[9:])
        assert (folder.refresh()[0].events, run.skipped) == (3, 3)
    assert len(folder.events(run.key)) == 3 and "upgrade" in folder.problems["newer.jsonl"]
    assert RunFolder(file).find(run.run_id).key == run.key
    file.unlink()
    assert folder.refresh() == []


async def test_old_runs_go_unless_tagged_and_long_ones_are_cut(shop, tmp_path):
    with Recorder(tmp_path, keep_runs=2, max_events_per_run=4) as recorder:
        executor = aa.Executor(shop.registry, sink=recorder)
        for run_id in "abcdddd":
            await executor.run("status", {"order": "A"}, executor.context(run_id))
            recorder.flush()
            RunFolder(tmp_path).tag("a", ["vip"])
    runs = {run.run_id: (run.tags, run.events) for run in RunFolder(tmp_path).refresh()}
    assert len(runs) == 3 and (runs["a"], runs["d"]) == ((("vip",), 2), ((), 5))


async def test_a_stuck_recorder_never_holds_a_call_up(shop, tmp_path):
    gate = threading.Event()
    stuck = {"capture_content": True, "registry": lambda: gate.wait() and shop.registry}
    with Recorder(tmp_path, max_queue=4, **stuck) as recorder:
        for _ in range(6000):
            await aa.Executor(shop.registry, sink=recorder).run("status", {"order": "A"})
            if recorder.dropped:
                break
        gate.set()
    assert recorder.dropped
