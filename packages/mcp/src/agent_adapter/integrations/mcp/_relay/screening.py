"""Guards on what a server asks a client, and on what the client answers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from agent_adapter import ToolContext
from agent_adapter.authoring import checks_types
from agent_adapter.errors import GuardrailBlocked
from agent_adapter.hooks import Hook, ToolInvocation, run_after, run_before

from .._results import Wire
from .media import with_media, without_media

_KEY = "agent_adapter.mcp.screen:"


@checks_types
class GuardedQuestions(Hook):
    """Has guards read the elicitation and the sampling of the calls that a `Relay` passes on.

    A server's question is read as a result of its call, and the client's answer as arguments.
    An answer that a guard would have a reviewer approve is blocked, since the call has started.

    Args:
        guards: Hooks that the executor has too, such as a `PIIGuard`.
    """

    only_keeps_records = True

    def __init__(self, guards: Iterable[Hook]) -> None:
        self._guards = tuple(guards)

    async def before_tool(self, inv: ToolInvocation, /) -> None:
        inv.ctx.extras[_KEY + inv.ctx.call_id] = Screen(self._guards, inv)


@dataclass(frozen=True, eq=False)
class Screen:
    """One call's guards. Each method gives the message as it may go on, or raises."""

    guards: Sequence[Hook] = ()
    inv: ToolInvocation | None = None

    @staticmethod
    def of(ctx: ToolContext) -> Screen:
        return ctx.extras.get(_KEY + ctx.call_id) or Screen()

    async def question(self, params: Wire) -> Wire:
        if self.inv is None:
            return params
        media: list[str] = []
        shown = without_media(deepcopy(params), media)
        return with_media(await run_after(self.guards, "after_tool", self.inv, shown), media)

    async def answer(self, result: Wire) -> Wire:
        if self.inv is None or not isinstance(result, dict):
            return result
        media: list[str] = []
        answer = _Answer(self.inv, without_media(deepcopy(result), media))
        await run_before(self.guards, "before_tool", answer)
        if answer.approval_reasons:
            raise GuardrailBlocked("; ".join(answer.approval_reasons), stage="args")
        return with_media(answer.said, media)


class _Answer(ToolInvocation):
    def __init__(self, call: ToolInvocation, said: Wire) -> None:
        super().__init__(call.spec, call.call.model_copy(update={"arguments": said}), call.ctx)
        self.said = said

    @property
    def arguments(self) -> Mapping[str, Any]:
        return self.said

    def replace_arguments(self, arguments: Mapping[str, Any]) -> None:
        self.said = dict(arguments)
