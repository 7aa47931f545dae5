"""The executor that the process uses where it is given none."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from agent_adapter._checks import require_type
from agent_adapter._forwarding import takes_arguments_of
from agent_adapter._tools._spec import ToolSpec
from agent_adapter.errors import ToolNotFound
from agent_adapter.runtime._bridge import shared_loop

from ._executor import Executor

if TYPE_CHECKING:
    from agent_adapter._tools._registry import Registry

R = TypeVar("R")
ToolRef = str | ToolSpec | Callable[..., Any]

_default: Executor | None = None
_creating = threading.Lock()


def default_executor() -> Executor:
    """The default executor; unless one was set, a plain one on the default registry."""
    global _default
    if (executor := _default) is None:
        with _creating:
            executor = _default = _default or Executor()
    return executor


def set_default_executor(executor: Executor) -> None:
    """Use `executor` for `call`, and for every integration that is given none.

    Args:
        executor: The new default, for the whole process.
    """
    global _default
    _default = require_type("the default executor", executor, Executor)


def reset_default_executor() -> None:
    """Drop the default executor, with its sinks; the next use makes a plain one."""
    global _default
    _default = None


@takes_arguments_of(Executor)
def configure(registry: Registry | None = None, **options: Any) -> Executor:
    """Make `Executor(registry, **options)` the default, and return it."""
    executor = Executor(registry, **options)
    set_default_executor(executor)
    return executor


def runner_for(executor: R | None) -> R | Executor:
    """`executor`, or the default one for None.

    Args:
        executor: What the user gave, if anything.
    """
    return default_executor() if executor is None else executor


async def acall(tool: ToolRef, /, **args: Any) -> Any:
    """Run a tool on the default executor, and return its value.

    Args:
        tool: The tool's name, its spec or its function.
        **args: The tool's arguments.

    Raises:
        ToolNotFound: The default executor has no such tool.
        AdapterError: The call had no value; see `Executor.run`.
    """
    executor = default_executor()
    if isinstance(tool, str):
        return await executor.run(tool, args)
    spec = tool if isinstance(tool, ToolSpec) else executor.registry.spec_of(tool)
    if spec is None:
        # Wrapping it here would drop the `confirm` that another registry may have for it.
        name = getattr(tool, "__name__", type(tool).__name__)
        raise ToolNotFound(
            f"{name} is not a tool of the default executor: register it with @aa.tool, "
            "or call aa.configure(registry) with the registry that holds it",
            tool=name,
        )
    return await executor.run_spec(spec, args)


def call(tool: ToolRef, /, **args: Any) -> Any:
    """`acall`, for sync code.

    Args:
        tool: The tool's name, its spec or its function.
        **args: The tool's arguments.
    """
    return shared_loop.run(lambda: acall(tool, **args))
