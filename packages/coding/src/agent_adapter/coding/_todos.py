"""The model's own list of what it has left to do."""

from __future__ import annotations

from collections.abc import MutableMapping
from typing import Literal

from pydantic import BaseModel

from agent_adapter import ToolContext


class Todo(BaseModel):
    text: str
    status: Literal["open", "doing", "done"] = "open"


def todo_list(ctx: ToolContext, items: list[Todo] | None = None) -> str:
    """Show your to-do list, or replace it.

    Args:
        items: The whole new list; leave it out to see the present one.
    """
    todos = ctx.state.get("todos", []) if items is None else [item.model_dump() for item in items]
    if items is not None and isinstance(ctx.state, MutableMapping):
        ctx.state["todos"] = todos
    return "\n".join(f"[{todo['status']}] {todo['text']}" for todo in todos) or "nothing to do"
