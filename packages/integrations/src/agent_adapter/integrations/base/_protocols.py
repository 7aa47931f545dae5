"""What a framework integration provides, and what it needs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

if TYPE_CHECKING:
    from agent_adapter import Registry, ToolContext, ToolSpec
    from agent_adapter.approval import ApprovalPort


@runtime_checkable
class ToolRunner(Protocol):
    """Takes one call down the whole call path, as an `Executor` does."""

    async def run_spec(
        self, spec: ToolSpec, args: Mapping[str, Any] | str | None, ctx: ToolContext | None, /
    ) -> Any:
        """The tool's value; any other outcome is raised.

        Args:
            spec: The tool.
            args: The arguments, as a mapping or as JSON text.
            ctx: The run and the caller.
        """


@runtime_checkable
class Integration(Protocol):
    """A bridge to one framework, registered in the `agent_adapter.integrations` entry points."""

    name: str
    """Its entry point's name, which is also its name in a tool's `targets`."""
    extra: str
    """The extra that installs it."""
    requires: tuple[str, ...]
    """The modules of the framework."""

    def export_tool(self, spec: ToolSpec, *, executor: ToolRunner | None = None) -> Any:
        """The framework's own tool for `spec`.

        Args:
            spec: The tool.
            executor: Runs the calls; by default, the default executor.
        """

    def bind_context(self, native: Any, /) -> ToolContext:
        """Our context for what the framework hands to a tool.

        Args:
            native: What the framework hands to a tool.
        """

    def bind_approval(self, port: ApprovalPort, registry: Registry, /) -> Any:
        """What connects the framework's approval gate to `port`; None if it has no gate.

        Args:
            port: Decides the calls that need approval.
            registry: The tools.
        """


@runtime_checkable
class FlowCompiler(Protocol):
    """An integration that can also turn a flow into the framework's own graph."""

    def compile_flow(self, flow: Any, /, **options: Any) -> Any:
        """Return a flow as the framework's own graph or workflow.

        Args:
            flow: The flow.
            **options: Those of this integration.
        """
