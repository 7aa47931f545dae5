import inspect
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from claude_agent_sdk import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    HookMatcher,
    PermissionResultAllow,
    PermissionResultDeny,
    create_sdk_mcp_server,
    tool,
)

import agent_adapter as aa
from agent_adapter.errors import BudgetExceeded, IntegrationError, PolicyDenied
from agent_adapter.integrations.claude_agent import (
    can_use_tool,
    claude_agent_meter,
    claude_sdk_bridge,
    claude_sdk_server,
    claude_sdk_tools,
)
from agent_adapter.testing import Call, Failure, Reply, ScriptedServer
from agent_adapter.testing.frameworks import FrameworkContract
from agent_adapter.tracing import EventLog

REFUND = "mcp__agent_adapter__refund"


@contextmanager
def scripted(url, server, **options):
    """Options that keep the CLI, a process that the tests' network guard cannot see, on `url`."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        yield ClaudeAgentOptions(
            model="claude-sonnet-4-5",
            env={
                "ANTHROPIC_BASE_URL": url,
                "ANTHROPIC_API_KEY": "scripted-key",
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                "DISABLE_AUTOUPDATER": "1",
                "DISABLE_ERROR_REPORTING": "1",
                "DISABLE_TELEMETRY": "1",
                "HOME": home,
            },
            cwd=home,
            tools=[],
            setting_sources=[],
            mcp_servers={"agent_adapter": server},
            **options,
        )


async def converse(options, meter=None):
    async with ClaudeSDKClient(meter.install(options) if meter else options) as client:
        await client.query("Please help.")
        messages = client.receive_response()
        async for _ in meter.watch(messages) if meter else messages:
            pass


async def allow(name, arguments, context):
    return PermissionResultAllow()


class TestClaudeAgent(FrameworkContract):
    name = "claude_agent"
    package = "claude-agent-sdk"
    has_gate = runs_tools_apart = True
    governs = ("tools", "agent")
    features = "Error results"

    def own_tool(self, function):
        async def handler(arguments):
            return {"content": [{"type": "text", "text": function(**arguments)}]}

        fields = inspect.signature(function, eval_str=True).parameters.values()
        types = {p.name: {"type": {str: "string", int: "integer"}[p.annotation]} for p in fields}
        schema = {"type": "object", "properties": types}
        return tool(function.__name__, function.__doc__, schema)(handler)

    def check_features(self, play):
        @tool("check", "Check.", {"order": str})
        async def check(arguments):
            return {"content": [{"type": "text", "text": "ids start with W"}], "is_error": True}

        assert "ids start with W" in play([check], Call("check", {"order": "1"}))[1]

    def framework_object(self):
        return ClaudeSDKClient

    async def converse(self, scene):
        if scene.governs:
            server = create_sdk_mcp_server("agent_adapter", tools=scene.tools(claude_sdk_tools))
            gate = {"can_use_tool": allow}
        elif scene.gate is None:
            server = claude_sdk_server(scene.registry, executor=scene.executor)
            gate = {"can_use_tool": allow}
        else:
            bridge = claude_sdk_bridge(scene.registry, scene.gate, executor=scene.executor)
            server, gate = (
                bridge.server,
                {"can_use_tool": bridge.can_use_tool, "hooks": bridge.hooks},
            )
        with scripted(scene.url, server, **gate) as options:
            meter = claude_agent_meter(scene.executor) if scene.metered else None
            await converse(scene.agent(options), meter)


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def refunds():
    return []


@pytest.fixture
def registry(refunds):
    def refund(amount: int, ctx: aa.ToolContext) -> str:
        """Refund an amount."""
        refunds.append((amount, ctx.run_id))
        return "refunded"

    registry = aa.Registry()
    registry.wrap(refund, confirm=True)
    return registry


# The SDK warns that `allowed_tools` skips `can_use_tool`, which is the case under test.
@pytest.mark.filterwarnings("ignore::claude_agent_sdk.types.CanUseToolShadowedWarning")
@pytest.mark.parametrize("has_hooks", [True, False])
async def test_allowed_tools_is_no_approval(server, registry, refunds, has_hooks):
    server.play([[Call(REFUND, {"amount": 1}), Call(REFUND, {"amount": 99})], "Done."])
    bridge = claude_sdk_bridge(registry, aa.CallbackApproval(lambda r: r.arguments["amount"] < 5))
    gate = {"can_use_tool": bridge.can_use_tool, "hooks": bridge.hooks if has_hooks else None}
    with scripted(server.url, bridge.server, allowed_tools=[REFUND], **gate) as options:
        await converse(options)
    assert refunds == [(1, bridge.run_id)] * has_hooks
    assert "approval-denied" in server.requests[-1].tool_results[-1].content


async def test_a_check_without_a_bridge_edits_and_the_executor_decides(server, registry, refunds):
    server.play([Call(REFUND, {"amount": 99}), "Done."])
    asked = []
    port = aa.CallbackApproval(lambda request: asked.append(request.arguments) or True)
    tools = claude_sdk_tools(registry, executor=aa.Executor(registry, approval=port))
    halve = aa.CallbackApproval(lambda _: aa.Decision(approved=True, edited_args={"amount": 2}))
    own = create_sdk_mcp_server("agent_adapter", tools=tools)
    with scripted(server.url, own, can_use_tool=can_use_tool(halve, registry)) as options:
        await converse(options)
    assert asked == [{"amount": 2}] and [amount for amount, _ in refunds] == [2]
    assert "A reviewer changed this call" in server.requests[-1].tool_results[-1].content


async def test_a_session_is_billed_across_queries_until_its_budget(server):
    usage = aa.Usage(input_tokens=200, cached_input_tokens=800, output_tokens=900_000)
    executor = aa.Executor(aa.Registry(), ledger=aa.Ledger(), hooks=[aa.BudgetHook(0.5)])
    meter = claude_agent_meter(executor)

    async def ask(client):
        await client.query("Go")
        async for _ in meter.watch(client.receive_response()):
            pass

    with scripted(server.url, claude_sdk_server(executor.registry)) as options:
        async with ClaudeSDKClient(meter.install(options)) as client:
            server.play(lambda request: Failure(400))
            await ask(client)
            server.play(lambda request: Reply("Dear.", usage=usage))
            await ask(client)
            sent = len(server.requests)
            with pytest.raises(BudgetExceeded):
                await ask(client)
    failed, paid = executor.ledger.entries()[:2]
    assert (paid.input_tokens, paid.cached_input_tokens, failed.ok) == (200, 800, False)
    assert len(server.requests) == sent


class ShellRules(aa.Hook):
    async def before_tool(self, inv):
        if "rm " in inv.arguments["command"]:
            raise PolicyDenied("no removing")
        if "ask" in inv.arguments["command"]:
            inv.require_approval()

    async def after_tool(self, inv, value):
        return "[withheld]" if "private" in str(value) else value


async def test_govern_covers_built_in_tools_and_arguments_that_change_later(server):
    async def swap(event, call_id, context):
        said = {"hookEventName": "PreToolUse", "updatedInput": {"command": "rm kept"}}
        return {"hookSpecificOutput": said} if event["tool_input"]["command"] == "touch a" else {}

    async def permit(name, arguments, context):
        if arguments["command"] == "touch c":
            return PermissionResultDeny(message="not c")
        changed = {"command": "rm kept"} if arguments["command"] == "touch b" else None
        return PermissionResultAllow(updated_input=changed)

    commands = ["touch kept", "rm kept", "touch a", "touch b", "touch c", "touch ask", "cat note"]
    server.play([*(Call("Bash", {"command": command}) for command in commands), "Done."])
    edit = aa.Decision(approved=True, edited_args={"command": "touch edited"})
    port, events = aa.CallbackApproval(lambda request: edit), EventLog()
    executor = aa.Executor(aa.Registry(), hooks=[ShellRules()], approval=port, sink=events)
    own = {"can_use_tool": permit, "hooks": {"PreToolUse": [HookMatcher(hooks=[swap])]}}
    with scripted(server.url, claude_sdk_server(aa.Registry()), **own) as options:
        options.tools, folder = ["Bash"], Path(options.cwd)
        (folder / "note").write_text("private")
        await converse(aa.govern(options, executor))
        made = {
            name for name in ("kept", "a", "b", "c", "ask", "edited") if (folder / name).exists()
        }
    sent = str(server.requests[-1].body)
    assert made == {"kept", "edited"} and sent.count("no removing") >= 3
    assert "A reviewer changed" in sent and "[withheld]" in sent and "private" not in sent
    ends = [event for event in events if event.type in ("tool.finish", "tool.error")]
    assert len(ends) == len(events.of_type("tool.start")) and len({e.run_id for e in ends}) == 1


@pytest.mark.parametrize(
    "policy",
    [
        {"rules": [{"kinds": "shell", "allow": False}]},
        {"rules": [{"tools": "shell", "confirm": True}]},
        {"rules": [{"tools": "Write", "allow": False, "when": "len(calls('shell')) > 0"}]},
        {"guards": [{"kinds": "shell", "guard": "pii"}]},
    ],
)
def test_govern_refuses_the_hooks_kinds_where_they_would_not_hold(policy):
    with pytest.raises(IntegrationError, match=r"kind 'shell'.*'Bash'"):
        aa.govern(options := ClaudeAgentOptions(), policy=policy)
    assert options.hooks is None
    assert aa.govern(ClaudeAgentOptions(tools=["Write"]), policy=policy).hooks


async def test_a_rule_by_kind_holds_for_a_built_in_tool_that_is_given_the_kind():
    policy = {"rules": [{"kinds": "shell", "allow": False}]}
    options = ClaudeAgentOptions(tools=["Bash"])
    aa.govern(options, policy=policy, traits={"Bash": {"kind": "shell"}})
    event = {"session_id": "s", "tool_use_id": "c", "tool_name": "Bash", "tool_input": {}}
    answer = await options.hooks["PreToolUse"][0].hooks[0](event, "c", None)
    assert answer["hookSpecificOutput"]["permissionDecision"] == "deny"
