import asyncio
import json

import pytest

import agent_adapter as aa
from agent_adapter.errors import BudgetExceeded, ConfigError, ModelOutputInvalid, ModelUnavailable
from agent_adapter.models import OutputSchema, PartialOutput, StreamDone, ToolCallDelta
from agent_adapter.testing import ScriptedModel
from agent_adapter.tracing import REQUIRED_DATA, EventLog

ASK = [aa.Message(role="user", content="Help")]
SHAPE = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
CITY = OutputSchema(name="City", json_schema=SHAPE)


def call(name, id="", **arguments):
    return aa.ToolCall(name=name, arguments=arguments, id=id)


def asks(*calls, **more):
    return {"tool_calls": calls, **more}


def assert_valid(messages):
    open_ids = []
    for message in messages:
        if message.role == "tool":
            open_ids.remove(message.tool_call_id)
        else:
            assert open_ids == []
            open_ids = [call.id for call in message.tool_calls]
    assert open_ids == []


async def test_the_loop_feeds_results_back_until_the_model_answers(shop):
    usage = {"input_tokens": 10, "output_tokens": 2}
    model = ScriptedModel(
        [asks(call("status", "c1", order="A"), usage=usage), {"text": "Shipped.", "usage": usage}]
    )
    events, ledger = EventLog(), aa.Ledger()
    executor = aa.Executor(aa.Registry(), sink=events, ledger=ledger)
    result = await aa.run_tool_loop(model, shop.registry, ASK, executor=executor)
    assert (result.final.text, result.finish, result.steps) == ("Shipped.", "stop", 2)
    assert [m.content for m in result.messages] == ["Help", "", "A has shipped", "Shipped."]
    assert [tool.name for tool in model.requests[0].tools] == ["status", "mail", "refund"]
    assert result.usage == aa.Usage(input_tokens=20, output_tokens=4)
    assert [entry.kind for entry in ledger.entries(result.run_id)] == ["llm", "tool", "llm"]
    assert {event.run_id for event in events} == {result.run_id}
    assert all(REQUIRED_DATA[event.type] <= set(event.data) for event in events)


async def test_a_models_mistakes_come_back_to_it_and_the_loop_goes_on(shop):
    cut = aa.ToolCall.from_json("mail", '{"to": "hal', id="c3", cut_off=True)
    model = ScriptedModel([asks(call("mail", to=5), call("refund", order="A"), cut), "Sorry."])
    offered = shop.registry.subset(names=["mail"])
    executor = aa.Executor(shop.registry, approval=aa.AutoApprove())
    result = await aa.run_tool_loop(model, offered, ASK, executor=executor)
    errors = [json.loads(m.content)["error"] for m in model.requests[1].messages[2:]]
    assert [e["kind"] for e in errors] == [
        "tool-args-invalid",
        "tool-not-found",
        "tool-args-invalid",
    ]
    assert ("cut off" in errors[2]["message"], result.finish, shop.done) == (True, "stop", [])


async def test_empty_and_repeated_ids_become_unique_on_both_sides(shop):
    twins = asks(call("mail", "c0", to="a"), call("mail", "c0", to="b"), call("mail", to="c"))
    model = ScriptedModel([twins, asks(call("mail", "c0", to="a")), "Done."])
    result = await aa.run_tool_loop(model, shop.registry, ASK)
    assert_valid(result.messages)
    assert len({r.call_id for r in result.tool_results if r.ok}) == len(shop.done) == 4


async def test_an_id_from_another_conversation_of_the_run_is_replaced(shop):
    for to in "ab":
        model = ScriptedModel([asks(call("mail", "c0", to=to)), "Done."])
        await aa.run_tool_loop(model, shop.registry, ASK, run_id="shared")
    assert shop.done == [("mail", "a"), ("mail", "b")]


async def test_running_out_of_steps_leaves_a_valid_history(shop):
    model = ScriptedModel(lambda request: asks(call("status", order="A")))
    result = await aa.run_tool_loop(model, shop.registry, ASK, max_steps=3, tool_choice="status")
    assert (result.finish, result.steps) == ("max_steps", 3)
    assert [request.tool_choice for request in model.requests] == ["status", "auto", "auto"]
    assert_valid(result.messages)


@pytest.mark.parametrize(
    ("concurrency", "order"), [(None, "a+ b+ a- b- w+ w- c+ c-"), (9, "a+ b+ w+ c+ a- b- w- c-")]
)
async def test_only_parallel_safe_calls_overlap_unless_asked(concurrency, order):
    registry, steps = aa.Registry(), []

    async def work(name: str):
        """Work."""
        steps.append(f"{name}+")
        await asyncio.sleep(0)
        steps.append(f"{name}-")

    registry.wrap(work, name="read", parallel_safe=True)
    registry.wrap(work, name="write")
    calls = [
        aa.ToolCall(name="write" if n == "w" else "read", arguments={"name": n}) for n in "abwc"
    ]
    model = ScriptedModel([asks(*calls), "Done."])
    await aa.run_tool_loop(model, registry, ASK, concurrency=concurrency)
    assert steps == order.split()


async def test_images_reach_the_model_as_parts_and_never_as_base64(shop):
    chart = aa.Image(b"\x89PNG....", "image/png")
    shop.registry.wrap(lambda: ["Sales", chart], name="chart", description="Draw.")
    model = ScriptedModel([asks(call("chart")), "Nice."])
    await aa.run_tool_loop(model, shop.registry, ASK)
    told = model.requests[1].messages[-1]
    assert (told.parts, told.content) == ((chart,), "Sales\n[image: image/png, 8 bytes]")
    assert aa.Message.model_validate_json(told.model_dump_json()) == told


async def test_structured_output_is_parsed_and_checked(shop):
    result = await aa.run_tool_loop(
        ScriptedModel(['{"city": "Oslo"}']), shop.registry, ASK, output_schema=CITY
    )
    assert result.final.parsed == {"city": "Oslo"}
    with pytest.raises(ModelOutputInvalid, match="city"):
        await aa.run_tool_loop(ScriptedModel(["{}"]), shop.registry, ASK, output_schema=CITY)


async def test_a_stream_shows_arguments_and_partial_output(shop):
    model, text, events = (
        ScriptedModel([asks(call("status", order="A")), '{"city": "Trondheim"}']),
        [],
        [],
    )

    async def show(event):
        events.append(event)

    options = {"output_schema": CITY, "on_text": text.append, "on_event": show}
    result = await aa.run_tool_loop(model, shop.registry, ASK, **options)
    arguments = "".join(e.arguments_delta for e in events if isinstance(e, ToolCallDelta))
    partials = [event.value for event in events if isinstance(event, PartialOutput)]
    assert (json.loads(arguments), "".join(text)) == ({"order": "A"}, result.final.text)
    assert partials[0] != partials[-1] == result.final.parsed
    assert sum(isinstance(event, StreamDone) for event in events) == 2


@pytest.mark.parametrize("by", ["decide", "resume"])
async def test_a_parked_loop_goes_on_elsewhere_without_repeating_a_sibling(by, shop, approvals):
    def worker():
        return aa.Executor(shop.registry, approval=aa.DeferredApproval(approvals))

    first = ScriptedModel([asks(call("mail", to="x"), call("refund", order="A"))])
    parked = await aa.run_tool_loop(first, shop.registry, ASK, executor=worker())
    (request,) = parked.pending
    assert (parked.finish, shop.done) == ("pending", [("mail", "x")])
    saved = [aa.Message.model_validate_json(m.model_dump_json()) for m in parked.messages]

    def go_on(*script):
        history = [*saved, aa.Message(role="user", content="Well?")]
        options = {"executor": worker(), "run_id": parked.run_id}
        return aa.run_tool_loop(ScriptedModel(script), shop.registry, history, **options)

    waiting = await go_on()
    assert (waiting.pending, waiting.steps, waiting.final.tool_calls) == (
        (request,),
        0,
        parked.final.tool_calls,
    )
    await getattr(worker(), by)(request.approval_id, True)
    for _ in range(2):
        result = await go_on("Refunded.")
        assert [m.content for m in result.messages[-3:]] == [
            '{"refunded": 10}',
            "Well?",
            "Refunded.",
        ]
    assert shop.done == [("mail", "x"), ("refund", "A", 10)]


async def test_a_loop_waits_for_a_call_in_doubt_to_be_settled(shop, approvals):
    executor = aa.Executor(shop.registry, approval=aa.DeferredApproval(approvals))
    model = ScriptedModel([asks(call("refund", order="A")), "Done."])
    parked = await aa.run_tool_loop(model, shop.registry, ASK, executor=executor)
    approval_id = parked.pending[0].approval_id
    await approvals.decide(approval_id, True)
    await approvals.consume(approval_id)

    def go_on():
        options = {"executor": executor, "run_id": parked.run_id}
        return aa.run_tool_loop(model, shop.registry, parked.messages, **options)

    waiting = await go_on()
    assert (waiting.finish, waiting.pending, waiting.in_doubt) == ("pending", (), parked.pending)
    await executor.settle(approval_id, value="it went through")
    assert ((await go_on()).messages[-2].content, shop.done) == ("it went through", [])


async def test_a_call_that_the_conversation_left_behind_is_closed_and_not_run(shop):
    old = aa.Message(role="assistant", tool_calls=(call("mail", "old", to="x"),))
    history = [*ASK, old, *ASK, aa.Message(role="assistant", content="Hi"), *ASK]
    model = ScriptedModel(["Hello."])
    await aa.run_tool_loop(model, shop.registry, history)
    assert_valid(model.requests[0].messages)
    assert shop.done == []


async def test_an_error_that_ends_the_loop_keeps_the_conversation(shop):
    model = ScriptedModel([asks(call("mail", to="x")), ModelUnavailable("down"), "Sent."])
    with pytest.raises(ModelUnavailable) as failed:
        await aa.run_tool_loop(model, shop.registry, ASK)
    assert (
        await aa.run_tool_loop(model, shop.registry, failed.value.history)
    ).final.text == "Sent."
    assert len(shop.done) == 1


async def test_a_budget_stops_a_loop_that_never_ends(shop):
    table = {
        "version": "test",
        "models": {"scripted": {"provider": "scripted", "input": 1.0, "output": 0}},
    }
    ledger = aa.Ledger(prices=aa.Prices.load(table))
    executor = aa.Executor(shop.registry, ledger=ledger, hooks=[aa.BudgetHook(0.25)])
    model = ScriptedModel(
        lambda _: asks(call("status", order="A"), usage={"input_tokens": 100_000})
    )
    with pytest.raises(BudgetExceeded):
        await aa.run_tool_loop(model, shop.registry, ASK, executor=executor, max_steps=99)
    assert (len(model.requests), ledger.total_usd()) == (3, pytest.approx(0.3))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"max_steps": 0}, "max_steps"),
        ({"concurrency": 0}, "concurrency"),
        ({"tool_choice": "ghost"}, "ghost"),
        ({"request_options": {"temprature": 0}}, "temprature"),
        ({"request_options": {"tools": ()}}, "tools"),
    ],
)
async def test_a_wrong_option_is_named_before_any_model_call(options, named, shop):
    with pytest.raises(ConfigError, match=named):
        await aa.run_tool_loop(ScriptedModel([]), shop.registry, ASK, **options)


@pytest.mark.parametrize("deferred", [True, False])
async def test_an_approved_call_that_times_out_is_not_offered_as_a_failure_to_retry(deferred, shop):
    @shop.registry.tool(confirm=True, timeout=0.01)
    async def wire() -> None:
        """Wire money."""
        shop.done.append("wired")
        await asyncio.Event().wait()

    port = aa.DeferredApproval(aa.MemoryApprovalStore())
    port = port if deferred else aa.CallbackApproval(lambda request: not request.hint)
    options = {"executor": aa.Executor(shop.registry, approval=port), "run_id": "r"}
    model = ScriptedModel(lambda request: asks(call("wire")))
    result = await aa.run_tool_loop(model, shop.registry, ASK, **options)
    if deferred:
        await options["executor"].decide(result.pending[0].approval_id, True)
        result = await aa.run_tool_loop(model, shop.registry, result.messages, **options)
    assert (len(result.in_doubt), shop.done) == (deferred, ["wired"])
    assert not result.tool_results[0].error.retryable
