"""Reading the YAML and JSON that users write."""

from ._faults import Unreadable
from ._json import json_lines, parse_json
from ._stored import read_stored
from ._yaml import parse_yaml, yaml_lines

__all__ = ["Unreadable", "json_lines", "parse_json", "parse_yaml", "read_stored", "yaml_lines"]
