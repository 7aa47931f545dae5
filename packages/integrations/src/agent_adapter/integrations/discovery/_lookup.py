"""Finding integrations through their entry points."""

from __future__ import annotations

import logging
from functools import cache
from importlib.util import find_spec

from agent_adapter.authoring import checks_types
from agent_adapter.authoring.plugins import INTEGRATIONS, load_plugin, plugin_names, rescan
from agent_adapter.errors import AdapterError, IntegrationError, MissingDependency
from agent_adapter.integrations.base import Integration

GROUP = INTEGRATIONS
_log = logging.getLogger("agent_adapter.integrations")


@checks_types
def get_integration(name: str) -> Integration:
    """The integration registered as `name`; no other one is loaded.

    Args:
        name: The integration's name, such as "langchain".

    Raises:
        IntegrationError: It is unknown, or does not load.
        MissingDependency: It is one of ours, and is not installed.
    """
    name = name if name in plugin_names(GROUP) else name.lower().replace("-", "_")
    found = load_plugin(GROUP, name, what="integration", error=IntegrationError)
    if isinstance(found, type) or not isinstance(found, Integration):
        raise IntegrationError(
            f"the entry point of integration {name!r} is not an Integration: point it at an "
            "instance of an IntegrationBase subclass that has export_tool"
        )
    if found.name != name:
        raise IntegrationError(f"the integration registered as {name!r} is named {found.name!r}")
    for module in found.requires:
        if not _is_installed(module):
            missing = MissingDependency(
                f"integration {name!r} needs the module {module!r}: install the package that has it"
            )
            missing.name, missing.extra = module, found.extra
            raise missing
    return found


def available_integrations(*, refresh: bool = False) -> dict[str, Integration]:
    """Every integration that loads, by name. It imports each framework, so it can be slow.

    Args:
        refresh: Whether to look again for newly installed ones.
    """
    if refresh:
        rescan()
        _load_all.cache_clear()
    return dict(_load_all())


@cache
def _load_all() -> dict[str, Integration]:
    loaded = {}
    for name in plugin_names(GROUP):
        try:
            loaded[name] = get_integration(name)
        except AdapterError as error:
            _log.warning("%s", error)
    return loaded


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:
        return False
