"""One line of the ledger."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt

from agent_adapter._record import Record

_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class LedgerEntry(Record):
    """One billable call. Its identity is its owner, its run and its `entry_id` or `call_id`."""

    run_id: str
    call_id: str
    entry_id: str = ""
    """Tells apart several entries of one call."""
    kind: Literal["llm", "tool", "api"]
    """A model call, a tool call, or a paid service that a tool or the host used."""
    stage: str = ""
    provider: str = ""
    model: str = ""
    """The name of the model, the tool or the service."""
    input_tokens: NonNegativeInt = 0
    cached_input_tokens: NonNegativeInt = 0
    cache_write_input_tokens: NonNegativeInt = 0
    cache_write_by_ttl: dict[str, NonNegativeInt] = Field(default_factory=dict)
    output_tokens: NonNegativeInt = 0
    reasoning_tokens: NonNegativeInt = 0
    units: _Amount = 0.0
    cost_usd: _Amount | None = None
    """None asks the ledger to price the entry; once recorded, it means unknown."""
    latency_ms: FiniteFloat = 0.0
    started_at: FiniteFloat = 0.0
    """Seconds since the epoch, like `ended_at`."""
    ended_at: FiniteFloat = 0.0
    ok: bool = True
    error_kind: str = ""
    cache_hit: bool = False
    attempts: NonNegativeInt = 1
    thread_id: str = ""
    price_version: str = ""
    metadata: dict[str, str] = Field(default_factory=dict)
    owner: str = ""
    """The `ToolContext.owner` of the run: two callers may choose the same run id."""


_DEFAULTS = LedgerEntry(run_id="", call_id="", kind="tool").__dict__
_ALL_FIELDS = set(_DEFAULTS)  # shared, since a frozen model never changes it
# The slots' own setters take half the time of `object.__setattr__`.
_set_fields, _set_given, _set_extra, _set_private = (
    vars(BaseModel)[slot].__set__
    for slot in (
        "__dict__",
        "__pydantic_fields_set__",
        "__pydantic_extra__",
        "__pydantic_private__",
    )
)


def _unvalidated(fields: dict[str, Any]) -> LedgerEntry:
    entry = object.__new__(LedgerEntry)
    _set_fields(entry, fields)
    _set_given(entry, _ALL_FIELDS)
    _set_extra(entry, None)
    _set_private(entry, None)
    return entry


def with_cost(entry: LedgerEntry, cost_usd: float, price_version: str = "") -> LedgerEntry:
    """A priced copy of `entry`."""
    fields = entry.__dict__.copy()
    fields["cost_usd"] = cost_usd
    if price_version:
        fields["price_version"] = price_version
    return _unvalidated(fields)


def tool_entry(
    *,
    run_id: str,
    call_id: str,
    entry_id: str,
    owner: str,
    thread_id: str,
    tool: str,
    started_at: float,
    ended_at: float,
    latency_ms: float,
    ok: bool,
    error_kind: str,
    cache_hit: bool,
    attempts: int,
) -> LedgerEntry:
    """The entry of a tool call, unvalidated; it costs 0 if the function never ran."""
    fields = _DEFAULTS.copy()
    fields["run_id"] = run_id
    fields["call_id"] = call_id
    fields["entry_id"] = entry_id
    fields["owner"] = owner
    fields["thread_id"] = thread_id
    fields["model"] = tool
    fields["started_at"] = started_at
    fields["ended_at"] = ended_at
    fields["latency_ms"] = latency_ms
    fields["ok"] = ok
    fields["error_kind"] = error_kind
    fields["cache_hit"] = cache_hit
    fields["attempts"] = attempts
    fields["cache_write_by_ttl"] = {}
    fields["metadata"] = {}
    if not attempts:
        fields["cost_usd"] = 0.0
    return _unvalidated(fields)
