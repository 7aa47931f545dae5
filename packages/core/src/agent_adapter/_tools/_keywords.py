"""The keywords of `tool` and `wrap`, for editors and type checkers. It is not loaded otherwise."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypedDict

from pydantic import BaseModel

from agent_adapter._approvers import Approvers

from ._inner import InnerCalls
from ._spec import CacheScope, ConfirmRule, Effects


class ToolOptions(TypedDict, total=False):
    """`build_spec` and `ToolSpec` describe each of them."""

    name: str | None
    description: str | None
    fixed: Mapping[str, Any] | None
    hide: Iterable[str] | str
    rename: Mapping[str, str] | None
    result: Callable[[Any], Any] | None
    args_model: type[BaseModel] | None
    context_param: str | None
    returns: Any
    kind: str
    tags: Collection[str]
    parallel_safe: bool
    once_per_run: bool
    confirm: ConfirmRule
    approvers: Approvers | Mapping[str, Any] | None
    asks: bool
    timeout: float | None
    retries: int
    cache_ttl: float | None
    cache_scope: CacheScope
    prompt_hint: str | None
    portable: bool
    targets: Collection[str] | None
    output_schema: Mapping[str, Any] | None
    effects: Effects | None
    idempotent: bool | None
    requires: Collection[str]
    inner: InnerCalls | None
    max_argument_bytes: int
    max_argument_depth: int
