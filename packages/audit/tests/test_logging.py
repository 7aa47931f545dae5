import subprocess
import sys
import threading

import pytest

import agent_adapter as aa
from agent_adapter.audit import (
    AuditEntry,
    AuditSink,
    AuditUnavailable,
    CallableAuditStore,
    audit,
    export,
    read_entries,
    verify,
    verify_records,
)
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


async def test_otherwise_calls_go_on_and_losses_are_counted_in_the_log(registry):
    shipped, gate = [], threading.Event()
    store = CallableAuditStore(lambda record: gate.wait() and shipped.append(record), key=KEY)
    with AuditSink(store, max_queue=2, all_calls=True) as log:
        for _ in range(5):
            await aa.Executor(registry, sink=log).run("look", {"order_id": "A"})
        gate.set()
        assert log.flush()
        log.record(AuditEntry("mine", 1.0, data={"big": ["x" * 200] * 1000}))
    actions = [(record["action"], record["data"].get("count")) for record in shipped[1:-1]]
    assert actions == [*[("tool.finish", None)] * 2, ("audit.lost", 3), ("mine", None)]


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
