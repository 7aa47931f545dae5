"""Kill a worker at each of its write boundaries in turn, and recover its run each time.

Arguments: the workload ("flow" or "loop"), a store URL and a folder. It prints a JSON line for
each kill. Workers are forked from this process, so that each one starts in milliseconds.
"""

import asyncio
import itertools
import json
import os
import signal
import sys
import traceback
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.errors import CheckpointConflict, CheckpointNotFound, RecoveryNeedsDecision
from agent_adapter.exec import recover_tool_loop
from agent_adapter.exec.checkpoints import settle_call
from agent_adapter.flow import Call, Join, Map, Merge, SubFlow
from agent_adapter.testing import Call as Asks
from agent_adapter.testing import ScriptedModel

WORKLOAD, URL, FOLDER = sys.argv[1:]
WRITES = ("create", "decide", "consume", "finish", "annotate", "reopen", "claim", "append")


class State(BaseModel):
    names: list[str] = ["a", "b"]
    done: Annotated[list[str], Merge.append] = []


def act(name, tool="act"):
    return Call(tool, {"name": name}, into="done")


inner = aa.Flow("inner", state=State).node("first", act("first")).node("pay", act("pay", "gated"))
inner.edge("first", "pay").end("pay")
FLOW = aa.Flow("order", state=State).node("open", act("open"), pause=True)
FLOW.node("each", Map("names", tool="act", args_fn=lambda name: {"name": name}, into="done"))
FLOW.node("sub", SubFlow(inner)).node("join", Join(["each", "sub"])).node("close", act("close"))
FLOW.edge("open", "each").edge("open", "sub").edge("join", "close").end("close")
TURNS = [
    Asks("act", {"name": "first"}),
    [Asks("gated", {"name": "pay"}), Asks("act", {"name": "a"})],
    Asks("act", {"name": "close"}),
    "Done.",
]


class Worker:
    def __init__(self, run_id, fatal=None):
        self.run_id, self.fatal, self.boundaries = run_id, fatal, itertools.count()
        self.file = Path(FOLDER, f"{run_id}.effects")
        self.file.touch()
        registry = aa.Registry()
        registry.wrap(self.act, effects="write")
        registry.wrap(self.act, name="gated", confirm=True)
        approvals, checkpoints = (self.mortal(kind) for kind in ("approvals", "checkpoints"))
        self.executor = aa.Executor(registry, approval=aa.DeferredApproval(approvals))
        self.kept = {"checkpoints": checkpoints, "checkpoint_key": b"0123456789abcdef"}
        self.runner = aa.FlowRunner(self.executor, **self.kept)
        model = ScriptedModel(lambda r: TURNS[sum(m.role == "assistant" for m in r.messages)])
        self.loop = {"model": model, "registry": registry, "executor": self.executor, **self.kept}
        self.in_doubt = 0

    def boundary(self):
        if next(self.boundaries) == self.fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    def mortal(self, kind):
        def guarded(write):
            async def call(*arguments, **options):
                self.boundary()
                result = await write(*arguments, **options)
                self.boundary()
                return result

            return call

        store = aa.open_store(URL, kind)
        for name in (name for name in WRITES if hasattr(store, name)):
            setattr(store, name, guarded(getattr(store, name)))
        return store

    async def act(self, name: str) -> str:
        """Have an effect."""
        with self.file.open("a") as file:
            file.write(name + "\n")
        return name

    async def step(self, is_first):
        if WORKLOAD == "flow":
            begin = self.runner.run(FLOW, {}, aa.ToolContext(self.run_id)) if is_first else None
            result = await (begin or self.runner.recover(FLOW, self.run_id))
            return result.checkpoint.waiting if result.checkpoint else ()
        if is_first:
            ask = [aa.Message(role="user", content="Go")]
            return (await aa.run_tool_loop(messages=ask, run_id=self.run_id, **self.loop)).pending
        return (await recover_tool_loop(run_id=self.run_id, **self.loop)).pending

    async def finish(self, is_first):
        """Take the run to its end, as an operator who can look at the effects would."""
        while True:
            try:
                if not (waiting := await self.step(is_first)):
                    return
                for request in waiting:
                    await self.executor.decide(request.approval_id, True)
                is_first = False
            except CheckpointNotFound:
                is_first = True
            except CheckpointConflict as error:
                assert "is done" in str(error)
                return
            except RecoveryNeedsDecision as doubt:
                for call in doubt.calls:
                    name, self.in_doubt = call.arguments["name"], self.in_doubt + 1
                    truth = {"value": name} if name in self.effects() else {"rerun": True}
                    where = {"executor": self.executor, **self.kept}
                    await settle_call(self.run_id, call.call_id, **where, **truth)

    def effects(self):
        return self.file.read_text().split()

    async def report(self):
        await self.finish(is_first=False)
        if WORKLOAD == "flow":
            state = (await self.runner.status(FLOW, self.run_id)).state.done
        else:
            _, entries = await self.kept["checkpoints"].load(self.run_id)
            state = [m["content"] for e in entries for m in json.loads(e).get("messages", ())]
        left = len(await self.executor.in_doubt())
        outcome = {"state": state, "effects": sorted(self.effects()), "left_in_doubt": left}
        print(json.dumps({**outcome, "settled": self.in_doubt}), flush=True)


def in_child(work):
    if not (child := os.fork()):
        try:
            asyncio.run(work())
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


for kind in ("approvals", "checkpoints"):
    aa.open_store(URL, kind)  # so that the workers inherit the imports
for number in itertools.count():
    name = f"{WORKLOAD}-{number}"
    code = in_child(lambda name=name, number=number: Worker(name, number).finish(is_first=True))
    assert code in (0, -signal.SIGKILL)
    assert in_child(lambda name=name: Worker(name).report()) == 0
    if code == 0:  # it outlived every boundary, so this last line is the uninterrupted run's
        break
