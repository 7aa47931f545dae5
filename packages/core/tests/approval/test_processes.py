import signal
from collections import Counter

import pytest

import agent_adapter as aa
from agent_adapter.errors import ApprovalAlreadyUsed

WORKER = """
import os, signal, sys
import agent_adapter as aa
from agent_adapter.errors import ApprovalAlreadyUsed

@aa.tool(confirm=True)
def refund(order: str, amount: int = 10) -> None:
    "Refund an order."
    with open("effects", "a") as effects:
        effects.write(order + "\\n")
    if order == "fatal":
        os.kill(os.getpid(), signal.SIGKILL)

executor = aa.Executor(approval=aa.DeferredApproval.sqlite("a.db", timeout=60))
print("ready", flush=True)
for line in sys.stdin:
    try:
        print(executor.resume_sync(line.strip(), True).status, flush=True)
    except ApprovalAlreadyUsed:
        print("refused", flush=True)
"""


@pytest.fixture
def executor(shop, tmp_path):
    return aa.Executor(shop.registry, approval=aa.DeferredApproval.sqlite(tmp_path / "a.db"))


def park(executor, order):
    return executor.run_call_sync(
        aa.ToolCall(name="refund", arguments={"order": order})
    ).approval_id


def test_8_processes_racing_for_100_approvals_run_each_once(executor, python, tmp_path):
    orders = [str(number) for number in range(100)]
    workers = [python(WORKER) for _ in range(8)]
    assert [worker.stdout.readline() for worker in workers] == ["ready\n"] * 8
    for order in orders:
        approval_id = park(executor, order)
        for worker in workers:
            print(approval_id, file=worker.stdin, flush=True)
        answers = Counter(worker.stdout.readline().strip() for worker in workers)
        assert answers == {"ok": 1, "refused": 7}
    assert (tmp_path / "effects").read_text().split() == orders
    assert executor.in_doubt_sync() == []


def test_a_resume_killed_after_its_effect_is_in_doubt(shop, executor, python, tmp_path):
    approval_id, worker = park(executor, "fatal"), python(WORKER)
    worker.communicate(approval_id)
    assert worker.returncode == -signal.SIGKILL

    with pytest.raises(ApprovalAlreadyUsed, match="in doubt") as refused:
        executor.resume_sync(approval_id, True)
    assert refused.value.in_doubt
    assert [record.request.approval_id for record in executor.in_doubt_sync()] == [approval_id]
    assert ((tmp_path / "effects").read_text(), shop.done) == ("fatal\n", [])


def test_processes_can_create_one_file_at_the_same_moment(python):
    source = "import agent_adapter as aa; S = aa.SQLiteApprovalStore; print(); input(); S('a.db')"
    workers = [python(source.replace("print()", "print(flush=True)")) for _ in range(4)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        print(file=worker.stdin, flush=True)
    assert [worker.wait() for worker in workers] == [0] * 4


def test_an_executor_in_use_keeps_working_on_both_sides_of_a_fork(python):
    process = python("""
        import os, warnings
        import agent_adapter as aa
        warnings.simplefilter("ignore")

        @aa.tool(confirm=True)
        def refund(ctx: aa.ToolContext) -> str:
            "Refund."
            return ctx.run_id

        executor = aa.Executor(approval=aa.DeferredApproval.sqlite("a.db"))

        def once():
            parked = executor.run_call_sync(aa.ToolCall(name="refund"), timeout=30)
            os.write(1, (executor.resume_sync(parked.approval_id, True).value + "\\n").encode())

        once()
        child = os.fork()
        once()
        if child:
            os.waitpid(child, 0)
            print(len(executor.in_doubt_sync()))
    """)
    *run_ids, in_doubt = process.communicate()[0].split()
    assert (len(set(run_ids)), in_doubt) == (3, "0")
