"""Searching tools, memories and passages, at ten times the data."""

import random
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from harness import Row, race
from subjects import registry

import agent_adapter as aa
from agent_adapter.embeddings import CallableEmbedder
from agent_adapter.memory import MemoryRecord, MemoryScope, SQLiteMemory
from agent_adapter.retrieval import EmbeddingRetriever, ToolIndex

draw = random.Random(0)
WORDS = ["".join(draw.choices("bcdfglmnprtaeiou", k=7)) for _ in range(5000)]
OFTEN = np.cumsum([1 / rank for rank in range(1, len(WORDS) + 1)]).tolist()
QUERY = " ".join(WORDS[n] for n in (3, 30, 300, 3000))
embedder = CallableEmbedder(lambda texts: np.random.default_rng(0).random((len(texts), 384)))


def text():
    return " ".join(draw.choices(WORDS, cum_weights=OFTEN, k=12))


async def tools(count, folder):
    base = registry().get("f")
    specs = (replace(base, name=f"t{n}", description=text()) for n in range(count))
    return partial(ToolIndex(aa.Registry(specs)).search, QUERY)


async def memories(count, folder):
    memory, scope = SQLiteMemory(Path(folder, f"{count}.db")), MemoryScope(user_id="one")
    for _ in range(count):
        await memory.add(MemoryRecord(scope=scope, text=text()))
    return partial(memory.search, QUERY, scope)


async def passages(count, folder):
    return partial(EmbeddingRetriever(embedder, [text() for _ in range(count)]).retrieve, QUERY)


# Where the system has such a folder, since each `add` waits for the disk.
IN_MEMORY = next(Path("/dev").glob("shm"), None)


async def rows():
    with tempfile.TemporaryDirectory(dir=IN_MEMORY) as folder:
        for build, count, what in [
            (tools, 10_000, "tools by keywords"),
            (memories, 100_000, "memories of one user by keywords"),
            (passages, 100_000, "passages of 384 dimensions"),
        ]:
            searches = [await build(size, folder) for size in (count, count // 10)]
            times = [time / 1000 for time in await race(*searches, calls=5, rounds=10)]
            yield Row(f"Search {count:,} {what}", "ours on a tenth", *times, 12, "ms")
