"""For the authors of dialects: walking, bounding and merging a JSON Schema."""

from agent_adapter.schema._merging import CONDITIONS, Merger, has_alternatives, merge
from agent_adapter.schema._refs import gather, reachable, referred_names, target_name
from agent_adapter.schema._values import type_of
from agent_adapter.schema._walk import (
    MAX_LEVELS,
    Schema,
    bounded_copy,
    children,
    declared_types,
    is_open_map,
    nodes,
)

__all__ = [
    "CONDITIONS",
    "MAX_LEVELS",
    "Merger",
    "Schema",
    "bounded_copy",
    "children",
    "declared_types",
    "gather",
    "has_alternatives",
    "is_open_map",
    "merge",
    "nodes",
    "reachable",
    "referred_names",
    "target_name",
    "type_of",
]
