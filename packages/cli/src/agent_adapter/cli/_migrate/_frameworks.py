"""Each framework's tool decorators, and what takes their place."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Framework:
    integration: str
    export: str
    """Our function that makes its tool from a spec."""
    decorators: tuple[str, ...]
    options: Mapping[str, str] = field(default_factory=dict)
    """Its keywords -> ours, besides `name` and `description`."""
    gate: str = ""
    """What the host must do once an approval has moved to us."""


PYDANTIC_AI = Framework(
    "pydantic_ai",
    "pydantic_ai_tool",
    (),
    {"requires_approval": "confirm"},
    "answer its pauses with resolve_deferred",
)
FRAMEWORKS = (
    Framework(
        "langchain",
        "structured_tool",
        ("langchain_core.tools.tool", "langchain.tools.tool", "langchain.agents.tool"),
        {"args_schema": "args_model", "parse_docstring": ""},
    ),
    Framework("crewai", "crewai_tool", ("crewai.tools.tool", "crewai_tools.tool")),
    Framework(
        "openai_agents",
        "function_tool",
        ("agents.function_tool", "agents.tool.function_tool"),
        {
            "name_override": "name",
            "description_override": "description",
            "needs_approval": "confirm",
        },
        "answer its interruptions with resolve_interruptions",
    ),
    Framework(
        "agno",
        "agno_function",
        ("agno.tools.tool", "agno.tools.decorator.tool"),
        {"requires_confirmation": "confirm"},
        "answer its pauses with resolve_requirements",
    ),
    Framework("strands", "strands_tool", ("strands.tool", "strands.tools.tool")),
    Framework("smolagents", "smolagents_tool", ("smolagents.tool",)),
    Framework("haystack", "haystack_tool", ("haystack.tools.tool",)),
    Framework("agent_framework", "agent_framework_tool", ("agent_framework.tool",)),
)
BY_DECORATOR = {name: framework for framework in FRAMEWORKS for name in framework.decorators}
