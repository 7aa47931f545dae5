"""An agent with the coding tools."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from agent_adapter import ToolContext
from agent_adapter.agents import Agent
from agent_adapter.approval import ConfirmRule
from agent_adapter.authoring import checks_types
from agent_adapter.sandbox import SandboxPort

from ._tools import coding_tools

_INSTRUCTIONS = (
    "You work on the software project in one folder; paths start there. Find and read the code "
    "before you change it, make the smallest change that does the job, and run the tests if you "
    "can. Keep a to-do list for work of several steps. When a call is denied, do not try to get "
    "the same effect another way. End by saying what you changed and what you checked."
)


@checks_types
@dataclass(eq=False, repr=False)
class CodingAgent(Agent):
    """An `Agent` that has `coding_tools(folder, ...)` besides its own `tools`."""

    _: KW_ONLY
    folder: str | os.PathLike[str]
    """No tool reaches outside it."""
    sandbox: SandboxPort | Literal[False] | None = None
    """Runs `bash` in `folder`; bubblewrap by default. False leaves out the shell."""
    confirm_writes: ConfirmRule = True
    """Which writes and edits need approval. Every command does."""
    shell_timeout_s: float = 120.0
    """The seconds for one command."""
    instructions: str | Callable[[ToolContext], Any] = _INSTRUCTIONS
    """Replaces its system prompt."""
    max_steps: int = 100
    """The most model calls in one turn."""

    def __post_init__(self) -> None:
        given = self.tools
        built_in = coding_tools(
            self.folder,
            sandbox=self.sandbox,
            confirm_writes=self.confirm_writes,
            shell_timeout_s=self.shell_timeout_s,
        )
        self.tools = [built_in, given]
        super().__post_init__()
        self.tools = given  # or a copy by `dataclasses.replace` would have each tool twice
