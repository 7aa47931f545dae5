"""The agent that acts through scripts."""

from __future__ import annotations

import secrets
from dataclasses import KW_ONLY, dataclass, field
from functools import wraps
from typing import TYPE_CHECKING, Any

from agent_adapter import (
    Executor,
    MemoryApprovalStore,
    Registry,
    ToolContext,
    ToolSpec,
)
from agent_adapter.agents import Agent, AgentResult
from agent_adapter.approval import PreparedApproval
from agent_adapter.authoring import checks_types, require_count, require_methods
from agent_adapter.errors import ConfigError

from ._monty import MontyRuntime
from ._paused import REFUSED
from ._runtime import CodeRuntime
from ._script import Options
from ._tool import script_tool

_PROCESS_KEY = secrets.token_bytes(32)


@checks_types
@dataclass(eq=False, repr=False)
class CodeActAgent(Agent):
    """An `Agent` whose model has one tool, `run_script`; its own tools are a script's functions."""

    _: KW_ONLY
    runtime: CodeRuntime = field(default_factory=MontyRuntime)
    """Runs the scripts."""
    signing_key: bytes | None = None
    """Signs paused scripts: 32 or more secret bytes, the same in each process that resumes them."""
    max_script_calls: int = 200
    """The most calls that one script may make."""
    max_output_chars: int = 16_000
    """How much the model sees of what a script prints, and of its value."""

    def __post_init__(self) -> None:
        key = _PROCESS_KEY if self.signing_key is None else self.signing_key
        if not isinstance(key, bytes) or len(key) < 32:
            raise ConfigError("signing_key must be 32 or more bytes, as from secrets.token_bytes()")
        if require_methods("runtime", self.runtime, "start", "resume") is None:
            raise ConfigError("runtime must be a CodeRuntime, such as MontyRuntime()")
        self._options = Options(
            self.runtime,
            key,
            require_count("max_script_calls", self.max_script_calls),
            require_count("max_output_chars", self.max_output_chars),
        )
        super().__post_init__()
        self.as_tool()  # names that clash fail here, not in a run

    if not TYPE_CHECKING:  # to a type checker and to `inspect`, it keeps `Agent`'s signature

        @wraps(Agent.resume)
        async def resume(self, *args: Any, **options: Any) -> AgentResult:
            result = await super().resume(*args, **options)
            for request in result.in_doubt:
                if request.hint.startswith(REFUSED):
                    raise ConfigError(request.hint)
            return result

    def offered_tools(
        self, tools: Registry, executor: Executor | None, ctx: ToolContext | None
    ) -> Registry:
        """`run_script`, with `tools` as its functions.

        Raises:
            ConfigError: Paused scripts would outlast this process, and there is no `signing_key`.
        """
        if executor is None:
            return self._behind_a_script(tools, list(tools))
        port = executor.approval
        store = port.store if isinstance(port, PreparedApproval) else None
        if self.signing_key is None and not isinstance(store, MemoryApprovalStore | None):
            raise ConfigError(
                f"agent {self.name!r} needs signing_key=, because its paused scripts outlast this "
                "process: give each process the same 32 secret bytes"
            )
        return self._behind_a_script(tools, list(executor.visible_tools(ctx, registry=tools)))

    def _behind_a_script(self, tools: Registry, visible: list[ToolSpec]) -> Registry:
        # A transfer ends the turn, which only a call of the model's own can do.
        transfers = [tool for tool in tools if "handoff" in tool.tags]
        inside = Registry(tool for tool in tools if "handoff" not in tool.tags)
        shown = [tool for tool in visible if tool.name in inside]
        return Registry([script_tool(inside, shown, self._options), *transfers])
