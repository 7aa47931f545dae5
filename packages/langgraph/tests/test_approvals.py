import asyncio
import json
import pickle
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph import prebuilt
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

import agent_adapter as aa
from agent_adapter import Decision, DeferredApproval, Executor, RunLimits
from agent_adapter.approval import StateApprovalStore
from agent_adapter.errors import ConfigError, ToolUsageError, Unavailable
from agent_adapter.integrations.langchain import structured_tools
from agent_adapter.integrations.langgraph import (
    INTEGRATION,
    LangGraphApproval,
    fan_out,
    one_use,
    tool_node,
    tool_task,
)
from agent_adapter.runtime import use_context
from agent_adapter.state import MemoryStateStore

THREAD = {"configurable": {"thread_id": "1"}}
KEY = b"k" * 32


@pytest.fixture
def port():
    return LangGraphApproval(KEY)


@pytest.fixture
def executor(registry, port):
    return Executor(registry, approval=port)


@pytest.fixture(params=["sync", "async"])
def run(request):
    def invoke(graph, value, config=THREAD):
        if request.param == "sync":
            return graph.invoke(value, config)
        return asyncio.run(graph.ainvoke(value, config))

    return invoke


def graph_of(node, saver=None):
    graph = StateGraph(MessagesState).add_node("tools", node).add_edge(START, "tools")
    return graph.compile(saver or InMemorySaver())


def asking(*calls):
    """A number is a payment, and a name is a call with no arguments."""
    named = [("pay", {"amount": c}) if isinstance(c, int) else (c, {}) for c in calls]
    made = [{"name": name, "args": args, "id": f"c{n}"} for n, (name, args) in enumerate(named)]
    return {"messages": ["Go.", AIMessage("", tool_calls=made)]}


def by_amount(result):
    return {pause.value["arguments"]["amount"]: pause for pause in result["__interrupt__"]}


def approving(port, result):
    return Command(resume=port.answer(result["__interrupt__"][0], True))


def told(result):
    return [message.content for message in result["messages"][2:]]


def test_parallel_interrupts_get_their_own_answers(run, registry, executor, port, effects):
    graph = graph_of(tool_node(registry, executor=executor))
    pauses = by_amount(run(graph, asking(1, 2)))
    rest = by_amount(run(graph, Command(resume=port.answer(pauses[2], True))))
    assert (effects, list(rest)) == ([2], [1])
    no = Decision(approved=False, reason="too little")
    denied, paid = told(run(graph, Command(resume=port.answer(rest[1], no))))
    assert "too little" in denied and paid == "paid 2" and effects == [2]


def test_siblings_run_once_and_keep_their_outcomes(run, registry, executor, port, effects):
    graph = graph_of(tool_node(registry, executor=executor, concurrency=1))
    answer = approving(port, run(graph, asking("mail", 1, "boom", "nope")))
    checkpoint = graph.get_state(THREAD).config
    for _ in range(2):
        sent, paid, crashed, unknown = told(run(graph, answer, checkpoint))
        assert (sent, paid) == ("sent", "paid 1") and "tool-not-found" in unknown
        assert "OSError" in crashed and "hunter2" not in crashed
    assert effects == ["mail", "boom", 1]


def test_racing_resumes_run_the_call_once(registry, executor, port, effects):
    graph = graph_of(tool_node(registry, executor=executor))
    answer = approving(port, graph.invoke(asking(1), THREAD))
    checkpoint = graph.get_state(THREAD).config
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: graph.invoke(answer, checkpoint), range(4)))
    assert effects == [1]


def test_only_a_value_signed_for_the_request_decides(registry, executor, port, effects):
    graph = graph_of(tool_node(registry, executor=executor))
    [pause] = graph.invoke(asking(1), THREAD)["__interrupt__"]
    [other] = graph.invoke(asking(1), {"configurable": {"thread_id": "2"}})["__interrupt__"]
    [no], [yes] = port.answer(pause, False).values(), port.answer(pause, True).values()
    wrong = [
        True,
        {"approved": True},
        {**no, "decision": yes["decision"]},
        {**yes, "signature": "é"},
        {**yes, "version": 2},
        *LangGraphApproval().answer(pause, True).values(),
        *port.answer(other, True).values(),
    ]
    for value in wrong:
        result = graph.invoke(Command(resume=value), THREAD)
        assert "answer()" in result["__interrupt__"][0].value["note"]
    assert effects == []
    assert told(graph.invoke(approving(port, result), THREAD)) == ["paid 1"]


def test_a_reviewer_sees_no_secret_and_may_edit(registry, executor, port, effects):
    graph, state = graph_of(tool_node(registry, executor=executor)), asking(9)
    state["messages"][1].tool_calls[0]["args"]["password"] = "hunter2"
    [pause] = graph.invoke(state, THREAD)["__interrupt__"]
    sent = json.dumps({"id": pause.id, "value": pause.value})
    answer = port.answer(json.loads(sent), Decision(approved=True, edited_args={"amount": 3}))
    graph.invoke(Command(resume=json.loads(json.dumps(answer))), THREAD)
    assert effects == [3] and "hunter2" not in sent


def test_a_paused_call_counts_once(registry, port, effects):
    executor = Executor(registry, approval=port, limits=RunLimits(max_calls=1))
    graph = graph_of(tool_node(registry, executor=executor))
    graph.invoke(approving(port, graph.invoke(asking(1), THREAD)), THREAD)
    assert effects == [1]


def test_a_resume_may_be_a_new_run_but_not_another_user(registry, executor, port, effects):
    graph = graph_of(tool_node(registry, executor=executor))
    with use_context(executor.context(user_id="ann")):
        paused = graph.invoke(asking(1), THREAD)
    with use_context(executor.context(user_id="bob")):
        paused_again = graph.invoke(approving(port, paused), THREAD)
    assert effects == [] and paused_again["__interrupt__"]
    with use_context(executor.context(user_id="ann")):
        graph.invoke(Command(resume="again"), THREAD)
    assert effects == [1]


def restored(saved):
    saver = InMemorySaver()
    storage, writes, blobs = pickle.loads(saved)
    saver.storage.update({t: defaultdict(dict, by_ns) for t, by_ns in storage.items()})
    saver.writes.update(writes)
    saver.blobs.update(blobs)
    return saver


@pytest.mark.parametrize("is_shared", [True, False])
def test_a_saved_graph_resumes_under_new_executors(is_shared, registry, effects, tmp_path):
    def worker(saver):
        shared = LangGraphApproval.sqlite(tmp_path / "approvals.db", key=KEY)
        executor = Executor(registry, approval=shared if is_shared else LangGraphApproval(KEY))
        return graph_of(tool_node(registry, executor=executor), saver)

    saver = InMemorySaver()
    answer = approving(LangGraphApproval(KEY), worker(saver).invoke(asking("mail", 1), THREAD))
    saved = pickle.dumps((dict(saver.storage), dict(saver.writes), dict(saver.blobs)))
    for _ in range(2):
        result = worker(restored(saved)).invoke(answer, THREAD)
        assert told(result) == ["sent", "paid 1"] if is_shared else result["__interrupt__"]
    assert effects == (["mail", 1] if is_shared else ["mail"])


def test_a_call_resumed_with_no_graph_is_not_run_again(registry, executor, port, effects):
    graph = graph_of(tool_node(registry, executor=executor))
    [pause] = graph.invoke(asking(1), THREAD)["__interrupt__"]
    assert executor.resume_sync(pause.value["approval_id"], True).ok
    assert told(graph.invoke(None, THREAD)) == ["paid 1"] and effects == [1]


@pytest.mark.parametrize("is_async", [False, True])
def test_one_use_gives_each_call_its_own_answer(is_async, executor, port, effects):
    def node(state):
        paid = [executor.run_sync("pay", {"amount": 5}) for _ in range(2)]
        return {"messages": [*paid, interrupt("Anything else?")]}

    async def anode(state):
        paid = [await executor.run("pay", {"amount": 5}) for _ in range(2)]
        return {"messages": [*paid, interrupt("Anything else?")]}

    graph = graph_of(one_use(anode if is_async else node))

    def run(value):
        return asyncio.run(graph.ainvoke(value, THREAD))

    def reply(paused, value):
        return run(Command(resume={paused["__interrupt__"][0].id: value}))

    first = reply(run(asking()), "yes")
    [used] = approving(port, first).resume.values()
    second = reply(reply(first, used), used)
    assert effects == [5]
    own = run(approving(port, second))
    assert told(reply(own, "No.")) == ["paid 5", "paid 5", "No."] and effects == [5, 5]


def test_it_pauses_in_langgraphs_own_tool_node(registry, executor, port, effects):
    graph = graph_of(prebuilt.ToolNode(structured_tools(registry, executor=executor)))
    result = graph.invoke(asking(4, 4), THREAD)
    for _ in range(4):
        if "__interrupt__" in result:
            result = graph.invoke(approving(port, result), THREAD)
    assert told(result) == ["paid 4", "paid 4"] and effects == [4, 4]


def test_outside_a_graph_a_call_is_parked(registry, executor, effects):
    [message] = tool_node(registry, executor=executor).invoke(asking(1)["messages"])
    assert "approval-pending" in message.content and effects == []


class Payments(TypedDict):
    due: list
    paid: Annotated[list, lambda done, value: [*done, value]]


def test_each_fanned_out_item_has_its_own_outcome(run, registry, executor, port, effects):
    graph = StateGraph(Payments)
    graph.add_node("pay", tool_task(registry.get("pay"), executor=executor, into="paid"))
    graph = graph.add_conditional_edges(START, fan_out("pay", "due")).compile(InMemorySaver())
    pauses = by_amount(run(graph, {"due": [{"amount": 1}, {"amount": 2}, {"amount": "x"}]}))
    answers = port.answer(pauses[1], False) | port.answer(pauses[2], True)
    denied, paid, invalid = run(graph, Command(resume=answers))["paid"]
    assert (denied["error"]["kind"], paid, effects) == ("approval-denied", "paid 2", [2])
    assert "amount" in invalid["error"]["message"]


def test_a_deferred_port_becomes_one_that_pauses(registry, tmp_path):
    deferred = DeferredApproval.sqlite(tmp_path / "approvals.db")
    executor = Executor(registry, approval=INTEGRATION.bind_approval(deferred, registry))
    [pause] = by_amount(
        graph_of(tool_node(registry, executor=executor)).invoke(asking(1), THREAD)
    ).values()
    [waiting] = Executor(registry, approval=deferred).pending_sync()
    assert waiting.approval_id == pause.value["approval_id"]


def test_a_version_1_request_is_answered_and_a_newer_one_refused(port):
    asked = {"type": "agent_adapter.approval", "version": 1, "approval_id": "apr_1", "digest": "d"}
    answer = port.answer({"id": "i", "value": asked}, True)["i"]
    assert answer["signature"] == "f03a53f10af48ff93ffc1205a6061377568e8ecdf2b5e29a679ebf918e00b5c7"
    with pytest.raises(ToolUsageError, match="version 2"):
        port.answer({"id": "i", "value": {**asked, "version": 2}}, True)


def test_bad_input_names_the_fix(registry, port):
    with pytest.raises(ConfigError, match="at least 16 bytes"):
        LangGraphApproval(b"short")
    with pytest.raises(ToolUsageError, match="True, False"):
        port.answer({"id": "i", "value": {}}, "no")
    with pytest.raises(ToolUsageError, match="not an approval"):
        port.answer({"id": "i", "value": "Anything else?"}, True)
    with pytest.raises(ToolUsageError, match="not a mapping"):
        fan_out("pay", "due")({"due": [1]})
    with pytest.raises(ConfigError, match="no 'chat'"):
        tool_node(registry, messages_key="chat").invoke(asking(1))


def test_a_pause_is_announced_once_and_a_late_answer_runs_nothing(
    registry, effects, tmp_path, monkeypatch
):
    announced = []
    port = LangGraphApproval.sqlite(tmp_path / "a.db", notify=announced.append, expires_after_s=60)
    graph = graph_of(tool_node(registry, executor=aa.Executor(registry, approval=port)))
    answer = approving(port, graph.invoke(asking(1), THREAD))
    monkeypatch.setattr(time, "time", lambda: announced[0].expires_at + 1)
    assert "expired" in told(graph.invoke(answer, THREAD))[0]
    assert (len(announced), effects) == (1, [])


class Flaky(MemoryStateStore):
    is_down = False

    async def get(self, keys):
        if self.is_down:
            raise ConnectionError
        return await super().get(keys)


@pytest.mark.parametrize("calls", [(5,), (5, "mail")])
def test_an_outage_leaves_the_graph_where_it_was(calls, registry, effects, run):
    port = LangGraphApproval(store=StateApprovalStore(state := Flaky()))
    graph = graph_of(tool_node(registry, executor=Executor(registry, approval=port)))
    answer = approving(port, run(graph, asking(*calls)))
    state.is_down = True
    with pytest.raises(Unavailable):
        run(graph, answer)
    state.is_down = False
    assert told(run(graph, answer))[0] == "paid 5"
    assert sorted(effects, key=str) == list(calls)


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_write_is_not_repeated_when_its_node_is_retried(is_ours, registry, effects, run):
    registry.wrap(lambda: effects.append("book"), name="book", description="Book.", effects="write")
    executor, failures = Executor(registry), [ConnectionError()]
    theirs = prebuilt.ToolNode(structured_tools(registry, executor=executor))
    tools = tool_node(registry, executor=executor) if is_ours else theirs

    def node(state):
        update = tools.invoke(state)
        if failures:
            raise failures.pop()
        return update

    graph = graph_of(node)
    with pytest.raises(ConnectionError):
        run(graph, asking("book"))
    run(graph, None)
    assert effects == ["book"]
    run(graph, asking("book"))
    assert effects == ["book", "book"]
