"""The policy and the hooks of the conformance suite. They go by a call's `order`."""

from __future__ import annotations

from typing import Any

from agent_adapter import Hook
from agent_adapter.errors import PolicyDenied
from agent_adapter.exec import PolicyBase
from agent_adapter.hooks import ToolInvocation

REASON = "a rule wants a second look"
DENIAL = "that order is locked"


def _order(inv: ToolInvocation) -> str:
    return str(inv.arguments.get("order", ""))


class Rules(PolicyBase):
    def check(self, inv: ToolInvocation, /) -> None:
        if (order := _order(inv)) == "locked":
            raise PolicyDenied(DENIAL, tool=inv.spec.name)
        if order == "broken":
            raise KeyError(order)
        if order.startswith("ask"):
            inv.require_approval(REASON)


class AskingHook(Hook):
    async def before_tool(self, inv: ToolInvocation) -> None:
        if _order(inv).startswith("ask"):
            inv.require_approval(REASON)


class SeenCalls(Hook):
    def __init__(self) -> None:
        self.orders: list[str] = []

    async def before_tool(self, inv: ToolInvocation) -> None:
        self.orders.append(_order(inv))


class Censor(Hook):
    async def after_tool(self, inv: ToolInvocation, value: Any) -> Any:
        return "[withheld]" if "found-private" in str(value) else value
