import agent_adapter as aa
from agent_adapter.audit import CallerNames, JsonLinesFeed, StateAuditStore, audit, search

KEY = "a secret of at least sixteen bytes"


@aa.tool(confirm=True)
def refund(amount: int) -> str:
    """Refund an amount."""
    return f"refunded {amount}"


executor = aa.Executor(state="state.db")
store, feeds = (
    StateAuditStore("state.db", key=KEY),
    [CallerNames("state.db"), JsonLinesFeed("siem.jsonl")],
)
with audit(executor, store=store, feeds=feeds, all_calls=True):
    call = aa.ToolCall(name="refund", arguments={"amount": 20})
    parked = executor.run_call_sync(call, executor.context(user_id="ray"))
    executor.resume_sync(parked.approval_id, True, decided_by="ann")

for found in search("state.db", caller="ray", names="state.db", key=KEY):
    print(found.caller, found.tool, found.decision, found.decided_by, found.outcome)
