"""On every provider, an unfinished reply or a draft is never run and never the answer."""

import pytest

import agent_adapter as aa
from agent_adapter import errors, models
from agent_adapter.testing import Call, Reply, ScriptedModel, ScriptedServer

ASK = [aa.Message(role="user", content="Refund A1.")]
REFUND = Call("refund", {"order": "A1"})
TAGGED = '<tool_call>{"name": "refund", "arguments": {"order": "A1"}}</tool_call>'
PRICE = models.OutputSchema(name="Price", json_schema={"type": "object"})
ENDINGS = {
    "anthropic": "max_tokens refusal model_context_window_exceeded schema_enforcement_failed "
    "server_timeout novel",
    "chat": "length content_filter error insufficient_system_resource",
    "responses": "max_output_tokens content_filter max_messages steered",
    "gemini": "MAX_TOKENS SAFETY LANGUAGE OTHER CONTINUATION FINISH_REASON_UNSPECIFIED",
}


@pytest.fixture(scope="module")
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def connect(server):
    def connect(api, *script):
        server.play(script)
        if api == "gemini":
            client = {"api_key": "k", "http_options": {"base_url": server.url}}
            return models.GeminiModel("gemini-2.5-pro", client_kwargs=client)
        if api == "anthropic":
            client = {"api_key": "k", "base_url": server.url}
            return models.AnthropicModel("claude-sonnet-4-6", client_kwargs=client)
        client = {"api_key": "k", "base_url": server.openai_url}
        return models.OpenAIModel("gpt-test", api=api, client_kwargs=client)

    return connect


@pytest.fixture
def refunds():
    return []


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def run(request, refunds):
    registry = aa.Registry()

    @registry.tool
    def refund(order: str) -> None:
        """Refund an order."""
        refunds.append(order)

    options = {"executor": aa.Executor(registry), "request_options": {"stream": request.param}}
    return lambda model, **more: aa.run_tool_loop(model, registry, ASK, **options, **more)


@pytest.mark.parametrize("api", ENDINGS)
async def test_an_unfinished_reply_is_not_run_and_is_no_answer(connect, server, run, refunds, api):
    model = connect(api)
    for reason in ENDINGS[api].split():
        half = Reply("You may, unless", stop_reason=reason)
        for script in ([half], [Reply(calls=[REFUND, REFUND], stop_reason=reason), half]):
            server.play(script)
            with pytest.raises((errors.ModelOutputInvalid, errors.ModelContentFiltered)):
                await run(model)
    assert refunds == []


async def test_a_paused_turn_is_sent_back_for_the_rest(connect, server, run):
    model = connect("anthropic", Reply("Searching.", stop_reason="pause_turn"), '{"euros": 12}')
    result = await run(model, output_schema=PRICE)
    assert (result.finish, result.steps, result.final.parsed) == ("stop", 2, {"euros": 12})
    assert server.requests[-1].messages[-1].content == "Searching."


async def test_another_servers_word_for_a_normal_end_is_one(connect, run):
    assert (await run(connect("chat", Reply("Yes.", stop_reason="eos")))).final.text == "Yes."


async def test_the_error_keeps_the_text_and_valid_json_is_not_enough(run):
    with pytest.raises(errors.ModelOutputInvalid, match="max_output_tokens") as caught:
        await run(ScriptedModel([Reply("{}", finish="length")]), output_schema=PRICE)
    assert caught.value.reply.text == "{}"


async def test_a_whole_call_in_cut_off_text_does_not_run(run, refunds):
    await run(models.TextToolModel(ScriptedModel([Reply(TAGGED, finish="length"), "Sorry."])))
    assert refunds == []


@pytest.mark.parametrize(
    "form",
    ["<think>{}</think>No.", "{}\n</think>\nNo.", "Hm. <think>{}", "<think>a</think>{}</think>No."],
)
async def test_a_drafted_call_does_not_run(run, refunds, form):
    await run(models.TextToolModel(ScriptedModel([form.format(TAGGED)])))
    assert refunds == []


async def test_a_tag_inside_a_calls_arguments_is_data(run, refunds):
    await run(models.TextToolModel(ScriptedModel([TAGGED.replace("A1", "</think>"), "Done."])))
    assert refunds == ["</think>"]


@pytest.mark.parametrize("opening", ["<think>", ""])
async def test_drafted_output_is_not_returned(run, opening):
    thought = opening + '```json\n{"euros": 10}\n```</think>'
    result = await run(ScriptedModel([thought + '{"euros": 12}']), output_schema=PRICE)
    assert result.final.parsed == {"euros": 12}
    with pytest.raises(errors.ModelOutputInvalid):
        await run(ScriptedModel([thought]), output_schema=PRICE)


async def test_a_thought_is_not_shown_but_goes_back_with_its_calls(connect, server, run):
    shown, thought = [], "<think>\nIt is due.\n</think>\n\n"
    model = connect("chat", Reply(thought, [REFUND]), thought + "A <think> tag.")
    result = await run(model, on_text=shown.append)
    assert result.final.text == "".join(shown) == "A <think> tag."
    assert server.requests[-1].messages[1].content == thought
