"""One call of a framework's own tool, from its admission to its record."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from agent_adapter import ToolError, ToolResult
from agent_adapter.authoring import log_failure
from agent_adapter.authoring.calls import Interrupted, is_interrupt, shared_loop
from agent_adapter.exec import Executor, is_control_flow
from agent_adapter.runtime import use_context

from ._tokens import admitted, handed_on

if TYPE_CHECKING:
    from agent_adapter.exec import Admission

    from ._tokens import Admitted, HandedOn, OneDecision

_log = logging.getLogger("agent_adapter.exec.pipeline")
_Errors = tuple[type[BaseException], ...]


@dataclass(frozen=True, kw_only=True)
class Manner:
    """How the tools of one framework end."""

    value: Callable[[Any], Any] = lambda output: output
    """What the model would read of an output, for the hooks and the log. For an output that tells
    of a failure it gives an exception: a `ToolError` if its text is meant for the model."""
    told: _Errors = ()
    """Exceptions that are written for the model. They go on to the framework."""
    interrupts: _Errors = ()
    """Exceptions that pause the run, after which the tool starts over."""
    steers: _Errors = ()
    """Exceptions with which a tool that has done its work directs the run."""


class Passage:
    """A call that has been through admission. If it `may_run`, run it once.

    Args:
        executor: Records the call.
        admission: What the executor said of it.
        manner: How the framework's tools report values and errors.
        lent: The decision that the framework's gate got for it, if any.
        shared: The decision that it has used, for one of our tools that it wraps.
        ours: The admitted call of a tool of ours that this one wraps.

    Attributes:
        may_run: Whether the executor lets it run.
        arguments: What it is to run with.
        is_changed: Whether those differ from the framework's, as after a reviewer's edit.
        output: What the tool gave, or None if it did not run or raised.
        is_as_given: Whether the hooks have left the tool's value or error as it was.
        is_intact: Whether `output` stands. Otherwise the model is to read `result.text`.
    """

    def __init__(
        self,
        executor: Executor,
        admission: Admission,
        arguments: dict[str, Any],
        is_changed: bool,
        manner: Manner,
        lent: OneDecision | None,
        shared: HandedOn | None,
        ours: Admitted | None = None,
    ) -> None:
        self.may_run, self.arguments, self.is_changed = admission.may_run, arguments, is_changed
        self.output: Any = None
        self.is_intact = self.is_as_given = False
        self._executor, self._admission = executor, admission
        self._manner, self._lent, self._shared, self._ours = manner, lent, shared, ours
        self._result: ToolResult | None = admission.result
        self._context = admission.context

    @property
    def result(self) -> ToolResult:
        """The call's outcome, once it has been refused or has ended."""
        assert self._result is not None, "the call has not ended"
        return self._result

    @property
    def _is_reviewed(self) -> bool:
        return bool(self._executor.setup.after_tool)

    @property
    def _is_recorded(self) -> bool:
        """Whether the tool is one of ours, and has run and recorded the call."""
        return self._ours is not None and self._admission.context is None

    @contextmanager
    def running(self) -> Iterator[None]:
        """Inside the block, the calls that the tool makes belong to this one."""
        ctx = self._context
        assert ctx is not None, "the call has ended"
        token, own_token = handed_on.set(self._shared), admitted.set(self._ours)
        try:
            with use_context(ctx):
                yield
        finally:
            admitted.reset(own_token)
            handed_on.reset(token)

    async def run(self, proceed: Callable[[dict[str, Any]], Awaitable[Any]]) -> Passage:
        """If the call may run, await `proceed(arguments)` and record how that ended.

        Args:
            proceed: Runs the framework's own tool with the arguments that it is given.
        """
        if self.may_run:
            try:
                with self.running():
                    output = await proceed(self.arguments)
            except BaseException as error:
                if await self.fail(error):
                    raise
            else:
                await self.end(output)
        return self

    def run_sync(self, proceed: Callable[[dict[str, Any]], Any]) -> Passage:
        """`run`, for a sync tool, which stays on the caller's thread.

        Args:
            proceed: Runs the framework's own tool with the arguments that it is given.
        """
        if self.may_run:
            try:
                with self.running():
                    output = proceed(self.arguments)
            except BaseException as error:
                if shared_loop.run(self.fail(error)):
                    raise
            else:
                shared_loop.run(self.end(output))
        return self

    async def stream(
        self, pieces: AsyncIterable[Any], is_output: Callable[[Any], bool] | None = None
    ) -> AsyncGenerator[Any, None]:
        """The pieces of a running tool, up to the one that `is_output`, which ends the call.

        With no `is_output` the pieces together are the output. A hook may then change that, so
        if there is one they are held back, for `unsaid`.

        Args:
            pieces: What the framework's tool yields.
            is_output: Says whether a piece is the tool's value.
        """
        iterator, said = aiter(pieces), list[Any]()
        try:
            while True:
                with self.running():
                    piece = await anext(iterator, _END)
                if piece is _END or (is_output is not None and is_output(piece)):
                    break
                said += [piece] if is_output is None else []
                if is_output is not None or not self._is_reviewed:
                    yield piece
        except BaseException as error:
            if await self.fail(error):
                raise
        else:
            await self.end(_joined(said) if piece is _END else piece)
        finally:
            if isinstance(iterator, AsyncGenerator):
                await iterator.aclose()

    def stream_sync(self, pieces: Iterable[Any]) -> Iterator[Any]:
        """`stream`, for a sync tool whose pieces together are its output.

        Args:
            pieces: What the framework's tool yields.
        """
        iterator, said = iter(pieces), []
        try:
            while True:
                with self.running():
                    if (piece := next(iterator, _END)) is _END:
                        break
                said.append(piece)
                if not self._is_reviewed:
                    yield piece
        except BaseException as error:
            if shared_loop.run(self.fail(error)):
                raise
        else:
            shared_loop.run(self.end(_joined(said)))

    @property
    def unsaid(self) -> str:
        """What the model has yet to read, after the pieces that together are the output."""
        if self.may_run and self.result.ok and not self._is_reviewed:
            return self.result.edit_notice
        return self.result.text

    def value(self) -> Any:
        """The call's value, for code and not for a model; its error is raised."""
        if self.result.exception is not None:
            raise self.result.exception
        return self.output if self.is_as_given else self.result.value

    async def end(self, output: Any) -> None:
        """Record that the tool gave `output`.

        Args:
            output: The tool's value.
        """
        self.output = output
        try:
            value = self._manner.value(output)
        except Exception as error:  # an output that no hook can see must not go on
            value = error
        if self._is_recorded:
            self.is_intact = await self._record(None, None)
        elif isinstance(value, Interrupted):
            await self._record(None, value)
            self.is_intact = True
        elif isinstance(value, Exception):
            self.is_intact = await self._record(None, value) and isinstance(value, ToolError)
        else:
            self.is_intact = await self._record(value, None)

    async def fail(self, error: BaseException) -> bool:
        """Record that the tool raised `error`. True if that is to go on to the framework.

        Args:
            error: What was raised.
        """
        manner = self._manner
        if self._is_recorded:
            return await self._record(None, error)
        if isinstance(error, manner.interrupts) or is_interrupt(error):
            await self._record(None, Interrupted())
            return True
        if isinstance(error, manner.told):
            return await self._record(None, ToolError(str(error) or type(error).__name__))
        if isinstance(error, manner.steers) or type(error).__name__ == "ParentCommand":
            await self._record(None, None)
            return True
        if not isinstance(error, Exception) or is_control_flow(error):
            await self._record(None, asyncio.CancelledError())
            return True
        await self._record(None, error)
        return False

    async def _record(self, value: Any, error: BaseException | None) -> bool:
        """Whether the result is just what the tool made it."""
        if (isinstance(error, Interrupted) or is_interrupt(error)) and self._lent is not None:
            self._lent.give_back()
        if self._ours is not None and self._is_recorded:
            self._result, self.is_as_given = self._ours.result, True
            return True
        if isinstance(error, Exception) and not isinstance(error, ToolError | Interrupted):
            log_failure(_log, f"tool {self._admission.call.name!r}", error)
        with suppress(Interrupted):
            self._result = result = await self._executor.record(self._admission, value, error=error)
            is_same = result.value is value or (type(value) is str and result.value == value)
            self.is_as_given = is_same and result.exception is error
            return self.is_as_given and result.edited is None
        return False


def _joined(pieces: list[Any]) -> str:
    return "".join(str(getattr(piece, "content", piece) or "") for piece in pieces)


_END = object()
