import asyncio

import pytest

import agent_adapter as aa
from agent_adapter.errors import ConfigError, GuardrailBlocked, ToolArgsInvalid, ToolUsageError
from agent_adapter.hooks import ShortCircuit, run_after, run_before, run_on_error


def hook(**methods):
    return type("Inline", (aa.Hook,), methods)()


def call(name, **arguments):
    return aa.ToolCall(name=name, arguments=arguments)


async def test_hooks_can_rewrite_skip_and_reshape_a_call(shop):
    rewrite = hook(before_tool=lambda self, inv: inv.replace_arguments({"order": "B"}))
    shout = hook(after_tool=lambda self, inv, value: value.upper())
    skip = hook(before_tool=lambda self, inv: ShortCircuit("canned"))
    spoil = hook(before_tool=lambda self, inv: inv.replace_arguments({"order": 5}))
    executor = aa.Executor(shop.registry)
    assert (
        await executor.derive(hooks=[rewrite, shout]).run("status", {"order": "A"})
        == "B HAS SHIPPED"
    )
    assert (await executor.derive(hooks=[skip]).run("mail", {"to": "x"}), shop.done) == (
        "canned",
        [],
    )
    with pytest.raises(ToolArgsInvalid):
        await executor.derive(hooks=[spoil]).run("status", {"order": "A"})


@pytest.mark.parametrize("check", [lambda self, inv: {}["hunter2"], lambda self, inv: False])
async def test_a_broken_guard_stops_the_call(check, shop):
    executor = aa.Executor(shop.registry, hooks=[hook(before_tool=check)])
    with pytest.raises(ToolUsageError, match=r"Inline\.before_tool") as stopped:
        await executor.run("mail", {"to": "x"})
    assert ("hunter2" in str(stopped.value), shop.done) == (False, [])


async def test_an_error_hook_recovers_failures_but_no_denial_parking_or_block(shop):
    def block(self, inv):
        if inv.spec.name == "mail":
            raise GuardrailBlocked("no mail")

    shop.registry.wrap(lambda: 1 / 0, name="crash", description="Crash.")
    hooks = [hook(before_tool=block, on_tool_error=lambda self, inv, error: ShortCircuit("saved"))]
    executor = aa.Executor(shop.registry, hooks=hooks)
    results = await executor.run_many(
        [call("crash"), call("mail", to="x"), call("refund", order="A")]
    )
    assert [result.status for result in results] == ["ok", "error", "denied"]
    parking = executor.derive(approval=aa.DeferredApproval(aa.MemoryApprovalStore()))
    assert (await parking.run_call(call("refund", order="A"))).status == "pending"


async def test_every_outcome_ends_once_even_after_a_hook_that_breaks(shop):
    began, ends = asyncio.Event(), []

    @shop.registry.tool
    async def hang() -> None:
        """Never return."""
        began.set()
        await asyncio.Event().wait()

    hooks = [
        hook(on_tool_end=lambda self, inv, result: 1 / 0),
        hook(on_tool_end=lambda self, inv, result: ends.append((inv.call.name, result.status))),
    ]
    port = aa.DeferredApproval(aa.MemoryApprovalStore())
    executor = aa.Executor(shop.registry, hooks=hooks, approval=port)
    for each in (call("mail", to="x"), call("mail"), call("ghost"), call("refund", order="A")):
        await executor.run_call(each)
    hanging = asyncio.create_task(executor.run("hang"))
    await began.wait()
    hanging.cancel()
    with pytest.raises(asyncio.CancelledError):
        await hanging
    assert ends == [
        ("mail", "ok"),
        ("mail", "error"),
        ("ghost", "error"),
        ("refund", "pending"),
        ("hang", "cancelled"),
    ]


async def test_the_cache_keeps_the_raw_value_once_hooks_accept_it(shop):
    runs, allowed = [], False

    @shop.registry.tool(cache_ttl=60, cache_scope="global")
    def report() -> dict:
        """Report."""
        runs.append(1)
        return {"stamps": 0}

    def stamp(self, inv, value):
        if not allowed:
            raise GuardrailBlocked(stage="result")
        value["stamps"] += 1

    executor = aa.Executor(shop.registry, cache=aa.MemoryCache(), hooks=[hook(after_tool=stamp)])
    assert not (await executor.run_call(call("report"))).ok
    allowed = True
    assert [await executor.run("report") for _ in range(2)] == [{"stamps": 1}] * 2
    assert len(runs) == 2


class SmallRefunds:
    def check(self, inv):
        if inv.call.arguments.get("amount", 0) > 50:
            raise aa.ApprovalDenied("over 50")
        if inv.spec.name == "status":
            inv.require_approval("private")

    def visible(self, spec, ctx):
        return spec.name != "mail" or ctx.user_id == "staff"


async def test_a_policy_denies_asks_and_hides(shop):
    asked = []
    port = aa.CallbackApproval(lambda request: not asked.append(request.hint))
    executor = aa.Executor(shop.registry, policy=SmallRefunds(), approval=port)
    calls = [
        call("refund", order="A", amount="60"),
        call("mail", to="x"),
        call("status", order="A"),
    ]
    assert [r.status for r in await executor.run_many(calls)] == ["denied", "denied", "ok"]
    assert (asked, shop.done) == (["private"], [])
    assert [spec.name for spec in executor.visible_tools()] == ["status", "refund"]
    assert len(executor.visible_tools(executor.context(user_id="staff"))) == 3


async def test_a_policy_sees_arguments_that_a_hook_or_a_reviewer_changed(shop):
    larger = {"order": "A", "amount": 60}
    executor = aa.Executor(shop.registry, policy=SmallRefunds(), approval=aa.AutoApprove())
    for variant in (
        executor.derive(hooks=[hook(before_tool=lambda self, inv: inv.replace_arguments(larger))]),
        executor.derive(
            approval=aa.CallbackApproval(lambda _: aa.Decision(approved=True, edited_args=larger))
        ),
    ):
        with pytest.raises(aa.ApprovalDenied, match="over 50"):
            await variant.run("refund", {"order": "A"})
    assert shop.done == []


async def test_a_broken_policy_stops_the_call_and_hides_the_tool(shop):
    class Broken:
        check = visible = lambda *_: 1 / 0

    executor = aa.Executor(shop.registry, policy=SmallRefunds()).derive(policy=Broken())
    result = await executor.run_call(call("mail", to="x"), aa.ToolContext(user_id="staff"))
    assert (result.status, result.error.kind, result.error.retryable) == (
        "error",
        "unavailable",
        True,
    )
    assert (executor.visible_tools(), shop.done) == ([], [])


async def test_phases_can_be_run_by_hand():
    hooks = [
        hook(
            before_node=lambda self, inv: ShortCircuit(inv), after_node=lambda self, inv, n: n + 1
        ),
        hook(before_node=lambda self, inv: 1 / 0, on_node_error=lambda *_: ShortCircuit("saved")),
    ]
    assert await run_before(hooks, "before_node", "first") == ShortCircuit("first")
    assert await run_after(hooks, "after_node", None, 1) == 2
    assert await run_on_error(hooks, "on_node_error", None, OSError()) == ShortCircuit("saved")


@pytest.mark.parametrize("refusal", ["no", GuardrailBlocked("no"), aa.Decision(approved=False)])
async def test_a_refusal_that_is_returned_and_not_raised_still_stops_the_call(refusal, shop):
    class Returning:
        def check(self, inv):
            return refusal

        def visible(self, spec, ctx):
            return True

    for rules in ({"policy": Returning()}, {"hooks": [hook(before_tool=Returning.check)]}):
        await aa.Executor(shop.registry, **rules).run_call(call("mail", to="x"))
    assert shop.done == []


async def test_a_hidden_tool_shows_in_no_error(shop):
    executor = aa.Executor(shop.registry, policy=SmallRefunds())
    unknown, invalid = await executor.run_many([call("mial"), call("mail")])
    assert ("'mail'" in unknown.text, invalid.status) == (False, "denied")


def test_a_misspelt_phase_is_refused():
    with pytest.raises(ConfigError, match="did you mean before_tool"):
        aa.Executor(hooks=[hook(before_tool_call=print)])
