"""What every `CachePort` must do."""

from __future__ import annotations

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from agent_adapter.cache import CachePort


class CacheContract:
    """Subclass it as `TestMyCache`, with a `store` fixture that gives an empty cache."""

    pytestmark = pytest.mark.asyncio

    async def test_an_unknown_key_is_a_miss(self, store: CachePort) -> None:
        assert isinstance(store, CachePort)
        assert await store.get("absent") is None

    @pytest.mark.parametrize(
        "value", [b"", bytes(range(256)), b"x" * 300_000], ids=["empty", "binary", "large"]
    )
    async def test_bytes_come_back_as_they_were(self, store: CachePort, value: bytes) -> None:
        await store.set("key", value)
        found = await store.get("key")
        assert type(found) is bytes
        assert found == value

    async def test_keys_are_compared_exactly(self, store: CachePort) -> None:
        keys = ["a", "A", "a ", "a:b", "a*", "a%", "å", "k" * 500, "k" * 501]
        for key in keys:
            await store.set(key, key.encode())
        assert [await store.get(key) for key in keys] == [key.encode() for key in keys]

    async def test_delete_forgets_one_key_and_can_be_repeated(self, store: CachePort) -> None:
        await store.set("a*", b"1")
        await store.set("ab", b"2")
        await store.delete("a*")
        await store.delete("a*")
        assert (await store.get("a*"), await store.get("ab")) == (None, b"2")

    async def test_a_value_expires_after_its_latest_ttl(self, store: CachePort) -> None:
        await store.set("renewed", b"old", ttl=0.05)
        await store.set("renewed", b"new")
        await store.set("long", b"long", ttl=3600)
        await store.set("short", b"old", ttl=3600)
        await store.set("short", b"new", ttl=0.05)
        deadline = time.monotonic() + 10
        while await store.get("short") is not None:
            assert time.monotonic() < deadline, "a value outlived its ttl"
            await asyncio.sleep(0.01)
        assert (await store.get("renewed"), await store.get("long")) == (b"new", b"long")

    async def test_threads_with_their_own_loops_share_it(self, store: CachePort) -> None:
        values = [bytes([number]) * 1000 for number in range(4)]

        async def write_and_read(value: bytes) -> None:
            for _ in range(20):
                await store.set("shared", value)
                assert await store.get("shared") in values

        loop = asyncio.get_running_loop()
        with ThreadPoolExecutor(len(values)) as pool:
            await asyncio.gather(
                *(loop.run_in_executor(pool, asyncio.run, write_and_read(v)) for v in values)
            )
