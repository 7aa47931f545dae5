import pytest

import agent_adapter as aa
from agent_adapter.errors import PolicyDenied, ToolNotFound
from agent_adapter.integrations.base import exportable


@pytest.fixture
def executor(shop):
    shop.registry.wrap(lambda: "gone", name="wipe", description="Wipe.", requires=["admin", "db"])
    return aa.Executor(shop.registry, approval=aa.AutoApprove())


def holding(*scopes):
    return aa.ToolContext(principal=aa.Principal("p", frozenset(scopes)))


async def test_a_caller_needs_every_permission_that_a_tool_requires(executor):
    assert await executor.run("wipe", ctx=holding("admin", "db", "more")) == "gone"
    for ctx in (None, holding("admin")):
        with pytest.raises(PolicyDenied, match=r"lacks the permission .*'db'"):
            await executor.run("wipe", ctx=ctx)


async def test_it_is_hidden_from_those_who_lack_one(executor):
    def names(specs):
        return [spec.name for spec in specs]

    assert "wipe" not in names(executor.visible_tools(holding("db")))
    assert "wipe" not in names(exportable(executor.registry, "x", executor, holding("db")))
    assert "wipe" in names(exportable(executor.registry, "x", executor))
    with pytest.raises(ToolNotFound) as missing:
        await executor.run("wip")
    assert "wipe" not in str(missing.value) and missing.value.__context__ is None
