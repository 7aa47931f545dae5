import asyncio

from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.models.test import TestModel

import agent_adapter as aa
from agent_adapter.integrations.pydantic_ai import resolve_deferred
from agent_adapter.runtime import use_context


def extend_loan() -> str:
    """Extend the loan of a book."""
    print("extending")
    return "extended"


async def main() -> None:
    executor = aa.Executor(state="state.db")
    model = TestModel(custom_output_text="Done.")  # a stand-in that calls each tool once
    agent = Agent(model, tools=[extend_loan], output_type=[str, DeferredToolRequests])
    aa.govern(agent, executor, policy={"rules": [{"tools": "extend_loan", "confirm": True}]})

    with use_context(executor.context(run_id="chat-1", user_id="mia")):
        paused = await agent.run("May I keep the book?")
        try:
            await resolve_deferred(paused.output, executor.approval)
        except aa.ApprovalPending as parked:
            print("waiting")
            # This is what `agent-adapter approvals approve` does.
            await executor.decide(parked.approval_id, True, decided_by="ann")

        answers = await resolve_deferred(paused.output, executor.approval)
        history = paused.all_messages()
        result = await agent.run(message_history=history, deferred_tool_results=answers)
    print(result.output)


asyncio.run(main())
