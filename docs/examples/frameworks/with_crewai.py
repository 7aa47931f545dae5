from crewai import LLM, Agent, Crew, Task

import agent_adapter as aa
from agent_adapter.integrations.crewai import crewai_meter
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, ScriptedServer


@aa.tool(confirm=True)
def refund(order_id: str) -> str:
    """Refund an order."""
    print("refunding", order_id)
    return "refunded"


def main(base_url: str) -> None:
    reviewer = aa.CallbackApproval(lambda request: request.arguments["order_id"] == "B2")
    executor = aa.Executor(approval=reviewer, ledger=aa.Ledger(), hooks=[aa.BudgetHook(0.50)])
    llm = LLM(model="openai/gpt-4o-mini", base_url=base_url, api_key="none")
    clerk = Agent(
        role="Clerk",
        goal="Help customers",
        backstory="Works in a shop.",
        llm=crewai_meter(llm, executor),
        tools=aa.attach("crewai", executor=executor),
    )
    task = Task(description="Refund order B2.", expected_output="A short reply.", agent=clerk)
    with use_context(executor.context(user_id="customer-7")) as ctx:
        result = Crew(agents=[clerk], tasks=[task]).kickoff()
    print(result.raw, [entry.kind for entry in executor.ledger.entries(ctx.run_id)])


with ScriptedServer([Call("refund", {"order_id": "B2"}), "Done."]) as server:
    main(server.openai_url)
