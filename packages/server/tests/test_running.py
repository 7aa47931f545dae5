import asyncio

from agent_adapter.server._keys import Keys
from agent_adapter.server._ports._idempotency import StateIdempotencyStore
from agent_adapter.state import open_state


async def test_work_is_seen_to_run_after_a_rival_that_came_first_has_left(tmp_path):
    keys = Keys(StateIdempotencyStore(open_state(tmp_path / "state.db")), 60)
    rival_left = asyncio.Event()

    async def work():
        async with keys.running("call"):
            await rival_left.wait()
            return await keys.may_be_running("call")

    async with keys.running("call"):
        working = asyncio.create_task(work())
        await asyncio.sleep(0.01)
    rival_left.set()
    assert (await working, await keys.may_be_running("call")) == (True, False)
