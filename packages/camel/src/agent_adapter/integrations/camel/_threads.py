"""Keeping `use_context` in the threads that a sync `step` starts."""

from __future__ import annotations

import concurrent.futures
from types import SimpleNamespace

from camel.agents import chat_agent

from agent_adapter.integrations.base import ContextThreads


def carry_context() -> None:
    """CAMEL has no hook on the caller's thread, so its agents get another kind of pool."""
    futures = {**vars(concurrent.futures), "ThreadPoolExecutor": ContextThreads}
    vars(chat_agent)["concurrent"] = SimpleNamespace(futures=SimpleNamespace(**futures))
