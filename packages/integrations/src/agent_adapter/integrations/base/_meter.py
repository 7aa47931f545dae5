"""The model calls that a framework makes through its own client, in our ledger and budgets."""

from __future__ import annotations

from typing import Self

from agent_adapter import LLMRequest, ToolContext, Usage
from agent_adapter.authoring import require_type
from agent_adapter.authoring.calls import running_loop, shared_loop
from agent_adapter.authoring.models import Instruments, ModelCall, ModelHooks
from agent_adapter.errors import ModelError
from agent_adapter.exec import Executor, runner_for
from agent_adapter.models import make_response

from ._contexts import call_context


class MeteredCall:
    """A model call that has started. End it once; a second end does nothing.

    In a `with` or `async with` block, an exception fails it; otherwise it stays open.

    Args:
        call: The executor's side of it.
    """

    def __init__(self, call: ModelCall) -> None:
        self._open = [call]

    async def finish(self, usage: Usage | None, *, model: str = "") -> None:
        """Bill the reply.

        Args:
            usage: Its tokens, or None if the framework reported none.
            model: The model that answered, if it is not the one that was asked for.
        """
        if (call := self._take()) is None:
            return
        provider, model = call.inv.provider, model or call.inv.model
        call.has_usage = usage is not None
        await call.end(call.answered(make_response(provider=provider, model=model, usage=usage)))

    async def fail(self, error: BaseException) -> None:
        """End a call that gave no reply.

        Args:
            error: What was raised.
        """
        if (call := self._take()) is not None:
            hidden = ModelError(f"the framework's model call failed ({type(error).__name__})")
            await call.end(hidden if isinstance(error, Exception) else error)

    def finish_sync(self, usage: Usage | None, *, model: str = "") -> None:
        """`finish`, for a sync callback."""
        shared_loop.run(lambda: self.finish(usage, model=model))

    def fail_sync(self, error: BaseException) -> None:
        """`fail`, for a sync callback.

        Args:
            error: What was raised.
        """
        shared_loop.run(lambda: self.fail(error))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is not None:
            await self.fail(error)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is not None:
            self.fail_sync(error)

    def _take(self) -> ModelCall | None:
        try:
            return self._open.pop()
        except IndexError:
            return None


class ModelMeter:
    """What a bridge on a framework's model callbacks calls.

    Only hooks with `meters_frameworks` run, such as budgets and rate limits: the messages stay
    with the framework, so a guardrail would have nothing to check.

    Args:
        executor: Has the ledger, hooks and sinks; by default, the default executor.
        ctx: The run of every call. Without it that is the current context, else the framework's.
        stage: The ledger's label for these calls.
    """

    def __init__(
        self, executor: Executor | None = None, *, ctx: ToolContext | None = None, stage: str = ""
    ) -> None:
        self._executor = executor and require_type("executor", executor, Executor)
        self._ctx = ctx and require_type("ctx", ctx, ToolContext)
        self._request = LLMRequest(messages=(), stage=stage)

    def __deepcopy__(self, memo: dict[int, object]) -> ModelMeter:
        return self

    async def start(
        self, model: str, native: ToolContext | None = None, *, provider: str = ""
    ) -> MeteredCall:
        """Begin a model call, before its request is sent.

        Args:
            model: The model's name.
            native: What the framework knows of the call: its ids, its user and its live objects.
            provider: The provider's name, such as "openai".

        Raises:
            BudgetExceeded: The run is to stop.
        """
        return await self._start(model, native, provider, blocks_a_loop=False)

    async def _start(
        self, model: str, native: ToolContext | None, provider: str, *, blocks_a_loop: bool
    ) -> MeteredCall:
        setup, ctx = runner_for(self._executor).setup, call_context(self._ctx, native)
        if ctx.run_id:
            ctx.run = setup.runs.enter(key := (ctx.owner, ctx.run_id), ctx.run)
            setup.runs.leave(key)
        hooks = ModelHooks(tuple(hook for hook in setup.hooks if hook.meters_frameworks))
        instruments = Instruments(
            None, provider, model, hooks, setup.ledger, None, setup.hub, ctx, state=setup.state
        )
        call = ModelCall(instruments, self._request.copy_with())
        call.inv.blocks_a_loop = blocks_a_loop
        try:
            await call.begin()
        except BaseException as error:
            await call.end(error)
            raise
        return MeteredCall(call)

    def start_sync(
        self, model: str, native: ToolContext | None = None, *, provider: str = ""
    ) -> MeteredCall:
        """`start`, for a sync callback.

        Args:
            native: What the framework knows of the call: its ids, its user and its live objects.
        """
        blocks = running_loop() is not None
        return shared_loop.run(lambda: self._start(model, native, provider, blocks_a_loop=blocks))
