"""A tool's schema as each provider accepts it."""

from ._dialects import WireSchema, anthropic_schema, gemini_schema, openai_schema

__all__ = ["WireSchema", "anthropic_schema", "gemini_schema", "openai_schema"]
