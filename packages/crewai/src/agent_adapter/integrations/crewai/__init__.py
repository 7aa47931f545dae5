"""CrewAI: tools and model spend."""

from ._integration import INTEGRATION, CrewAIIntegration
from ._tools import crewai_tool, crewai_tools
from ._usage import crewai_meter

__all__ = ["INTEGRATION", "CrewAIIntegration", "crewai_meter", "crewai_tool", "crewai_tools"]
