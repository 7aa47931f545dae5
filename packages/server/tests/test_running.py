from contextlib import AsyncExitStack

from agent_adapter.server._keys import Keys
from agent_adapter.server._ports._idempotency import StateIdempotencyStore


async def test_work_is_seen_to_run_until_the_last_of_its_rivals_has_left(link):
    one, other = (Keys(StateIdempotencyStore(link()), 60) for _ in range(2))
    async with AsyncExitStack() as winner:
        async with one.running("call"):
            await winner.enter_async_context(other.running("call"))
        assert await one.may_be_running("call") and not await one.may_be_running("another")
    assert not await one.may_be_running("call")
