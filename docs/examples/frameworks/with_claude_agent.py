import asyncio
import tempfile

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient

import agent_adapter as aa
from agent_adapter.integrations.claude_agent import claude_agent_meter, claude_sdk_bridge
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, ScriptedServer


@aa.tool(confirm=True)
def refund(order_id: str) -> str:
    """Refund an order."""
    print("refunding", order_id)
    return "refunded"


async def main(base_url: str) -> None:
    reviewer = aa.CallbackApproval(lambda request: request.arguments["order_id"] == "B2")
    executor = aa.Executor(ledger=aa.Ledger(), hooks=[aa.BudgetHook(0.50)])
    bridge = claude_sdk_bridge(executor.registry, reviewer, executor=executor)
    meter = claude_agent_meter(executor)
    home = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    options = ClaudeAgentOptions(
        model="claude-sonnet-4-5",
        mcp_servers={bridge.name: bridge.server},
        can_use_tool=bridge.can_use_tool,
        hooks=bridge.hooks,
        tools=[],
        setting_sources=[],
        # These keep the SDK's CLI on the scripted server, and away from your own settings.
        env={
            "ANTHROPIC_BASE_URL": base_url,
            "ANTHROPIC_API_KEY": "none",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "DISABLE_TELEMETRY": "1",
            "HOME": home.name,
        },
    )
    with home, use_context(executor.context(user_id="customer-7")) as ctx:
        async with ClaudeSDKClient(meter.install(options)) as client:
            await client.query("Refund order B2.")
            messages = [message async for message in meter.watch(client.receive_response())]
    print(messages[-1].result, [entry.kind for entry in executor.ledger.entries(ctx.run_id)])


with ScriptedServer([Call("mcp__agent_adapter__refund", {"order_id": "B2"}), "Done."]) as server:
    asyncio.run(main(server.url))
