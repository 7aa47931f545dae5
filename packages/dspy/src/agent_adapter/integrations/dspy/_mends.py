"""Two things of DSPy's that have no hook: its threads, and its repair of a call's arguments."""

from __future__ import annotations

from dataclasses import replace
from importlib import import_module
from typing import Any

from agent_adapter.integrations.base import CUT_OFF_KEY, ContextThreads, is_unfinished

_REPAIRERS = ("adapters.types.tool", "clients.lm15_boundary")


class _Repair:
    """Stands in for `json_repair`, which would close a call that was cut off."""

    def __init__(self, own: Any) -> None:
        self._own = own

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)

    def loads(self, text: str, *args: Any, **options: Any) -> Any:
        if is_unfinished(text):
            return {CUT_OFF_KEY: True}
        return self._own.loads(text, *args, **options)


def _marking(repair: Any) -> Any:
    def repair_tool_arguments(response: Any, *args: Any, **options: Any) -> Any:
        parts = tuple(
            replace(part, input={CUT_OFF_KEY: True})
            if is_unfinished((getattr(part, "input", None) or {}).get("partial_json"))
            else part
            for part in response.message.parts
        )
        if parts != response.message.parts:
            response = replace(response, message=replace(response.message, parts=parts))
        return repair(response, *args, **options)

    return repair_tool_arguments


def mend_dspy() -> None:
    vars(import_module("dspy.utils.parallelizer"))["ThreadPoolExecutor"] = ContextThreads
    tools, wire = (vars(import_module(f"dspy.{name}")) for name in _REPAIRERS)
    if (repair := tools.get("json_repair")) is not None:
        tools["json_repair"] = _Repair(repair)
    if (repair := wire.get("repair_tool_arguments")) is not None:
        wire["repair_tool_arguments"] = _marking(repair)
