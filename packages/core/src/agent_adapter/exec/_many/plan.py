"""Plans: calls that need the results of earlier calls."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from agent_adapter._argument_types import checks_types
from agent_adapter._encoding import to_jsonable
from agent_adapter._logs import log_failure
from agent_adapter._results import ToolResult
from agent_adapter.errors import PlanInvalid, ToolUsageError

from .._call.call import Ask
from .batch import note_run_state, run_batch, skip

if TYPE_CHECKING:
    from agent_adapter._context import ToolContext
    from agent_adapter._tools._registry import Registry

    from .._setup import Setup
    from .tasks import OnError

StepArgs = Mapping[str, Any] | Callable[[Mapping[str, ToolResult]], Mapping[str, Any]]
_log = logging.getLogger("agent_adapter.exec.pipeline")


@checks_types
@dataclass(frozen=True, slots=True)
class Step:
    """One call of a plan."""

    id: str
    """The name by which other steps and the results refer to it."""
    tool: str
    """The tool's name."""
    args: StepArgs = field(default_factory=dict)
    """The arguments, or a function that makes them from the results of `depends_on`."""
    depends_on: Sequence[str] = ()
    """The ids of the steps that must give a value first."""

    def __post_init__(self) -> None:
        needs = (self.depends_on,) if isinstance(self.depends_on, str) else tuple(self.depends_on)
        object.__setattr__(self, "depends_on", needs)


async def run_plan(
    setup: Setup,
    steps: Sequence[Step],
    ctx: ToolContext,
    concurrency: int | None,
    on_error: OnError,
    done: Mapping[str, ToolResult],
) -> dict[str, ToolResult]:
    results = {id: r for id, r in done.items() if r.status not in ("pending", "cancelled")}
    failed = False
    for wave in _waves(steps, setup.registry):
        ready: dict[str, Ask] = {}
        for step in (step for step in wave if step.id not in results):
            unmet = [need for need in step.depends_on if not results[need].ok]
            if unmet or failed:
                reason = f"step {unmet[0]!r} gave no result" if unmet else "another step failed"
                results[step.id] = await skip(setup, Ask(step.tool, None), ctx, reason)
            else:
                ready[step.id] = _ask_for(step, results)
        outcomes = await run_batch(setup, list(ready.values()), ctx, concurrency, on_error)
        results |= zip(ready, outcomes, strict=True)
        failed |= on_error == "fail_fast" and any(r.status == "error" for r in outcomes)
    await note_run_state(setup, ctx, results.values())
    return {step.id: results[step.id] for step in steps}


def _ask_for(step: Step, results: Mapping[str, ToolResult]) -> Ask:
    from agent_adapter._digest import digest

    try:
        needed = {need: results[need] for need in step.depends_on}
        arguments = step.args(needed) if callable(step.args) else step.args
    except Exception as error:
        what = f"the args function of step {step.id!r}"
        log_failure(_log, what, error)
        refusal = ToolUsageError(f"{what} failed with {type(error).__name__}", tool=step.tool)
        refusal.__cause__ = error
        return Ask(step.tool, None, refusal=refusal)
    # The same id each time, so that running the plan again finds the step's approval.
    call_id = "step_" + digest([step.id, step.tool, to_jsonable(arguments)])
    return Ask(step.tool, arguments, call_id)


def _waves(steps: Sequence[Step], registry: Registry) -> list[list[Step]]:
    """The steps in groups, each of which needs only earlier groups."""
    if strays := {type(step).__name__ for step in steps if not isinstance(step, Step)}:
        raise PlanInvalid(f"a plan is a list of Step objects, got {', '.join(sorted(strays))}")
    ids = Counter(step.id for step in steps)
    problems = [f"{count} steps have the id {id!r}" for id, count in ids.items() if count > 1]
    followers: dict[str, list[Step]] = {id: [] for id in ids}
    waiting_for: dict[str, int] = {}
    for step in steps:
        if step.tool not in registry:
            problems.append(f"step {step.id!r} calls the unknown tool {step.tool!r}")
        unknown = [need for need in step.depends_on if need not in ids]
        problems += [f"step {step.id!r} depends on the unknown step {need!r}" for need in unknown]
        needs = set(step.depends_on).difference(unknown)
        waiting_for[step.id] = len(needs)
        for need in needs:
            followers[need].append(step)
    waves = [[step for step in steps if not waiting_for[step.id]]]
    for wave in waves:
        following = []
        for follower in (follower for step in wave for follower in followers.pop(step.id, ())):
            waiting_for[follower.id] -= 1
            if not waiting_for[follower.id]:
                following.append(follower)
        waves += [following] if following else []
    if stuck := [id for id, count in waiting_for.items() if count > 0]:
        problems.append(f"these steps are in or behind a cycle: {stuck}")
    if problems:
        raise PlanInvalid("the plan cannot run", problems=problems)
    return waves
