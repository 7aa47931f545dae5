import sys

from shop import chat, shop_agent

import agent_adapter as aa
from agent_adapter.runtime import use_context

executor = aa.Executor(state="state.db")

for amount in sys.argv[1:]:
    with shop_agent(int(amount)) as agent:
        aa.govern(agent, executor, policy="policy.yaml")
        with use_context(executor.context(run_id="chat-1", user_id="ray")):
            chat(agent)
