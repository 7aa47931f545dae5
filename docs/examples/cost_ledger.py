import agent_adapter as aa
from agent_adapter.cost import JsonlSink, read_jsonl

registry = aa.Registry()


@registry.tool
def locate(address: str, ctx: aa.ToolContext) -> str:
    """Find an address on the map."""
    bill = aa.LedgerEntry(
        run_id=ctx.run_id, call_id=ctx.call_id, owner=ctx.owner, kind="api", cost_usd=0.005
    )
    ctx.ledger.record(bill)
    return "59.91, 10.75"


prices = aa.Prices.default().merged({"version": "ours", "tools": {"locate": {"per_call": 0.001}}})
ledger = aa.Ledger(prices=prices, sinks=[JsonlSink("ledger.jsonl")])
executor = aa.Executor(registry, ledger=ledger)

ctx = executor.context()
executor.run_sync("locate", {"address": "Karl Johans gate 1"}, ctx)

print(f"${ledger.total_usd(ctx.run_id):.3f}")
for kind, totals in ledger.summary(ctx.run_id).by_kind.items():
    print(kind, totals.calls, totals.cost_usd)
print(len(read_jsonl("ledger.jsonl")), "entries on disk")
