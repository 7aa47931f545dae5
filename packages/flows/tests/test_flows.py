import asyncio
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

import agent_adapter as aa
from agent_adapter.errors import (
    FlowDefinitionError,
    FlowError,
    FlowLoopExceeded,
    RecoveryNeedsDecision,
)
from agent_adapter.exec import Backoff
from agent_adapter.flow import (
    Call,
    Join,
    Map,
    Merge,
    NodeCache,
    Route,
    SubFlow,
    apply_updates,
    keyed,
    merge_rules,
    node_model,
    node_prompt,
)
from agent_adapter.hooks import ShortCircuit
from agent_adapter.testing import ScriptedModel
from agent_adapter.tracing import REQUIRED_DATA, EventLog


class State(BaseModel):
    order: str = "A"
    items: list = []
    answer: object = None
    count: Annotated[int, Merge.sum] = 0
    trail: Annotated[list[str], Merge.append] = []


def mark(name):
    async def node(state):
        return {"trail": [name], "count": 1}

    return node


def single(action, **options):
    return aa.Flow("one", state=State).node("n", action, **options).end("n")


@pytest.fixture
def runner(shop):
    return aa.FlowRunner(
        aa.Executor(shop.registry, backoff=Backoff(base_s=0), cache=aa.MemoryCache())
    )


async def test_a_call_node_puts_its_value_in_the_state(runner):
    flow = single(Call("status", lambda state: {"order": state.order}, into="answer"))
    result = await runner.run(flow, {"order": "B"})
    assert (result.status, result.state.answer, result.visits) == (
        "done",
        "B has shipped",
        {"n": 1},
    )


async def test_branches_run_at_once_merge_in_order_and_join_once(runner):
    both = asyncio.Barrier(2)

    def meeting(name):
        async def node(state):
            await both.wait()
            return {"trail": [f"{name} saw {state.count}"], "answer": name}

        return node

    flow = aa.Flow("fan", state=State).node("top", mark("top")).node("a", meeting("a"))
    flow.node("b", meeting("b")).node("b2", mark("b2")).node(
        "join", Join(["a", "b2"], mark("join"))
    )
    flow.edge("top", "b").edge("top", "a").edge("b", "b2").end("join")
    result = await runner.run(flow)
    assert result.state.trail == ["top", "a saw 1", "b saw 1", "b2", "join"]
    assert (result.state.answer, result.steps) == ("b", 4)


def test_each_merge_rule_combines_in_order():
    class All(BaseModel):
        tags: Annotated[set[str], Merge.union] = {"a"}
        seen: Annotated[list[int], Merge.union] = [1]
        best: Annotated[int | None, Merge.max] = None
        worst: Annotated[int, Merge.min] = 5
        facts: Annotated[dict[str, int], Merge.update] = {"a": 1}
        rows: Annotated[list[dict], keyed("id")] = [{"id": 1, "v": 0}, {"id": 2, "v": 0}]
        name: str = Field("", alias="Name")

    before = All()
    first = {"tags": {"b"}, "seen": [2, 1], "best": 3, "facts": {"b": 1}, "rows": {"id": 1, "v": 9}}
    after = apply_updates(before, [first, {"best": 2, "worst": 4, "name": "x"}], merge_rules(All))
    assert (after.tags, after.seen, after.best, after.worst) == ({"a", "b"}, [1, 2], 3, 4)
    assert (after.facts, [row["v"] for row in after.rows]) == ({"a": 1, "b": 1}, [9, 0])
    assert (after.name, before) == ("x", All())


def looping(**limits):
    flow = aa.Flow("loop", state=State).node("try", mark("try")).node("out", mark("out"))
    route = Route(lambda state: "again" if state.count < 5 else "ok", {"again": "try", "ok": "out"})
    return flow.route("try", route, **limits).end("out")


async def test_a_route_loops_within_its_limits(shop, runner):
    assert (await runner.run(looping(max_loops=4))).visits == {"try": 5, "out": 1}
    assert (await runner.run(looping(max_loops=1, on_exhausted="out"))).visits["try"] == 2
    with pytest.raises(FlowLoopExceeded, match="max_loops"):
        await runner.run(looping(max_loops=3))
    with pytest.raises(FlowLoopExceeded, match="max_steps"):
        await aa.FlowRunner(aa.Executor(shop.registry), max_steps=3).run(looping())


@pytest.mark.parametrize(
    ("action", "items"),
    [
        (Map("items", tool="status", into="answer"), [{"order": "A"}, {"order": "B"}]),
        (Map("items", tool="status", args_fn=lambda o: {"order": o}, into="answer"), ["A", "B"]),
        (
            Map("items", tool_from="t", into="answer"),
            [{"t": "status", "args": {"order": o}} for o in "AB"],
        ),
        (Map("items", fn=lambda order: f"{order} has shipped", into="answer"), ["A", "B"]),
        (
            Map("items", tool="status", into="answer", on_error="skip"),
            [{"order": "A"}, {}, {"order": "B"}],
        ),
    ],
)
async def test_a_map_gives_its_values_in_order(action, items, runner):
    result = await runner.run(single(action, concurrency=2), {"items": items})
    assert result.state.answer == ["A has shipped", "B has shipped"]


async def test_a_map_stops_starting_items_after_a_failure(shop, runner):
    with pytest.raises(FlowError, match="invalid arguments for tool 'mail'"):
        await runner.run(
            single(Map("items", tool="mail"), concurrency=1), {"items": [{}, {"to": "x"}]}
        )
    assert shop.done == []


class Inner(BaseModel):
    word: str = ""
    count: Annotated[int, Merge.sum] = 0


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"count": 7}),
        ({"input": {"word": "order"}, "into": {"answer": "word"}}, {"answer": "A!", "count": 5}),
        (
            {"input": lambda s: {"word": "x"}, "into": lambda i: {"trail": [i.word]}},
            {"trail": ["x!"]},
        ),
        ({"into": "answer"}, {"answer": Inner(word="!", count=7)}),
    ],
)
async def test_a_sub_flow_maps_state_in_and_out(options, expected, runner):
    inner = (
        aa.Flow("inner", state=Inner)
        .node("n", lambda s: {"word": s.word + "!", "count": 2})
        .end("n")
    )
    state = (await runner.run(single(SubFlow(inner, **options)), {"count": 5})).state
    assert {name: getattr(state, name) for name in expected} == expected


async def test_a_cached_node_runs_once_for_equal_input_and_caller(shop, runner):
    runs = []
    flow = single(
        lambda s: runs.append(s.order) or {"answer": (1, 2)},
        cache=NodeCache(60, reads=["order"], scope="thread"),
    )
    for user, state in [("u1", {}), ("u1", {"count": 3}), ("u1", {"order": "B"}), ("u2", {})]:
        result = await runner.run(flow, state, aa.ToolContext(thread_id="t", user_id=user))
        assert result.state.answer == (1, 2)
    assert runs == ["A", "B", "A"]


async def test_a_retried_node_does_not_repeat_a_call_that_finished(shop, runner):
    attempts = []

    async def notify(state, ctx):
        sent = await runner.executor.run("mail", {"to": "x"}, ctx)
        attempts.append(sent)
        return {"answer": 1 / (len(attempts) - 1)}

    assert (await runner.run(single(notify, retries=1))).state.answer == 1
    assert (attempts, shop.done) == (["sent", "sent"], [("mail", "x")])


@pytest.mark.parametrize(
    ("effects", "error", "runs"), [(None, FlowError, 3), ("write", RecoveryNeedsDecision, 1)]
)
async def test_a_node_that_timed_out_never_repeats_a_write(effects, error, runs, shop, runner):
    async def hang():
        shop.done.append("began")
        await asyncio.Event().wait()

    shop.registry.wrap(hang, description="Hang.", effects=effects)
    with pytest.raises(error):
        await runner.run(single(Call("hang"), timeout=0.05, retries=2))
    assert len(shop.done) == runs


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda state: {}["hunter2"], "failed: KeyError"),
        (lambda state: state, "only the fields"),
        (lambda state: "hunter2", "got str"),
        (lambda state: {"cuont": 1}, "cuont"),
        (lambda state: {"order": ["hunter2"]}, "order: Input should be a valid string"),
    ],
)
async def test_a_failure_names_its_node_and_no_value(action, message, runner):
    with pytest.raises(FlowError, match=message) as failed:
        await runner.run(single(action))
    assert (failed.value.flow, failed.value.node, "hunter2" in str(failed.value)) == (
        "one",
        "n",
        False,
    )


async def test_a_definition_error_lists_every_problem(runner):
    flow = (
        aa.Flow("bad", state=State)
        .node("a", lambda: None, retries=-1)
        .node("a", Call("t", into="nope"))
    )
    flow.node("lost", Map("items")).edge("a", "ghost").route(
        "lost", Route(len, ["a"]), on_exhausted="a"
    )
    with pytest.raises(FlowDefinitionError) as invalid:
        await runner.run(flow)
    for named in (
        "two nodes",
        "'ghost'",
        "'nope'",
        "leads to node 'lost'",
        "exactly one",
        "no end",
        "max_loops",
    ):
        assert named in str(invalid.value)
    with pytest.raises(FlowDefinitionError, match="does not have"):
        await runner.run(single(Call("ghost")))
    endless = aa.Flow("self", state=State)
    with pytest.raises(FlowDefinitionError, match="contains itself"):
        endless.node("n", SubFlow(endless)).end("n").graph()


@pytest.mark.parametrize(
    ("mistake", "says"),
    [
        (lambda flow: flow.edge("a", ["b", "c"]), "once for each edge, got list"),
        (lambda flow: flow.end(["a"]), "takes names"),
        (lambda flow: flow.start(["a"]), "one node's name"),
        (lambda flow: flow.node(["b"], len), "a name first"),
        (lambda flow: flow.route(["a"], Route(len, ["a"])), "name first"),
        (lambda flow: flow.route("a", Route(len, None)), "must be Route"),
        (lambda flow: flow.node("b", Join(len)), "list of the nodes"),
        (lambda flow: flow.node("b", Map(["x"], "tool")), "is not a field"),
    ],
)
def test_anything_else_where_a_name_belongs_is_a_definition_error(mistake, says):
    with pytest.raises(FlowDefinitionError, match=says):
        mistake(aa.Flow("bad", state=State).node("a", len).end("a")).graph()


async def test_hooks_and_sinks_see_each_node(shop):
    class Watcher(aa.Hook):
        async def on_node_error(self, inv, error):
            return ShortCircuit({"answer": type(error).__name__})

        async def after_node(self, inv, updates):
            return updates | {"trail": [inv.node]}

    events, executor = EventLog(), aa.Executor(shop.registry)
    runner = aa.FlowRunner(executor, hooks=[Watcher()], sink=events, trace_state=True)
    flow = aa.Flow("f", state=State).node("a", Call("mail", {"to": "x"})).node("b", lambda s: 1 / 0)
    result = await runner.run(flow.edge("a", "b").end("b"))
    assert (result.state.trail, result.state.answer) == (["a", "b"], "ZeroDivisionError")
    first = ["flow.start", "node.start", "tool.start", "tool.finish", "node.finish"]
    assert [event.type for event in events] == [*first, "node.start", "node.finish", "flow.finish"]
    assert events.events[2].parent_id == events.events[1].call_id
    assert all(REQUIRED_DATA[event.type] <= set(event.data) for event in events)
    await executor.run("mail", {"to": "y"})
    assert len(events.events) == 8


async def test_a_node_gets_its_prompt_and_a_billed_model(shop):
    async def write(state, ctx):
        request = aa.LLMRequest(messages=(aa.Message(role="user", content=node_prompt(ctx)),))
        return {"answer": (await node_model(ctx).generate(request)).text}

    executor, flow = aa.Executor(shop.registry, ledger=aa.Ledger()), single(write, prompt="Old")
    runner = aa.FlowRunner(
        executor, model=ScriptedModel(lambda request: request.messages[0].content)
    )
    assert [
        (await runner.run(f)).state.answer for f in (flow.with_prompts({"n": "New"}), flow)
    ] == ["New", "Old"]
    assert {entry.stage for entry in executor.ledger.entries()} == {"n"}
    assert node_model(aa.ToolContext()) is node_prompt(aa.ToolContext()) is None


def test_a_flow_draws_itself():
    drawn = single(SubFlow(looping(max_loops=1, on_exhausted="out")), pause=True).to_mermaid()
    assert drawn.startswith('flowchart TD\n    subgraph n0["n (pauses)"]\n')
    assert 'n0_0 -.->|"again"| n0_0' in drawn
