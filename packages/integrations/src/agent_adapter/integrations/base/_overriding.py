"""Changing what one of a framework's objects does, where the framework has no hook for that."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy
from typing import Any, ParamSpec, TypeVar

from agent_adapter.authoring.calls import CURRENT

T = TypeVar("T")
P = ParamSpec("P")


def layers_of(tool: object) -> tuple[Any, ...]:
    """The `exported` of a framework's tool and of each tool that it wraps, innermost first.

    Args:
        tool: A framework's tool.
    """
    own = getattr(tool, "exported", None)
    return () if own is None else (*getattr(tool, "exported_inside", ()), own)


def override(target: T, members: Mapping[str, Any]) -> T:
    """Give `target` a class of its own that has `members`, which its copies then have too.

    Args:
        target: A framework's object.
        members: The methods and attributes to replace, by name.
    """
    base = type(target)
    if "exported" in members:
        members = {**members, "exported_inside": layers_of(target)}
    metaclass: Any = type(base)
    own = metaclass(base.__name__, (base,), {"__module__": base.__module__, "__slots__": ()})
    own.__qualname__, own.__doc__ = base.__qualname__, base.__doc__
    # Afterwards, so that pydantic takes none of them for a field.
    for name, member in members.items():
        type.__setattr__(own, name, member)
        getattr(target, "__dict__", {}).pop(name, None)
    object.__setattr__(target, "__class__", own)
    return target


def overridden(target: T, members: Mapping[str, Any]) -> T:
    """A shallow copy of `target` that has `members`.

    Args:
        target: A framework's object.
        members: The methods and attributes to replace, by name.
    """
    return override(copy(target), members)


class ContextThreads(ThreadPoolExecutor):
    """A pool whose work stays in the `use_context` block of the code that submits it."""

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        """Run a function in a thread, inside the caller's run.

        Args:
            fn: The function.
            *args: Its arguments.
            **kwargs: Its keywords.
        """
        ctx = CURRENT.get()

        def work() -> T:
            token = CURRENT.set(ctx)
            try:
                return fn(*args, **kwargs)
            finally:
                CURRENT.reset(token)

        return super().submit(work)
