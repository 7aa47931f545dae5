import asyncio
import subprocess
import sys
import threading
import time

import pytest

import agent_adapter as aa
from agent_adapter.audit import (
    AuditEntry,
    AuditSink,
    AuditUnavailable,
    CallableAuditStore,
    FileAuditStore,
    audit,
    export,
    read_entries,
    verify,
    verify_records,
)
from agent_adapter.errors import Unavailable
from agent_adapter.hooks import PIIGuard

KEY, MAIL = "a key of sixteen bytes", "ada@example.com"


@pytest.fixture
def registry():
    registry = aa.Registry()
    registry.done = []

    def cancel_order(order_id: str) -> str:
        """Cancel."""
        registry.done.append(order_id)
        return "private result"

    registry.wrap(cancel_order, confirm=True)
    registry.wrap(cancel_order, name="look")
    return registry


def test_a_denial_is_logged_sealed_and_exported(registry, tmp_path):
    executor = aa.Executor(registry)
    log = audit(executor, folder=tmp_path, key=KEY)
    with pytest.raises(aa.ApprovalDenied):
        executor.run_sync("cancel_order", {"order_id": "o-1"})
    log.stop()
    log.stop()
    assert verify(tmp_path, KEY).sealed
    assert "tool.denied" in export(tmp_path, format="csv", key=KEY).splitlines()[1]


async def test_the_log_tells_an_approvals_story_and_holds_no_content(registry, tmp_path):
    port = aa.DeferredApproval(aa.MemoryApprovalStore())
    executor = aa.Executor(registry, approval=port, hooks=[PIIGuard()])
    ctx = executor.context(user_id=MAIL)
    with audit(executor, folder=tmp_path, key=KEY):
        calls = [("look", "private order"), ("look", MAIL), ("cancel_order", "private order")]
        for name, order in calls:
            last = await executor.run_call(
                aa.ToolCall(name=name, arguments={"order_id": order}), ctx
            )
        await executor.decide(last.approval_id, True, decided_by="ann\n\x1b")
        await executor.resume(last.approval_id)
    records = list(read_entries(tmp_path, KEY))
    assert [record["action"] for record in records] == [
        *("guardrail.blocked", "approval.requested", "approval.stored"),
        *("approval.decided", "tool.finish"),
    ]
    assert {record["data"]["approval_id"] for record in records[1:]} == {last.approval_id}
    assert len({record["data"]["caller"] for record in records}) == 1
    stored = next(tmp_path.glob("*.jsonl")).read_text()
    assert not any(text in stored for text in ("private", MAIL, "\x1b"))


class Receiver(list):
    error = None

    def __call__(self, record):
        if self.error:
            raise self.error
        self.append(record)


async def test_failing_closed_stops_calls_until_the_store_is_back(registry):
    shipped, executor = Receiver(), aa.Executor(registry, approval=aa.AutoApprove())
    log = audit(executor, store=CallableAuditStore(shipped, key=KEY), fail_closed=True)
    shipped.error = OSError("hunter2")
    for tool in ("cancel_order", "look"):
        with pytest.raises(AuditUnavailable, match=r"fails with OSError$"):
            await executor.derive().run(tool, {"order_id": "A"})
    assert registry.done == []
    shipped.error = None
    while not log.flush():
        pass
    registry.wrap(lambda: shipped[-1]["action"], name="peek", description="Peek.", confirm=True)
    assert await executor.run("peek") == "approval.decided"
    log.stop()
    assert verify_records(shipped, KEY).sealed and shipped[1]["action"] == "approval.requested"
    with pytest.raises(AuditUnavailable, match="stopped"):
        await executor.run("look", {"order_id": "A"})


async def test_calls_stop_while_the_log_is_behind_and_none_that_ran_is_lost(registry):
    shipped, gate = [], threading.Event()
    store = CallableAuditStore(lambda record: gate.wait() and shipped.append(record), key=KEY)
    with AuditSink(store, max_queue=2, all_calls=True, timeout_s=0.01) as log:
        executor = aa.Executor(registry, sink=log)
        call = aa.ToolCall(name="look", arguments={"order_id": "A"})
        results = [await executor.run_call(call) for _ in range(5)]
        gate.set()
        assert log.flush()
        log.record(AuditEntry("mine", 1.0, data={"big": ["x" * 200] * 1000}))
    assert [result.ok for result in results] == [True, True, False, False, False]
    assert isinstance(results[-1].exception, Unavailable) and results[-1].error.retryable
    actions = [record["action"] for record in shipped[1:-1]]
    assert actions == [*["tool.finish"] * 2, *["tool.error"] * 3, "mine"]


async def test_by_default_an_approval_is_stored_first_and_a_stopped_log_stops_nothing(registry):
    shipped, executor = Receiver(), aa.Executor(registry, approval=aa.AutoApprove())
    registry.wrap(lambda: shipped[-1]["action"], name="peek", description="Peek.", confirm=True)
    with audit(executor, store=CallableAuditStore(shipped, key=KEY)):
        assert await executor.run("peek") == "approval.decided"
    await executor.run("cancel_order", {"order_id": "A"})
    assert len(registry.done) == 1


async def test_calls_stop_when_the_folder_is_gone_and_go_on_when_it_can_be_made(registry, tmp_path):
    folder, executor = tmp_path / "log", aa.Executor(registry, approval=aa.AutoApprove())
    with audit(executor, folder=folder, key=KEY) as log:
        await executor.run("cancel_order", {"order_id": "A"})
        assert log.flush()
        folder.rename(tmp_path / "moved")
        folder.touch()
        with pytest.raises(AuditUnavailable):
            await executor.run("cancel_order", {"order_id": "B"})
        assert len(registry.done) == 1
        folder.unlink()
        while not log.flush():
            await asyncio.sleep(0.01)
        await executor.run("cancel_order", {"order_id": "C"})
    assert verify(folder, KEY).sealed and verify(tmp_path / "moved", KEY).ok


CHILDREN = """
import multiprocessing, os, sys
import agent_adapter as aa
from agent_adapter.audit import audit

aa.wrap(lambda: 1, name="refund", description="Refund.", confirm=True)
executor, fork = aa.Executor(approval=aa.AutoApprove()), multiprocessing.get_context("fork")

def work():
    executor.run_sync("refund")

with audit(executor, folder="log", key=sys.argv[2]):
    for _ in range(3):
        if sys.argv[1] == "process":
            child = fork.Process(target=work)
            child.start()
            child.join()
        elif sys.argv[1] == "pool":
            with fork.Pool(1) as pool:
                pool.apply(work)
        elif pid := os.fork():
            os.waitpid(pid, 0)
        else:
            work()
            os._exit(0)
"""


@pytest.mark.parametrize("how", ["process", "pool", "fork"])
def test_a_child_process_loses_no_entry(how, tmp_path):
    subprocess.run([sys.executable, "-c", CHILDREN, how, KEY], cwd=tmp_path, check=True)
    actions = [entry.get("action") for entry in read_entries(tmp_path / "log", KEY)]
    assert (actions.count("approval.decided"), actions.count("tool.finish")) == (3, 3)


SPAWNED = """
import multiprocessing, sys, time
import agent_adapter as aa
from agent_adapter.audit import AuditEntry, FileAuditStore, audit

class SlowDisk(FileAuditStore):
    def write(self, entry):
        time.sleep(0.05)
        super().write(entry)

aa.wrap(lambda: 1, name="look", description="Look.")
executor = aa.Executor()
log = audit(executor, store=SlowDisk("log", key=sys.argv[1]), all_calls=True)
log.record(AuditEntry("app.started", 1.0))

def work():
    executor.run_sync("look")

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(work)
"""


def test_a_spawned_worker_loses_no_entry_if_it_logged_one_while_it_was_imported(tmp_path):
    (tmp_path / "app.py").write_text(SPAWNED)
    subprocess.run([sys.executable, "app.py", KEY], cwd=tmp_path, check=True)
    actions = [entry.get("action") for entry in read_entries(tmp_path / "log", KEY)]
    assert actions.count("tool.finish") == 1


async def test_a_slow_store_stops_a_call_in_time(registry):
    gate = threading.Event()
    store = CallableAuditStore(lambda record: gate.wait(), key=KEY)
    with AuditSink(store, fail_closed=True, timeout_s=0.01) as log:
        executor = aa.Executor(registry, sink=log, approval=aa.AutoApprove())
        with pytest.raises(AuditUnavailable, match="too slow"):
            await executor.run("cancel_order", {"order_id": "A"})
        gate.set()


def test_the_log_is_sealed_at_exit(tmp_path):
    source = f"""
from agent_adapter.audit import AuditEntry, audit
audit(key={KEY!r}).record(AuditEntry("note", 1.0))
"""
    subprocess.run([sys.executable, "-c", source], cwd=tmp_path, check=True)
    checked = verify(tmp_path / ".agent_adapter/audit", KEY)
    assert checked.sealed and checked.events == 1


def test_short_processes_that_keep_the_log_open_share_a_segment_until_it_is_full(tmp_path):
    for count in range(1, 13):
        store = FileAuditStore(tmp_path, key="k" * 16, keep_open=True, max_bytes=3000)
        store.write(AuditEntry("seen", time.time()))
        store.close()
        assert len(list(tmp_path.glob("*.jsonl"))) <= 1 + count // 6
    checked = verify(tmp_path, key="k" * 16)
    assert len(list(tmp_path.glob("*.jsonl"))) == 2
    assert (checked.ok, checked.sealed, checked.recovered) == (True, False, 0)
