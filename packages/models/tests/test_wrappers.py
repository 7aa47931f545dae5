import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import agent_adapter as aa
from agent_adapter import errors
from agent_adapter.models import CascadeModel, RetryingModel, TextToolModel, ThrottledModel
from agent_adapter.testing import Call, Failure, Hang, Reply, ScriptedModel

TOOL = aa.ToolDef(name="now", description="The time.", parameters={"type": "object"})


def cheap(*script):
    return ScriptedModel(script, model="cheap")


def good(*script):
    return ScriptedModel(script, model="good")


class Clock:
    def __init__(self):
        self.waits = []

    def __call__(self):
        return sum(self.waits)

    async def sleep(self, seconds):
        self.waits.append(seconds)


@pytest.mark.parametrize(
    "step",
    [
        Failure(400),
        "",
        "not sure",
        Reply("Once", finish="length"),
        Call("now", "{oops"),
        Call("unknown"),
    ],
)
async def test_a_cascade_escalates_and_shows_nothing_of_a_rejected_reply(ask, send, step):
    model = CascadeModel(
        [cheap(step), good("Noon.")], check=lambda request, reply: "not sure" not in reply.text
    )
    reply = await send(model, ask.model_copy(update={"tools": (TOOL,)}))
    assert (reply.model, reply.text) == ("good", "Noon.")


async def test_a_cascade_stops_at_a_sound_reply_and_does_not_judge_the_last(ask, send):
    async def check(request, reply):
        return reply.text == "yes"

    model = CascadeModel([cheap("yes", "no"), good("no")], check=check)
    assert [(await send(model, ask)).model for _ in range(2)] == ["cheap", "good"]


async def test_a_cascade_escalates_only_on_the_errors_it_is_given(ask):
    model = CascadeModel([cheap(Failure(401)), good()], escalate_on=(errors.ModelTimeout,))
    with pytest.raises(errors.ModelAuthError):
        await model.generate(ask)


@pytest.mark.parametrize("inner_is_instrumented", [False, True])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: CascadeModel([model, model]),
        lambda model: aa.FallbackModel([model, model], fall_on=(errors.ModelOutputInvalid,)),
        lambda model: RetryingModel(model, base_delay=0, retry_on=(errors.ModelOutputInvalid,)),
        TextToolModel,
        lambda model: CascadeModel([ThrottledModel(model, max_concurrency=1), model]),
    ],
    ids=["cascade", "fallback", "retrying", "text-tools", "nested"],
)
async def test_each_billed_attempt_reaches_the_ledger_once(
    ask_for_place, send, wrap, inner_is_instrumented
):
    ledger = aa.Ledger()
    executor = aa.Executor(aa.Registry(), ledger=ledger)
    inner = cheap(Reply("", usage=aa.Usage(output_tokens=100)), '{"city": "Oslo"}')
    model = executor.model(wrap(executor.model(inner) if inner_is_instrumented else inner))
    assert (await send(model, ask_for_place)).parsed == {"city": "Oslo"}
    assert sum(entry.output_tokens for entry in ledger.entries()) == 105


async def test_retries_back_off_and_wait_as_long_as_they_are_told(ask, send):
    clock = Clock()
    inner = good(Failure(503), Failure(429, retry_after=7), Failure(504), "ok")
    model = RetryingModel(inner, attempts=4, sleep=clock.sleep, rng=lambda: 0)
    assert (await send(model, ask)).text == "ok"
    assert clock.waits == [0.5, 7, 2]


@pytest.mark.parametrize(
    "script",
    [
        [Failure(400)],
        [Failure(429, retry_after=61)],
        [Failure(429, code="insufficient_quota")],
        [Failure(503)] * 3,
    ],
)
async def test_retrying_gives_up_where_waiting_cannot_help(ask, send, script):
    inner = good(*script)
    with pytest.raises(errors.ModelError):
        await send(RetryingModel(inner, sleep=Clock().sleep), ask)
    inner.assert_finished()


async def test_a_stream_that_has_begun_is_not_retried(ask):
    with pytest.raises(errors.ModelUnavailable):
        async for _ in RetryingModel(good(Reply("A long answer", cut_after=1))).stream(ask):
            pass


def test_a_throttles_cap_holds_across_threads_and_loops(ask):
    pairs, running, peaks = threading.Barrier(2, timeout=30), [], []

    def answer(request):
        running.append(1)
        pairs.wait()
        peaks.append(len(running))
        pairs.wait()
        running.pop()
        return "ok"

    model = ThrottledModel(aa.CallableModel(answer), max_concurrency=2)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: asyncio.run(model.generate(ask)), range(8)))
    assert peaks == [2] * 8


async def test_a_throttle_spaces_the_starts(ask, send):
    clock = Clock()
    model = ThrottledModel(good(*"abc"), min_interval=2, clock=clock, sleep=clock.sleep)
    await asyncio.gather(*(send(model, ask) for _ in range(3)))
    assert clock.waits == [2, 2]


async def test_a_place_is_freed_by_a_failure_a_cancellation_and_a_closed_stream(ask):
    hang = Hang()
    model = ThrottledModel(good(Failure(500), hang, "a long answer", "ok"), max_concurrency=1)
    with pytest.raises(errors.ModelUnavailable):
        await model.generate(ask)
    tasks = [asyncio.create_task(model.generate(ask)) for _ in range(2)]
    await asyncio.to_thread(hang.reached.wait, 30)
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    stream = model.stream(ask)
    await anext(stream)
    await stream.aclose()
    assert (await model.generate(ask)).text == "ok"


class Summarising:
    """A policy that asks the model itself before it sends the shorter request."""

    async def generate(self, model, request):
        request = request.model_copy(update={"compression": None})
        await model.generate(request)
        return await model.generate(request)

    async def stream(self, model, request):
        request = request.model_copy(update={"compression": None})
        await model.generate(request)
        async for event in model.stream(request):
            yield event


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: aa.CallableModel(model.generate),
        lambda model: ThrottledModel(model, max_concurrency=1),
        RetryingModel,
        TextToolModel,
    ],
)
async def test_a_request_is_handed_to_its_compression_policy(ask, send, wrap):
    model = wrap(good("summary", "answer"))
    reply = await send(model, ask.model_copy(update={"compression": Summarising()}))
    assert reply.text == "answer"
    with pytest.raises(errors.ConfigError, match="CompressionPolicy"):
        await send(model, ask.model_copy(update={"compression": True}))


@pytest.mark.parametrize(
    ("make", "hint"),
    [
        (lambda: CascadeModel([]), "one or more"),
        (lambda: CascadeModel([good()], check=True), "function"),
        (lambda: RetryingModel("openai:gpt-5.4"), "load_model"),
        (lambda: RetryingModel(good(), attempts=0), "attempts"),
        (lambda: ThrottledModel(good()), "max_concurrency"),
        (lambda: TextToolModel(good(), max_repairs=-1), "max_repairs"),
    ],
)
def test_a_bad_setting_is_refused_at_once(make, hint):
    with pytest.raises(errors.ConfigError, match=hint):
        make()


@pytest.mark.parametrize(
    "model",
    [good(), aa.CallableModel(str), RetryingModel(good()), aa.FallbackModel([good()])],
    ids=lambda model: type(model).__name__,
)
async def test_text_in_place_of_a_request_is_told_what_to_write(model):
    with pytest.raises(errors.ToolUsageError, match="write LLMRequest"):
        await model.generate("hello")
    with pytest.raises(errors.ToolUsageError, match="write LLMRequest"):
        await anext(model.stream("hello"))
