"""Function declarations and their calls, for a host that uses `google-genai` itself."""

from ._calls import afc_callable, afc_callables, run_function_calls
from ._tools import (
    INTEGRATION,
    GeminiIntegration,
    function_declaration,
    function_declarations,
    genai_tool,
)

__all__ = [
    "INTEGRATION",
    "GeminiIntegration",
    "afc_callable",
    "afc_callables",
    "function_declaration",
    "function_declarations",
    "genai_tool",
    "run_function_calls",
]
