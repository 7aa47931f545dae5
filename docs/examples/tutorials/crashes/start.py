import asyncio
import sys

from shop import KEY, executor, model, registry

import agent_adapter as aa


async def main(run_id):
    ask = [aa.Message(role="user", content="Refund order B2, and tell Ray.")]
    result = await aa.run_tool_loop(
        model, registry, ask, executor=executor, run_id=run_id, checkpoint_key=KEY
    )
    print(result.final.text)


asyncio.run(main(sys.argv[1]))
