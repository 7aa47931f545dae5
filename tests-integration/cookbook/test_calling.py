"""Defining tools and calling them."""

import asyncio
import sys

import pytest

import agent_adapter as aa
from agent_adapter.errors import ToolArgsInvalid


def test_a_decorated_function_is_validated_and_retried(registry):
    tries = []

    @registry.tool(timeout=10, retries=2)
    def battery(bike: int) -> str:
        """Read a bicycle's charge."""
        tries.append(bike)
        if len(tries) < 3:
            raise ConnectionError
        return "80%"

    executor = aa.Executor(registry, sleep=lambda seconds: asyncio.sleep(0))
    with pytest.raises(ToolArgsInvalid, match="bike"):
        executor.run_sync("battery", {"bike": "red"})
    assert (executor.run_sync("battery", {"bike": "7"}), tries) == ("80%", [7, 7, 7])


def test_a_librarys_method_is_wrapped_under_a_new_name(registry, executor):
    class Locks:
        def state(self, bike: int) -> str:
            return f"{bike} is locked"

    registry.wrap(Locks().state, name="lock_state", description="Say if a bicycle is locked.")
    assert registry.get("lock_state").description == "Say if a bicycle is locked."
    assert executor.run_sync("lock_state", {"bike": 4}) == "4 is locked"


def test_a_fixed_value_reaches_the_function_and_never_the_model(registry, executor):
    def geocode(street: str, licence: str) -> bool:
        """Find a street."""
        return licence == "map-licence"

    registry.wrap(geocode, fixed={"licence": "map-licence"})
    assert "licence" not in registry.get("geocode").tool_def().model_dump_json()
    assert executor.run_sync("geocode", {"street": "Quay"}) is True
    with pytest.raises(ToolArgsInvalid):
        executor.run_sync("geocode", {"street": "Quay", "licence": "mine"})


async def test_sync_and_async_code_call_one_executor(executor):
    assert executor.run_sync("free_bikes", {"dock": "pier"}, timeout=30) == "4 at pier"
    assert await executor.run("free_bikes", {"dock": "pier"}) == "4 at pier"


def test_a_configured_process_calls_tools_by_their_functions(run):
    program = '''
import agent_adapter as aa
from agent_adapter.runtime import use_context

registry = aa.Registry()

@registry.tool
def double(count: int) -> int:
    """Double a count."""
    return 2 * count

aa.configure(registry, limits=aa.RunLimits(max_calls=2))
print(aa.call(double, count="2"), aa.run_sync(aa.acall(double, count=3)))
with use_context(aa.ToolContext(run_id="one")):
    try:
        for count in range(3):
            print(aa.call(double, count=count))
    except aa.errors.RunLimitExceeded as error:
        print(error.kind)
'''
    printed = run(sys.executable, "-c", program)
    assert printed.split() == ["4", "6", "0", "2", "run-limit-exceeded"]


async def test_a_batch_has_a_result_for_each_call_in_order(executor):
    docks = ["pier", None, "old town"]
    calls = [aa.ToolCall(name="free_bikes", arguments={"dock": dock}) for dock in docks]
    results = await executor.run_many(calls, concurrency=2)
    assert [result.status for result in results] == ["ok", "error", "ok"]
    assert (results[0].value, results[2].value) == ("4 at pier", "8 at old town")


async def test_a_step_of_a_plan_uses_an_earlier_result(executor):
    def after(done):
        return {"dock": done["near"].value.split()[-1] + " 2"}

    steps = [
        aa.Step(id="next", tool="free_bikes", depends_on=["near"], args=after),
        aa.Step(id="near", tool="free_bikes", args={"dock": "pier"}),
    ]
    assert (await executor.run_plan(steps))["next"].value == "6 at pier 2"


async def test_any_async_work_runs_together_under_a_deadline(executor):
    both = asyncio.Barrier(2)

    async def meet(name):
        await both.wait()
        return name

    assert await executor.parallel(lambda: meet("a"), lambda: meet("b"), timeout=30) == ["a", "b"]
    with pytest.raises(TimeoutError):
        await executor.parallel(lambda: meet("alone"), timeout=0.01)
