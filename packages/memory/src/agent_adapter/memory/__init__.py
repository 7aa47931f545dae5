"""What an agent remembers of a user: the stores, and the tools that reach them."""

from typing import TYPE_CHECKING

from agent_adapter.authoring import lazy_names
from agent_adapter.ports import MemoryHit, MemoryPort, MemoryRecord, MemoryScope

from ._callable import CallableMemory
from ._guarded import GuardedMemory, MemoryFailed
from ._sqlite import SQLiteMemory
from ._tools import ScopeFrom, memory_tools, scope_from_context, thread_scope, user_scope

if TYPE_CHECKING:
    from agent_adapter.backends.graphiti import GraphitiMemory as GraphitiMemory
    from agent_adapter.backends.mem0 import Mem0Memory as Mem0Memory
    from agent_adapter.backends.zep import ZepMemory as ZepMemory
else:
    __getattr__ = lazy_names(
        __name__,
        {},
        {
            "GraphitiMemory": ("graphiti", "agent_adapter.backends.graphiti"),
            "Mem0Memory": ("mem0", "agent_adapter.backends.mem0"),
            "ZepMemory": ("zep", "agent_adapter.backends.zep"),
        },
    )

__all__ = [
    "CallableMemory",
    "GuardedMemory",
    "MemoryFailed",
    "MemoryHit",
    "MemoryPort",
    "MemoryRecord",
    "MemoryScope",
    "SQLiteMemory",
    "ScopeFrom",
    "memory_tools",
    "scope_from_context",
    "thread_scope",
    "user_scope",
]
