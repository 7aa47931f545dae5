import pytest

import agent_adapter as aa

policy = pytest.importorskip("agent_adapter.policy")
sandbox = pytest.importorskip("agent_adapter.sandbox")


@pytest.mark.parametrize(
    ("rule", "allowed"),
    [
        ({}, ["offline", "online", "local", "unknown"]),
        ({"require_isolated": True}, ["offline", "online"]),
        ({"deny_network": True}, ["offline"]),
    ],
)
async def test_a_policy_denies_and_hides_code_tools_whose_sandbox_falls_short(rule, allowed):
    def hosted(network):
        return sandbox.CallableSandbox(lambda _: {"exit_code": 0}, network=network)

    local = sandbox.LocalSubprocessSandbox(allow_unsafe_local=True)
    boxes = {"offline": hosted(False), "online": hosted(True), "local": local}
    registry = aa.Registry(sandbox.code_tool(box, name=name) for name, box in boxes.items())

    @registry.tool(kind="code")
    def unknown(code: str) -> str:
        """Says nothing of where it runs."""
        return code

    rules = policy.Policy(policy.PolicySpec(sandbox=rule, rules=[{"tools": ["*"], "allow": True}]))
    executor = rules.apply(aa.Executor(registry, approval=aa.AutoApprove()))
    assert sorted(tool.name for tool in executor.visible_tools()) == sorted(allowed)
    for name in registry.names:
        result = await executor.run_call(aa.ToolCall(name=name, arguments={"code": "1"}))
        assert result.ok == rules.explain(name).allowed == (name in allowed)
        assert result.ok or "sandbox" in result.text
