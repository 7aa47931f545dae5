"""A tool asks its user with `ctx.ask`."""

import asyncio
import io
from datetime import date

import pytest
from pydantic import BaseModel, field_validator

import agent_adapter as aa
from agent_adapter.approval import ConsoleApproval
from agent_adapter.errors import ApprovalPending, ToolArgsInvalid, ToolUsageError
from agent_adapter.testing import ScriptedModel


class Slot(BaseModel):
    day: date

    @field_validator("day")
    @classmethod
    def _is_open(cls, day):
        if day.weekday() == 6:
            raise ValueError("we are closed on Sundays")
        return day


MONDAY = aa.Decision(approved=True, answer={"day": "2027-01-04"})


def booking(done, executors, **options):
    registry = aa.Registry()
    registry.wrap(lambda: done.append("held"), name="hold", description="Hold a room.")

    @registry.tool(**options)
    async def book(room: str, ctx: aa.ToolContext) -> str:
        """Book a room."""
        await executors[0].run("hold")
        slot = await ctx.ask(f"When do you want {room}?", Slot)
        done.append(slot.day)
        return f"booked for {slot.day:%A}"

    return registry


def workers_on(link, done, count=1, **options):
    executors = []
    registry = booking(done, executors, **options)
    executors += [aa.Executor(registry, state=link()) for _ in range(count)]
    return executors


def call(id=""):
    return aa.ToolCall(name="book", arguments={"room": "A"}, id=id)


@pytest.mark.parametrize("id", ["", "c1"])
async def test_racing_answers_finish_the_call_once_and_repeat_nothing(link, id):
    done = []
    workers = workers_on(link, done, 3, asks=True)
    parked = await workers[0].run_call(call(id), workers[0].context("r", user_id="ann"))
    (record,) = await workers[1].pending()
    assert (record.request.kind, record.request.question.text) == (
        "question",
        "When do you want A?",
    )
    assert record.request.question.answer_schema["required"] == ["day"]
    results = await asyncio.gather(*(w.resume(parked.approval_id, MONDAY) for w in workers))
    assert "booked for Monday" in [result.value for result in results]
    assert (await workers[2].resume(parked.approval_id)).value == "booked for Monday"
    assert done == ["held", date(2027, 1, 4)] and await workers[0].in_doubt() == []


async def test_a_call_with_no_run_goes_on_too(link):
    done = []
    (executor,) = workers_on(link, done, asks=True)
    with pytest.raises(ApprovalPending) as parked:
        await executor.run("book", {"room": "A"})
    assert (await executor.resume(parked.value.approval_id, MONDAY)).ok
    assert done == ["held", date(2027, 1, 4)]


async def test_a_gated_tool_asks_under_its_one_approval(link):
    done = []
    (executor,) = workers_on(link, done, asks=True, confirm=True)
    gate = await executor.run_call(call(), executor.context("r"))
    change = aa.Decision(approved=True, edited_args={"room": "B"})
    question = await executor.resume(gate.approval_id, change)
    assert question.exception.request.question.text == "When do you want B?"
    assert (await executor.resume(question.approval_id, MONDAY)).edited == {"room": "B"}
    assert done == ["held", date(2027, 1, 4)] and await executor.in_doubt() == []


async def test_an_answer_that_does_not_fit_leaves_the_question_open_or_asks_again(link):
    done = []
    (executor,) = workers_on(link, done, asks=True)
    first = (await executor.run_call(call(), executor.context("r"))).approval_id
    for wrong in (True, aa.Decision(approved=True, answer={"day": 3})):
        with pytest.raises(ToolArgsInvalid, match="still waits"):
            await executor.resume(first, wrong)
    again = await executor.resume(first, aa.Decision(approved=True, answer={"day": "2027-01-03"}))
    assert "closed on Sundays" in again.exception.request.question.text
    assert (await executor.resume(again.approval_id, MONDAY)).ok
    assert done == ["held", date(2027, 1, 4)]


async def test_a_declined_question_denies_the_call(link):
    done = []
    (executor,) = workers_on(link, done, asks=True)
    parked = await executor.run_call(call(), executor.context("r"))
    assert (await executor.resume(parked.approval_id, False)).status == "denied"
    assert done == ["held"]


async def test_a_tool_that_might_repeat_itself_is_not_parked(link):
    (executor,) = workers_on(link, [])
    with pytest.raises(ToolUsageError, match="asks=True"):
        await executor.run("book", {"room": "A"})
    assert await executor.pending() == []


@pytest.mark.parametrize(
    "port",
    [
        aa.CallbackApproval(lambda request: MONDAY),
        ConsoleApproval(input=io.StringIO('monday\n{"day": "2027-01-04"}\n'), output=io.StringIO()),
    ],
)
async def test_a_port_that_answers_at_once_serves_any_tool(port):
    executors = []
    executors.append(aa.Executor(booking([], executors), approval=port))
    assert await executors[0].run("book", {"room": "A"}) == "booked for Monday"


async def test_a_loop_parks_on_a_question_and_goes_on_with_the_answer(link):
    done = []
    (executor,) = workers_on(link, done, asks=True)
    model = ScriptedModel([{"tool_calls": [call("c1")]}, "Done."])
    said = [aa.Message(role="user", content="Book A")]
    parked = await aa.run_tool_loop(model, executor.registry, said, executor=executor)
    await executor.decide(parked.pending[0].approval_id, MONDAY)
    ended = await aa.run_tool_loop(
        model, executor.registry, parked.messages, executor=executor, run_id=parked.run_id
    )
    assert ended.tool_results[0].value == "booked for Monday" and len(done) == 2


async def test_asking_outside_a_tool_is_refused():
    with pytest.raises(ToolUsageError, match="inside a running tool"):
        await aa.ToolContext().ask("When?", Slot)
