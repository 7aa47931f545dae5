"""An agent that reads, changes and runs the code in one folder."""

from ._agent import CodingAgent
from ._tools import coding_tools

__all__ = ["CodingAgent", "coding_tools"]
