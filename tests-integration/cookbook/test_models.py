"""Bringing a model, pricing it, and keeping its context small."""

import pytest

import agent_adapter as aa
from agent_adapter.context import CompressionPolicy, RemoveOldMessages, compress_for_sync
from agent_adapter.embeddings import CallableEmbedder
from agent_adapter.models import AnthropicModel, GeminiModel, OpenAIModel
from agent_adapter.models.openai import build_chat_request, parse_chat_completion
from agent_adapter.testing import Call, Failure, ScriptedModel, ScriptedServer

CHAT = [
    {"role": ("user", "assistant")[turn % 2], "content": f"turn {turn}: " + "pedal " * 100}
    for turn in range(41)
]
POLICY = CompressionPolicy(
    start_when_tokens_over=2000, shrink_to_tokens=1500, steps=[RemoveOldMessages(keep_last=4)]
)


@pytest.fixture
def asked(question):
    return aa.LLMRequest(messages=question)


async def test_a_function_is_a_model(asked):
    def echo(request):
        return {"text": request.messages[-1].content, "usage": {"input_tokens": 9}}

    reply = await aa.CallableModel(echo, provider="shop", model="echo").generate(asked)
    assert (reply.text, reply.model) == ("Any bikes at the pier?", "echo")
    assert reply.usage.input_tokens == 9


async def test_an_sdk_of_openais_shape_is_wrapped(registry, question):
    from openai import OpenAI

    def through_the_sdk(request):
        keywords = build_chat_request(request, model="open-weights", strict_tools=False)
        reply = parse_chat_completion(sdk.chat.completions.create(**keywords))
        return {"text": reply.text, "tool_calls": reply.tool_calls, "usage": reply.usage}

    with (
        ScriptedServer([Call("free_bikes", {"dock": "pier"}), "Four."]) as server,
        OpenAI(base_url=server.openai_url, api_key="none") as sdk,
    ):
        model = aa.CallableModel(through_the_sdk, provider="vendor", model="open-weights")
        assert (await aa.run_tool_loop(model, registry, question)).final.text == "Four."
        assert "4 at pier" in str(server.requests[1].tool_results)


async def test_providers_read_their_keys_late_and_a_local_server_needs_none(asked, monkeypatch):
    with ScriptedServer(lambda request: request.path, api_key="set-later") as server:
        local = {"base_url": server.openai_url, "api_key": "set-later"}
        models = {
            "/responses": OpenAIModel("gpt-4.1"),
            "/messages": AnthropicModel("claude-sonnet-4-5"),
            ":generateContent": GeminiModel("gemini-2.5-flash"),
            "/completions": OpenAIModel(
                "llama", api="chat", strict_tools=False, client_kwargs=local
            ),
        }
        monkeypatch.setenv("OPENAI_BASE_URL", server.openai_url)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url)
        for provider in ("OPENAI", "ANTHROPIC", "GEMINI"):
            monkeypatch.setenv(f"{provider}_API_KEY", "set-later")
        for path, model in models.items():
            assert (await model.generate(asked)).text.endswith(path)
            await model.aclose()


async def test_a_second_model_answers_when_the_first_is_rate_limited(asked):
    spare = aa.CallableModel(lambda request: "From the spare.", model="spare")
    model = aa.FallbackModel([ScriptedModel([Failure(429)]), spare])
    assert (await model.generate(asked)).text == "From the spare."


async def test_a_function_is_an_embedder():
    embedder = CallableEmbedder(lambda texts: [[len(text), 1.0] for text in texts], model="length")
    embedded = await embedder.embed(["bell", "saddle"])
    assert [list(vector) for vector in embedded.vectors] == [[4, 1], [6, 1]]


async def test_own_models_are_priced_beside_the_bundled_ones(asked):
    own = {
        "laptop": {"provider": "shop", "free": True},
        "rented-*": {"provider": "shop", "per_call": 0.02},
        "gpu": {"provider": "shop", "per_second": 0.001},
    }
    ledger = aa.Ledger(prices=aa.Prices.default().merged({"version": "shop", "models": own}))
    executor, reply = aa.Executor(ledger=ledger), {"text": "Hi", "usage": {"input_tokens": 1000}}
    for name in ("laptop", "rented-large", "gpu", "gpt-5.4"):
        provider = "openai" if name == "gpt-5.4" else "shop"
        model = aa.CallableModel(lambda request: reply, provider=provider, model=name)
        await executor.model(model).generate(asked)
    free, by_call, by_time, bundled = (entry.cost_usd for entry in ledger.entries())
    assert (free, by_call) == (0, 0.02) and 0 < by_time < by_call and bundled > 0


def test_a_known_model_has_a_context_window():
    caps = aa.Prices.default().caps("gpt-5.4")
    assert 100_000 < caps.prompt_window() <= caps.context_window


async def test_one_request_is_compressed_before_the_model_sees_it():
    model = aa.CallableModel(lambda request: ",".join(m.content[:7] for m in request.messages))
    history = [aa.Message(**said) for said in CHAT]
    seen = (await model.generate(aa.LLMRequest(messages=history, compression=POLICY))).text
    assert seen.endswith("turn 40") and "turn 20" not in seen


async def test_a_langgraph_node_compresses_its_messages():
    from langgraph.graph import START, MessagesState, StateGraph

    from agent_adapter.integrations.langgraph import langgraph_compressor

    compressor, seen = langgraph_compressor(POLICY), []

    async def answer(state):
        seen.extend(await compressor(state["messages"]))

    graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()
    kept = (await graph.ainvoke({"messages": CHAT}))["messages"]
    assert seen[-4:] == kept[-4:] and len(seen) < 15 and len(kept) == len(CHAT)


def test_a_frameworks_own_list_is_compressed_in_its_format():
    shorter, report = compress_for_sync(CHAT, POLICY, format="openai")
    assert shorter[-4:] == CHAT[-4:]
    assert report.tokens_after <= 1500 < report.tokens_before
