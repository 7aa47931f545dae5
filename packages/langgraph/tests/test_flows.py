import asyncio
import copy
import threading
from dataclasses import replace
from typing import Annotated, TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command
from pydantic import BaseModel, ConfigDict, create_model

import agent_adapter as aa
from agent_adapter.errors import (
    CheckpointConflict,
    CheckpointStoreCorrupt,
    FlowCompileError,
    FlowError,
    FlowLoopExceeded,
    ToolUsageError,
)
from agent_adapter.exec.checkpoints import SQLiteCheckpointStore
from agent_adapter.flow import Call, Map, Merge, Route, SubFlow, keyed
from agent_adapter.integrations.langgraph import (
    LangGraphApproval,
    compile_flow,
    reducer,
    run_compiled,
)

KEY = b"0123456789abcdef"
THREAD = {"configurable": {"thread_id": "t"}}


class Bill(BaseModel):
    amounts: list[int] = [5]
    log: Annotated[list[str], Merge.append] = []


def billing(pause=False):
    pay = Call("pay", lambda bill: {"amount": bill.amounts[0], "password": "hunter2"}, into="log")
    flow = aa.Flow("billing", state=Bill).node("pay", pay, pause=pause)
    return flow.node("mail", Call("mail", {}, into="log")).edge("pay", "mail").end("mail")


class Desk:
    def __init__(self, registry, flow=None, port=None, saver=None, **options):
        self.port, self.saver = port or LangGraphApproval(), saver or InMemorySaver()
        self.executor = aa.Executor(registry, approval=self.port)
        graph = compile_flow(flow or billing(), executor=self.executor, **options)
        self.app = graph.compile(self.saver)

    def run(self, state, config=THREAD):
        return run_compiled(self.app, state, config)

    def asked(self):
        (pause,) = self.app.get_state(THREAD).interrupts
        return pause

    def answer(self, decision):
        return Command(resume=self.port.answer(self.asked(), decision))


def edit(**arguments):
    return aa.Decision(approved=True, edited_args=arguments)


@pytest.mark.parametrize("sync", [False, True])
async def test_a_plain_invoke_pauses_with_secrets_masked_and_resumes(registry, effects, sync):
    desk = Desk(registry)

    def invoke(value):
        app = desk.app
        return asyncio.to_thread(app.invoke, value, THREAD) if sync else app.ainvoke(value, THREAD)

    paused = await invoke(Bill(amounts=[7]))
    assert paused["__interrupt__"][0].value["arguments"]["amount"] == 7
    assert ("hunter2" in repr(paused), effects) == (False, [])
    done = await invoke(desk.answer(True))
    assert (done["log"], done["flow_status"]["status"]) == (["paid 7", "sent"], "done")
    assert desk.app.get_state(THREAD).values["log"] == done["log"]


async def test_only_a_signed_answer_or_the_store_decides(registry, effects):
    desk = Desk(registry)
    paused = await desk.run({})
    for value in (True, {"approved": True}, LangGraphApproval().answer(desk.asked(), True)):
        assert (await desk.run(Command(resume=value))).pending == paused.pending
    assert effects == []
    await desk.executor.decide(paused.pending.approval_id, True)
    assert ((await desk.run(None)).status, effects) == ("done", [5, "mail"])


@pytest.mark.parametrize("pause", [False, True])
async def test_a_denial_ends_the_run(registry, effects, pause):
    desk = Desk(registry, billing(pause))
    assert (await desk.run({})).pending.kind == ("node" if pause else "tool")
    result = await desk.run(desk.answer(False))
    assert (result.status, result.denied_at, effects) == ("denied", "pay", [])


async def test_an_invalid_edit_leaves_the_run_resumable(registry, effects):
    desk = Desk(registry, billing(pause=True))
    await desk.run({})
    for bad, good in [({"amounts": "x"}, {"amounts": [6]}), ({"amount": "x"}, {"amount": 2})]:
        with pytest.raises(ToolUsageError, match=r"still waits.*amount"):
            await desk.run(desk.answer(edit(**bad)))
        result = await desk.run(desk.answer(edit(**good)))
    assert (result.state, effects) == (Bill(amounts=[6], log=["paid 2", "sent"]), [2, "mail"])


async def test_a_second_resume_repeats_nothing(registry, effects):
    desk = Desk(registry)
    await desk.run({})
    answer, at_pause = desk.answer(True), desk.app.get_state(THREAD).config
    racing = await asyncio.gather(desk.run(answer), desk.run(answer), return_exceptions=True)
    assert sorted(type(end).__name__ for end in racing) == ["CheckpointConflict", "FlowResult"]
    assert (await desk.run(answer)).status == "done"
    with pytest.raises(CheckpointConflict):
        await desk.run(answer, at_pause)
    assert effects == [5, "mail"]


@pytest.mark.parametrize("durable", [False, True])
async def test_a_restart_goes_on_once_from_the_saved_state(registry, effects, tmp_path, durable):
    def process(saver=None, **options):
        store = SQLiteCheckpointStore(tmp_path / "runs.db") if durable and options else None
        port = LangGraphApproval.sqlite(tmp_path / "approvals.db")
        return Desk(registry, None, port, copy.deepcopy(saver), checkpoints=store, **options)

    first = process(checkpoint_key=KEY)
    await first.run({})
    with pytest.raises(CheckpointStoreCorrupt, match="checkpoint_key="):
        await process(first.saver).run(None)
    for _ in range(2 if durable else 1):
        later = process(first.saver, checkpoint_key=KEY)
        assert (await later.run(later.answer(True))).state.log == ["paid 5", "sent"]
    assert effects == [5, "mail"]


async def test_a_durable_first_step_that_failed_goes_on_without_repeats(
    registry, effects, tmp_path
):
    faults = [OSError()]

    async def fragile(state, ctx):
        await desk.executor.run("mail", {}, ctx)
        if faults:
            raise faults.pop()

    flow = aa.Flow("fragile", state=Bill).node("n", fragile).end("n")
    store = SQLiteCheckpointStore(tmp_path / "runs.db")
    desk = Desk(registry, flow, checkpoints=store, checkpoint_key=KEY)
    with pytest.raises(FlowError):
        await desk.run({})
    assert ((await desk.run(None)).status, effects) == ("done", ["mail"])


async def test_a_fan_out_in_a_sub_flow_asks_for_each_call(registry, effects):
    each = Map("amounts", tool="pay", args_fn=lambda amount: {"amount": amount}, into="log")
    inner = aa.Flow("inner", state=Bill).node("mail", Call("mail", {}, into="log"))
    inner.node("each", each).edge("mail", "each").end("each")
    desk = Desk(registry, aa.Flow("outer", state=Bill).node("sub", SubFlow(inner)).end("sub"))
    assert len((await desk.run({"amounts": [1, 2]})).checkpoint.waiting) == 2
    first = desk.answer(True)
    for _ in range(2):
        assert (await desk.run(first)).pending.arguments["amount"] == 2
    result = await desk.run(desk.answer(True))
    assert (result.state.log, effects) == (["sent", "paid 1", "paid 2"], ["mail", 1, 2])


async def test_max_steps_bounds_a_run_and_the_recursion_limit_does_not():
    flow = aa.Flow("loop", state=Bill).node("n", lambda bill: {"log": "x"}).end("n")
    flow.route("n", Route(lambda bill: ["n"] * (len(bill.log) < bill.amounts[0]), ["n"]))
    app = compile_flow(flow, max_steps=30).compile()
    assert (await run_compiled(app, {"amounts": [30]}, {"recursion_limit": 3})).steps == 30
    with pytest.raises(FlowLoopExceeded):
        await run_compiled(app, {"amounts": [31]}, {})
    with pytest.raises(FlowError, match="amonts"):
        await run_compiled(app, {"amonts": []}, {})


async def test_the_checkpoint_key_signs_answers_where_there_is_no_port():
    flow = aa.Flow("f", state=Bill).node("n", lambda bill: {"log": "x"}, pause=True).end("n")
    app = compile_flow(flow, checkpoint_key=KEY).compile(InMemorySaver())
    (pause,) = (await app.ainvoke({}, THREAD))["__interrupt__"]
    answer = Command(resume=LangGraphApproval(KEY).answer(pause, True))
    assert (await app.ainvoke(answer, THREAD))["log"] == ["x"]


@pytest.mark.parametrize(
    ("fields", "pause", "fault"),
    [
        ({"checkpoint_id": str}, False, "checkpoint_id"),
        ({"event": threading.Event}, False, "no JSON form"),
        ({"n": int}, True, "nothing could answer"),
    ],
)
def test_what_langgraph_cannot_run_does_not_compile(fields, pause, fault):
    model = create_model("S", __config__=ConfigDict(arbitrary_types_allowed=True), **fields)
    flow = aa.Flow("f", state=model).node("n", lambda state: None, pause=pause).end("n")
    with pytest.raises(FlowCompileError, match=fault) as error:
        compile_flow(flow)
    assert error.value.target == "langgraph"


def test_a_reducer_merges_the_writes_of_a_step():
    class Totals(TypedDict):
        total: Annotated[int, reducer(Merge.sum)]
        high: Annotated[int, reducer(Merge.max)]
        rows: Annotated[list[dict], reducer(keyed("id"))]

    graph = StateGraph(Totals)
    for n in (1, 2):
        update = {"total": n, "high": -n, "rows": [{"id": 0, "n": n}]}
        graph.add_node(f"n{n}", lambda state, update=update: update).add_edge(START, f"n{n}")
    app = graph.compile(InMemorySaver())
    assert app.invoke({"total": 4}, THREAD) == {"total": 7, "high": -1, "rows": [{"id": 0, "n": 2}]}
    assert app.invoke({"rows": []}, THREAD)["total"] == 10


async def test_an_answer_is_no_vote_for_an_edit_that_its_interrupt_did_not_show(registry, effects):
    registry.add(replace(registry.remove("pay"), approvers={"count": 2}))
    desk = Desk(registry)
    await desk.app.ainvoke(Bill(), THREAD)
    approval_id = desk.asked().value["approval_id"]
    await desk.executor.decide(approval_id, edit(amount=90), decided_by="bob")
    by_ann = aa.Decision(approved=True, decided_by="ann")
    await desk.app.ainvoke(desk.answer(by_ann), THREAD)
    assert effects == [] and desk.asked().value["arguments"]["amount"] == 90
    await desk.app.ainvoke(desk.answer(by_ann), THREAD)
    assert effects == [90, "mail"]
