"""Agent Adapter: write a tool once, and run every call to it through one executor."""

from pkgutil import extend_path
from typing import TYPE_CHECKING

from agent_adapter._lazy import lazy_names, names_in

# The other distributions install their modules inside this package.
__path__ = extend_path(__path__, __name__)
__version__ = "0.1.0"

if TYPE_CHECKING:
    from agent_adapter.flow import Flow, FlowRunner, Worker
    from agent_adapter.integrations.discovery import attach, govern
    from agent_adapter.privacy import erase_caller, export_caller

    from ._calls import ToolCall
    from ._context import Principal, ToolContext
    from ._logs import enable_logging
    from ._media import File, Image
    from ._messages import LLMRequest, LLMResponse, Message, ToolDef, Usage
    from ._open_store import open_store
    from ._results import ToolResult
    from ._tools._build import build_spec
    from ._tools._from_schema import spec_from_schema
    from ._tools._registry import Registry, default_registry, tool, wrap
    from ._tools._spec import ToolSpec
    from .approval import (
        ApprovalDecision,
        ApprovalRequest,
        AutoApprove,
        AutoDeny,
        CallbackApproval,
        Decision,
        DeferredApproval,
        MemoryApprovalStore,
        SQLiteApprovalStore,
    )
    from .cache import MemoryCache
    from .cost import Ledger, LedgerEntry, Prices
    from .errors import AdapterError, ApprovalDenied, ApprovalPending, MissingDependency, ToolError
    from .exec import (
        Executor,
        RunLimits,
        Step,
        acall,
        call,
        configure,
        run_tool_loop,
        set_default_executor,
    )
    from .hooks import BudgetHook, GuardrailHook, Hook, LoggingHook, RateLimitHook
    from .models import CallableModel, FallbackModel
    from .runtime import run_sync
    from .stores.redis import RedisApprovalStore as RedisApprovalStore
    from .tracing import Event
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "._calls": ["ToolCall"],
            "._context": ["Principal", "ToolContext"],
            "._logs": ["enable_logging"],
            "._media": ["File", "Image"],
            "._messages": ["LLMRequest", "LLMResponse", "Message", "ToolDef", "Usage"],
            "._open_store": ["open_store"],
            "._results": ["ToolResult"],
            "._tools._build": ["build_spec"],
            "._tools._from_schema": ["spec_from_schema"],
            "._tools._registry": ["Registry", "default_registry", "tool", "wrap"],
            "._tools._spec": ["ToolSpec"],
            ".approval": [
                "ApprovalDecision",
                "ApprovalRequest",
                "AutoApprove",
                "AutoDeny",
                "CallbackApproval",
                "Decision",
                "DeferredApproval",
                "MemoryApprovalStore",
                "SQLiteApprovalStore",
            ],
            ".cache": ["MemoryCache"],
            ".cost": ["Ledger", "LedgerEntry", "Prices"],
            ".errors": [
                "AdapterError",
                "ApprovalDenied",
                "ApprovalPending",
                "MissingDependency",
                "ToolError",
            ],
            ".exec": [
                "Executor",
                "RunLimits",
                "Step",
                "acall",
                "call",
                "configure",
                "run_tool_loop",
                "set_default_executor",
            ],
            ".hooks": ["BudgetHook", "GuardrailHook", "Hook", "LoggingHook", "RateLimitHook"],
            ".models": ["CallableModel", "FallbackModel"],
            ".runtime": ["run_sync"],
            ".tracing": ["Event"],
        },
        {
            "RedisApprovalStore": ("redis", "agent_adapter.stores.redis"),
            **names_in("controls", "agent_adapter.privacy", "erase_caller export_caller"),
            **names_in("flows", "agent_adapter.flow", "Flow FlowRunner Worker"),
            **names_in("integrations", "agent_adapter.integrations.discovery", "attach govern"),
        },
    )

__all__ = [
    "AdapterError",
    "ApprovalDecision",
    "ApprovalDenied",
    "ApprovalPending",
    "ApprovalRequest",
    "AutoApprove",
    "AutoDeny",
    "BudgetHook",
    "CallableModel",
    "CallbackApproval",
    "Decision",
    "DeferredApproval",
    "Event",
    "Executor",
    "FallbackModel",
    "File",
    "Flow",
    "FlowRunner",
    "GuardrailHook",
    "Hook",
    "Image",
    "LLMRequest",
    "LLMResponse",
    "Ledger",
    "LedgerEntry",
    "LoggingHook",
    "MemoryApprovalStore",
    "MemoryCache",
    "Message",
    "MissingDependency",
    "Prices",
    "Principal",
    "RateLimitHook",
    "Registry",
    "RunLimits",
    "SQLiteApprovalStore",
    "Step",
    "ToolCall",
    "ToolContext",
    "ToolDef",
    "ToolError",
    "ToolResult",
    "ToolSpec",
    "Usage",
    "Worker",
    "acall",
    "attach",
    "build_spec",
    "call",
    "configure",
    "default_registry",
    "enable_logging",
    "erase_caller",
    "export_caller",
    "govern",
    "open_store",
    "run_sync",
    "run_tool_loop",
    "set_default_executor",
    "spec_from_schema",
    "tool",
    "wrap",
]
