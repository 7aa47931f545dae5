import asyncio

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.callbacks import CallbackManager
from llama_index.llms.openai import OpenAI

import agent_adapter as aa
from agent_adapter.integrations.llamaindex import llamaindex_meter
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, ScriptedServer


@aa.tool(confirm=True)
def refund(order_id: str) -> str:
    """Refund an order."""
    print("refunding", order_id)
    return "refunded"


async def main(base_url: str) -> None:
    reviewer = aa.CallbackApproval(lambda request: request.arguments["order_id"] == "B2")
    executor = aa.Executor(approval=reviewer, ledger=aa.Ledger(), hooks=[aa.BudgetHook(0.50)])
    model = OpenAI(
        model="gpt-4o-mini",
        api_base=base_url,
        api_key="none",
        additional_kwargs={"stream_options": {"include_usage": True}},
        callback_manager=CallbackManager([llamaindex_meter(executor)]),
    )
    agent = FunctionAgent(llm=model, tools=aa.attach("llamaindex", executor=executor))
    with use_context(executor.context(user_id="customer-7")) as ctx:
        answer = await agent.run("Refund order B2.")
    print(answer, [entry.kind for entry in executor.ledger.entries(ctx.run_id)])


with ScriptedServer([Call("refund", {"order_id": "B2"}), "Done."]) as server:
    asyncio.run(main(server.openai_url))
