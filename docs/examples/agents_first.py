from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.agents import Agent, SQLiteThreadStore
from agent_adapter.testing import Call, ScriptedModel


def refund(amount: int) -> str:
    """Refund an amount."""
    return f"refunded {amount}"


class Ticket(BaseModel):
    solved: bool


support = Agent(
    "support",
    model=ScriptedModel([Call("refund", {"amount": 20}), '{"solved": true}']),
    instructions="Help a customer on the {state.plan} plan.",
    tools=[refund],
    confirm=["refund"],
    output_type=Ticket,
    threads=SQLiteThreadStore("agents.db"),
)
executor = aa.Executor(approval=aa.DeferredApproval.sqlite("agents.db"))

result = support.run_sync(
    "It arrived broken.", executor=executor, thread_id="t1", user_id="ann", state={"plan": "gold"}
)
print(result.status, result.pending[0].shown_arguments)

# Later, in this process or another:
result = support.resume_sync(True, executor=executor, thread_id="t1", user_id="ann")
print(result.status, repr(result.output))
