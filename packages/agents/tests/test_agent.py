import asyncio
import json

import pytest
from pydantic import BaseModel, field_validator

import agent_adapter as aa
from agent_adapter.agents import Agent, AgentInputInvalid, Custom, Sequential, artifacts
from agent_adapter.chat import Attachment, ChatMessage, ChatSession, reply_pieces
from agent_adapter.errors import (
    ConfigError,
    DuplicateTool,
    GuardrailBlocked,
    ModelOutputInvalid,
    ModelUnavailable,
)
from agent_adapter.exec import Backoff
from agent_adapter.hooks import BlocklistGuard, CircuitBreakerHook, PIIGuard, ShortCircuit
from agent_adapter.models import RetryingModel
from agent_adapter.testing import Call, Failure, Hang, ScriptedModel
from agent_adapter.tracing import EventLog


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def broken() -> str:
    """Always fail."""
    raise OSError("down")


def texts(request):
    return [message.content for message in request.messages]


def kinds(result):
    return [message.error_kind for message in result.messages if message.role == "tool"]


class Order(BaseModel):
    item: str
    count: int

    @field_validator("count")
    @classmethod
    def _even(cls, count):
        if count % 2:
            raise ValueError("they come in pairs")
        return count


def test_an_agent_calls_its_tools_and_answers_from_sync_code():
    model = ScriptedModel([Call("add", {"a": 1, "b": 2}), "It is 3."])
    result = Agent("sums", model=model, instructions="Add.", tools=[add]).run_sync("1 + 2?")
    assert (result.output, result.status, result.pending) == ("It is 3.", "done", ())
    assert [m.role for m in result.messages] == ["user", "assistant", "tool", "assistant"]
    assert texts(model.requests[1]) == ["Add.", "1 + 2?", "", "3"]
    assert (result.usage.input_tokens, result.usage.output_tokens) == (20, 10)


async def test_a_context_gives_the_run_and_the_caller(shop):
    def whoami(ctx: aa.ToolContext) -> str:
        """Say who calls."""
        return f"{ctx.run_id} {ctx.user_id} {ctx.state['plan']}"

    agent = Agent("a", model=ScriptedModel([Call("whoami"), "ok"]), tools=[whoami], output_key="k")
    ctx = shop.executor.context("r1", user_id="ann", state={"plan": "gold"})
    result = await agent.run("hi", executor=shop.executor, ctx=ctx)
    assert (result.run_id, result.messages[2].content) == ("r1", "r1 ann gold")
    assert result.state == {"plan": "gold", "k": "ok"} and ctx.state == {"plan": "gold"}


async def test_only_its_own_tools_can_be_called(shop):
    model = ScriptedModel([Call("note", {"text": "x"}), "no"])
    result = await Agent("a", model=model, tools=["fetch"]).run("hi", executor=shop.executor)
    assert [tool.name for tool in model.requests[0].tools] == ["fetch"]
    assert kinds(result) == ["tool-not-found"] and not shop.ran


async def test_instructions_take_state_or_a_function_and_global_ones_reach_inner_agents():
    inner_model = ScriptedModel(["inner"])
    inner = Agent("inner", model=inner_model, instructions=lambda ctx: f"For {ctx.user_id}.")
    model = ScriptedModel([Call("inner", {"task": "go"}), "done"])
    text = 'Hi {state.who.name}{state.none?}, write {"a": 1}.'
    outer = Agent(
        "o", model=model, instructions=text, global_instructions="Be kind.", tools=[inner]
    )
    await outer.run("x", user_id="ann", state={"who": {"name": "{state.who}"}})
    assert texts(model.requests[0])[0] == 'Be kind.\n\nHi {state.who}, write {"a": 1}.'
    assert texts(inner_model.requests[0]) == ["Be kind.\n\nFor ann.", "go"]
    with pytest.raises(ConfigError, match=r"no 'who'.*'whoo'"):
        await outer.run("x", state={"whoo": 1})


async def test_input_is_validated_before_any_model_call_and_errors_hide_values():
    model = ScriptedModel(["ok", "ok"])
    agent = Agent("a", model=model, input_type=Order)
    with pytest.raises(AgentInputInvalid, match="count") as raised:
        await agent.run({"item": "sock", "count": "private"})
    assert "private" not in str(raised.value) and not model.requests
    await agent.run(Order(item="sock", count=2))
    await agent.run('{"item": "sock", "count": "2"}')
    assert [json.loads(texts(r)[0]) for r in model.requests] == [{"item": "sock", "count": 2}] * 2


@pytest.mark.parametrize("on_text", [None, lambda text: None])
async def test_a_typed_output_is_corrected_and_the_thread_stays_clean(on_text):
    model = ScriptedModel(["what?", '{"item": "sock", "count": 3}', '{"item": "sock", "count": 4}'])
    agent = Agent("a", model=model, output_type=Order, output_retries=2, output_key="order")
    result = await agent.run("socks", on_text=on_text)
    assert result.output == Order(item="sock", count=4)
    assert result.state == {"order": {"item": "sock", "count": 4}}
    assert "pairs" in texts(model.requests[2])[-1] and len(result.messages) == 2
    assert result.usage.output_tokens == 15


async def test_corrections_run_out_and_any_type_can_be_the_output():
    with pytest.raises(ModelOutputInvalid):
        await Agent("a", model=ScriptedModel(["no", "no"]), output_type=Order).run("x")
    model = ScriptedModel(['{"value": [{"item": "a", "count": 2}]}'])
    result = await Agent("a", model=model, output_type=list[Order]).run("x")
    assert result.output == [Order(item="a", count=2)]


async def test_generation_settings_reach_the_model():
    model = ScriptedModel(["ok"])
    settings = {"temperature": 0.2, "top_p": 0.9, "max_output_tokens": 50, "extra": {"top_k": 4}}
    await Agent("a", model=model, settings=settings).run("x")
    assert model.requests[0].model_dump(include=set(settings)) == settings


async def test_toolsets_are_resolved_for_each_run_and_a_clash_is_refused():
    model = ScriptedModel(lambda request: ",".join(tool.name for tool in request.tools))
    by_user = {"ann": [broken], "bob": [], "eve": [add]}
    agent = Agent("a", model=model, tools=[add], toolsets=[lambda ctx: by_user[ctx.user_id]])
    assert (await agent.run("x", user_id="ann")).output == "add,broken"
    assert (await agent.run("x", user_id="bob")).output == "add"
    with pytest.raises(DuplicateTool):
        await agent.run("x", user_id="eve")


@pytest.mark.parametrize(
    ("dispatch", "is_safe", "most"),
    [("auto", False, 1), ("auto", True, 2), ("sequential", True, 1), ("parallel", False, 2)],
)
async def test_dispatch_says_how_many_calls_run_at_once(dispatch, is_safe, most):
    running, seen = set(), []

    async def work(n: int) -> None:
        """Work."""
        running.add(n)
        for _ in range(5):
            await asyncio.sleep(0)
        seen.append(len(running))
        running.remove(n)

    model = ScriptedModel([[Call("work", {"n": 1}), Call("work", {"n": 2})], "ok"])
    tools = [aa.build_spec(work, parallel_safe=is_safe)]
    await Agent("a", model=model, tools=tools, dispatch=dispatch).run("x")
    assert max(seen) == most


async def test_default_timeouts_and_retries_give_way_to_a_tools_own():
    tries = []

    async def stall(name: str) -> None:
        """Never end."""
        tries.append(name)
        await asyncio.Event().wait()

    tools = [stall, aa.build_spec(stall, name="own", retries=2)]
    model = ScriptedModel([[Call("stall", {"name": "a"}), Call("own", {"name": "b"})], "ok"])
    agent = Agent("a", model=model, tools=tools, tool_timeout=0.01, tool_retries=1)
    result = await agent.run("x", executor=aa.Executor(aa.Registry(), backoff=Backoff(0)))
    assert tries == list("aabbb") and kinds(result) == ["tool-timeout"] * 2


@pytest.mark.parametrize(
    ("confirm", "waiting"),
    [
        (False, ["refund"]),
        (True, ["add", "note", "refund"]),
        (["add"], ["add", "refund"]),
        (lambda call, ctx: call.name == "note", ["note", "refund"]),
    ],
)
async def test_some_or_all_tools_are_confirmed_on_top_of_their_own_rules(shop, confirm, waiting):
    calls = [
        Call("add", {"a": 1, "b": 1}),
        Call("note", {"text": ""}),
        Call("refund", {"amount": 1}),
    ]
    tools = [add, shop.note, shop.refund]
    agent = Agent("a", model=ScriptedModel([calls]), tools=tools, confirm=confirm)
    result = await agent.run("x", executor=shop.executor)
    assert [request.tool for request in result.pending] == waiting


async def test_a_misspelt_confirm_name_is_an_error():
    with pytest.raises(ConfigError, match="'ad'"):
        await Agent("a", model=ScriptedModel([]), tools=[add], confirm=["ad"]).run("x")


async def test_the_steps_are_limited():
    model = ScriptedModel(lambda request: Call("add", {"a": 1, "b": 1}))
    result = await Agent("a", model=model, tools=[add], max_steps=3).run("x")
    assert (result.status, result.output, len(model.requests)) == ("max_steps", None, 3)


async def test_agent_and_step_callbacks_can_watch_skip_and_replace():
    steps = []
    agent = Agent(
        "a",
        model=ScriptedModel([Call("add", {"a": 1, "b": 1}), "two"]),
        tools=[add],
        before=lambda input, ctx: "pong" if input == "ping" else None,
        after=lambda output, ctx: output.upper(),
        on_step=lambda reply, ctx: steps.append(reply.finish_reason),
    )
    assert (await agent.run("ping")).output == "PONG" and not steps
    result = await agent.run("sum")
    assert result.output == result.messages[-1].content == "TWO"
    assert steps == ["tool_calls", "stop"]


async def test_hooks_rewrite_model_and_tool_calls_and_recover_from_errors():
    class Meddle(aa.Hook):
        def before_llm(self, inv):
            inv.request = inv.request.model_copy(update={"seed": 7})

        def before_tool(self, inv):
            if inv.spec.name == "add":
                inv.replace_arguments({"a": 10, "b": 10})

        def after_tool(self, inv, value):
            return f"{inv.spec.name}={value}" if inv.spec.name == "add" else None

        def on_tool_error(self, inv, error):
            return ShortCircuit("fallback")

    model = ScriptedModel([[Call("add", {"a": 1, "b": 1}), Call("broken")], "ok"])
    await Agent("a", model=model, tools=[add, broken], hooks=[Meddle()]).run("x")
    assert texts(model.requests[1])[-2:] == ["add=20", "fallback"] and model.requests[0].seed == 7


async def test_a_circuit_opens_for_one_run():
    model = ScriptedModel([Call("broken"), Call("broken"), "no"] * 2)
    breaker = CircuitBreakerHook(failures=1, scope="run")
    agent = Agent("a", model=model, tools=[broken], hooks=[breaker])
    for _ in range(2):
        assert kinds(await agent.run("x")) == ["tool-failed", "circuit-open"]


async def test_a_failed_model_call_is_retried_and_then_has_a_typed_error():
    async def no_wait(seconds):
        assert seconds >= 0

    flaky = RetryingModel(ScriptedModel([Failure(503), "ok"]), sleep=no_wait)
    assert (await Agent("a", model=flaky).run("x")).output == "ok"
    with pytest.raises(ModelUnavailable):
        await Agent("a", model=ScriptedModel([Failure(503)])).run("x")


async def test_guards_block_redact_or_flag_the_input_and_the_output():
    log, shown = EventLog(), []
    executor = aa.Executor(aa.Registry(), sink=log)
    model = ScriptedModel(["Write to bob@example.com", "a plot"])
    agent = Agent(
        "a",
        model=model,
        input_guards=[PIIGuard(action="redact"), lambda text: "bomb" not in text],
        output_guards=[PIIGuard(action="redact"), BlocklistGuard(["plot"], action="flag")],
    )
    result = await agent.run({"to": "ann@example.com"}, executor=executor, on_text=shown.append)
    assert "@" not in f"{texts(model.requests[0])}{shown}{result.thread.model_dump_json()}"
    assert shown == [result.output]
    assert (await agent.run("x", executor=executor)).output == "a plot"
    with pytest.raises(GuardrailBlocked):
        await agent.run("a bomb", executor=executor)
    assert [e.type for e in log.events][-2:] == ["guardrail.blocked", "agent.run"]
    assert len(model.requests) == 2


async def test_fields_are_masked_in_prompts_and_whole_for_code():
    model = ScriptedModel(["ok"])
    agent = Agent("a", model=model, instructions="{state.iban} {state.me}", redact=["iban"])
    echo = Custom("echo", lambda input, ctx: input)
    secret = {"iban": "DE1", "password": "DE2", "city": "Bonn"}
    flow = Sequential("s", [echo, agent])
    result = await flow.run(secret, state={"iban": "DE3", "me": secret})
    assert "DE" not in str(texts(model.requests[0]) + [m.content for m in result.messages])
    assert "Bonn" in texts(model.requests[0])[-1] and (await echo.run(secret)).output == secret


@pytest.mark.parametrize(("history", "seen"), [(True, "1a2a3"), (1, "2a3"), (False, "3")])
async def test_history_is_all_some_or_none_of_the_earlier_turns(history, seen):
    model = ScriptedModel(lambda request: "a")
    agent = Agent("a", model=model, history=history)
    for turn in "123":
        result = await agent.run(turn, thread_id="t")
    assert "".join(texts(model.requests[-1])) == seen and len(result.messages) == 6


async def test_compaction_shrinks_requests_and_not_the_thread():
    context = pytest.importorskip("agent_adapter.context")
    summarise = context.Summarize(ScriptedModel(lambda request: "gist"), keep_recent_messages=2)
    policy = context.CompressionPolicy(model_max_tokens=600, steps=[summarise])
    model = ScriptedModel(lambda request: "word " * 100)
    agent = Agent("a", model=model, compression=policy)
    for _ in range(8):
        result = await agent.run("more", thread_id="t")
    assert len(result.messages) == 16 and "gist" in str(texts(model.requests[-1]))


async def test_memory_outlasts_the_thread_and_is_each_users_own(tmp_path):
    memory = pytest.importorskip("agent_adapter.memory").SQLiteMemory(tmp_path / "memory.db")
    recall = [Call("recall", {"query": "seat"}), lambda request: texts(request)[-1]]
    model = ScriptedModel([Call("remember", {"text": "aisle seat"}), "ok", *recall, *recall])
    agent = Agent("a", model=model, memory=memory)
    await agent.run("x", user_id="ann", thread_id="monday")
    assert "aisle" in (await agent.run("x", user_id="ann", thread_id="friday")).output
    assert "aisle" not in (await agent.run("x", user_id="bob", thread_id="friday")).output


async def test_tools_keep_artifacts_that_the_model_does_not_see():
    async def draft(text: str) -> int:
        """Save a draft."""
        return await artifacts().save(aa.File(text.encode(), "text/plain", "draft.txt"))

    model = ScriptedModel([Call("draft", {"text": "a"}), "ok", Call("draft", {"text": "b"}), "ok"])
    agent = Agent("a", model=model, tools=[draft])
    await agent.run("x", thread_id="t")
    result = await agent.run("x", thread_id="t")
    assert [(await result.artifacts.load("draft.txt", v)).data for v in (1, None)] == [b"a", b"b"]
    assert not any(message.parts for message in result.messages)


async def test_a_stream_gives_text_and_then_the_result_and_closing_it_stops_the_run():
    agent = Agent("a", model=ScriptedModel(["A long enough answer."]))
    *pieces, result = [piece async for piece in agent.stream("x")]
    assert len(pieces) > 1 and "".join(pieces) == result.output

    hang = Hang("late")
    agent = Agent("a", model=ScriptedModel([hang]))
    reading = asyncio.ensure_future(anext(agent.stream("x", thread_id="t")))
    await asyncio.to_thread(hang.reached.wait)
    reading.cancel()
    await asyncio.gather(reading, return_exceptions=True)
    hang.release()
    assert asyncio.all_tasks() == {asyncio.current_task()} and not await agent.threads.ids()


async def test_a_run_makes_one_span_even_with_a_correction():
    pytest.importorskip("agent_adapter.backends.otel")
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    from agent_adapter.tracing import OTelSink

    provider, spans = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    model = ScriptedModel([Call("add", {"a": 1, "b": 1}), "two", '{"value": 2}'])
    executor = aa.Executor(aa.Registry(), sink=OTelSink(tracer_provider=provider))
    await Agent("sums", model=model, tools=[add], output_type=int).run("x", executor=executor)
    *inner, root = spans.get_finished_spans()
    assert root.name == "invoke_agent sums" and len(inner) == 4
    assert {span.parent.span_id for span in inner} == {root.context.span_id}


async def test_each_run_leaves_one_audit_record_without_content(tmp_path):
    audit, key = pytest.importorskip("agent_adapter.audit"), "k" * 16
    executor = aa.Executor(aa.Registry())
    agent = Agent("a", model=ScriptedModel(["private"]), input_guards=[lambda text: text != "bad"])
    with audit.audit(executor, folder=tmp_path, key=key):
        await agent.run("private", executor=executor)
        with pytest.raises(GuardrailBlocked):
            await agent.run("bad", executor=executor)
    records = list(audit.read_entries(tmp_path, key))
    done, blocked = (record["data"] for record in records if record["action"] == "agent.run")
    assert (done["status"], done["model_calls"], done["tokens"]) == ("done", 1, 15)
    assert done["input_digest"] and "private" not in json.dumps(records)
    assert blocked["error_kind"] == "guardrail-blocked"


async def test_a_chat_keeps_the_untrusted_rule_and_goes_on_after_a_decision(shop, tmp_path):
    model = ScriptedModel([Call("fetch"), "Read.", Call("note", {"text": "x"}), "Noted.", "Bye."])
    chat, state = Agent("a", model=model, tools=["fetch", "note"]).as_chat(), {}
    (picture := tmp_path / "a.png").write_bytes(b"png")

    async def say(run_id, *files):
        stored = json.loads(json.dumps(state))
        session = ChatSession("s", (), stored, shop.executor, run_id)
        text = "".join([p async for p in reply_pieces(chat, ChatMessage("hi", files), session)])
        state.update(stored)
        return text

    assert await say("r1", Attachment("a.png", "image/png", 3, picture)) == "Read."
    assert model.requests[0].messages[0].parts[0].data == b"png"
    assert await say("r2") == "Waiting for a decision on note."
    assert await say("r3") == "Waiting for a decision on note." and len(model.requests) == 3
    await shop.executor.decide((await shop.executor.pending())[0].approval_id, True)
    assert await say("r4") == "Noted.\n\nBye." and shop.ran == [("note", "x")]


@pytest.mark.parametrize(
    "options",
    [
        {"name": "two words"},
        {"model": None},
        {"model": "nobody"},
        {"model": print},
        {"instructions": 3},
        {"tools": [3]},
        {"toolsets": print},
        {"dispatch": "fast"},
        {"max_steps": 0},
        {"history": -1},
        {"confirm": None},
        {"hooks": [print]},
        {"input_guards": [PIIGuard]},
        {"output_type": asyncio.Event},
        {"sub_agents": [print]},
        {"threads": "threads.db"},
        {"skills": ".skills"},
    ],
)
def test_a_bad_setting_is_refused_at_once(options):
    with pytest.raises(ConfigError):
        Agent(**{"name": "a", "model": ScriptedModel([]), **options})


async def test_a_function_keeps_the_confirm_that_another_registry_gave_it():
    paid = []

    @aa.Registry().tool(confirm=True)
    def pay() -> None:
        """Pay."""
        paid.append(1)

    aa.Registry().wrap(pay)
    model = ScriptedModel([Call("pay", {}), "No."])
    await Agent("a", model=model, tools=[pay]).run("x", executor=aa.Executor(aa.Registry()))
    assert paid == [] and "denied" in model.requests[1].messages[-1].content
