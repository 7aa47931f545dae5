"""One set of flows for every engine. As a script, it is a worker of one of them."""

import asyncio
import os
import signal
import sys
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.errors import FlowError
from agent_adapter.exec.checkpoints import SQLiteCheckpointStore
from agent_adapter.flow import Call, DurableFlows, Join, Map, Merge, Route, SubFlow

KEY = b"0123456789abcdef"


class State(BaseModel):
    names: list[str] = ["a", "b"]
    count: Annotated[int, Merge.sum] = 0
    done: Annotated[list[str], Merge.append] = []


def act(name, tool="act"):
    return Call(tool, {"name": name, "account": "acct-secret"}, into="done")


def mortal(state):
    """Kills the worker, once, if the test has asked for that."""
    if (wish := Path(os.environ.get("KILL_FILE", "/nonexistent"))).exists():
        wish.unlink()
        os.kill(os.getpid(), signal.SIGKILL)


inner = aa.Flow("inner", state=State).node("first", act("first")).node("pay", act("pay", "gated"))
inner.node("mortal", mortal).edge("first", "pay").edge("pay", "mortal").end("mortal")
each = Map("names", tool="act", args_fn=lambda name: {"name": name, "account": ""}, into="done")
order = aa.Flow("order", state=State).node("open", act("open"), pause=True).node("each", each)
order.node("sub", SubFlow(inner)).node("join", Join(["each", "sub"])).node("close", act("close"))
order.edge("open", "each").edge("open", "sub").edge("join", "close").end("close")

retry = aa.Flow("retry", state=State).node("try", lambda state: {"count": 1})
retry.node("give_up", act("gave-up")).end("give_up")
retry.route("try", Route(lambda state: "try", ["try"]), max_loops=2, on_exhausted="give_up")

refused = aa.Flow("refused", state=State).node("note", act("noted")).node("no", act("no", "gated"))
refused.edge("note", "no").end("no")
broken = aa.Flow("broken", state=State).node("n", lambda state: {}["acct-secret"]).end("n")

FLOWS = {flow.name: flow for flow in (order, retry, refused, broken)}
EXPECTED = {
    "order": ("done", State(done=["open", "a", "b", "first", "pay", "close"])),
    "retry": ("done", State(count=3, done=["gave-up"])),
    "refused": ("denied", State(done=["noted"])),
}


class Site:
    def __init__(self, folder):
        self.file, self.database = Path(folder, "effects"), Path(folder, "runs.db")
        self.file.touch()
        registry = aa.Registry()
        registry.wrap(self.act, effects="write")
        registry.wrap(self.act, name="gated", confirm=True)
        self.executor = aa.Executor(registry, approval=aa.DeferredApproval.sqlite(self.database))

    def act(self, name: str, account: str) -> str:
        """Have an effect."""
        with self.file.open("a") as file:
            file.write(name + "\n")
        return name

    def effects(self):
        return sorted(self.file.read_text().split())

    def kept(self):
        return {"checkpoints": SQLiteCheckpointStore(self.database), "checkpoint_key": KEY}

    def durable(self):
        return DurableFlows(
            aa.FlowRunner(self.executor, lease_s=2, **self.kept()), list(FLOWS.values())
        )

    async def review(self):
        """Decide the requests that have arrived, and give their ids."""
        records = await self.executor.pending()
        for record in records:
            await self.executor.decide(
                record.approval_id, record.request.arguments.get("name") != "no"
            )
        return [record.approval_id for record in records]

    async def review_until(self, ending, notify):
        ending = asyncio.ensure_future(ending)
        while not (await asyncio.wait([ending], timeout=0.02))[0]:
            for approval_id in await self.review():
                await notify(approval_id)
        return ending.result()


async def temporal_worker(site, address):
    from temporalio.client import Client

    from agent_adapter.integrations.temporal import flow_worker

    # No sticky queue, on which the workflow's next task would wait for the dead worker.
    options = {"task_queue": "kill", "max_cached_workflows": 0}
    await flow_worker(await Client.connect(address), site.durable(), **options).run()


async def dbos_worker(site, *names):
    from dbos import DBOS

    from agent_adapter.integrations.dbos import DbosFlows

    url = f"sqlite:///{site.file.parent}/dbos.db"
    version = os.environ.get("VERSION", "1")
    DBOS(config={"name": "test", "system_database_url": url, "application_version": version})
    flows = DbosFlows(site.durable(), interval_s=0.2)
    DBOS.launch()
    try:
        for name in names:
            await flows.start(name, {}, run_id=name)
            try:
                report = await site.review_until(
                    flows.result(name), lambda id, name=name: flows.notify(name, id)
                )
            except FlowError as error:
                print(error)
            else:
                assert await flows.pending(name) is None
                print(report.model_dump_json())
    finally:
        await asyncio.to_thread(DBOS.destroy)


async def langgraph_worker(site, is_new=""):
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    from agent_adapter.integrations.langgraph import compile_flow, run_compiled

    graph = compile_flow(order, executor=site.executor, lease_s=1, **site.kept())
    async with AsyncSqliteSaver.from_conn_string(f"{site.file.parent}/langgraph.db") as saver:
        app, config = graph.compile(saver), {"configurable": {"thread_id": "t"}}
        result = await run_compiled(app, {} if is_new else None, config)
        while result.status == "paused":
            await site.review()
            result = await run_compiled(app, None, config)
    print(result.state.model_dump_json())


async def adk_worker(site):
    from agent_adapter.integrations.adk import compile_flow, resume_message, run_workflow

    workflow = compile_flow(order, executor=site.executor, **site.kept())
    result = await run_workflow(workflow, {})
    while result.status == "paused":
        await site.review()
        result = await run_workflow(workflow, resume_message(result.pending.approval_id, None))


if __name__ == "__main__":
    engine, folder, *arguments = sys.argv[1:]
    asyncio.run(globals()[f"{engine}_worker"](Site(folder), *arguments))
