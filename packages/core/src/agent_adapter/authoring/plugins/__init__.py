"""For the authors of distributions: finding and loading entry points."""

from agent_adapter._plugins import load_plugin, plugin_names

__all__ = ["load_plugin", "plugin_names"]
