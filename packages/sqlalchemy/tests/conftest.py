import pytest
from sqlalchemy import make_url, text
from sqlalchemy.ext.asyncio import create_async_engine

from agent_adapter.stores.sqlalchemy import SQLAlchemyLedger
from agent_adapter.testing.services import postgres_server


@pytest.fixture(scope="session")
def server():
    with postgres_server() as server:
        yield server


@pytest.fixture(params=["postgres", "sqlite"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite+aiosqlite:///{tmp_path}/store.db"
    return str(make_url(request.getfixturevalue("server").url).set(drivername="postgresql+asyncpg"))


@pytest.fixture
async def sql(url):
    """Runs statements, or functions of a connection, in the emptied database."""
    engine = create_async_engine(url)

    async def sql(*steps):
        async with engine.begin() as db:
            for step in steps:
                result = await (db.run_sync(step) if callable(step) else db.execute(text(step)))
            return result

    if engine.name == "postgresql":
        await sql("DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    yield sql
    await engine.dispose()


@pytest.fixture
async def opened(url, sql):
    """Makes a store in the emptied database, and closes it afterwards."""
    stores = []

    def opened(cls, source=url, **options):
        stores.append(cls(source, **options))
        return stores[-1]

    yield opened
    for store in stores:
        if isinstance(store, SQLAlchemyLedger):
            store.stop()
        await store.aclose()
