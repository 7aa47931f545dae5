"""Parameters that take a framework's own context, which a model must never supply."""

from __future__ import annotations

from dataclasses import dataclass
from inspect import Parameter
from typing import Annotated, Any, get_args, get_origin

from agent_adapter._context import ToolContext
from agent_adapter.errors import ToolError

# A class, by its package and name -> where integrations leave it in `ctx.extras`.
_CONTEXTS = {
    "agent_framework.FunctionInvocationContext": ("agent_framework",),
    "agents.RunContextWrapper": ("openai_agents",),
    "agno.RunContext": ("agno",),
    "ag2.ConversationContext": ("ag2",),
    "google.ReadonlyContext": ("adk",),
    "langchain_core.RunnableConfig": ("langchain", "langgraph"),
    "pydantic_ai.RunContext": ("pydantic_ai",),
    "workflows.Context": ("llamaindex",),
    "langchain_core.InjectedToolArg": (),
    "langchain_core._DirectlyInjectedToolArg": (),
}


@dataclass(frozen=True)
class Injected:
    """Among a tool's `fixed` values, for one that each call takes from its context."""

    keys: tuple[str, ...]
    default: Any

    def value_in(self, ctx: ToolContext) -> Any:
        value = next((ctx.extras[key] for key in self.keys if key in ctx.extras), self.default)
        if value is Parameter.empty:
            raise ToolError(f"this tool needs the context of {self.keys[0]}, which did not call it")
        return value


def injected(annotation: Any, default: Any) -> Injected | None:
    """How such a parameter is supplied; it has no `keys` if only its framework can do that."""
    members = get_args(annotation)
    is_wrapped = get_origin(annotation) is Annotated or type(None) in members
    for member in members if is_wrapped else [annotation]:
        kind = get_origin(member) or member
        for base in (kind if isinstance(kind, type) else type(kind)).__mro__:
            name = f"{base.__module__.partition('.')[0]}.{base.__name__}"
            if (keys := _CONTEXTS.get(name)) is not None:
                return Injected(keys, default)
    return None
