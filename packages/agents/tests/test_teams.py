import asyncio

import pytest
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.agents import (
    Agent,
    Conditional,
    Custom,
    Loop,
    Parallel,
    Router,
    Sequential,
    current_executor,
    exit_loop,
)
from agent_adapter.errors import ConfigError, GuardrailBlocked, ModelOutputInvalid
from agent_adapter.testing import Call, ScriptedModel
from agent_adapter.tracing import EventLog


def scripted(name, *steps, **options):
    return Agent(name, model=ScriptedModel(list(steps)), **options)


def texts(agent, index=0):
    return [message.content for message in agent.model.requests[index].messages]


def appending(letter):
    return Custom(letter, lambda text, ctx: text + letter)


async def test_a_sequence_passes_output_state_and_earlier_answers_on():
    class Grade(BaseModel):
        stars: int

    write = scripted("write", "draft", output_key="draft")
    edit = scripted("edit", "better", instructions="Was: {state.draft}", history=False)
    grade = scripted("grade", '{"stars": 4}', output_type=Grade)
    result = await Sequential("line", [write, edit, grade]).run("a poem")
    assert texts(edit) == ["Was: draft", "draft"]
    assert texts(grade) == ["a poem", "[write answered]\ndraft", "better"]
    assert (result.output, result.state) == (Grade(stars=4), {"draft": "draft"})
    assert result.usage.output_tokens == 15 and len(result.messages) == 2


async def test_parallel_agents_run_at_once_and_their_states_merge():
    both = asyncio.Barrier(2)

    async def meet(text, ctx):
        await both.wait()
        return text.upper()

    team = Parallel("team", [Custom(name, meet, output_key=name) for name in "ab"])
    result = await team.run("x")
    assert result.output == result.state == {"a": "X", "b": "X"}


async def test_a_loop_ends_at_its_limit_its_condition_or_a_call():
    members = [appending("a"), appending("b")]
    assert (await Loop("l", members, max_iterations=60).run("")).output == "ab" * 60
    assert (await Loop("l", members, until=lambda out, ctx: len(out) > 3).run("")).output == "abab"
    judge = scripted("judge", "more", Call("exit_loop"), "enough", tools=[exit_loop])
    result = await Loop("l", [judge, appending("a")]).run("")
    assert (result.output, result.state) == ("enough", {})


async def test_a_condition_picks_a_branch():
    def is_urgent(text, ctx):
        return "!" in text

    either = Conditional("c", is_urgent, appending("a"), appending("b"))
    assert [(await either.run(text)).output for text in "!?"] == ["!a", "?b"]
    assert (await Conditional("c", is_urgent, appending("a")).run("?")).output == "?"


@pytest.mark.parametrize(
    ("reply", "output"),
    [("Support", "a"), ("I pick TECH SUPPORT.", "b"), ("supportive", "c"), ("support, sales", "c")],
)
async def test_a_model_picks_a_route_and_need_not_be_exact(reply, output):
    routes = {"support": appending("a"), "tech support": appending("b"), "sales": appending("d")}
    router = Router("r", routes, model=ScriptedModel([reply]), default=appending("c"))
    assert (await router.run("")).output == output


async def test_a_router_with_no_default_says_what_was_expected():
    routes = [scripted("sales", description="Sells."), scripted("help")]
    router = Router("r", routes, model=ScriptedModel(["hm"]), instructions="Triage.")
    with pytest.raises(ModelOutputInvalid, match="'sales', 'help'"):
        await router.run("x")
    assert "Triage." in texts(router)[0] and "- sales: Sells." in texts(router)[0]


async def test_workflows_nest_have_callbacks_and_are_traced_as_flows():
    inner = Loop("twice", [appending("b")], max_iterations=2, after=lambda out, ctx: out + "!")
    outer = Sequential("all", [appending("a"), Parallel("both", [inner, appending("c")])])
    log = EventLog()
    result = await outer.run("", executor=aa.Executor(aa.Registry(), sink=log))
    assert result.output == {"twice": "abb!", "c": "ac"}
    flows = {e.data["flow"] for e in log.events if e.type == "flow.start" and e.data["graph"]}
    assert flows >= {"all", "both", "twice"} and "both" in outer.to_mermaid()


async def test_a_custom_agent_uses_tools_and_agents_and_repeats_nothing_after_a_pause(shop):
    helper = scripted("helper", "5")

    async def work(text, ctx):
        await current_executor().run("note", {"text": text})
        amount = (await helper.run("How much?")).output
        return await current_executor().run("refund", {"amount": amount})

    custom = Custom("work", work)
    first = await custom.run("x", executor=shop.executor)
    result = await custom.resume(True, thread=first.thread, executor=shop.executor)
    assert result.output == "refunded 5" and shop.ran == [("note", "x"), ("refund", 5)]


async def test_a_members_error_is_raised_as_itself():
    with pytest.raises(GuardrailBlocked):
        await Sequential("s", [scripted("a", input_guards=[lambda text: False])]).run("x")


async def test_an_agent_as_a_tool_has_its_own_context_and_gives_only_its_answer(shop):
    inner = scripted("look", Call("fetch"), "found", tools=["fetch"], description="Looks.")
    outer = scripted("top", Call("look", {"task": "find"}), "done", tools=[inner])
    result = await outer.run("secret plan", executor=shop.executor)
    assert texts(inner) == ["find"] and texts(outer, 1) == ["secret plan", "", "found"]
    assert outer.model.requests[0].tools[0].description == "Looks."
    assert result.usage.output_tokens == 20


async def test_a_transfer_hands_over_the_conversation_and_can_go_sideways_and_back():
    def to(name):
        return Call(f"transfer_to_{name}", {"task": f"for {name}"})

    sales, billing = scripted("sales", to("billing")), scripted("billing", to("front"))
    front = scripted("front", to("sales"), "Back at the front.", sub_agents=[sales, billing])
    assert (await front.run("help")).output == "Back at the front."
    assert texts(billing) == ["help", "for sales", "for billing"]


async def test_transfers_can_be_limited():
    def ways(request):
        return " ".join(tool.name for tool in request.tools)

    for options, expected in [
        ({"transfer_to_parent": False}, "transfer_to_peer"),
        ({"transfer_to_peers": False}, "transfer_to_top"),
    ]:
        members = [scripted("leaf", ways, **options), scripted("peer")]
        top = scripted("top", Call("transfer_to_leaf", {"task": "x"}), sub_agents=members)
        assert (await top.run("x")).output == expected

    back = Call("transfer_to_top", {"task": "x"})
    leaf = scripted("leaf", back, lambda request: request.messages[-1].content)
    top = scripted(
        "top", Call("transfer_to_leaf", {"task": "x"}), sub_agents=[leaf], max_transfers=1
    )
    assert "1 agents deep" in (await top.run("x")).output


@pytest.mark.parametrize("shape", ["tool", "transfer", "sequence", "flow as a tool"])
async def test_the_untrusted_rule_holds_through_inner_agents_and_in_later_turns(shop, shape):
    reader = scripted("read", Call("fetch"), "read", tools=["fetch"])
    task = {"task": "x"}
    first = {
        "tool": lambda: scripted("top", Call("read", task), "ok", tools=[reader]),
        "transfer": lambda: scripted("top", Call("transfer_to_read", task), sub_agents=[reader]),
        "sequence": lambda: Sequential("top", [reader]),
        "flow as a tool": lambda: scripted(
            "top", Call("s", task), "ok", tools=[Sequential("s", [reader])]
        ),
    }[shape]()
    await first.run("x", executor=shop.executor, thread_id="t")
    writer = scripted("write", *[Call("note", {"text": "x"})] * 2, "ok", tools=["note"])
    later = Sequential("later", [writer], threads=first.threads)
    restarted = aa.Executor(shop.executor.registry, approval=shop.executor.approval)
    result = await later.run("y", executor=restarted, thread_id="t")
    assert "'fetch'" in result.pending[0].hint and not shop.ran
    assert (await later.run("y", executor=restarted, thread_id="other")).output == "ok"


@pytest.mark.parametrize(
    "make",
    [
        lambda: Sequential("s", []),
        lambda: Sequential("s", [print]),
        lambda: Parallel("p", [appending("a"), appending("a")]),
        lambda: Loop("l", [appending("a")], max_iterations=0),
        lambda: Conditional("c", True, appending("a")),
        lambda: Router("r", {"a": appending("a"), "A": appending("b")}, model=ScriptedModel([])),
        lambda: Custom("c", "text"),
    ],
)
def test_a_bad_workflow_is_refused_at_once(make):
    with pytest.raises(ConfigError):
        make()


async def test_a_transfers_answer_must_fit_the_first_agents_type():
    def top(leaf):
        go = Call("transfer_to_leaf", {"task": "x"})
        return scripted("top", go, sub_agents=[leaf], output_type=list[int])

    assert (
        await top(scripted("leaf", '{"value": [1]}', output_type=list[int])).run("x")
    ).output == [1]
    with pytest.raises(ModelOutputInvalid, match="agent 'top'"):
        await top(scripted("leaf", "one")).run("x")
