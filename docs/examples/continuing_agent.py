import asyncio

import agent_adapter as aa
from agent_adapter.agents import Agent
from agent_adapter.flow import Continued
from agent_adapter.testing import Call, ScriptedModel


@aa.tool(confirm=True)
def refund(amount: int) -> str:
    """Refund an amount."""
    return f"refunded {amount}"


model = ScriptedModel([Call("refund", {"amount": 20}), "We are open until six.", "It is refunded."])
agent = Agent("desk", model=model, tools=[refund])


async def main() -> None:
    executor, answers = aa.Executor(state="state.db"), asyncio.Queue[Continued]()
    chat = {"executor": executor, "user_id": "ray", "thread_id": "t1"}
    async with aa.Worker(executor, agents=[agent], on_result=answers.put):
        parked = await agent.run("Refund my order", **chat)
        print((await agent.run("When do you close?", **chat)).output)

        # In any process: the inbox, Slack and the command line all do just this.
        await executor.decide(parked.pending[0].approval_id, True, decided_by="ann")

        answer = await answers.get()
        print(answer.ctx.user_id, answer.ctx.thread_id, answer.result.output)


asyncio.run(main())
