import asyncio
import copy
from typing import Annotated

import pytest
from google.adk.apps import App
from google.adk.runners import InMemoryRunner
from google.adk.sessions import InMemorySessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.genai import types
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.errors import (
    ApprovalNotFound,
    CheckpointConflict,
    FlowCompileError,
    FlowError,
    ToolUsageError,
)
from agent_adapter.exec.checkpoints import SQLiteCheckpointStore
from agent_adapter.flow import Call, Map, Merge, SubFlow
from agent_adapter.integrations.adk import compile_flow, resume_message, run_workflow

KEY = b"0123456789abcdef"


class Trip(BaseModel):
    seats: list[int] = [5]
    log: Annotated[list[str], Merge.append] = []


def booking(pause=False):
    book = Call("book", lambda trip: {"seat": trip.seats[0], "password": "hunter2"}, into="log")
    flow = aa.Flow("book a-trip", state=Trip).node("book", book, pause=pause)
    return flow.node("text", Call("text", {}, into="log")).edge("book", "text").end("text")


@pytest.fixture
def effects():
    return []


@pytest.fixture
def build(effects, tmp_path):
    registry = aa.Registry()

    @registry.tool(confirm=True)
    def book(seat: int, password: str = "") -> str:
        """Book a seat."""
        effects.append(seat)
        return f"seat {seat}"

    @registry.tool
    def text() -> str:
        """Send a text."""
        effects.append("text")
        return "texted"

    def build(flow=None, has_port=True, **options):
        port = aa.DeferredApproval.sqlite(tmp_path / "approvals.db") if has_port else None
        executor = aa.Executor(registry, approval=port)
        return compile_flow(flow or booking(), executor=executor, **options)

    return build


def answer(result, decision=True, **edits):
    decision = aa.Decision(approved=True, edited_args=edits) if edits else decision
    return resume_message(result.pending.approval_id, decision)


async def test_a_runner_of_your_own_asks_with_secrets_masked_and_takes_only_signed_answers(
    build, effects
):
    runner = InMemoryRunner(app=App(name="app", root_agent=build(checkpoint_key=KEY)))
    ids = {"user_id": "ann", "session_id": "s"}
    await runner.session_service.create_session(app_name="app", **ids)

    async def send(message):
        return [event async for event in runner.run_async(new_message=message, **ids)][-1]

    with pytest.raises(FlowError, match="JSON object"):
        await send(types.UserContent("Hello"))
    (request,) = (await send(types.UserContent('{"seats": [7]}'))).get_function_calls()
    assert (request.args["payload"]["arguments"]["seat"], "hunter2" in repr(request)) == (7, False)
    raw = resume_message(request.id, None)
    raw.parts[0].function_response.response = {"approved": True}
    for message in (raw, resume_message(request.id, True, key=b"another-key-12345")):
        (again,) = (await send(message)).get_function_calls()
        assert (again.id, effects) == (request.id, [])
    assert (await send(resume_message(request.id, True, key=KEY))).output["status"] == "done"
    session = await runner.session_service.get_session(app_name="app", **ids)
    assert session.state["log"] == ["seat 7", "texted"]


@pytest.mark.parametrize("pause", [False, True])
async def test_a_denial_ends_the_run(build, effects, pause):
    paused = await run_workflow(workflow := build(booking(pause)), Trip())
    assert paused.pending.kind == ("node" if pause else "tool")
    result = await run_workflow(workflow, answer(paused, False))
    assert (result.status, result.denied_at, effects) == ("denied", "book", [])


async def test_with_no_port_a_pause_is_answered_and_a_gated_call_is_denied(build, effects):
    paused = await run_workflow(workflow := build(booking(pause=True), has_port=False), {})
    result = await run_workflow(workflow, answer(paused))
    assert (paused.status, result.status, effects) == ("paused", "denied", [])


async def test_an_invalid_edit_leaves_the_run_resumable(build, effects):
    result = await run_workflow(workflow := build(booking(pause=True)), {})
    for bad, good in [({"seats": "x"}, {"seats": [6]}), ({"seat": "x"}, {"seat": 2})]:
        with pytest.raises(ToolUsageError, match=r"still waits.*seat"):
            await run_workflow(workflow, answer(result, **bad))
        result = await run_workflow(workflow, answer(result, **good))
    assert (result.state, effects) == (Trip(seats=[6], log=["seat 2", "texted"]), [2, "text"])


async def test_a_second_resume_repeats_nothing(build, effects):
    message = answer(await run_workflow(workflow := build(), {}))
    with pytest.raises(ApprovalNotFound):
        await run_workflow(workflow, message, user_id="another")
    racing = [run_workflow(workflow, message) for _ in range(2)]
    ends = await asyncio.gather(*racing, return_exceptions=True)
    assert sorted(isinstance(end, CheckpointConflict) for end in ends) == [False, True]
    with pytest.raises(ApprovalNotFound):
        await run_workflow(workflow, message)
    assert effects == [5, "text"]


async def test_a_restart_goes_on_from_the_saved_session(build, effects, tmp_path):
    def process(state):
        sessions = SqliteSessionService(str(tmp_path / "sessions.db"))
        return run_workflow(build(checkpoint_key=KEY), state, session_service=sessions)

    message = answer(await process({}))
    for _ in range(2):
        assert (await process(message)).state.log == ["seat 5", "texted"]
    assert effects == [5, "text"]


async def test_a_durable_run_goes_on_once_among_processes(build, effects, tmp_path):
    def process(state, sessions):
        store = SQLiteCheckpointStore(tmp_path / "runs.db")
        workflow = build(checkpoints=store, checkpoint_key=KEY)
        return run_workflow(workflow, state, session_service=sessions)

    message = answer(await process({}, at_pause := InMemorySessionService()))
    for _ in range(2):
        assert (await process(message, copy.deepcopy(at_pause))).status == "done"
    assert effects == [5, "text"]


async def test_a_fan_out_in_a_sub_flow_is_answered_in_any_order(build, effects):
    each = Map("seats", tool="book", args_fn=lambda seat: {"seat": seat}, into="log")
    inner = aa.Flow("inner", state=Trip).node("text", Call("text", {}, into="log"))
    inner.node("each", each).edge("text", "each").end("each")
    workflow = build(aa.Flow("outer", state=Trip).node("sub", SubFlow(inner)).end("sub"))
    one, two = (await run_workflow(workflow, {"seats": [1, 2]})).checkpoint.waiting
    for _ in range(2):
        paused = await run_workflow(workflow, resume_message(two.approval_id, True))
        assert paused.pending.approval_id == one.approval_id
    result = await run_workflow(workflow, answer(paused))
    assert (result.state.log, effects) == (["texted", "seat 1", "seat 2"], ["text", 2, 1])


@pytest.mark.parametrize(("flow", "name"), [(booking(), "a name"), (booking, None)])
def test_what_adk_cannot_run_does_not_compile(flow, name):
    with pytest.raises(FlowCompileError) as error:
        compile_flow(flow, name=name)
    assert error.value.target == "adk"
