"""Reading the YAML that users write."""

from ._yaml import Unreadable, parse_yaml, yaml_lines

__all__ = ["Unreadable", "parse_yaml", "yaml_lines"]
