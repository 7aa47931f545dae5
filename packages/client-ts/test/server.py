"""The server for the client's tests. Each caller's token is their name."""

import agent_adapter as aa
from agent_adapter.approval import MemoryApprovalStore
from agent_adapter.server import APPROVER_SCOPE, Principal, bearer_auth, create_app, serve

registry, counted = aa.Registry(), []


@registry.tool
async def add(a: int, b: int, ctx: aa.ToolContext) -> int:
    """Add two numbers."""
    ctx.progress(1, 1, "räknar")
    return a + b


@registry.tool
async def count() -> int:
    """Count its own calls."""
    counted.append(1)
    return len(counted)


@registry.tool(confirm=True)
async def pay(amount: int) -> str:
    """Pay."""
    return f"paid {amount}"


@registry.tool(asks=True)
async def seat(ctx: aa.ToolContext) -> str:
    """Pick a seat."""
    return f"row {await ctx.ask('Which row?', int)}, seat {await ctx.ask('Which seat?', str)}"


people = {"ann": Principal("ann"), "rita": Principal("rita", frozenset({APPROVER_SCOPE}))}
app = create_app(
    registry,
    mcp=False,
    prefix="/v1",
    approvals=MemoryApprovalStore(),
    ledger=aa.Ledger(),
    authenticate=bearer_auth(people),
    stream_timeout_s=0.2,
)
serve(app, port=0)
