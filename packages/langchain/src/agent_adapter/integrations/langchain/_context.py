"""What LangChain knows of a call."""

from __future__ import annotations

from collections.abc import Sequence

from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig

from agent_adapter import ToolContext

TARGET = "langchain"
CALL_ID_KEY = "agent_adapter_call_id"


def task_of(config: RunnableConfig) -> str:
    """What names a graph's task each time that it starts; empty outside a graph."""
    known = config.get("configurable") or {}
    namespace = known.get("checkpoint_ns")
    return f"{known.get('thread_id', '')}|{namespace}" if namespace else ""


def bind_context(config: RunnableConfig, messages: Sequence[object] = ()) -> ToolContext:
    """The ids in a `RunnableConfig`, which is itself `extras["langchain"]`.

    LangChain's own run ids are per step, so the run is the turn that the last human message of
    `messages` began. That also stays the same when a paused graph goes on.
    """
    known = {**(config.get("metadata") or {}), **(config.get("configurable") or {})}
    thread_id = "" if known.get("thread_id") is None else str(known["thread_id"])
    turn = next((m.id for m in reversed(messages) if isinstance(m, HumanMessage)), None)
    return ToolContext(
        run_id=f"{thread_id or 'turn'}:{turn}" if turn else "",
        call_id=known.get(CALL_ID_KEY) or "",
        thread_id=thread_id,
        extras={TARGET: config},
    )
