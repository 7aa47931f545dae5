"""For the authors of distributions: finding and loading entry points."""

from agent_adapter._plugins import (
    FIRST_PARTY_INTEGRATIONS,
    INTEGRATIONS,
    check_versions,
    load_plugin,
    plugin_names,
    rescan,
)

__all__ = [
    "FIRST_PARTY_INTEGRATIONS",
    "INTEGRATIONS",
    "check_versions",
    "load_plugin",
    "plugin_names",
    "rescan",
]
