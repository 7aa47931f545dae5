import asyncio
import sys

from shop import KEY, executor, model, registry

from agent_adapter.errors import RecoveryNeedsDecision
from agent_adapter.exec import recover_tool_loop


async def main(run_id):
    try:
        result = await recover_tool_loop(
            model, registry, run_id, executor=executor, checkpoint_key=KEY
        )
        print(result.final.text)
    except RecoveryNeedsDecision as error:
        for call in error.calls:
            print("In doubt:", call.tool, call.call_id)


asyncio.run(main(sys.argv[1]))
