"""The real Mem0 on its embedded Qdrant. Its model and its embedder are stand-ins."""

import asyncio
import json
import re
import zlib
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from mem0 import AsyncMemory, Memory
from mem0.memory import telemetry
from mem0.utils import spacy_models

from agent_adapter.errors import ConfigError
from agent_adapter.memory import Mem0Memory, MemoryFailed, MemoryRecord, MemoryScope
from agent_adapter.testing.contracts import MemoryContract

pytestmark = pytest.mark.filterwarnings("ignore:Payload indexes have no effect:UserWarning")
ANN = MemoryScope(user_id="ann")


def embed(text, *_):
    vector = [0.0] * 256
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(word.encode()) % 256] += 1
    return vector


@pytest.fixture
def build(tmp_path, monkeypatch):
    assert not telemetry.MEM0_TELEMETRY
    # Where spaCy is installed, Mem0 would download a model for it.
    monkeypatch.setattr(spacy_models, "_load_failed_full", True)
    monkeypatch.setattr(spacy_models, "_load_failed_lemma", True)
    clients = []

    def build(kind=Memory, **options):
        unused = {"api_key": "none", "openai_base_url": "http://127.0.0.1:9"}
        store = {"path": str(tmp_path / "qdrant"), "embedding_model_dims": 256}
        client = kind.from_config(
            {
                "vector_store": {"provider": "qdrant", "config": store},
                "embedder": {"provider": "openai", "config": unused},
                "llm": {"provider": "openai", "config": unused},
                "history_db_path": str(tmp_path / "history.db"),
            }
        )
        client.embedding_model = SimpleNamespace(
            embed=embed, embed_batch=lambda texts, _: [embed(text) for text in texts]
        )
        client.llm = None
        clients.append(client)
        return Mem0Memory(client, **options)

    yield build
    for client in clients:
        client.vector_store.client.close()
        client.close()


class TestContract(MemoryContract):
    @pytest.fixture(params=[Memory, AsyncMemory])
    def memory(self, request, build):
        return build(request.param)


def inferring(build, *facts):
    memory, reply = build(infer=True), json.dumps({"memory": [{"text": fact} for fact in facts]})
    memory.client.llm = SimpleNamespace(generate_response=lambda **_: reply)
    return memory


@pytest.mark.parametrize("whole", [True, False])
async def test_erasing_leaves_no_text_in_the_history_file(build, tmp_path, whole):
    memory = inferring(build, "Keeps a quokka")
    scope = MemoryScope(user_id="a&b=c d", session_id="1")
    kept = await memory.add(MemoryRecord(scope=scope, text="I have a quokka at home"))
    memory.infer = False
    await memory.add(MemoryRecord(scope=ANN, text="Ann has a wombat"))
    assert b"quokka at home" in (tmp_path / "history.db").read_bytes()
    user = MemoryScope(user_id=scope.user_id)
    assert await memory.delete(None if whole else kept.id, scope=user) == 1
    left = b"".join(file.read_bytes() for file in tmp_path.glob("history.db*"))
    assert b"quokka" not in left and b"wombat" in left


async def test_erasing_also_takes_the_messages_that_mem0_had_dropped(build, tmp_path):
    memory = inferring(build)
    memory.client.db.connection.execute("PRAGMA secure_delete = OFF")  # as SQLite's own default is
    for n in range(14):
        await memory.add(MemoryRecord(scope=ANN, text=f"{n} quokka " * (900 if n < 3 else 1)))
    await memory.delete(scope=ANN)
    assert b"quokka" not in b"".join(file.read_bytes() for file in tmp_path.glob("history.db*"))


async def test_inferring_keeps_each_fact_and_else_the_text(build):
    memory = inferring(build, "Likes tea", "Lives in Oslo")
    first = await memory.add(MemoryRecord(scope=ANN, text="Tea for me, in Oslo", source="chat"))
    assert first == await memory.get(first.id, ANN) and first.text == "Likes tea"
    await memory.add(MemoryRecord(scope=ANN, text="Nothing new"))
    texts = {record.text for record in await memory.export(ANN)}
    assert texts == {"Likes tea", "Lives in Oslo", "Nothing new"}


async def test_ids_that_mem0_would_trim_or_read_as_everyone_stay_apart(build):
    memory = build()
    scopes = [MemoryScope(user_id=id) for id in ("ann", " ann", "%20ann", "*", "%nobody")]
    scopes.append(MemoryScope(session_id="*"))
    kept = [await memory.add(MemoryRecord(scope=scope, text="tea")) for scope in scopes]
    for record in reversed(kept):
        assert await memory.export(record.scope) == [record]
        assert await memory.delete(scope=record.scope) == 1


async def test_export_and_erase_go_past_mem0s_limit(build):
    memory = build()
    await asyncio.gather(*(memory.add(MemoryRecord(scope=ANN, text=f"n {n}")) for n in range(55)))
    assert len(await memory.export(ANN)) == 55 == await memory.delete(scope=ANN)


async def test_two_erasures_at_once_both_finish(build):
    memory = build()
    for n in range(5):
        await memory.add(MemoryRecord(scope=ANN, text=f"n {n}"))
    await asyncio.gather(memory.delete(scope=ANN), memory.delete(scope=ANN))
    assert await memory.export(ANN) == []


async def test_expired_records_do_not_crowd_out_a_search(build):
    memory, past = build(), datetime(2020, 1, 1, tzinfo=UTC)
    for _ in range(6):
        await memory.add(MemoryRecord(scope=ANN, text="tea", expires_at=past))
    fresh = await memory.add(MemoryRecord(scope=ANN, text="green tea"))
    assert [hit.record for hit in await memory.search("tea", ANN, 1)] == [fresh]


def test_what_mem0_already_held_is_read_and_erased(build):
    memory = build()
    memory.client.add("Likes tea", user_id="ann", run_id="1", metadata={"k": 1}, infer=False)
    (hit,) = memory.search_sync("tea", ANN)
    assert (hit.record.scope.session_id, hit.record.metadata) == ("1", {"k": 1})
    assert memory.delete_sync(scope=ANN) == 1


def test_a_label_of_format_1_is_read_and_a_newer_one_is_refused(build):
    memory = build()
    label = (
        '{"format": 1, "scope": {"session_id": "s", "agent_id": ""}, "metadata": {"k": 1}, '
        '"created_at": "2026-01-01T00:00:00Z", "expires_at": null, "source": "chat"}'
    )
    for user, text in (("ann", label), ("bo", label.replace('"format": 1', '"format": 2'))):
        memory.client.add("tea", user_id=user, metadata={"agent_adapter": text}, infer=False)
    (record,) = memory.export_sync(ANN)
    assert (record.source, record.metadata, record.created_at.year) == ("chat", {"k": 1}, 2026)
    with pytest.raises(MemoryFailed, match="format 2: upgrade"):
        memory.export_sync(MemoryScope(user_id="bo"))


def test_another_kind_of_client_is_refused():
    with pytest.raises(ConfigError, match=r"mem0\.Memory or mem0\.AsyncMemory, not dict"):
        Mem0Memory({})
