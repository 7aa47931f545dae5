"""Functions that hand all their arguments to another."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


def takes_arguments_of(target: Callable[P, Any]) -> Callable[[Callable[..., R]], Callable[P, R]]:
    """Give the decorated function the parameters of `target`, in editors and in `help`.

    Args:
        target: The function or class that gets the arguments.
    """

    def decorate(function: Callable[..., R]) -> Callable[P, R]:
        returns = function.__annotations__["return"]
        signature = inspect.signature(target).replace(return_annotation=returns)
        vars(function)["__signature__"] = signature
        return function

    return decorate
