import pytest

import agent_adapter as aa
from agent_adapter.errors import (
    ConfigError,
    GuardrailBlocked,
    ModelOutputInvalid,
    ModelTimeout,
    ModelUnavailable,
)
from agent_adapter.hooks import ShortCircuit
from agent_adapter.models import OutputSchema, TextDelta
from agent_adapter.runtime import current_context
from agent_adapter.testing import ScriptedModel
from agent_adapter.tracing import EventLog

ASK = aa.LLMRequest(messages=(aa.Message(role="user", content="Hi"),))
PRICES = {
    "version": "test",
    "models": {"scripted": {"provider": "scripted", "input": 1.0, "output": 0}},
}
DOLLAR = {"text": "secret plan", "usage": {"input_tokens": 1_000_000}}


class Counting(aa.Hook):
    def __init__(self):
        self.phases = []

    async def before_llm(self, inv):
        self.phases.append("before")

    async def on_llm_end(self, inv, result):
        self.phases.append(type(result).__name__)


def executor_with(*hooks, **options):
    ledger = aa.Ledger(prices=aa.Prices.load(PRICES))
    return aa.Executor(aa.Registry(), hooks=hooks, ledger=ledger, cache=aa.MemoryCache(), **options)


async def test_a_cached_reply_is_free_and_belongs_to_its_caller():
    executor, model = executor_with(), ScriptedModel(lambda request: DOLLAR)

    async def ask(user):
        llm = executor.model(model, cache_ttl=60, ctx=executor.context(user_id=user))
        return (await llm.generate(ASK)).cached

    assert [await ask(user) for user in ("u1", "u1", "u2")] == [False, True, False]
    assert executor.ledger.total_usd() == 2
    with pytest.raises(ConfigError, match="needs a cache"):
        aa.Executor().model(model, cache_ttl=60)


async def test_a_reply_with_tool_calls_is_not_cached():
    llm = executor_with().model(
        ScriptedModel(lambda _: {"tool_calls": [{"name": "t"}]}), cache_ttl=60
    )
    assert [(await llm.generate(ASK)).cached for _ in range(2)] == [False, False]


@pytest.mark.parametrize("wrap", [lambda llm: llm, lambda llm: aa.FallbackModel([llm])])
@pytest.mark.parametrize("on_text", [None, len])
async def test_an_instrumented_model_in_a_loop_is_billed_and_hooked_once(wrap, on_text):
    hook, events = Counting(), EventLog()
    executor = executor_with(hook, sink=events)
    llm = wrap(executor.model(ScriptedModel([DOLLAR]), cache_ttl=60))
    for _ in range(2):
        await aa.run_tool_loop(llm, aa.Registry(), ASK.messages, executor=executor, on_text=on_text)
    assert [entry.cost_usd for entry in executor.ledger.entries()] == [1, 0]
    assert hook.phases == ["before", "LLMResponse"] * 2
    assert len(events.of_type("llm.finish")) == 2


async def test_a_wrapper_that_changes_the_request_is_still_billed_once():
    executor = executor_with()
    inner = executor.model(ScriptedModel([DOLLAR]))

    async def warmer(request):
        return await inner.generate(request.model_copy(update={"temperature": 1}))

    await executor.model(aa.CallableModel(warmer)).generate(ASK)
    assert executor.ledger.total_usd() == 1


async def test_a_reply_that_is_blocked_or_invalid_is_still_billed():
    guard = aa.GuardrailHook(lambda stage, reply: False, on="llm_response")
    executor = executor_with()
    with pytest.raises(GuardrailBlocked):
        await executor.derive(hooks=[guard]).model(ScriptedModel([DOLLAR])).generate(ASK)
    shaped = ASK.model_copy(update={"output_schema": OutputSchema(name="A", json_schema={})})
    with pytest.raises(ModelOutputInvalid):
        await executor.model(ScriptedModel([DOLLAR])).generate(shaped)
    assert [(entry.ok, entry.cost_usd) for entry in executor.ledger.entries()] == [(False, 1)] * 2


async def test_a_hooks_rewrite_reaches_the_history_too():
    class Censor(aa.Hook):
        async def after_llm(self, inv, response):
            return response.model_copy(update={"text": "[removed]"})

    reply = await executor_with(Censor()).model(ScriptedModel([DOLLAR])).generate(ASK)
    assert reply.text == reply.message.content == "[removed]"


async def test_a_hook_can_answer_for_a_model_that_failed():
    class Apology(aa.Hook):
        async def on_llm_error(self, inv, error):
            return ShortCircuit("Try later.")

    llm = executor_with(Apology()).model(ScriptedModel([ModelTimeout()] * 2))
    assert (await llm.generate(ASK)).text == "Try later."
    stream = llm.stream(ASK)
    assert await anext(stream) == TextDelta(text="Try later.")
    await stream.aclose()


async def test_a_stream_that_is_left_early_ends_its_call_and_leaks_no_context():
    hook = Counting()
    stream = executor_with(hook).model(ScriptedModel(["a long reply, in pieces"])).stream(ASK)
    await anext(stream)
    assert current_context() is None
    await stream.aclose()
    assert hook.phases == ["before", "GeneratorExit"]


async def test_a_budget_counts_a_fallbacks_reply_once():
    budget = aa.BudgetHook(10)
    executor = executor_with(budget)
    down, up = (executor.model(ScriptedModel([step])) for step in (ModelUnavailable(), DOLLAR))
    ctx = executor.context()
    await executor.model(aa.FallbackModel([down, up]), ctx=ctx).generate(ASK)
    assert executor.ledger.total_usd() == await budget.spent(ctx) == 1
