"""JSON Schema for tools: the portability check, each provider's dialect, and validation."""

from typing import TYPE_CHECKING

from agent_adapter._lazy import lazy_names, names_in

if TYPE_CHECKING:
    from agent_adapter.dialects import WireSchema, anthropic_schema, gemini_schema, openai_schema

    from ._names import safe_name
    from ._portability import portability_problems
    from ._refs import inline_refs
    from ._validator import SchemaValidator
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "._names": "safe_name",
            "._portability": "portability_problems",
            "._refs": "inline_refs",
            "._validator": "SchemaValidator",
        },
        names_in(
            "models",
            "agent_adapter.dialects",
            "WireSchema anthropic_schema gemini_schema openai_schema",
        ),
    )

__all__ = [
    "SchemaValidator",
    "WireSchema",
    "anthropic_schema",
    "gemini_schema",
    "inline_refs",
    "openai_schema",
    "portability_problems",
    "safe_name",
]
