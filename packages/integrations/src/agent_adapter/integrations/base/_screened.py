"""Calls that the policy and the hooks have passed at a gate, on their way to the tool."""

from __future__ import annotations

import threading
from collections import OrderedDict

from agent_adapter import ToolContext
from agent_adapter.authoring.calls import Ask

MAX_SCREENED_CALLS = 256
_Key = tuple[str, str, str, str, str]
_lock = threading.Lock()


class Screened:
    """The latest such calls of one tool. One that is lost only meets the hooks again."""

    def __init__(self) -> None:
        self._calls: OrderedDict[_Key, tuple[Ask, ToolContext | None]] = OrderedDict()

    def __bool__(self) -> bool:
        return bool(self._calls)

    def hold(self, ctx: ToolContext, asked: str, host: ToolContext | None, ask: Ask) -> None:
        with _lock:
            self._calls[_key(ctx, asked)] = ask, host
            if len(self._calls) > MAX_SCREENED_CALLS:
                self._calls.popitem(last=False)

    def take(self, ctx: ToolContext, asked: str, host: ToolContext | None) -> Ask | None:
        with _lock:
            ask, screened_for = self._calls.pop(_key(ctx, asked), (None, None))
        # Another context may have other permissions or another state.
        return ask if screened_for is host else None


def _key(ctx: ToolContext, asked: str) -> _Key:
    return ctx.owner, ctx.run_id, ctx.thread_id, ctx.call_id, asked
