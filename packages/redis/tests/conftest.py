import pytest
from redis import Redis

from agent_adapter.testing.services import redis_server


@pytest.fixture(scope="session")
def server():
    with redis_server() as server:
        yield server


@pytest.fixture
def raw(server):
    """A plain client of the emptied server."""
    with Redis.from_url(server.url, decode_responses=True) as client:
        client.flushall()
        yield client


@pytest.fixture
async def opened(server, raw):
    """Makes a store on the emptied server, and closes it afterwards."""
    stores = []

    def opened(cls, source=server.url, **options):
        stores.append(cls(source, **options))
        return stores[-1]

    yield opened
    for store in stores:
        await store.aclose()
