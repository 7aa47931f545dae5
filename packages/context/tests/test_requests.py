import pytest

import agent_adapter as aa
from agent_adapter import context as c
from agent_adapter.errors import ConfigError, ModelContextOverflow
from agent_adapter.models import ModelCaps, TextDelta
from agent_adapter.testing import Call, ScriptedModel
from agent_adapter.tracing import EventLog


async def answer(model, request, streamed):
    if streamed:
        return [event async for event in model.stream(request)][-1].response.text
    return (await model.generate(request)).text


async def test_one_request_is_compressed_by_its_policy(chat):
    rules = c.CompressionPolicy(
        start_when_tokens_over=8_000,
        shrink_to_tokens=6_000,
        steps=[c.RemoveOldMessages(keep_last=6)],
    )
    history = chat(100)
    model = aa.CallableModel(lambda request: str(c.estimate_tokens(request.messages)))
    reply = await model.generate(aa.LLMRequest(messages=history, compression=rules))
    assert 5_800 < int(reply.text) <= 6_000


@pytest.mark.parametrize("streamed", [False, True])
async def test_an_overflow_is_retried_once_with_less_whatever_the_estimate(chat, policy, streamed):
    rules = policy(to=90_000, if_still_too_long=policy(c.RemoveOldMessages(), to=50_000))
    request = aa.LLMRequest(messages=chat(10))
    port = ScriptedModel([ModelContextOverflow(), "Fits"])
    assert await answer(c.CompressingModel(port, rules), request, streamed) == "Fits"
    assert len(port.requests[1].messages) < len(port.requests[0].messages) == 41

    for model_rules, calls in [(rules, 2), (policy(to=90_000), 1)]:
        port = ScriptedModel(lambda _: ModelContextOverflow())
        with pytest.raises(ModelContextOverflow):
            await answer(c.CompressingModel(port, model_rules), request, streamed)
        assert len(port.requests) == calls


async def test_a_stream_that_has_begun_is_not_repeated(chat, policy):
    class Late:
        async def stream(self, request):
            yield TextDelta(text="Half")
            raise ModelContextOverflow

    rules, pieces = policy(to=90_000, if_still_too_long=policy()), []
    with pytest.raises(ModelContextOverflow):
        async for event in rules.stream(Late(), aa.LLMRequest(messages=chat(10))):
            pieces.append(event.text)
    assert pieces == ["Half"]


async def test_the_window_comes_from_the_price_table_or_the_lookup(chat):
    request, rules = aa.LLMRequest(messages=chat(50)), c.CompressionPolicy(shrink_to_percent=1)
    known = ScriptedModel(["Yes"], provider="openai", model="gpt-4o")
    await rules.generate(known, request)
    assert c.estimate_tokens(known.requests[0].messages) <= 1280

    unknown = ScriptedModel(["Yes"], model="home-made")
    with pytest.raises(ConfigError, match=r"home-made.*model_max_tokens"):
        await rules.generate(unknown, request)
    model = c.CompressingModel(unknown, rules, caps=lambda _: ModelCaps(context_window=50_000))
    await model.generate(request)
    assert c.estimate_tokens(unknown.requests[0].messages) <= 500


async def test_tool_definitions_count_towards_the_target(chat, policy):
    history, port = chat(10), ScriptedModel(["A", "B"])
    rules = policy(to=c.estimate_tokens(history))
    tool = aa.ToolDef(name="find", description="word " * 400, parameters={})
    await rules.generate(port, aa.LLMRequest(messages=history))
    await rules.generate(port, aa.LLMRequest(messages=history, tools=(tool,)))
    bare, with_tool = (c.estimate_tokens(request.messages) for request in port.requests)
    assert bare - with_tool >= 500


async def test_when_chooses_the_requests(chat, policy):
    port = ScriptedModel(["A", "B"])
    model = c.CompressingModel(port, policy(), lambda request: request.stage == "long")
    for stage in ("short", "long"):
        await model.generate(aa.LLMRequest(messages=chat(10), stage=stage))
    assert [len(request.messages) == 41 for request in port.requests] == [True, False]


async def test_a_loop_keeps_its_history_and_bills_its_summaries(policy):
    registry, writer = aa.Registry(), ScriptedModel(lambda _: "So far")

    @registry.tool
    def page(number: int) -> str:
        """Read a page."""
        return f"page-{number} " + "word " * 80

    model = ScriptedModel([*(Call("page", {"number": n}) for n in range(20)), "Read"])
    executor = aa.Executor(registry, ledger=aa.Ledger(), sink=(log := EventLog()))
    result = await aa.run_tool_loop(
        model,
        registry,
        [aa.Message(role="user", content="Read it all")],
        executor=executor,
        max_steps=21,
        compression=policy(c.Summarize(writer, keep_recent_messages=2), to=900),
    )
    assert len(result.messages) == 42
    assert max(c.estimate_tokens(request.messages) for request in model.requests) <= 900
    assert model.requests[-1].messages[0].content == "Read it all"
    stages = [e.stage for e in executor.ledger.entries(result.run_id) if e.kind == "llm"]
    assert 1 <= stages.count("compress") == len(writer.requests) == len(stages) - 21 <= 4
    event = next(event for event in log.events if event.type == "context.compressed")
    assert event.run_id == result.run_id
    assert event.data["tokens_after"] < event.data["tokens_before"]
