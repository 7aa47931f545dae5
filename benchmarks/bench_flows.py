"""The cost of a flow's node, of a fan-out's item, and of a checkpoint."""

import itertools
import tempfile
from pathlib import Path

from harness import Row, race
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph
from pydantic import BaseModel
from pydantic_graph import GraphBuilder, reduce_list_append

import agent_adapter as aa
from agent_adapter.exec.checkpoints import SQLiteCheckpointStore
from agent_adapter.flow import Map, Route

NODES, ITEMS = 100, 10_000


class State(BaseModel):
    count: int = 0
    items: list[int] = []
    doubled: list[int] = []


async def count(state: State):
    return {"count": state.count + 1}


async def double(item):
    return item * 2


def our_loop(**options):
    again = Route(lambda state: ["count"] * (state.count < NODES), ["count"])
    flow = aa.Flow("loop", state=State).node("count", count).route("count", again).end("count")
    runner = aa.FlowRunner(aa.Executor(), **options)

    async def run():
        assert (await runner.run(flow)).state.count == NODES

    return run


def their_loop(saver=None):
    async def again(state: State):
        return "count" if state.count < NODES else END

    graph = StateGraph(State).add_node("count", count).add_edge(START, "count")
    app, threads = graph.add_conditional_edges("count", again).compile(saver), itertools.count()

    async def run():
        config = {"recursion_limit": 2 * NODES, "configurable": {"thread_id": next(threads)}}
        assert (await app.ainvoke(State(), config))["count"] == NODES

    return run


def our_fan_out():
    flow = aa.Flow("fan", state=State).node("each", Map("items", fn=double, into="doubled"))
    flow, runner = flow.end("each"), aa.FlowRunner(aa.Executor())

    async def run():
        assert len((await runner.run(flow, {"items": range(ITEMS)})).state.doubled) == ITEMS

    return run


def their_fan_out():
    builder = GraphBuilder(input_type=list[int], output_type=list[int])

    @builder.step
    async def each(ctx):
        return ctx.inputs * 2

    collect = builder.join(reduce_list_append, initial_factory=list)
    builder.add(
        builder.edge_from(builder.start_node).map().to(each),
        builder.edge_from(each).to(collect),
        builder.edge_from(collect).to(builder.end_node),
    )
    graph = builder.build()

    async def run():
        assert len(await graph.run(inputs=list(range(ITEMS)))) == ITEMS

    return run


async def rows():
    times = [time / NODES for time in await race(our_loop(), their_loop())]
    yield Row("A flow node, in a loop of 100", "LangGraph `ainvoke`", *times, 0.15)
    times = [time / ITEMS for time in await race(our_fan_out(), their_fan_out(), rounds=3)]
    yield Row("An item of a fan-out of 10,000", "pydantic-graph `map`", *times, 0.1)
    with tempfile.TemporaryDirectory() as folder:
        store = SQLiteCheckpointStore(Path(folder, "ours.db"))
        ours = our_loop(checkpoints=store, checkpoint_key=b"0123456789abcdef")
        async with AsyncSqliteSaver.from_conn_string(f"{folder}/theirs.db") as saver:
            await saver.conn.execute("PRAGMA synchronous=FULL")
            times = [time / NODES for time in await race(ours, their_loop(saver), rounds=10)]
    yield Row("A node checkpointed to SQLite", "LangGraph `AsyncSqliteSaver`", *times, 0.35)
