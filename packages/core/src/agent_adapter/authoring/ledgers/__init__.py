"""For the authors of ledgers: the short form in which the executor reports a tool call."""

from agent_adapter.cost._entry import UNREPORTED, ToolRow, tool_entry, with_cost

__all__ = ["UNREPORTED", "ToolRow", "tool_entry", "with_cost"]
