"""Validation that leaves a collection at its first bad item.

pydantic builds an error for every one, which for a large argument takes seconds.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from pydantic import BaseModel
from pydantic_core import CoreConfig, SchemaValidator

_COLLECTIONS = ("list", "tuple", "set", "frozenset", "dict")
_HOLD_VALUES = ("default", "metadata", "expected", "members", "config", "custom_error_context")


@lru_cache(maxsize=256)
def failing_fast(model: type[BaseModel]) -> Callable[[bytes], BaseModel]:
    """What accepts the same JSON as `model.model_validate_json`, and gives the same model."""
    schema = _changed(model.__pydantic_core_schema__)
    config = CoreConfig(hide_input_in_errors=True)
    try:
        # Or each model's own validator would be taken in place of its changed schema.
        return SchemaValidator(schema, config, _use_prebuilt=False).validate_json
    except TypeError:  # pydantic 2.12 has no such option, but rebuilds an incomplete model
        model.__pydantic_complete__ = False
        try:
            return SchemaValidator(schema, config).validate_json
        finally:
            model.__pydantic_complete__ = True


def _changed(node: Any) -> Any:
    if type(node) in (list, tuple):
        return type(node)(map(_changed, node))
    if type(node) is not dict:
        return node
    is_schema = isinstance(kind := node.get("type"), str)
    copy = {k: v if is_schema and k in _HOLD_VALUES else _changed(v) for k, v in node.items()}
    return copy | {"fail_fast": True} if kind in _COLLECTIONS else copy
