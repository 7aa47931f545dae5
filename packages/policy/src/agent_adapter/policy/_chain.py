"""Several policies as one."""

from __future__ import annotations

from collections.abc import Awaitable, Iterable
from dataclasses import dataclass
from inspect import isawaitable
from typing import Any

from agent_adapter import Executor, RunLimits, ToolContext, ToolSpec
from agent_adapter.errors import PolicyDenied
from agent_adapter.exec import PolicyBase, ToolPolicy
from agent_adapter.hooks import ToolInvocation

from ._errors import PolicyError
from ._policy import Policy


@dataclass(eq=False)
class PolicyChain(PolicyBase):
    """All of `parts`, in order: a call must pass each, and gets each one's hooks and limits."""

    parts: tuple[Any, ...]
    """The policies."""

    def __post_init__(self) -> None:
        self.parts = tuple(self.parts)
        if not all(isinstance(p, ToolPolicy) and not isinstance(p, type) for p in self.parts):
            raise PolicyError("each part of a chain must be a policy, as load_policy gives one")
        self._full = [part for part in self.parts if isinstance(part, PolicyBase)]
        self.checks_again = any(part.checks_again for part in self._full)
        self.hooks = tuple(dict.fromkeys(hook for part in self._full for hook in part.hooks))

    def apply(self, executor: Executor) -> Executor:
        """An executor like `executor`, under every part too.

        Args:
            executor: The executor to start from. It is not changed.
        """
        for part in self.parts:
            is_ours = isinstance(part, Policy | PolicyChain)
            executor = part.apply(executor) if is_ours else executor.derive(policy=part)
        return executor

    def meet(self, tools: Iterable[ToolSpec], /) -> None:
        for part in self._full:
            part.meet(tools)

    def expect(self, spec: ToolSpec, /) -> None:
        for part in self._full:
            part.expect(spec)

    def visible(self, spec: ToolSpec, ctx: ToolContext, /) -> bool:
        return all(part.visible(spec, ctx) is True for part in self.parts)

    def denial(self, spec: ToolSpec, ctx: ToolContext, /) -> PolicyDenied:
        denier = next((part for part in self._full if not part.visible(spec, ctx)), PolicyBase())
        return denier.denial(spec, ctx)

    def settled(self, spec: ToolSpec, /) -> bool | None:
        answers = {p.settled(spec) if isinstance(p, PolicyBase) else None for p in self.parts}
        return False if False in answers else None if None in answers else True

    async def check(self, inv: ToolInvocation, /) -> None:
        for part in self.parts:
            answer: Awaitable[object] | object = part.check(inv)
            if (await answer if isawaitable(answer) else answer) not in (None, True):
                raise PolicyBase().denial(inv.spec, inv.ctx)

    def hand_over(self, inv: ToolInvocation, notes: dict[str, Any], /) -> None:
        for part in self._full:
            part.hand_over(inv, notes)

    def take_over(self, inv: ToolInvocation, notes: dict[str, Any], /) -> None:
        for part in self._full:
            part.take_over(inv, notes)

    def limited(self, limits: RunLimits, /) -> RunLimits:
        for part in self._full:
            limits = part.limited(limits)
        return limits
