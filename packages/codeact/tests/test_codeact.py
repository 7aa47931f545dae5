import asyncio
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.agents import Agent, MemoryThreadStore, Sequential, long_running, supply_result
from agent_adapter.codeact import CodeActAgent, MontyRuntime, ScriptCall, ScriptEnd
from agent_adapter.codeact._paused import Seal
from agent_adapter.errors import ConfigError, RecoveryNeedsDecision
from agent_adapter.exec.checkpoints import MemoryCheckpointStore, settle_call
from agent_adapter.testing import Call, ScriptedModel

HERE = Path(__file__).parent


class Answer(BaseModel):
    value: int


def writes(code, tool="run_script", argument="code"):
    """A model that runs one script, and answers with what it was told."""

    def play(request):
        last = request.messages[-1]
        return last.content if last.role == "tool" else Call(tool, {argument: code})

    return ScriptedModel(play)


@pytest.fixture
def log():
    return []


@pytest.fixture
def clerk(log):
    def note(text: str) -> None:
        """Write a line."""
        log.append(text)

    def refund(amount: int) -> int:
        """Give money back."""
        log.append(amount)
        return amount

    def make(code, *more, **options):
        tools = [note, refund, *more]
        return CodeActAgent("clerk", model=writes(code), tools=tools, confirm="refund", **options)

    return make


@pytest.fixture
def store():
    return aa.MemoryApprovalStore()


@pytest.fixture
def executor(store):
    return aa.Executor(approval=aa.DeferredApproval(store))


async def told(agent, **options):
    return json.loads((await agent.run("Go", **options)).output)


async def test_a_script_composes_tools_and_each_call_takes_the_call_path():
    seen = []

    class Watch(aa.Hook):
        def before_tool(self, inv):
            seen.append((inv.spec.name, dict(inv.arguments).get("sku")))

    def stock(sku: str, spare: int = 0) -> dict[str, int]:
        """How many are left."""
        return {"left": len(sku) + spare}

    code = "print('hi')\nsum([get_stock(s, spare='1')['left'] for s in ['a', 'bc']])"
    tools = [aa.build_spec(stock, name="get-stock")]
    agent = CodeActAgent("a", model=(model := writes(code)), tools=tools, hooks=[Watch()])
    assert await told(agent) == {"printed": "hi\n", "value": 5}
    assert seen == [("run_script", None), ("get-stock", "a"), ("get-stock", "bc")]
    [offered] = model.requests[0].tools
    assert "get_stock(sku: str, spare: int = ...)\n  How many are left." in offered.description


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("def (", "SyntaxError"),
        ("notes('a')", "did you mean 'note'"),
        ("missing", "NameError"),
        ("note('a', 'b')", "takes 1 arguments"),
        ("note('a', text='b')", "'text' twice"),
        ("note(txt='a')", "txt"),
        ("note(b'\\xff')", "not UTF-8"),
        ("note(float('nan'))", "JSON values"),
        ("class A: pass\nnote(A())", "JSON values"),
        ("note(ValueError('a'))", "JSON values"),
        pytest.param(f"'{'a' * 20_000}' + 1", "TypeError", id="after a long line"),
        ("refund(1)", "denied"),
        ("import socket", "socket"),
        ("while True: pass", "time limit"),
        ("import time; time.sleep(60)", "sleep limit"),
        ("'x' * 10**9", "memory limit"),
        ("print('x' * 2_000_000)", "limit"),
    ],
)
async def test_the_model_is_told_why_a_script_failed(clerk, log, code, words):
    agent = clerk(code, runtime=MontyRuntime(timeout_s=0.5))
    assert words in (await told(agent))["error"]
    assert log == []


async def test_a_script_cannot_read_a_file_or_see_a_tools_exception(clerk, tmp_path):
    def crash() -> None:
        """Fail."""
        raise ValueError("private")

    (file := tmp_path / "a").write_text("private")
    for code in (f"open({str(file)!r}).read()", "crash()"):
        answer = await told(clerk(code, crash))
        assert list(answer) == ["error"]
        assert "private" not in answer["error"]


async def test_calls_and_output_are_bounded(clerk, log):
    answer = await told(clerk("while True: note('a')", max_script_calls=3))
    assert (len(log), "3 calls" in answer["error"]) == (3, True)
    answer = await told(clerk("print('x' * 99)\n'x' * 99", max_output_chars=5))
    assert set(answer.values()) == {"xxxxx [cut at 5 characters]"}


async def test_a_tool_that_the_caller_may_not_use_is_hidden(clerk):
    tool = aa.build_spec(lambda: 1, name="wipe", description="Wipe.", requires=["admin"])
    agent = clerk("wipe()", tool)
    assert "no function 'wipe'" in (await told(agent))["error"]
    assert "wipe" not in agent.model.requests[0].tools[0].description


def test_an_approval_in_a_script_resumes_in_another_process_and_runs_once(tmp_path):
    def step(name):
        command = [sys.executable, HERE / "shop_script.py", tmp_path, name]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert step("run").stdout == "['refund']\n"
    assert (tmp_path / "log").read_text() == "before\n"
    resumed = step("resume")
    assert (resumed.returncode, resumed.stderr) == (0, "")
    assert json.loads(resumed.stdout) == {"printed": "asking\n", "value": 6}
    assert "ThreadConflict" in step("resume").stderr
    assert (tmp_path / "log").read_text() == "before\nrefund 5\nafter\n"


async def test_a_script_pauses_for_each_approval_and_may_catch_a_denial(clerk, executor, log):
    code = """
paid = []
for n in (1, 2, 3):
    try: paid.append(refund(n))
    except RuntimeError: note('no')
paid
"""
    agent = clerk(code)
    result = await agent.run("Go", executor=executor)
    edit = aa.ApprovalDecision(approved=True, edited_args={"amount": 9})
    for decision, amount in ((None, 1), (True, 1), (False, 2), (edit, 3)):
        assert [request.arguments for request in result.pending] == [{"amount": amount}]
        result = await agent.resume(decision, executor=executor, thread=result.thread)
    assert (json.loads(result.output), log) == ({"value": [1, 9]}, [1, "no", 9])


@pytest.mark.parametrize("approved", [True, False])
async def test_racing_and_replayed_resumes_run_the_rest_once(clerk, executor, store, log, approved):
    agent = clerk("try: refund(1)\nexcept RuntimeError: pass\nnote('after')\n7")
    parked = await agent.run("Go", executor=executor)
    approval_id = parked.pending[0].approval_id
    old_notes = (await store.get(approval_id)).notes

    def resume():
        other = aa.Executor(approval=aa.DeferredApproval(store))
        return agent.resume(approved, executor=other, thread=parked.thread)

    results = await asyncio.gather(*(resume() for _ in range(4)))
    assert "done" in {result.status for result in results}
    for record in await store.list():
        await store.annotate(record.approval_id, old_notes)
    assert json.loads((await resume()).output) == {"value": 7}
    assert log == ([1, "after"] if approved else ["after"])


async def test_a_script_that_was_cut_short_is_in_doubt_until_settled(clerk, executor, log):
    reached = asyncio.Event()

    async def hang() -> None:
        """Never end."""
        reached.set()
        await asyncio.Event().wait()

    agent = clerk("refund(1)\nnote('after')\nhang()", hang)
    where = {"executor": executor, "thread": (await agent.run("Go", executor=executor)).thread}
    cut = asyncio.create_task(agent.resume(True, **where))
    await reached.wait()
    cut.cancel()
    await asyncio.wait([cut])
    [request] = (await agent.resume(**where)).in_doubt
    await executor.settle(request.approval_id, value="it went through")
    assert (await agent.resume(**where)).output == "it went through"
    assert log == [1, "after"]


async def test_an_edited_snapshot_never_runs_and_can_be_abandoned(clerk, executor, store, log):
    agent, where = clerk("refund(1)"), {"executor": executor, "thread_id": "t"}
    record = await store.get((await agent.run("Go", **where)).pending[0].approval_id)
    notes = json.dumps(record.notes).replace(r"calls_made\":1", r"calls_made\":0")
    await store.annotate(record.approval_id, json.loads(notes))
    with pytest.raises(ConfigError, match="signature is wrong"):
        await agent.resume(True, **where)
    await agent.abandon(**where)
    assert ((await store.get(record.approval_id)).status, log) == ("denied", [])


@pytest.mark.parametrize("approved", [True, False])
async def test_a_wrong_key_loses_nothing(clerk, executor, store, log, approved):
    code = "note('before')\ntry: refund(1)\nexcept RuntimeError: note('no')\n7"
    threads, where = MemoryThreadStore(), {"executor": executor, "thread_id": "t"}
    right, wrong = (clerk(code, signing_key=key * 32, threads=threads) for key in (b"k", b"x"))
    await right.run("Go", **where)
    for _ in range(2):
        with pytest.raises(ConfigError, match="another signing_key"):
            await wrong.resume(approved, **where)
    assert (log, wrong.model.requests) == (["before"], [])
    assert json.loads((await right.resume(approved, **where)).output) == {"value": 7}
    assert (log, await store.in_doubt()) == (["before", 1 if approved else "no"], [])


@pytest.mark.parametrize("around", ["agent", "workflow"])
async def test_a_wrong_key_inside_another_agent_loses_nothing(clerk, executor, log, around):
    def team(key):
        inner = clerk("note('before')\nrefund(4) * 2", signing_key=key * 32)
        if around == "workflow":
            return Sequential("boss", [inner])
        return Agent("boss", model=writes("Go", "clerk", "task"), tools=[inner])

    parked = await team(b"k").run("Go", executor=executor)
    stuck = await team(b"x").resume(True, executor=executor, thread=parked.thread)
    assert "another signing_key" in stuck.in_doubt[0].hint
    result = await team(b"k").resume(True, executor=executor, thread=stuck.thread)
    assert (json.loads(result.output), log) == ({"value": 8}, ["before", 4])


async def test_a_wrong_key_in_a_durable_run_loses_nothing(clerk, executor, log):
    def flow(key):
        return clerk("note('before')\nrefund(4) * 2", signing_key=key * 32).as_flow()

    runner = aa.FlowRunner(executor, checkpoints=MemoryCheckpointStore(), checkpoint_key=b"c" * 16)
    await runner.run(flow(b"k"), {"input": "Go"}, executor.context("r"))
    [request] = await executor.pending()
    await executor.decide(request.approval_id, True)
    with pytest.raises(RecoveryNeedsDecision) as stuck:
        await runner.recover(flow(b"x"), "r")
    assert "another signing_key" in stuck.value.calls[0].hint
    result = await runner.recover(flow(b"k"), "r")
    assert (json.loads(result.state.output), log) == ({"value": 8}, ["before", 4])


@pytest.mark.parametrize("method", ["create", "finish"])
async def test_a_store_that_fails_once_does_not_lose_the_script(
    clerk, executor, store, log, method
):
    agent = clerk("refund(1)\nnote('after')\n7")
    result = await agent.run("Go", executor=executor)
    working = getattr(store, method)

    async def failing(subject, *args):
        if getattr(subject, "approval_id", subject).startswith("script_"):
            setattr(store, method, working)
            raise OSError("down")
        return await working(subject, *args)

    setattr(store, method, failing)
    result = await agent.resume(True, executor=executor, thread=result.thread)
    if method == "create":
        assert "resume again" in result.in_doubt[0].hint
        result = await agent.resume(executor=executor, thread=result.thread)
    assert (json.loads(result.output), log) == ({"value": 7}, [1, "after"])


async def test_an_approved_call_that_times_out_is_in_doubt_and_not_an_error(clerk, executor, log):
    async def pay() -> int:
        """Pay."""
        log.append("pay")
        await asyncio.Event().wait()

    code = "try: paid = pay()\nexcept RuntimeError: paid = pay()\npaid"
    agent = clerk(code, aa.build_spec(pay, confirm=True, timeout=0.01))
    parked = await agent.run("Go", executor=executor)
    result = await agent.resume(True, executor=executor, thread=parked.thread)
    assert (result.pending, [request.tool for request in result.in_doubt]) == ((), ["pay"])
    await executor.settle(result.in_doubt[0].approval_id, value=5)
    result = await agent.resume(executor=executor, thread=result.thread)
    assert (json.loads(result.output), log) == ({"value": 5}, ["pay"])


@pytest.mark.parametrize("first", ["note('')", "refund(1)"])
async def test_a_durable_script_goes_on_once_its_cut_call_is_settled(clerk, executor, log, first):
    reached = asyncio.Event()

    async def hang() -> int:
        """Never end."""
        reached.set()
        await asyncio.Event().wait()

    durable = {"checkpoints": MemoryCheckpointStore(), "checkpoint_key": b"c" * 16}
    runner = aa.FlowRunner(executor, **durable)
    flow = clerk(f"{first}\nn = hang()\nnote('after')\nn", hang).as_flow()
    going = runner.run(flow, {"input": "Go"}, executor.context("r"))
    if first == "refund(1)":
        await going
        await executor.decide((await executor.pending())[0].approval_id, True)
        going = runner.recover(flow, "r")
    cut = asyncio.create_task(going)
    await reached.wait()
    cut.cancel()
    await asyncio.wait([cut])
    for tool in ["run_script", *(["continue_script"] if first == "refund(1)" else []), "hang"]:
        with pytest.raises(RecoveryNeedsDecision) as doubt:
            await runner.recover(flow, "r")
        [call] = doubt.value.calls
        assert call.tool == tool
        verdict = {"value": 5} if tool == "hang" else {"rerun": True}
        if call.approval_id:
            await executor.settle(call.approval_id, **verdict)
        else:
            await settle_call("r", call.call_id, **durable, **verdict)
    result = await runner.recover(flow, "r")
    assert (json.loads(result.state.output), log[1:]) == ({"value": 5}, ["after"])


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
async def test_a_cancelled_script_stops_computing(clerk, eventually):
    def busy_workers():
        found = []
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                name, _, rest = stat.read_text().rpartition(")")
                state, parent, *more = rest.split()
                if "monty" in name and int(parent) == os.getpid() and int(more[9]) > 20:
                    found += [stat] if state != "Z" else []
        return found

    agent = clerk("while True: pass", runtime=MontyRuntime(timeout_s=30))
    run = asyncio.create_task(agent.run("Go"))
    await eventually(busy_workers)
    run.cancel()
    await eventually(lambda: not busy_workers())


async def test_two_users_with_one_run_id_each_go_on_with_their_own_script(clerk, executor, log):
    def name(ctx: aa.ToolContext) -> str:
        """Who asks."""
        return ctx.user_id

    agent = clerk("who = name()\nrefund(len(who))\nwho", name)
    callers = {user: executor.context("r", user_id=user) for user in ("ann", "bo")}
    where = {"executor": executor, "thread_id": "t"}
    for ctx in callers.values():
        await agent.run("Go", ctx=ctx, **where)
    for user, ctx in callers.items():
        assert json.loads((await agent.resume(True, ctx=ctx, **where)).output) == {"value": user}
    assert log == [3, 2]


async def test_a_value_that_repeats_its_parts_is_cut_without_being_written_out(clerk):
    grown = "a = [1]\nfor _ in range(60): a = [a, a]\n"
    assert (await told(clerk(grown + "a")))["value"].endswith("[cut at 16000 characters]")
    assert "too large" in (await told(clerk(grown + "note(a)")))["error"]
    assert "too large" in (await told(clerk("note(['x' * 10**6] * 10**5)")))["error"]


def test_the_first_stored_format_opens_only_for_its_own_run():
    stored = json.loads((HERE / "paused_v1.json").read_text())
    scope = {"owner": "ann", "run_id": "r", "code": "refund(1)"}
    assert Seal(b"k" * 32, **scope).open(stored).call.arguments == {"amount": 1}
    for name in scope:
        with pytest.raises(ConfigError, match="signature"):
            Seal(b"k" * 32, **{**scope, name: "other"}).open(stored)
    with pytest.raises(ConfigError, match="upgrade"):
        Seal(b"k" * 32, **scope).open({**stored, "version": 2})


async def test_an_approval_surfaces_through_an_outer_agent(clerk, executor, log):
    model = ScriptedModel([Call("clerk", {"task": "Go"}), lambda r: r.messages[-1].content])
    boss = Agent("boss", model=model, tools=[clerk("refund(4) * 2")])
    parked = await boss.run("Go", executor=executor)
    result = await boss.resume(True, executor=executor, thread=parked.thread)
    assert (json.loads(result.output), log) == ({"value": 8}, [4])


async def test_a_transfer_and_a_typed_answer_work_as_in_any_agent():
    expert = Agent("expert", model=ScriptedModel(["Hello"]))
    model = ScriptedModel([Call("transfer_to_expert", {"task": "Greet"})])
    assert (await CodeActAgent("a", model=model, sub_agents=[expert]).run("Hi")).output == "Hello"
    typed = CodeActAgent("a", model=writes("6 * 7"), output_type=Answer, output_key="sum")
    assert (await typed.run("Go")).state == {"sum": {"value": 42}}


async def test_another_language_needs_only_a_runtime(clerk, log):
    class Words:
        instructions = "One function and one word."
        resume = staticmethod(pytest.fail)

        async def start(self, code, functions, handle):
            name, word = code.split()
            return ScriptEnd((await handle(ScriptCall(name, (word,)))).value, printed="done")

    assert await told(clerk("note hi", runtime=Words())) == {"printed": "done", "value": None}
    assert log == ["hi"]


async def test_a_bad_setting_names_its_fix(clerk, tmp_path):
    with pytest.raises(ConfigError, match="32 or more bytes"):
        clerk("", signing_key=b"short")
    with pytest.raises(ConfigError, match="rename one"):
        clerk("", *(aa.build_spec(lambda: 1, name=n, description="A.") for n in ("a-b", "a_b")))
    durable = aa.SQLiteApprovalStore(tmp_path / "a.db")
    with pytest.raises(ConfigError, match="needs signing_key="):
        await clerk("").run("Go", executor=aa.Executor(approval=aa.DeferredApproval(durable)))
    durable.close()


async def test_a_script_waits_for_a_long_running_tool(clerk, executor, log):
    render = long_running(lambda: log.append("started"), name="render", description="Render.")
    agent = clerk("render() + 1", render)
    parked = await agent.run("Go", executor=executor)
    await supply_result(executor, parked.pending[0].approval_id, 4)
    result = await agent.resume(executor=executor, thread=parked.thread)
    assert (json.loads(result.output), log) == ({"value": 5}, ["started"])


async def test_the_executor_can_run_the_parked_call_before_the_agent_goes_on(clerk, store, log):
    agent = clerk("refund(3) + 1")
    executor = aa.Executor(aa.Registry([agent.as_tool()]), approval=aa.DeferredApproval(store))
    call = aa.ToolCall(name="clerk", arguments={"task": "Go"}, id="c")
    parked = await executor.run_call(call, executor.context("r"))
    assert (await executor.resume(parked.approval_id, True)).ok
    result = await executor.run_call(call, executor.context("r"))
    assert (json.loads(result.value), log) == ({"value": 4}, [3])
