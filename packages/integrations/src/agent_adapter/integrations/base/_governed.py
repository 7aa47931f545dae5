"""A framework's own tool, as the executor knows it."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from agent_adapter import ToolContext, ToolSpec
from agent_adapter.authoring import to_jsonable
from agent_adapter.authoring.calls import admit, shared_loop
from agent_adapter.exec import Executor

from ._contexts import host_context
from ._exported import ExportedTool
from ._passage import Manner, Passage
from ._runnable import Arguments, is_outage
from ._tokens import UNNAMED_RUN, Admitted, HandedOn


class GovernedTool(ExportedTool):
    """Admits and records the calls of a tool that its framework runs. A `Governor` makes it.

    Its gate works as that of any `ExportedTool`. One that `stands_in` has the spec of a tool of
    ours that it wraps, which then runs and records the admitted call, so that it counts once.

    Args:
        spec: The tool.
        target: The integration's name.
        executor: Admits and records its calls.
        manner: How the framework's tools report values and errors.
        stable_runs: Whether the framework keeps a run's id when it comes back to a call.
        stands_in: Whether it wraps a tool of ours.
    """

    is_external = True
    executor: Executor

    def __init__(
        self,
        spec: ToolSpec,
        target: str,
        *,
        executor: Executor,
        manner: Manner,
        stable_runs: bool = True,
        stands_in: bool = False,
    ) -> None:
        super().__init__(spec, target, executor=executor, stable_runs=stable_runs)
        self._manner, self.stands_in = manner, stands_in
        self.before_call: Callable[[], None] | None = None

    def own_names(self, arguments: Arguments) -> Arguments:
        """`arguments` as JSON data, where the framework has made objects of them.

        Args:
            arguments: The call's arguments, as the framework has them.
        """
        return to_jsonable(arguments) if isinstance(arguments, Mapping) else arguments

    async def admit(
        self,
        arguments: Arguments,
        native: ToolContext | None = None,
        *,
        turn: str = "",
        cut_off: bool = False,
    ) -> Passage:
        """Take a call through all that comes before the tool; the parameters are those of `run`.

        Leave out of `arguments` whatever the framework injects. If this raises, run nothing.

        Args:
            arguments: The call's arguments, as the framework has them.
            native: What the framework knows of the call: its ids, its user and its live objects.
            turn: A digest that tells the call from others to which a model gave the same id.
            cut_off: Whether the model's reply ended early, so that the call must not run.
        """
        if self.before_call is not None:
            self.before_call()
        ask, ctx, lent = self._ask(arguments, native, False, turn, cut_off)
        admission = await admit(self.executor.setup, ask, ctx)
        host = host_context(None)
        if not (host and host.run_id) and (inside := admission.context) is not None:
            inside.extras = {**inside.extras, UNNAMED_RUN: True}
        if lent is not None and admission.result is not None and is_outage(admission.result):
            lent.give_back()
        passed = admission.call.arguments
        given = arguments if isinstance(arguments, Mapping) else {}
        seen = ask.arguments if given and isinstance(ask.arguments, Mapping) else {}
        kept = {k: given[k] for k, v in passed.items() if k in seen and repr(seen[k]) == repr(v)}
        is_changed = not (isinstance(arguments, Mapping) and len(kept) == len(passed) == len(given))
        is_the_gates = ctx.scope is not None and ctx.scope.bridge and ctx.scope.bridge.port
        port = None if is_the_gates else self.executor.approval
        decision = admission.decision
        shared = None if decision is None else HandedOn(admission.call, decision, port)
        ours = Admitted(admission, self.spec) if self.stands_in else None
        return Passage(
            self.executor, admission, passed | kept, is_changed, self._manner, lent, shared, ours
        )

    def admit_sync(
        self,
        arguments: Arguments,
        native: ToolContext | None = None,
        *,
        turn: str = "",
        cut_off: bool = False,
    ) -> Passage:
        """`admit`, for a framework's sync path.

        Args:
            arguments: The call's arguments, as the framework has them.
            native: What the framework knows of the call: its ids, its user and its live objects.
            turn: A digest that tells the call from others to which a model gave the same id.
            cut_off: Whether the model's reply ended early, so that the call must not run.
        """
        return shared_loop.run(lambda: self.admit(arguments, native, turn=turn, cut_off=cut_off))

    async def call(
        self,
        proceed: Callable[[dict[str, Any]], Awaitable[Any]],
        arguments: Arguments,
        native: ToolContext | None = None,
        *,
        turn: str = "",
        cut_off: bool = False,
    ) -> Passage:
        """Admit a call, let `proceed` run it with the arguments that passed, and record it.

        Args:
            proceed: Runs the framework's own tool with the arguments that it is given.
            arguments: The call's arguments, as the framework has them.
            native: What the framework knows of the call: its ids, its user and its live objects.
            turn: A digest that tells the call from others to which a model gave the same id.
            cut_off: Whether the model's reply ended early, so that the call must not run.
        """
        passage = await self.admit(arguments, native, turn=turn, cut_off=cut_off)
        return await passage.run(proceed)

    def direct(
        self, proceed: Callable[[dict[str, Any]], Any], arguments: Arguments, function: object
    ) -> Any:
        """For code that calls a tool as if it were `function`: its value, or the call's error.

        Args:
            proceed: Runs the framework's own tool with the arguments that it is given.
            arguments: The call's arguments, as the framework has them.
            function: Shows whether the caller expects a value or a coroutine.
        """
        if not inspect.iscoroutinefunction(function):
            return self.call_sync(proceed, arguments).value()

        async def awaited() -> Any:
            return (await self.call(proceed, arguments)).value()

        return awaited()

    def call_sync(
        self,
        proceed: Callable[[dict[str, Any]], Any],
        arguments: Arguments,
        native: ToolContext | None = None,
        *,
        turn: str = "",
        cut_off: bool = False,
    ) -> Passage:
        """`call`, for a sync tool, which stays on the caller's thread.

        Args:
            proceed: Runs the framework's own tool with the arguments that it is given.
            arguments: The call's arguments, as the framework has them.
            native: What the framework knows of the call: its ids, its user and its live objects.
            turn: A digest that tells the call from others to which a model gave the same id.
            cut_off: Whether the model's reply ended early, so that the call must not run.
        """
        return self.admit_sync(arguments, native, turn=turn, cut_off=cut_off).run_sync(proceed)
