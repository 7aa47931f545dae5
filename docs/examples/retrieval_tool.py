import agent_adapter as aa
from agent_adapter.embeddings import CallableEmbedder
from agent_adapter.retrieval import Document, EmbeddingRetriever, retriever_tool


def embed(texts: list[str]) -> list[list[float]]:
    """A stand-in for your embedding model."""
    return [[text.lower().count(word) for word in ("open", "park")] for text in texts]


pages = [
    Document(id="hours", text="We open at nine.", metadata={"shop": "north"}),
    Document(id="hours", text="We open at ten.", metadata={"shop": "south"}),
]
retriever = EmbeddingRetriever(CallableEmbedder(embed), pages, scope_key="shop")
tool = retriever_tool(retriever, filters=lambda ctx: {"shop": ctx.state["shop"]})
executor = aa.Executor(aa.Registry([tool]))
ctx = executor.context(state={"shop": "north"})
print(executor.run_sync("search_docs", {"query": "When do you open?"}, ctx))
