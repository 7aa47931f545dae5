import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated

import pytest
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.errors import (
    AdapterError,
    CheckpointConflict,
    CheckpointNotFound,
    CheckpointStoreCorrupt,
    ConfigError,
    FlowError,
    RecoveryNeedsDecision,
)
from agent_adapter.exec import LoopAgent, agent_tool, recover_tool_loop
from agent_adapter.exec.checkpoints import SQLiteCheckpointStore, settle_call
from agent_adapter.flow import Call, DurableFlows, Merge, Route, RunIdentity, Worker
from agent_adapter.testing import Call as Asks
from agent_adapter.testing import ScriptedModel

KEY = b"0123456789abcdef"
ASK = [aa.Message(role="user", content="Help")]


class State(BaseModel):
    trail: Annotated[list, Merge.append] = []


def chain(*tools, state=State):
    arguments = {"mail": {"to": "x"}, "refund": {"order": "A"}}
    flow = aa.Flow("chain", state=state)
    for number, tool in enumerate(tools):
        flow.node(f"{tool}{number}", Call(tool, arguments.get(tool, {}), into="trail"))
        if number:
            flow.edge(f"{tools[number - 1]}{number - 1}", f"{tool}{number}")
    return flow.end(f"{tools[-1]}{len(tools) - 1}")


@pytest.fixture
def site(shop, tmp_path):
    """Workers on one file, and a tool `wire` that hangs after its effect until it is released."""
    path, began, release = tmp_path / "runs.db", asyncio.Event(), asyncio.Event()

    @shop.registry.tool
    async def wire() -> str:
        """Wire money."""
        shop.done.append("wired")
        if not began.is_set():
            began.set()
            await release.wait()
        return "wired"

    def executor(**options):
        return aa.Executor(shop.registry, approval=aa.DeferredApproval.sqlite(path), **options)

    kept = {"checkpoints": SQLiteCheckpointStore(path), "checkpoint_key": KEY}

    async def stuck(work):
        task = asyncio.create_task(work)
        await began.wait()
        return task

    async def crash(work):
        (task := await stuck(work)).cancel()
        await asyncio.wait([task])

    def runner(**options):
        return aa.FlowRunner(executor(), **(kept | options))

    return SimpleNamespace(**locals())


def sql(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


@pytest.mark.parametrize(
    ("settled", "trail", "wires"),
    [
        ({"value": "by hand"}, ["sent", "by hand"], 1),
        ({"rerun": True}, ["sent", "wired"], 2),
        (None, ["sent", "wired"], 2),
    ],
)
async def test_a_call_in_doubt_waits_for_a_person(settled, trail, wires, shop, site):
    flow = chain("mail", "wire")
    await site.crash(site.runner().run(flow, {}, aa.ToolContext("r", user_id="u1")))
    assert await site.runner().recover_all(flow) == []
    with pytest.raises(RecoveryNeedsDecision) as doubt:
        await site.runner().recover(flow, "r")
    (call,) = doubt.value.calls
    assert (call.tool, call.caller.user_id) == ("wire", "u1")
    if settled:
        await settle_call("r", call.call_id, **site.kept, **settled)
        (result,) = await site.runner().recover_all(flow)
    else:
        result = await site.runner().recover(flow, "r", rerun_in_doubt=True)
    assert (result.state.trail, shop.done) == (trail, [("mail", "x"), *["wired"] * wires])
    with pytest.raises(CheckpointConflict, match="is done"):
        await site.runner().recover(flow, "r")


async def test_a_node_cannot_swallow_a_call_in_doubt(site):
    async def careless(state, ctx):
        await site.executor().run_call(aa.ToolCall(name="wire"), ctx)

    flow = aa.Flow("f", state=State).node("n", careless).end("n")
    await site.crash(site.runner().run(flow, {}, aa.ToolContext("r")))
    with pytest.raises(RecoveryNeedsDecision):
        await site.runner().recover(flow, "r")


async def test_the_worker_that_lost_a_run_starts_no_other_call(shop, site):
    flow = chain("wire", "mail")
    old = await site.stuck(site.runner().run(flow, {}, aa.ToolContext("r")))
    assert await site.runner().recover_all(flow) == []
    assert (await site.runner().recover(flow, "r", rerun_in_doubt=True)).status == "done"
    site.release.set()
    with pytest.raises(CheckpointConflict, match="taken run 'r' over"):
        await old
    assert shop.done.count(("mail", "x")) == 1


async def test_a_live_worker_renews_its_lease(site):
    running = await site.stuck(
        site.runner(lease_s=0.03).run(chain("wire"), {}, aa.ToolContext("r"))
    )
    (first,) = await site.kept["checkpoints"].list()
    while (await site.kept["checkpoints"].list())[0].lease_until <= first.lease_until:
        await asyncio.sleep(0)
    site.release.set()
    assert (await running).status == "done"


async def test_one_of_many_workers_continues_a_run_once_it_is_decided(shop, site):
    flow = chain("mail", "refund", "mail")
    paused = await site.runner().run(flow, {}, aa.ToolContext("r", user_id="u1"))
    assert await Worker(site.runner(), [flow]).run_once() == []
    assert (await site.runner().status(flow, "r")).pending == paused.pending
    await site.executor().decide(paused.pending.approval_id, True)
    found = await asyncio.gather(*(Worker(site.runner(), [flow]).run_once() for _ in range(5)))
    assert [result.status for results in found for result in results] == ["done"]
    assert [effect[0] for effect in shop.done] == ["mail", "refund", "mail"]
    with pytest.raises(CheckpointConflict):
        await site.runner().resume(flow, paused.checkpoint, True)


async def test_a_recovered_run_keeps_its_counts(site):
    flow = chain("mail", "refund", "mail")

    def runner():
        return aa.FlowRunner(site.executor(limits=aa.RunLimits(max_calls=2)), **site.kept)

    paused = await runner().run(flow)
    with pytest.raises(FlowError, match="limit of 2"):
        await runner().resume(flow, paused.checkpoint, True)


async def test_a_failed_run_goes_on_from_its_failed_node_when_asked(shop, site):
    outcomes = [0, 1]
    shop.registry.wrap(lambda: 1 / outcomes.pop(0), name="flaky", description="Fail once.")
    flow = chain("mail", "flaky")
    with pytest.raises(FlowError) as failed:
        await site.runner().run(flow)
    assert await site.runner().recover_all(flow) == []
    assert (await site.runner().recover(flow, failed.value.run_id)).state.trail == ["sent", 1]
    assert len(shop.done) == 1


async def test_runs_of_two_callers_stay_apart(site):
    flow = chain("refund")
    for user in ("u1", "u2"):
        await site.runner().run(flow, {}, aa.ToolContext("r", user_id=user))
    with pytest.raises(CheckpointConflict, match="already exists"):
        await site.runner().run(flow, {}, aa.ToolContext("r", user_id="u1"))
    with pytest.raises(ConfigError, match="pass ctx="):
        await site.runner().recover(flow, "r")
    with pytest.raises(CheckpointNotFound):
        await site.runner().recover(flow, "r", ctx=aa.ToolContext(user_id="u3"))


@pytest.mark.parametrize(
    "edit",
    [
        "",
        "UPDATE aa_state SET body = replace(body, 'sent', 'lost') WHERE kind = 'checkpoint-part'",
        "DELETE FROM aa_state WHERE kind = 'checkpoint-part' AND id LIKE '%:1'",
        "UPDATE aa_state SET body = json_set(body, '$.parts', 1, '$.length', 1) "
        "WHERE kind = 'checkpoint'",
        "UPDATE aa_state SET body = json_set(body, '$.status', 'running') "
        "WHERE kind = 'checkpoint'",
        "UPDATE aa_state SET body = json_set(body, '$.name', 'another') WHERE kind = 'checkpoint'",
    ],
)
async def test_a_wrong_key_or_an_edit_is_refused_and_changes_nothing(edit, site):
    flow = chain("mail", "refund")
    await site.runner().run(flow, {}, aa.ToolContext("r"))
    sql(site.path, edit)
    before = await site.kept["checkpoints"].list()
    with pytest.raises(CheckpointStoreCorrupt):
        await site.runner(checkpoint_key=KEY if edit else KEY[::-1]).recover(flow, "r")
    assert await site.kept["checkpoints"].list() == before


async def test_an_edit_of_the_last_steps_of_a_run_that_crashed_is_refused(site):
    flow = chain("mail", "wire")
    await site.crash(site.runner().run(flow, {}, aa.ToolContext("r")))
    edit = "UPDATE aa_state SET body = replace(body, 'sent', 'lost') WHERE kind = 'checkpoint'"
    sql(site.path, edit)
    with pytest.raises(CheckpointStoreCorrupt):
        await site.runner().recover(flow, "r")


@pytest.mark.parametrize("has_arrived", [False, True])
async def test_a_run_that_is_cancelled_during_a_write_keeps_that_step(has_arrived, site, shop):
    class Hanging(SQLiteCheckpointStore):
        async def append(self, run, entries):
            if hung.is_set() or not any("ends_step" in entry for entry in entries):
                return await super().append(run, entries)
            if has_arrived:
                await super().append(run, entries)
            hung.set()
            return await asyncio.Event().wait()

    flow, hung = chain("mail", "mail"), asyncio.Event()
    runner = site.runner(checkpoints=Hanging(site.path))
    running = asyncio.create_task(runner.run(flow, {}, aa.ToolContext("r")))
    await hung.wait()
    running.cancel()
    await asyncio.wait([running])
    result = await site.runner().recover(flow, "r")
    assert (result.status, len(result.state.trail), len(shop.done)) == ("done", 2, 2)


async def test_a_flow_may_gain_nodes_and_fields_but_not_lose_those_in_use(site):
    class More(State):
        extra: int = 1

    class Other(BaseModel):
        extra: list = []

    paused = await site.runner().run(chain("mail", "refund"), {}, aa.ToolContext("r"))
    await site.executor().decide(paused.pending.approval_id, True)
    fieldless = aa.Flow("chain", state=Other).node("refund1", lambda s: None).end("refund1")
    for shrunk, named in [(chain("mail"), "'refund1'"), (fieldless, "'trail'")]:
        with pytest.raises(FlowError, match=named):
            await site.runner().recover(shrunk, "r")
    grown = await site.runner().recover(chain("mail", "refund", "mail", state=More), "r")
    assert (len(grown.state.trail), grown.state.extra) == (3, 1)


async def test_a_store_that_is_down_stops_the_call_before_it_starts(shop, site):
    async def down(run, entries):
        raise OSError("hunter2")

    site.kept["checkpoints"].append = down
    with pytest.raises(AdapterError, match="checkpoint store failed with OSError"):
        await site.runner().run(chain("mail"), {}, aa.ToolContext("r"))
    assert shop.done == []
    del site.kept["checkpoints"].append
    assert (await site.runner().recover(chain("mail"), "r")).state.trail == ["sent"]


async def test_what_a_step_writes_does_not_grow_with_the_run(shop, site):
    flow = aa.Flow("long", state=State).node("n", Call("mail", {"to": "x"}, into="trail")).end("n")
    flow.route("n", Route(lambda state: ["n"] * (len(state.trail) < 90), ["n"]))
    await site.runner().run(flow, {}, aa.ToolContext("flow"))
    model = ScriptedModel(lambda request: Asks("mail", {"to": "x"}))
    await aa.run_tool_loop(model, shop.registry, ASK, max_steps=90, run_id="loop", **site.kept)
    for run_id in ("flow", "loop"):
        _, entries = await site.kept["checkpoints"].load(run_id)
        early, late = (max(map(len, part)) for part in (entries[5:30], entries[-30:]))
        assert late < early * 1.3


async def test_a_durable_loop_is_recovered_without_repeating_a_call(shop, site):
    model = ScriptedModel(
        [Asks("mail", {"to": "a"}), [Asks("mail", {"to": "b"}), Asks("wire")], "Done."]
    )
    await site.crash(aa.run_tool_loop(model, shop.registry, ASK, run_id="r", **site.kept))
    with pytest.raises(RecoveryNeedsDecision) as doubt:
        await recover_tool_loop(model, shop.registry, "r", **site.kept)
    await settle_call("r", doubt.value.calls[0].call_id, error="refused", **site.kept)
    result = await recover_tool_loop(model, shop.registry, "r", **site.kept)
    assert [m.role[0] for m in result.messages] == list("uatatta")
    assert ("refused" in result.messages[-2].content, shop.done) == (
        True,
        [("mail", "a"), ("mail", "b"), "wired"],
    )


async def test_a_parked_durable_loop_is_continued_by_a_worker_and_takes_a_next_turn(shop, site):
    model = ScriptedModel(
        [[Asks("refund", {"order": "A"}), Asks("mail", {"to": "a"})], "Paid.", "Bye."]
    )
    options = {"executor": site.executor(), **site.kept}
    parked = await aa.run_tool_loop(model, shop.registry, ASK, run_id="r", **options)
    await site.executor().decide(parked.pending[0].approval_id, True)

    def go_on(ctx):
        return recover_tool_loop(
            model, shop.registry, ctx.run_id, ctx=ctx, only_if_free=True, **options
        )

    (result,) = await Worker(site.runner(), loops={"tool_loop": go_on}).run_once()
    with pytest.raises(CheckpointConflict, match="later messages"):
        await aa.run_tool_loop(model, shop.registry, parked.messages, run_id="r", **options)
    last = await aa.run_tool_loop(
        model, shop.registry, [*result.messages, *ASK], run_id="r", **options
    )
    assert (result.final.text, last.final.text, len(shop.done)) == ("Paid.", "Bye.", 2)


async def test_an_engine_may_repeat_any_step_and_never_sees_arguments(shop, site):
    flows, who = DurableFlows(site.runner(), [chain("mail", "refund")]), RunIdentity(user_id="u1")
    reports = [await flows.advance("chain", "r", {}, who) for _ in range(3)]
    assert [report.status for report in reports] == ["running", "paused", "paused"]
    assert (reports[-1].pending.node, "order" in reports[-1].model_dump_json()) == (
        "refund1",
        False,
    )
    await site.executor().decide(reports[-1].pending.approval_id, True)
    assert (await flows.advance("chain", "r")).error_kind == "checkpoint-not-found"
    done, again = [await flows.advance("chain", "r", None, who) for _ in range(2)]
    assert (done, done.state, len(shop.done)) == (again, {"trail": ["sent", {"refunded": 10}]}, 2)


async def test_format_1_still_opens_and_goes_on(shop, tmp_path):
    sql(path := tmp_path / "old.db", Path(__file__).with_name("runs_v1.sql").read_text())
    executor = aa.Executor(shop.registry, approval=aa.DeferredApproval.sqlite(path))
    kept = {"checkpoints": SQLiteCheckpointStore(path), "checkpoint_key": KEY}
    for record in await executor.pending():
        await executor.decide(record.approval_id, True)
    runner, flow = aa.FlowRunner(executor, **kept), chain("mail", "refund")
    stored = await runner.recover(flow, "flow")
    dumped = runner.load_checkpoint(
        flow, Path(__file__).with_name("checkpoint_v1.json").read_text()
    )
    assert (
        stored.state
        == (await runner.resume(flow, dumped)).state
        == State(trail=["sent", {"refunded": 10}])
    )
    loop = await recover_tool_loop(
        ScriptedModel(["Paid."]), shop.registry, "loop", executor=executor, **kept
    )
    assert (len(loop.messages), [effect[0] for effect in shop.done]) == (5, ["refund"] * 3)


async def test_a_call_in_doubt_inside_an_agent_tool_is_settled_and_the_agent_goes_on(shop, site):
    def asking(*calls):
        def reply(request):
            said = [message.content for message in request.messages if message.role == "tool"]
            return calls[len(said)] if len(said) < len(calls) else said[-1]

        return ScriptedModel(reply)

    desk = LoopAgent(asking(Asks("mail", {"to": "x"}), Asks("wire", {})), shop.registry)
    team = aa.Registry([agent_tool(desk, name="desk", description="Wires.")])
    model, options = (
        asking(Asks("desk", {"task": "wire"})),
        {"executor": site.executor(), **site.kept},
    )
    await site.crash(aa.run_tool_loop(model, team, ASK, run_id="r", **options))
    for tool, settled in [("desk", {"rerun": True}), ("wire", {"value": "by hand"})]:
        with pytest.raises(RecoveryNeedsDecision) as doubt:
            await recover_tool_loop(model, team, "r", **options)
        (call,) = doubt.value.calls
        assert call.tool == tool
        await settle_call("r", call.call_id, **site.kept, **settled)
    result = await recover_tool_loop(model, team, "r", **options)
    assert (result.final.text, shop.done) == ("by hand", [("mail", "x"), "wired"])
