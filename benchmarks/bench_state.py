"""What counting a call costs on each shared store, beside one commit on that store."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from harness import Row, race
from subjects import ARGUMENTS, registry

import agent_adapter as aa
from agent_adapter.state import ABSENT, Key, Put
from agent_adapter.testing import services


async def rows():
    with ExitStack() as stack:
        places = {
            "SQLite": Path(stack.enter_context(tempfile.TemporaryDirectory())) / "state.db",
            "Redis": stack.enter_context(services.redis_server()).url,
            "Postgres": stack.enter_context(services.postgres_server()).url,
        }
        for name, place in places.items():
            yield Row(f"A counted call on {name}", "one commit on it", *await _times(place), 2.0)


async def _times(place):
    executor = aa.Executor(registry(), state=place, limits=aa.RunLimits(max_calls=10**9))
    ctx, version = executor.context(), ABSENT

    async def commit():
        nonlocal version
        put = Put(Key("bench", "floor"), 1, version)
        assert await executor.state.commit([put])
        version = put.version

    times = await race(lambda: executor.run("f", ARGUMENTS, ctx), commit, calls=100, rounds=15)
    if hasattr(executor.state, "aclose"):
        await executor.state.aclose()
    return times
