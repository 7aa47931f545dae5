import asyncio

import pytest

import agent_adapter as aa
from agent_adapter import errors
from agent_adapter.models import LLMPort
from agent_adapter.testing import Call, Failure, Hang, Reply, ScriptedModel, ScriptError

ASK = aa.LLMRequest(messages=(aa.Message(role="user", content="hi"),))


async def test_steps_answer_in_order_and_requests_are_recorded():
    model = ScriptedModel(["a", [Call("f"), Call("g")], {"text": "b"}, lambda request: "c"])
    replies = [await model.generate(ASK) for _ in range(4)]
    assert isinstance(model, LLMPort)
    assert [reply.text for reply in replies] == ["a", "", "b", "c"]
    assert [call.id for call in replies[1].tool_calls] == ["call_1", "call_2"]
    assert model.requests == [ASK] * 4
    model.assert_finished()


async def test_a_new_script_does_not_reuse_the_ids_of_a_resumed_history():
    earlier = (await ScriptedModel([Call("f")]).generate(ASK)).message
    reply = await ScriptedModel([Call("f")]).generate(aa.LLMRequest(messages=(earlier,)))
    assert reply.tool_calls[0].id != earlier.tool_calls[0].id


async def test_a_script_that_is_too_long_or_too_short_says_so():
    model = ScriptedModel(["only"])
    assert model.unused == ["only"]
    with pytest.raises(ScriptError, match=r"unused: \['only'\]"):
        model.assert_finished()
    await model.generate(ASK)
    with pytest.raises(ScriptError, match="ran out: this is request 2"):
        await model.generate(ASK)


async def test_an_assertion_in_a_script_function_is_not_hidden():
    async def script(request):
        assert not request.messages, "unexpected history"

    with pytest.raises(AssertionError, match="unexpected history"):
        await ScriptedModel(script).generate(ASK)


async def test_failures_are_the_errors_of_a_real_port():
    model = ScriptedModel([Failure(429, retry_after=3), Reply(refusal="No."), KeyError("k")])
    with pytest.raises(errors.ModelRateLimited) as caught:
        await model.generate(ASK)
    assert caught.value.retry_after == 3
    with pytest.raises(errors.ModelContentFiltered):
        await model.generate(ASK)
    with pytest.raises(KeyError):
        await model.generate(ASK)


async def test_a_stream_comes_in_pieces_that_add_up_to_the_reply():
    step = Reply("A longer sentence.", [Call("f", {"city": "Oslo"})])
    *events, done = [event async for event in ScriptedModel([step]).stream(ASK)]
    assert [event.text for event in events[:3]] == ["A longer", " sentenc", "e."]
    assert done.response == await ScriptedModel([step]).generate(ASK)


async def test_a_hang_waits_for_its_release():
    hang = Hang("late")
    task = asyncio.create_task(ScriptedModel([hang]).generate(ASK))
    await asyncio.to_thread(hang.reached.wait, 30)
    assert not task.done()
    hang.release()
    assert (await task).text == "late"


def test_a_bare_string_is_not_a_script():
    with pytest.raises(errors.ConfigError, match="list of steps"):
        ScriptedModel("hello")
