"""Calling one phase on a list of hooks."""

from __future__ import annotations

import inspect
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from agent_adapter._control_flow import is_control_flow
from agent_adapter._logs import log_failure
from agent_adapter.errors import AdapterError, ConfigError, ToolUsageError
from agent_adapter.runtime._threads import in_thread, is_async_callable

from ._hook import Hook, ShortCircuit, hook_name

_log = logging.getLogger("agent_adapter.hooks")
_PHASE_PREFIXES = ("before_", "after_", "on_")


def checked_hooks(hooks: Iterable[Hook]) -> tuple[Hook, ...]:
    """`hooks` as a tuple, if each is a `Hook`."""
    if not isinstance(hooks, Iterable):
        raise ConfigError("hooks must be Hook instances in a list: write hooks=[hook]")
    given = tuple(hooks)
    for hook in given:
        if not isinstance(hook, Hook):
            what = getattr(hook, "__name__", type(hook).__name__)
            fix = f"write {what}()" if isinstance(hook, type) else "subclass Hook"
            raise ConfigError(f"hooks must be Hook instances, got {what}: {fix}")
        _refuse_misspelt_phases(hook)
    return given


def _refuse_misspelt_phases(hook: Hook) -> None:
    # A guard whose method is never called would look as if it protected something.
    phases = [name for name in vars(Hook) if name.startswith(_PHASE_PREFIXES)]
    for name in vars(type(hook)):
        if name.startswith(_PHASE_PREFIXES) and name not in phases:
            from difflib import get_close_matches

            nearest = get_close_matches(name, phases, n=1, cutoff=0.75)
            if nearest and getattr(type(hook), nearest[0]) is getattr(Hook, nearest[0]):
                raise ConfigError(
                    f"{hook_name(hook)}.{name} is never called: did you mean {nearest[0]}?"
                )


class Phase:
    """The hooks that override one method; it is falsy, and free, when there are none.

    Args:
        hooks: The hooks, in order.
        method: The name of the phase, such as "before_tool".
    """

    __slots__ = ("_method", "steps")

    def __init__(self, hooks: Sequence[Hook], method: str) -> None:
        default = getattr(Hook, method)
        self._method = method
        self.steps = tuple(
            (hook, _awaitable(hook, bound))
            for hook in sorted(hooks, key=lambda hook: hook.runs_last)
            if getattr(bound := getattr(hook, method), "__func__", None) is not default
        )

    def __bool__(self) -> bool:
        return bool(self.steps)

    def names(self) -> list[str]:
        """By which another process can tell whether it has the same rules."""
        return [hook_name(hook) for hook, _ in self.steps if not hook.only_keeps_records]

    def lacks(self, names: Iterable[str]) -> list[str]:
        """Those of another phase's `names` of which this one has fewer.

        Args:
            names: What `names()` gave in the other process.
        """
        return sorted(Counter(names) - Counter(self.names()))

    async def first(self, *args: Any) -> ShortCircuit | None:
        """Call the hooks in order, until one returns a `ShortCircuit`.

        Args:
            *args: What each hook's method gets.

        Raises:
            ToolUsageError: A hook raised a foreign exception, or returned something else.
        """
        for hook, step in self.steps:
            try:
                verdict = await step(*args)
            except Exception as error:
                self._stop_if_foreign(hook, error)
                raise
            if verdict is None:
                continue
            if isinstance(verdict, ShortCircuit):
                return verdict
            if verdict is not True:
                # Ignoring it would run a call that the hook's author meant to stop.
                name = f"{hook_name(hook)}.{self._method}"
                raise ToolUsageError(
                    f"{name} returned {type(verdict).__name__}: return None or a ShortCircuit, "
                    "or raise GuardrailBlocked to stop a call"
                )
        return None

    async def thread(self, inv: Any, value: Any) -> Any:
        """Pass `value` through each hook; one that returns None keeps it.

        Args:
            inv: The invocation of a tool, a model or a node.
            value: What the call gave.
        """
        for hook, step in self.steps:
            try:
                changed = await step(inv, value)
            except Exception as error:
                self._stop_if_foreign(hook, error)
                raise
            if changed is not None:
                value = changed.value if isinstance(changed, ShortCircuit) else changed
        return value

    async def notify(self, inv: Any, outcome: Any) -> None:
        """Tell every hook of an outcome that none of them can change.

        Args:
            inv: The invocation of a tool, a model or a node.
            outcome: The result, or what ended the call.
        """
        interruption = None
        for hook, step in self.steps:
            try:
                await step(inv, outcome)
            except Exception as error:
                log_failure(_log, f"hook {hook_name(hook)}.{self._method}", error)
            except BaseException as error:
                interruption = error  # later hooks still have reservations to settle
        if interruption is not None:
            raise interruption

    def _stop_if_foreign(self, hook: Hook, error: Exception) -> None:
        if not isinstance(error, AdapterError) and not is_control_flow(error):
            what = f"hook {hook_name(hook)}.{self._method}"
            log_failure(_log, what, error)
            ran = "; the tool ran, and its result is withheld" * (self._method == "after_tool")
            failure = ToolUsageError(f"{what} failed with {type(error).__name__}{ran}")
            failure.retryable = self._method.startswith("before_")  # nothing has run yet
            raise failure from error


def _awaitable(hook: Hook, method: Callable[..., Any]) -> Callable[..., Any]:
    if is_async_callable(method):
        return method
    blocking = hook.blocking

    async def call(*args: Any) -> Any:
        result = await in_thread(method, *args) if blocking else method(*args)
        return await result if result is not None and inspect.isawaitable(result) else result

    return call


async def run_before(hooks: Sequence[Hook], method: str, inv: Any) -> ShortCircuit | None:
    """Call `method` on each hook; the first `ShortCircuit` ends the phase.

    Args:
        hooks: The hooks, in order.
        method: The name of the phase, such as "before_tool".
        inv: The invocation of a tool, a model or a node.
    """
    return await Phase(hooks, method).first(inv)


async def run_after(hooks: Sequence[Hook], method: str, inv: Any, value: Any) -> Any:
    """Pass `value` through `method` of each hook; one that returns None keeps it.

    Args:
        hooks: The hooks, in order.
        method: The name of the phase, such as "after_tool".
        inv: The invocation of a tool, a model or a node.
        value: What the call gave.
    """
    return await Phase(hooks, method).thread(inv, value)


async def run_on_error(
    hooks: Sequence[Hook], method: str, inv: Any, error: BaseException
) -> ShortCircuit | None:
    """Offer `error` to `method` of each hook; the first `ShortCircuit` recovers.

    Args:
        hooks: The hooks, in order.
        method: The name of the phase, such as "on_tool_error".
        inv: The invocation of a tool, a model or a node.
        error: What ended the call.
    """
    return await Phase(hooks, method).first(inv, error)
