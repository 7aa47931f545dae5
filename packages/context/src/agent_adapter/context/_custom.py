"""A user's function as a step."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence

from agent_adapter import Message
from agent_adapter.authoring import checks_types
from agent_adapter.runtime import call_off_loop

from . import _checks
from ._step import BaseCompressionStep, StepContext

StepFunction = Callable[[list[Message]], Sequence[Message] | Awaitable[Sequence[Message]]]


@checks_types
class MyOwnStep(BaseCompressionStep):
    """A step from `function(messages)`, which is async or else runs in a thread.

    The function cannot change the caller's messages, and what it returns is held to the invariants.

    Args:
        function: Gets the messages, and returns fewer or shorter ones.
        include_system_prompt: Whether system messages may be shortened too.
    """

    name = "my_own_step"

    def __init__(self, function: StepFunction, *, include_system_prompt: bool = False) -> None:
        self._function = _checks.function("function", function)
        self.function_name = getattr(function, "__qualname__", type(function).__name__)
        self.include_system_prompt = include_system_prompt

    async def apply(self, messages: list[Message], context: StepContext, /) -> Sequence[Message]:
        return await call_off_loop(self._function, messages)
