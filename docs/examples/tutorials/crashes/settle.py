import asyncio
import sys

from shop import KEY, executor

from agent_adapter.exec.checkpoints import settle_call

run_id, call_id = sys.argv[1:]
asyncio.run(settle_call(run_id, call_id, value="sent", executor=executor, checkpoint_key=KEY))
