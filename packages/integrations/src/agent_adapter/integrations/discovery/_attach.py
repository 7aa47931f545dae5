"""Exporting a registry to a framework, named or recognised."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from agent_adapter import Registry, default_registry
from agent_adapter.authoring import checks_types, require_methods, require_type
from agent_adapter.authoring.plugins import FIRST_PARTY_INTEGRATIONS, plugin_names
from agent_adapter.errors import AdapterError, IntegrationError, ToolUsageError
from agent_adapter.integrations.base._integration import export_each

from ._lookup import GROUP, get_integration

if TYPE_CHECKING:
    from agent_adapter.integrations.base import Integration, ToolRunner


@checks_types
def attach(
    target_or_name: Any,
    registry: Registry | None = None,
    *,
    executor: ToolRunner | None = None,
    **opts: Any,
) -> Any:
    """A framework's own tools for `registry`, each of which runs through `executor`.

    Args:
        target_or_name: An integration's name, or any object or class of its framework, which is
            only looked at: hand it the tools that come back.
        registry: By default the executor's, or else the default registry.
        executor: By default, the default executor.
        **opts: Options of that integration.

    Raises:
        IntegrationError: No installed integration has that name, or knows that object.
        MissingDependency: The integration is one of ours, and is not installed.
        ToolUsageError: An option is not that integration's.

    Examples:
        >>> import agent_adapter as aa
        >>> tools = aa.Registry()
        >>> @tools.tool
        ... def add(a: int, b: int) -> int:
        ...     "Add two numbers."
        ...     return a + b
        >>> [tool["name"] for tool in aa.attach("anthropic", tools)]
        ['add']
    """
    if "approval" in opts:
        raise ToolUsageError(
            "approval belongs to the executor: pass executor=Executor(registry, approval=...)"
        )
    require_methods("executor", executor, "run_spec")
    if registry is None:
        registry = getattr(executor, "registry", default_registry)
    require_type("registry", registry, Registry)
    is_name = isinstance(target_or_name, str)
    integration = get_integration(target_or_name) if is_name else recognise(target_or_name)
    if (export := getattr(integration, "export", None)) is not None:
        return export(registry, executor=executor, **opts)
    return export_each(integration, registry, executor, opts)


def _class_of(target: object) -> type:
    return target if isinstance(target, type) else type(target)


def first_party_name(target: object) -> str:
    """The name of our integration for the framework of `target`, or an empty string."""
    for base in _class_of(target).__mro__:
        for name, roots in FIRST_PARTY_INTEGRATIONS.items():
            if f"{base.__module__}.".startswith(tuple(f"{root}." for root in roots)):
                return name
    return ""


def recognise(target: object) -> Integration:
    if name := first_party_name(target):
        return get_integration(name)
    cls = _class_of(target)
    modules = [f"{base.__module__}." for base in cls.__mro__]
    for name in plugin_names(GROUP):
        try:
            plugin = None if name in FIRST_PARTY_INTEGRATIONS else get_integration(name)
        except AdapterError:
            continue
        if plugin and any(m.startswith(f"{root}.") for m in modules for root in plugin.requires):
            return plugin
    raise IntegrationError(
        f"no integration knows {cls.__module__}.{cls.__qualname__}; "
        f"pass a name instead: {plugin_names(GROUP)}"
    )
