"""One process of a restart test: `worker.py FOLDER SHAPE start|resume|recover [crash]`."""

import asyncio
import os
import sys
from pathlib import Path

import agent_adapter as aa
from agent_adapter.agents import Agent, Loop, Parallel, Sequential, SQLiteThreadStore, _journal
from agent_adapter.exec.checkpoints import SQLiteCheckpointStore
from agent_adapter.testing import Call, ScriptedModel

folder, shape, action, *crash = sys.argv[1:]
_journal.LEASE_S = 2.0
DB = Path(folder, "agents.db")


def log(line):
    with Path(folder, "log").open("a") as file:
        print(line, file=file)


def refund(amount: int) -> str:
    """Refund an amount."""
    log("refund")
    if crash == ["in-refund"]:
        os._exit(9)
    return f"refunded {amount}"


def note(who: str) -> str:
    """Write a note."""
    log(f"note {who}")
    return "noted"


def agent(name, call, **options):
    """It writes a note, makes `call`, and answers with that call's result."""

    def step(request):
        done = [m.content for m in request.messages if m.role == "tool"]
        if crash == ["in-model"] and len(done) == 2:
            os._exit(9)
        log(f"{name} step {len(done)}")
        return [Call("note", {"who": name}), call, f"{name}({''.join(done[1:])})"][len(done)]

    return Agent(
        name, model=ScriptedModel(step), tools=[note, *options.pop("tools", ())], **options
    )


def team():
    task, threads = {"task": "refund"}, SQLiteThreadStore(DB)
    clerk = agent("clerk", Call("refund", {"amount": 5}), tools=[refund], confirm=["refund"])
    if shape == "transfers":
        desk = agent("desk", Call("transfer_to_clerk", task), sub_agents=[clerk])
        return agent("top", Call("transfer_to_desk", task), sub_agents=[desk], threads=threads)
    if shape == "flows":
        inner = Parallel("both", [Loop("once", [clerk], max_iterations=1)])
        return Sequential("top", [agent("desk", "hello"), inner], threads=threads)
    desk = agent("desk", Call("clerk", task), tools=[clerk])
    if shape == "mixed":
        desk = Sequential(
            "desk", [agent("inner", Call("s", task), tools=[Sequential("s", [clerk])])]
        )
    return agent("top", Call("desk", task), tools=[desk], threads=threads)


async def main():
    executor = aa.Executor(aa.Registry(), approval=aa.DeferredApproval.sqlite(DB))
    where = {"executor": executor, "thread_id": "t", "user_id": "ann"}
    if action in ("durable", "recover"):
        runner = aa.FlowRunner(
            executor.derive(approval=aa.AutoApprove()),
            checkpoints=SQLiteCheckpointStore(DB),
            checkpoint_key=b"k" * 16,
        )
        flow, ctx = team().as_flow(), executor.context("r")
        going = (
            runner.recover(flow, "r")
            if action == "recover"
            else runner.run(flow, {"input": "go"}, ctx)
        )
        return print((await going).state.output)
    result = await (
        team().run("go", **where) if action == "start" else team().resume(True, **where)
    )
    if result.in_doubt:
        await executor.settle(result.in_doubt[0].approval_id, value="settled")
        result = await team().resume(**where)
    return print(result.output or [request.tool for request in result.pending])


asyncio.run(main())
