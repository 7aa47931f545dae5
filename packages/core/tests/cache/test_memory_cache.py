import pytest

import agent_adapter as aa
from agent_adapter.errors import ConfigError
from agent_adapter.testing.contracts import CacheContract


class TestMemoryCache(CacheContract):
    @pytest.fixture
    def store(self):
        return aa.MemoryCache()


@pytest.mark.parametrize("cap", [{"max_entries": 2}, {"max_bytes": 8}])
async def test_the_least_recently_used_value_goes_first(cap):
    cache = aa.MemoryCache(**cap)
    for key in "aab":
        await cache.set(key, b"1234")
    await cache.get("a")
    await cache.set("c", b"1234")
    assert [await cache.get(key) for key in "abc"] == [b"1234", None, b"1234"]


async def test_a_value_too_large_to_keep_evicts_only_its_own_predecessor():
    cache = aa.MemoryCache(max_bytes=4)
    await cache.set("a", b"1")
    await cache.set("b", b"1")
    await cache.set("b", b"12345")
    assert [await cache.get(key) for key in "ab"] == [b"1", None]


async def test_a_value_expires_on_the_given_clock():
    cache = aa.MemoryCache(clock=iter([0.0, 9.9, 10.0]).__next__)
    await cache.set("a", b"1", ttl=10)
    assert [await cache.get("a"), await cache.get("a")] == [b"1", None]


async def test_text_is_refused():
    with pytest.raises(ConfigError, match="encode it"):
        await aa.MemoryCache().set("a", "text")
