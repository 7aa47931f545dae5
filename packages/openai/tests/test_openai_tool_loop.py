import pytest

import agent_adapter as aa
from agent_adapter.testing import Call, Reply


@pytest.fixture(params=["whole", "streamed"])
def run(request, registry, ask):
    options = {"on_event": lambda event: None} if request.param == "streamed" else {}
    executor = aa.Executor(registry)
    return lambda model: aa.run_tool_loop(
        model, registry, ask().messages, executor=executor, **options
    )


async def test_a_loop_survives_repeated_ids_nulls_media_and_reasoning(connect, server, api, run):
    calls = [
        Call("weather", {"city": "Oslo", "days": None}, id="c0"),
        Call("weather", {"city": "Rome", "days": 3}, id="c0"),
    ]
    steps = [Reply(calls=calls, reasoning="two cities"), Call("chart", id="c0"), "Sunny."]
    result = await run(connect(api, *steps))
    server.assert_finished()
    last = server.requests[-1]
    assert result.final.text == "Sunny."
    assert [m.content for m in last.tool_results[:2]] == ["Oslo: sun for 1", "Rome: sun for 3"]
    assert [part.media_type for m in last.messages for part in m.parts] == ["image/png"]


async def test_a_cut_off_call_does_not_run_and_the_model_is_told(connect, server, api, run):
    cut = Reply(calls=[Call("weather", '{"city": "Os')], finish="length")
    await run(connect(api, cut, "Sorry."))
    (told,) = server.requests[1].tool_results
    assert "cut off" in told.content
