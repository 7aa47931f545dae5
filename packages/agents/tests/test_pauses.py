import asyncio
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import agent_adapter as aa
from agent_adapter.agents import (
    Agent,
    AgentResult,
    Parallel,
    Sequential,
    ThreadConflict,
    long_running,
    supply_result,
)
from agent_adapter.errors import (
    ConfigError,
    Forbidden,
    GuardrailBlocked,
    ModelUnavailable,
    ToolArgsInvalid,
    ToolUsageError,
)
from agent_adapter.hooks import PIIGuard
from agent_adapter.testing import Call, Failure, ScriptedModel

REFUND = Call("refund", {"amount": 5})


def echo(request):
    return request.messages[-1].content


def scripted(name, *steps, **options):
    return Agent(name, model=ScriptedModel(list(steps)), **{"tools": ["refund", "note"], **options})


@pytest.fixture
def process(tmp_path):
    def run(*arguments):
        command = [sys.executable, Path(__file__).with_name("worker.py"), tmp_path, *arguments]
        ended = subprocess.run(command, capture_output=True, text=True, check=False)
        return ended.stdout.strip() or ended.stderr

    run.counts = lambda: Counter((tmp_path / "log").read_text().splitlines())
    return run


@pytest.mark.parametrize(
    ("shape", "output"),
    [
        ("tools", "top(desk(clerk(refunded 5)))"),
        ("transfers", "clerk(refunded 5)"),
        ("flows", "{'once': 'clerk(refunded 5)'}"),
        ("mixed", "top(inner(clerk(refunded 5)))"),
    ],
)
def test_an_approval_three_agents_deep_resumes_in_another_process_and_runs_once(
    process, shape, output
):
    assert process(shape, "start") == "['refund']" and "refund" not in process.counts()
    assert process(shape, "resume") == output
    assert "nothing waits" in process(shape, "resume")
    # No other call and no model step was repeated either.
    assert process.counts()["refund"] == 1 and set(process.counts().values()) == {1}


@pytest.mark.parametrize("shape", ["tools", "flows"])
def test_a_call_that_a_crash_cut_short_is_in_doubt_and_not_repeated(process, shape):
    process(shape, "start")
    assert process(shape, "resume", "in-refund") == ""
    assert "clerk(settled)" in process(shape, "resume") and process.counts()["refund"] == 1


@pytest.mark.parametrize("shape", ["tools", "transfers", "flows", "mixed"])
def test_a_resume_that_was_killed_is_taken_over_and_repeats_no_call(process, shape):
    process(shape, "start")
    assert process(shape, "resume", "in-model") == ""
    assert "clerk(refunded 5)" in process(shape, "resume")
    assert process.counts()["refund"] == 1 and set(process.counts().values()) == {1}


def test_an_agent_as_a_durable_flow_recovers_from_a_crash(process):
    assert process("flows", "durable", "in-model") == ""
    assert process("flows", "recover") == "{'once': 'clerk(refunded 5)'}"
    assert process.counts()["refund"] == 1 and set(process.counts().values()) == {1}


@pytest.fixture(params=["alone", "in a flow", "as a tool", "flow as a tool", "tool in a flow"])
def around(request):
    """Puts an agent inside others that pass its answer on."""

    def as_tool(agent):
        return scripted("top", Call(agent.name, {"task": "x"}), echo, tools=[agent])

    return {
        "alone": lambda agent: agent,
        "in a flow": lambda agent: Sequential("s", [agent]),
        "as a tool": as_tool,
        "flow as a tool": lambda agent: as_tool(Sequential("s", [agent])),
        "tool in a flow": lambda agent: Sequential("o", [as_tool(Sequential("s", [agent]))]),
    }[request.param]


async def test_a_turn_parks_again_and_again_and_repeats_nothing(shop, around):
    def count(ctx: aa.ToolContext) -> None:
        """Count."""
        ctx.state["n"] = ctx.state.get("n", 0) + 1

    began, note = [], Call("note", {"text": "x"})
    steps = [note, Call("count"), REFUND, note, Call("count"), REFUND, REFUND, "done"]
    tools = ["note", "refund", count]
    agent = around(scripted("a", *steps, tools=tools, before=lambda i, ctx: began.append(i)))
    where = {"executor": shop.executor, "thread_id": "t"}
    await agent.run("x", **where)
    assert (await agent.resume(**where)).status == "pending"
    await agent.resume(True, **where)
    await agent.resume(False, **where)
    result = await agent.resume(True, **where)
    assert (result.output, began, result.state) == ("done", ["x"], {"n": 2})
    assert shop.ran == [("note", "x"), ("refund", 5)] * 2


async def test_an_edit_is_checked_first(shop, around):
    agent = around(scripted("a", REFUND, echo, tools=[shop.refund]))
    where = {"executor": shop.executor, "thread_id": "t"}
    await agent.run("x", **where)
    with pytest.raises(ToolArgsInvalid):
        await agent.resume(aa.Decision(approved=True, edited_args={"amount": "all"}), **where)
    result = await agent.resume(aa.Decision(approved=True, edited_args={"amount": 2}), **where)
    assert result.output == 'refunded 2\n\nA reviewer changed this call. It ran with: {"amount": 2}'


@pytest.mark.parametrize("confirm", [False, True])
async def test_a_long_running_tool_starts_once_and_parks_until_its_result_comes(
    shop, around, confirm
):
    started = []

    def export(table: str) -> dict:
        """Start an export."""
        started.append(table)
        return {"job": 7}

    tool = long_running(export, confirm=confirm)
    agent = around(scripted("a", Call("export", {"table": "t"}), echo, tools=[tool]))
    where = {"executor": shop.executor, "thread_id": "t"}
    result = await agent.run("x", **where)
    if confirm:
        with pytest.raises(ToolUsageError, match="not for a result"):
            await supply_result(shop.executor, result.pending[0].approval_id, 1)
        await agent.resume(True, **where)
    (request,) = (await agent.resume(**where)).pending
    assert request.arguments["ticket"] == {"job": 7}
    await supply_result(shop.executor, request.approval_id, "9 rows")
    assert (await agent.resume(**where)).output == "9 rows" and started == ["t"]


@pytest.mark.parametrize("in_flow", [False, True])
async def test_a_resume_that_fails_can_be_tried_again(shop, in_flow):
    agent = scripted("a", REFUND, Failure(503), echo)
    agent = Sequential("s", [agent]) if in_flow else agent
    where = {"executor": shop.executor, "thread_id": "t"}
    await agent.run("x", **where)
    with pytest.raises(ModelUnavailable):
        await agent.resume(True, **where)
    assert (await agent.resume(True, **where)).output == "refunded 5" and len(shop.ran) == 1


async def test_parallel_requests_all_surface_and_are_answered_one_by_one(shop):
    team = Parallel("p", [scripted(name, REFUND, echo) for name in "ab"])
    where = {"executor": shop.executor, "thread_id": "t"}
    first, second = (await team.run("x", **where)).pending
    with pytest.raises(ToolUsageError, match="approval_id"):
        await team.resume(True, **where)
    assert (await team.resume(False, approval_id=second.approval_id, **where)).pending == (first,)
    output = (await team.resume(True, **where)).output
    assert output["a"] == "refunded 5" and "denied" in output["b"] and len(shop.ran) == 1


async def test_only_its_caller_resumes_or_abandons_a_waiting_turn(shop):
    agent = scripted("a", REFUND, "fresh")
    where = {"executor": shop.executor, "thread_id": "t", "user_id": "ann"}
    parked = await agent.run("x", **where)
    with pytest.raises(ThreadConflict, match="nothing waits"):
        await agent.resume(True, **{**where, "user_id": "bob"})
    with pytest.raises(Forbidden):
        await agent.resume(True, thread=parked.thread, executor=shop.executor, user_id="bob")
    await agent.abandon(**where)
    assert (await agent.run("y", **where)).output == "fresh"
    assert not await shop.executor.pending() and not shop.ran


async def test_the_executors_own_resume_applies_the_inner_agents_hooks(shop):
    def address() -> str:
        """Look an address up."""
        return "ann@example.com"

    guard = PIIGuard(action="redact")
    inner = scripted("a", Call("address"), tools=[address], confirm=True, hooks=[guard])
    shop.executor.registry.add(inner.as_tool())
    with pytest.raises(aa.ApprovalPending) as parked:
        await shop.executor.run("a", {"task": "x"})
    result = await shop.executor.resume(parked.value.approval_id, True)
    assert result.ok and "@" not in result.value


@pytest.mark.parametrize("in_flow", [False, True])
async def test_of_racing_resumes_one_runs_the_call_and_one_turn_is_stored(shop, in_flow):
    def step(request):
        return echo(request) if request.messages[-1].role == "tool" else REFUND

    agent = Agent("a", model=ScriptedModel(step), tools=["refund"])
    agent = Sequential("s", [agent]) if in_flow else agent
    where = {"executor": shop.executor, "thread_id": "t"}
    await agent.run("x", **where)
    resumes = (agent.resume(True, **where) for _ in range(4))
    ends = await asyncio.gather(*resumes, return_exceptions=True)
    assert not [end for end in ends if not isinstance(end, AgentResult | ThreadConflict)]
    if (await agent.threads.load("t")).parked:
        await agent.resume(**where)
    said = [m.content for m in (await agent.threads.load("t")).messages if m.role == "assistant"]
    assert list(filter(None, said)) == ["refunded 5"] and len(shop.ran) == 1


class Limit(aa.Hook):
    def before_tool(self, inv):
        inv.scratch[self] = inv.arguments["amount"]
        if inv.arguments["amount"] > 100:
            raise GuardrailBlocked("too much")

    def after_tool(self, inv, value):
        return f"checked {inv.scratch[self]}"


async def test_an_agents_hooks_see_the_value_of_a_call_that_the_executor_resumed(shop):
    agent, where = scripted("a", REFUND, echo, hooks=[Limit()]), {"executor": shop.executor}
    (request,) = (await agent.run("x", thread_id="t", **where)).pending
    assert (await shop.executor.resume(request.approval_id, True)).ok
    assert (await agent.resume(thread_id="t", **where)).output == "checked 5"


async def test_an_edit_cannot_get_past_an_agents_hooks_through_the_executor(shop):
    edit = aa.ApprovalDecision(approved=True, edited_args={"amount": 500})
    guarded, where = scripted("a", REFUND, echo, hooks=[Limit()]), {"executor": shop.executor}
    (request,) = (await guarded.run("x", thread_id="t", **where)).pending
    with pytest.raises(ToolUsageError, match="must pass the hooks Limit"):
        await shop.executor.resume(request.approval_id, edit)
    with pytest.raises(GuardrailBlocked, match="too much"):
        await guarded.resume(edit, thread_id="t", **where)
    assert (await guarded.resume(True, thread_id="t", **where)).output == "checked 5"
    (request,) = (await scripted("b", REFUND).run("x", thread_id="u", **where)).pending
    assert (await shop.executor.resume(request.approval_id, edit)).ok


@pytest.mark.parametrize("named", ["set_usr", "Set-User", "set_users", "user"])
async def test_a_misspelt_confirm_name_is_noticed_among_toolsets(shop, named):
    def set_user() -> None:
        """Change a user."""

    options = {"toolsets": [lambda ctx: [set_user]]}
    with pytest.raises(ConfigError, match="did you mean 'set_user'"):
        await scripted("a", "done", confirm=[named], **options).run("x", executor=shop.executor)
    absent = scripted("a", "done", confirm=["get_user", "wipe"], **options)
    assert (await absent.run("x", executor=shop.executor)).output == "done"
