"""The keywords that define a tool, for editors and type checkers. It is not loaded otherwise."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypedDict

from pydantic import BaseModel

from agent_adapter._approvers import Approvers

from ._inner import InnerCalls
from ._spec import CacheScope, ConfirmRule, Effects


class _Rules(TypedDict, total=False):
    kind: str
    """What sort of tool it is. Policies and `RunLimits.per_kind` select tools by it."""
    tags: Collection[str]
    """Labels for policies and `Registry.subset`. `"untrusted"` marks outsiders' content."""
    confirm: ConfirmRule
    """Whether a call needs approval, or a function of the call and its context that says so."""
    approvers: Approvers | Mapping[str, Any] | None
    """Who must approve its calls. Without `confirm`, every call then needs approval."""
    requires: Collection[str]
    """Permissions that must all be among the caller's `scopes`."""
    effects: Effects | None
    """Whether it reads, writes or destroys. A call that writes is never repeated silently."""
    idempotent: bool | None
    """Whether running a call twice does no more than running it once."""
    asks: bool
    """Whether it calls `ctx.ask`, and has no effect of its own before that."""
    once_per_run: bool
    """Whether a second call in the same run is refused."""
    parallel_safe: bool
    """Whether a tool loop may run it at the same time as other such calls."""
    retries: int
    """The most retries of a failed call. Some failures, as of a write, are not retried."""
    cache_ttl: float | None
    """For how many seconds the executor's cache keeps a result."""
    cache_scope: CacheScope
    """Who shares a cached result: one run, one thread, or every caller."""
    prompt_hint: str | None
    """Advice on using the tool, for the system prompt."""
    targets: Collection[str] | None
    """The integrations that may export it; by default, all of them."""
    returns: Any
    """The type of its value, in place of the function's annotation."""
    inner: InnerCalls | None
    """For a tool that only leads to other calls, as an agent or a tool search does."""
    max_argument_bytes: int
    """The largest arguments that a call may have, as JSON."""
    max_argument_depth: int
    """How deeply a call's arguments may be nested."""


class _Timed(TypedDict, total=False):
    timeout: float | None
    """How many seconds one attempt may take."""


class _Described(TypedDict, total=False):
    portable: bool
    """False accepts a schema that not every provider can enforce, and sends it non-strict."""
    output_schema: Mapping[str, Any] | None
    """The JSON Schema of its value, for the protocols that publish one."""


class _Adapted(TypedDict, total=False):
    fixed: Mapping[str, Any] | None
    """Values for parameters that the model never sees."""
    result: Callable[[Any], Any] | None
    """Turns the function's value into the tool's."""


class SchemaToolOptions(_Rules, _Timed, _Adapted, total=False):
    """The further keywords of `spec_from_schema`."""


class OperationOptions(_Rules, _Described, _Adapted, total=False):
    """The keywords for imported tools, where the importer has a `timeout` of its own."""


class ImportOptions(OperationOptions, _Timed, total=False):
    """The keywords that an importer gives to each of its tools."""


class BuildOptions(_Rules, _Timed, _Described, total=False):
    """The further keywords of `build_spec`."""

    context_param: str | None
    """The parameter that gets the `ToolContext`, if no annotation shows it."""


class ToolOptions(BuildOptions, _Adapted, total=False):
    """The keywords of `tool` and `wrap`."""

    name: str | None
    """Replaces the function's name."""
    description: str | None
    """Replaces the docstring's text."""
    hide: Iterable[str] | str
    """Parameters that the model never sees, and that keep their defaults."""
    rename: Mapping[str, str] | None
    """For each parameter that is listed, the name that the model sees."""
    args_model: type[BaseModel] | None
    """Replaces the signature. Its fields are passed as keywords."""
