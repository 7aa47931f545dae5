"""Flows, in one process and beyond its end."""

import asyncio
import signal
import sys
from pathlib import Path

from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.exec.checkpoints import SQLiteCheckpointStore
from agent_adapter.flow import Call, Join, Map, NodeCache, Route, SubFlow

KEY = b"a key that only these tests have"
WORKER = '''
import os, signal, sys
from pydantic import BaseModel
import agent_adapter as aa
from agent_adapter.exec.checkpoints import SQLiteCheckpointStore
from agent_adapter.flow import Call

class Ride(BaseModel):
    receipt: str = ""

@aa.tool
def charge() -> str:
    """Charge for the ride."""
    with open("charges", "a") as charges:
        charges.write("x")
    return "paid"

def close(ride):
    if sys.argv[1] == "crash":
        os.kill(os.getpid(), signal.SIGKILL)

flow = aa.Flow("ride", state=Ride).node("pay", Call("charge", into="receipt"))
flow.node("close", close).edge("pay", "close").end("close")
executor, store = aa.Executor(), SQLiteCheckpointStore("runs.db")
runner = aa.FlowRunner(executor, checkpoints=store, checkpoint_key=b"k" * 16, lease_s=1)
if sys.argv[1] == "crash":
    aa.run_sync(runner.run(flow, {}, executor.context(run_id="ride-1")))
for result in aa.run_sync(runner.recover_all(flow)):
    print(result.status, result.state.receipt)
'''


class Hire(BaseModel):
    dock: str = ""
    others: list[str] = []
    counts: list[str] = []
    answer: str = ""


async def test_a_flow_calls_branches_fans_out_and_joins(executor):
    flow = aa.Flow("hire", state=Hire)
    flow.node("near", Call("free_bikes", args=lambda hire: {"dock": hire.dock}, into="answer"))
    flow.route("near", Route(lambda hire: "far" if hire.others else "done", ["far", "done"]))
    flow.node("far", Map("others", "free_bikes", args_fn=lambda d: {"dock": d}, into="counts"))
    flow.node("sum", Join(["far"], lambda hire: {"answer": ", ".join(hire.counts)}))
    flow.edge("sum", "done")
    flow.node("done", lambda hire: None).end("done")

    runner = aa.FlowRunner(executor)
    assert (await runner.run(flow, {"dock": "pier"})).state.answer == "4 at pier"
    wider = await runner.run(flow, {"dock": "pier", "others": ["zoo", "park"]})
    assert wider.state.answer == "3 at zoo, 4 at park"


async def test_a_flow_is_a_cached_node_of_another(registry, ran):
    count = Call("free_bikes", args=lambda hire: {"dock": hire.dock}, into="answer")
    inner = aa.Flow("count", state=Hire).node("count", count).end("count")
    by_dock = NodeCache(ttl=60, reads=["dock"], scope="global")
    flow = aa.Flow("hire", state=Hire).node("ask", SubFlow(inner), cache=by_dock).end("ask")
    runner = aa.FlowRunner(aa.Executor(registry, cache=aa.MemoryCache()))
    answers = [(await runner.run(flow, {"dock": d})).state.answer for d in ("zoo", "pier", "zoo")]
    assert (answers, len(ran)) == (["3 at zoo", "4 at pier", "3 at zoo"], 2)


async def test_a_new_worker_finishes_a_killed_flow_without_repeating_its_calls(run, eventually):
    Path("worker.py").write_text(WORKER)
    run(sys.executable, "worker.py", "crash", expect=-signal.SIGKILL)
    assert await eventually(lambda: run(sys.executable, "worker.py", "recover")) == "done paid\n"
    assert Path("charges").read_text() == "x"


async def test_a_flow_on_temporal_waits_for_a_reviewer(registry, ran, temporal, eventually):
    from agent_adapter.integrations.temporal import DurableFlows, flow_worker, notify, start_flow

    waive = Call("waive_fee", args=lambda hire: {"ride": "r1"}, into="answer")
    flow = aa.Flow("waiver", state=Hire).node("waive", waive).end("waive")
    approvals, store = aa.MemoryApprovalStore(), SQLiteCheckpointStore("runs.db")
    executor = aa.Executor(registry, approval=aa.DeferredApproval(approvals))
    flows = DurableFlows(aa.FlowRunner(executor, checkpoints=store, checkpoint_key=KEY), [flow])
    async with flow_worker(temporal, flows, task_queue="hire"):
        handle = await start_flow(temporal, "waiver", Hire(), run_id="w1", task_queue="hire")
        (waiting,) = await eventually(executor.pending)
        assert ran == []
        await approvals.decide(waiting.request.approval_id, aa.ApprovalDecision(approved=True))
        await notify(handle, waiting.request.approval_id)
        await asyncio.wait_for(handle.result(), 60)
    assert ran == [("waive_fee", "r1")]
