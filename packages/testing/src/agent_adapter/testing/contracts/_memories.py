"""What every memory must do."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import Any

from agent_adapter.ports import MemoryRecord, MemoryScope

ANN, BO = MemoryScope(user_id="ann"), MemoryScope(user_id="bo")
SEATS, FOOD = "Ann prefers aisle seats", "Ann is allergic to peanuts"


def _in(scope: MemoryScope, **narrower: str) -> MemoryScope:
    return scope.model_copy(update=narrower)


async def _add(memory: Any, scope: MemoryScope, text: str, **fields: Any) -> Any:
    return await memory.add(MemoryRecord(scope=scope, text=text, **fields))


async def _texts(memory: Any, scope: MemoryScope) -> list[str]:
    return [record.text for record in await memory.export(scope)]


class MemoryContract:
    """Subclass it, with a fixture `memory` that gives an empty `GuardedMemory`."""

    async def test_a_record_comes_back_whole(self, memory: Any) -> None:
        scope, notes = _in(ANN, session_id="s 1", agent_id="a/é"), {"n": [1, {"k": None}]}
        kept = await _add(memory, scope, SEATS, metadata=notes, source="chat")
        assert kept.id and kept.created_at is not None
        assert (kept.scope, kept.text, kept.metadata, kept.source) == (scope, SEATS, notes, "chat")
        assert [await memory.get(kept.id, ANN)] == await memory.export(ANN) == [kept]

    async def test_a_search_finds_the_closest_first(self, memory: Any) -> None:
        for text in (SEATS, FOOD):
            await _add(memory, ANN, text)
        (hit,) = await memory.search('allergic to "peanuts"? (OR *', ANN, 1)
        assert "peanuts" in hit.record.text
        assert await memory.search("peanuts", BO) == []

    async def test_scopes_stay_apart(self, memory: Any) -> None:
        scopes = [
            *(_in(ANN, session_id="1"), _in(ANN, session_id="2", agent_id="x")),
            *(_in(BO, session_id="1"), MemoryScope(session_id="1"), MemoryScope(user_id="Ann")),
        ]
        kept = [await _add(memory, scope, f"{SEATS} {n}") for n, scope in enumerate(scopes)]
        for record in kept:
            assert await memory.export(record.scope) == [record]
            found = await memory.search("aisle seats", record.scope)
            assert {hit.record.scope for hit in found} == {record.scope}
        assert await memory.export(ANN) == kept[:2]
        assert await memory.export(MemoryScope(agent_id="x")) == []
        assert await memory.get(kept[0].id, BO) is None
        assert await memory.delete(kept[0].id, scope=BO) == 0
        assert await memory.delete("", scope=ANN) == 0
        assert await memory.export(ANN) == kept[:2]

    async def test_a_record_a_session_and_a_user_can_be_erased(self, memory: Any) -> None:
        first = await _add(memory, ANN, SEATS)
        for scope in (_in(ANN, session_id="1"), _in(ANN, session_id="2"), BO):
            await _add(memory, scope, FOOD)
        assert await memory.delete(first.id, scope=ANN) == 1
        assert await memory.delete(scope=_in(ANN, session_id="1")) == 1
        assert await _texts(memory, ANN) == [FOOD]
        assert await memory.delete(scope=ANN) == 1
        assert await memory.search("peanuts", ANN) == await memory.export(ANN) == []
        assert await memory.delete(scope=ANN) == 0
        assert await _texts(memory, BO) == [FOOD]
        await _add(memory, ANN, SEATS)
        assert await _texts(memory, ANN) == [SEATS]

    async def test_retention_hides_and_purges_what_is_too_old(self, memory: Any) -> None:
        memory.retention_days, now = 30, datetime.now(UTC)
        fresh = await _add(memory, ANN, SEATS)
        old = await _add(memory, ANN, FOOD, created_at=now - timedelta(days=10))
        assert fresh.expires_at == fresh.created_at + timedelta(days=30)
        assert await _texts(memory, ANN) == [FOOD, SEATS]
        memory.retention_days = 5
        assert await memory.export(ANN) == [fresh] and await memory.get(old.id, ANN) is None
        assert all("peanuts" not in hit.record.text for hit in await memory.search("peanuts", ANN))
        assert await memory.purge_expired(ANN) == 1
        memory.retention_days = None
        assert await memory.export(ANN) == [fresh]
