"""The executor's methods that make calls."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from agent_adapter._argument_types import checks_types
from agent_adapter._checks import require_type
from agent_adapter._context import ToolContext
from agent_adapter._results import ToolResult
from agent_adapter._tools._spec import ToolSpec

from .._call.call import Ask
from .._call.path import perform
from .._many import tasks
from .._many.tasks import OnError
from .._runs.contexts import id_in, in_run
from .._setup import Setup

if TYPE_CHECKING:
    from agent_adapter._calls import ToolCall

    from .._call.external import Admission
    from .._many.plan import Step


class Calling:
    setup: Setup

    async def run(
        self, name: str, args: Mapping[str, Any] | str | None = None, ctx: ToolContext | None = None
    ) -> Any:
        """Call a tool and return its value. Any other outcome is raised.

        Args:
            name: The tool's name.
            args: The arguments, as a mapping or as JSON text.
            ctx: The run and the caller; by default the current context, or else a new run.

        Raises:
            ToolNotFound: There is no such tool.
            ToolArgsInvalid: The arguments do not fit the tool.
            ApprovalPending: The call waits for a decision. Keep its `approval_id` for `resume`.
            ApprovalDenied: A reviewer or the policy refused the call, or nobody could be asked.
            ToolFailed: The function raised. Its exception is the `__cause__`.
            AdapterError: A limit, a budget, a guard or a timeout stopped the call.
        """
        result = await perform(self.setup, Ask(name, args, "" if ctx is None else id_in(ctx)), ctx)
        if result.exception is not None:
            raise result.exception
        return result.value

    async def run_spec(
        self,
        spec: ToolSpec,
        args: Mapping[str, Any] | str | None = None,
        ctx: ToolContext | None = None,
    ) -> Any:
        """Like `run`, for a tool that need not be in this executor's registry.

        Args:
            spec: The tool.
            args: The arguments, as a mapping or as JSON text.
            ctx: The run and the caller; by default the current context, or else a new run.
        """
        result = await perform(self.setup, _ask_of(spec, args, ctx), ctx)
        if result.exception is not None:
            raise result.exception
        return result.value

    async def result_of(
        self,
        spec: ToolSpec,
        args: Mapping[str, Any] | str | None = None,
        ctx: ToolContext | None = None,
    ) -> ToolResult:
        """Like `run_call`, for a tool that need not be in this executor's registry.

        Args:
            spec: The tool.
            args: The arguments, as a mapping or as JSON text.
            ctx: The run and the caller; by default the current context, or else a new run.
        """
        ask = _ask_of(spec, args, ctx)
        ask.is_a_models = True
        return await perform(self.setup, ask, ctx)

    async def run_call(self, call: ToolCall, ctx: ToolContext | None = None) -> ToolResult:
        """Run a model's call. A failure, a denial or a parked call is a result too.

        Args:
            call: The tool's name, its arguments and the model's id for the call.
            ctx: The run and the caller; by default the current context, or else a new run.

        Raises:
            ToolUsageError: `call` is not a `ToolCall`.
        """
        from .._many.batch import ask_for

        ask, in_context = ask_for(call), "" if ctx is None else id_in(ctx)
        ask.id = ask.id or in_context
        return await perform(self.setup, ask, ctx)

    async def run_many(
        self,
        calls: Iterable[ToolCall],
        ctx: ToolContext | None = None,
        *,
        concurrency: int | None = None,
        on_error: OnError = "collect",
    ) -> list[ToolResult]:
        """Run several calls at once, in one run, and return a result for each, in order.

        Args:
            calls: A model's calls.
            ctx: The run and the caller; by default the current context, or else a new run.
            concurrency: The most calls to run at once.
            on_error: With "fail_fast", the first error cancels the calls that are not done, except
                approved ones that have started.
        """
        from .._many import batch

        with in_run(self.setup, ctx) as run:
            asks = batch.asks_for(self.setup, calls)
            results = await batch.run_batch(self.setup, asks, run, concurrency, on_error)
            await batch.note_run_state(self.setup, run, results)
            return results

    @checks_types
    async def run_plan(
        self,
        steps: Sequence[Step],
        ctx: ToolContext | None = None,
        *,
        concurrency: int | None = None,
        on_error: OnError = "collect",
        done: Mapping[str, ToolResult] | None = None,
    ) -> dict[str, ToolResult]:
        """Run each step after those it depends on, and return the results by step id.

        A step is cancelled when one that it needs gave no value.

        Args:
            steps: The calls, each with the ids of the steps that it needs.
            ctx: The run and the caller; by default the current context, or else a new run.
            concurrency: The most calls to run at once.
            on_error: With "fail_fast", no more steps start after the first error.
            done: The earlier results, to go on after an approval. Pass the same `ctx` with them.

        Raises:
            PlanInvalid: A tool or an id is unknown, an id is repeated, or steps depend on each
                other in a circle.
        """
        from .._many.plan import run_plan

        with in_run(self.setup, ctx) as run:
            return await run_plan(self.setup, list(steps), run, concurrency, on_error, done or {})

    async def parallel(
        self,
        *works: Callable[[], Awaitable[Any]] | Awaitable[Any],
        timeout: float | None = None,
        concurrency: int | None = None,
        on_error: OnError = "fail_fast",
    ) -> list[Any]:
        """Run any async work at once, and return the values in order.

        Args:
            *works: Awaitables, or functions that return one.
            timeout: How many seconds all of it may take.
            concurrency: The most to run at once.
            on_error: With "fail_fast", the first error is raised once the rest are cancelled. With
                "collect", an error takes the place of its value.

        Raises:
            TimeoutError: The time ran out.
        """
        return await tasks.parallel(works, timeout, concurrency, on_error)

    async def admit(
        self, call: ToolCall, ctx: ToolContext | None = None, *, spec: ToolSpec | None = None
    ) -> Admission:
        """Take a call through all that comes before its function, for something else to run it.

        If the admission `may_run`, run its `call` and then `record` what happened: until then an
        approved call or a write is in doubt. Otherwise its `result` is the call's outcome.

        Args:
            call: The tool's name, its arguments, and the id under which it can come back.
            ctx: The run and the caller.
            spec: The tool, if it is not in this executor's registry. Its function is not called.
        """
        from .._call.external import admit
        from .._many.batch import ask_for

        ask = ask_for(call)
        ask.id = ask.id or ("" if ctx is None else id_in(ctx))
        ask.spec = spec and require_type("spec", spec, ToolSpec)
        return await admit(self.setup, ask, ctx)

    async def record(
        self,
        admission: Admission,
        value: Any = None,
        *,
        error: BaseException | None = None,
        spec: ToolSpec | None = None,
    ) -> ToolResult:
        """Record how an admitted call ended, and return its result as the hooks leave it.

        Args:
            admission: From `admit`, in this process or in another on the same state store.
            value: What the tool gave.
            error: What it raised instead. A `ToolTimeout` leaves the call in doubt.
            spec: As for `admit`; needed only in another process.

        Raises:
            ToolUsageError: The call was not to run, or has been recorded.
        """
        from .._call.external import Admission, record

        require_type("admission", admission, Admission)
        return await record(self.setup, admission, value, error, spec)


def _ask_of(spec: ToolSpec, args: Mapping[str, Any] | str | None, ctx: ToolContext | None) -> Ask:
    require_type("spec", spec, ToolSpec)
    return Ask(spec.name, args, "" if ctx is None else id_in(ctx), spec)
