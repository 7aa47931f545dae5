import asyncio

import numpy as np
import pytest

import agent_adapter as aa
from agent_adapter.embeddings import CallableEmbedder, EmbeddingResult, embed_key
from agent_adapter.errors import ConfigError, ModelError, ModelTimeout, ToolUsageError
from agent_adapter.retrieval import (
    CallableRetriever,
    Document,
    EmbeddingRetriever,
    LangChainRetriever,
    LlamaIndexRetriever,
    RetrievalFailed,
    Source,
    retriever_tool,
)
from agent_adapter.runtime import use_context

PAGES = [
    Document(id="1", text="open at nine", source=Source(uri="n.md"), metadata={"shop": "north"}),
    Document(id="2", text="free parking", metadata={"shop": "north", "new": True}),
    Document(id="3", text="open at ten", metadata={"shop": "south"}),
]


def vector(text):
    return [float(word in text) for word in ("open", "parking")]


def embed(texts):
    return np.array([vector(text) for text in texts])


async def test_an_embedder_batches_caches_and_bills():
    batches, cache = [], aa.MemoryCache()

    async def metered(texts):
        batches.append(texts)
        return EmbeddingResult(vectors=embed(texts).tolist(), usage=aa.Usage(input_tokens=500_000))

    ledger = aa.Ledger(prices=aa.Prices({"models": {"mine": {"input": 2.0, "output": 0}}}))
    embedder = CallableEmbedder(metered, model="mine", batch_size=2, cache=cache)
    with use_context(aa.Executor(ledger=ledger).context("r")):
        first = await embedder.embed(["open", "b", "open", "c"])
        await cache.set(embed_key("aa", "b", provider="callable", model="mine"), b"damaged")
        second = await embedder.embed(["b", "open"])
    assert first.vectors[2] == second.vectors[1] == (1.0, 0.0) and second.cache_hits == 1
    assert batches == [["open", "b"], ["c"], ["b"]] and ledger.total_usd("r") == 3.0


@pytest.mark.parametrize("answer", [[[1.0]], [[1], [1, 2]], [[1], [np.nan]], None, [[], []]])
async def test_bad_vectors_are_a_model_error(answer):
    with pytest.raises(ModelError, match="must give 2 vectors"):
        await CallableEmbedder(lambda texts: answer).embed(["a", "b"])


async def test_failures_keep_their_text_to_themselves():
    async def hang(*_):
        await asyncio.Future()

    with pytest.raises(ModelTimeout):
        await CallableEmbedder(hang, timeout_s=0.01).embed(["a"])
    with pytest.raises(ModelError, match=r"failed with KeyError$"):
        await CallableEmbedder(lambda texts: {}["hunter2"]).embed(["a"])
    with pytest.raises(RetrievalFailed, match="TimeoutError"):
        await CallableRetriever(hang, timeout_s=0.01).retrieve("a")


def ours():
    return EmbeddingRetriever(CallableEmbedder(embed), PAGES, scope_key="shop")


def careless():
    return CallableRetriever(lambda query, k, filters: [dict(page) for page in PAGES])


def langchain():
    from langchain_core.embeddings import Embeddings
    from langchain_core.vectorstores import InMemoryVectorStore

    class Words(Embeddings):
        embed_query = staticmethod(vector)

        def embed_documents(self, texts):
            return list(map(vector, texts))

    store = InMemoryVectorStore(Words())
    notes = [page.metadata | {"source": page.source.uri} for page in PAGES]
    store.add_texts([page.text for page in PAGES], notes, ids=[page.id for page in PAGES])

    def search_kwargs(k, filters):
        return {"k": k, "filter": lambda found: filters.items() <= found.metadata.items()}

    return LangChainRetriever(store.as_retriever(), search_kwargs=search_kwargs)


def llamaindex():
    from llama_index.core import MockEmbedding, VectorStoreIndex
    from llama_index.core.schema import TextNode

    class Words(MockEmbedding):
        def _get_query_embedding(self, query):
            return vector(query)

        _get_text_embedding = _get_query_embedding

    nodes = [
        TextNode(id_=page.id, text=page.text, metadata=page.metadata | {"url": page.source.uri})
        for page in PAGES
    ]
    return LlamaIndexRetriever(VectorStoreIndex(nodes, embed_model=Words(2), transformations=[len]))


@pytest.mark.parametrize("make", [ours, careless, langchain, llamaindex])
async def test_the_host_sets_the_scope_and_the_model_gets_citations(make):
    tool = retriever_tool(make(), k=1, filters=lambda ctx: {"shop": ctx.state.get("shop")})
    executor, asked = aa.Executor(aa.Registry([tool])), {"query": "when do you open?"}
    north, south = (executor.context(state={"shop": shop}) for shop in ("north", "south"))
    assert await executor.run(tool.name, asked, north) == [
        {"id": "1", "text": "open at nine", "uri": "n.md"}
    ]
    assert [found["id"] for found in await executor.run(tool.name, asked, south)] == ["3"]
    assert list(tool.parameters["properties"]) == ["query"]
    with pytest.raises(ToolUsageError, match="filter 'shop'"):
        await executor.run(tool.name, asked)


async def test_documents_are_filtered_replaced_and_removed():
    retriever, north = ours(), {"shop": "north"}
    (found,) = await retriever.retrieve("open", filters=north | {"new": True})
    assert found.id == "2" and await retriever.retrieve("open", filters=north | {"new": 1}) == []
    retriever.add([Document(id="2", text="open late", metadata=north)])
    assert retriever.remove("1", scope="north") and not retriever.remove("3", scope="north")
    assert [(d.text, d.score) for d in retriever.retrieve_sync("open", 5, north)] == [
        ("open late", 1)
    ]
    with pytest.raises(ToolUsageError, match="needs the filter 'shop'"):
        await retriever.retrieve("open")
    with pytest.raises(ConfigError, match="needs 'shop'"):
        retriever.add(["no scope"])
    with pytest.raises(ConfigError, match="another"):
        retriever_tool(retriever, filters=lambda ctx: north, cache_ttl=1, cache_scope="global")
