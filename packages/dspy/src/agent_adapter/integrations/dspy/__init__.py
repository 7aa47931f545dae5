"""DSPy: tools and model spend."""

from ._integration import INTEGRATION, DSPyIntegration
from ._tools import dspy_tool, dspy_tools
from ._usage import dspy_meter

__all__ = ["INTEGRATION", "DSPyIntegration", "dspy_meter", "dspy_tool", "dspy_tools"]
