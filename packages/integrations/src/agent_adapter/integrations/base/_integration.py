"""The base class of integrations."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from agent_adapter import ToolContext
from agent_adapter.authoring.calls import refusal, settled
from agent_adapter.errors import IntegrationError, ToolUsageError
from agent_adapter.exec import Executor, runner_for

if TYPE_CHECKING:
    from agent_adapter import Registry, ToolSpec
    from agent_adapter.approval import ApprovalPort

    from ._governor import Governor
    from ._protocols import Integration, ToolRunner


class IntegrationBase:
    """An `Integration`, once a subclass sets `name` and adds `export_tool`."""

    name: str = ""
    extra: str = ""
    requires: tuple[str, ...] = ()

    if TYPE_CHECKING:
        export_tool: Callable[..., Any]

    def export(
        self, registry: Registry, *, executor: ToolRunner | None = None, **options: Any
    ) -> Any:
        """What `attach` returns: the framework's own tool for each one that targets it.

        Args:
            registry: The tools.
            executor: Runs the calls; by default, the default executor.
            **options: Those of this integration's `export_tool`.
        """
        return export_each(self, registry, executor, options)

    def govern_tool(self, tool: Any, governor: Governor, /) -> Any:
        """For `govern`: a tool like this one of the framework's own, which `governor` admits.

        Args:
            tool: The framework's own tool.
            governor: Makes the tool that admits and records its calls.

        Raises:
            IntegrationError: This integration cannot govern tools.
        """
        raise IntegrationError(f"integration {self.name!r} cannot govern a framework's own tools")

    def govern_agent(self, agent: Any, governor: Governor, /) -> bool:
        """For `govern`: put `agent` itself under `governor`; False if it is no such agent.

        Args:
            agent: What was given to `govern`.
            governor: Makes the tool that admits and records its calls.
        """
        return False

    def bind_context(self, native: Any, /) -> ToolContext:
        """What the framework knows of a call: its ids, its user, and live objects in `extras`.

        Args:
            native: What the framework hands to a tool.
        """
        return ToolContext()

    def bind_approval(self, port: ApprovalPort, registry: Registry) -> Any:
        """Return None, since with no gate in the framework the executor's port decides.

        Args:
            port: Decides the calls that need approval.
            registry: The tools.
        """
        return None


def exportable(
    registry: Registry,
    target: str,
    executor: ToolRunner | None = None,
    ctx: ToolContext | None = None,
) -> list[ToolSpec]:
    """The tools for `target` that the caller `ctx` may see; with no `ctx`, that anyone may.

    Args:
        registry: The tools.
        target: The integration's name.
        executor: Has the policies; by default, the default executor.
        ctx: The caller, if one is known.
    """
    runner, specs = runner_for(executor), registry.for_target(target)
    policies = runner.setup.policies if isinstance(runner, Executor) else ()
    if isinstance(ctx, ToolContext):
        return [spec for spec in specs if refusal(policies, spec, ctx) is None]
    return [spec for spec in specs if all(settled(p, spec) is not False for p in policies)]


def export_each(
    integration: Integration,
    registry: Registry,
    executor: ToolRunner | None,
    options: dict[str, Any],
) -> list[Any]:
    try:
        inspect.signature(integration.export_tool).bind(None, executor=executor, **options)
    except TypeError as error:
        raise ToolUsageError(f"integration {integration.name!r} {error}") from None
    specs = exportable(registry, integration.name, executor, options.get("ctx"))
    return [integration.export_tool(spec, executor=executor, **options) for spec in specs]
