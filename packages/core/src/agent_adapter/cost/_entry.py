"""One line of the ledger."""

from __future__ import annotations

from operator import not_
from typing import Annotated, Any, Literal

from pydantic import Field, FiniteFloat, NonNegativeInt

from agent_adapter._record import Record, unvalidated

_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
UNREPORTED = {"usage": "unreported"}
"""In the metadata of a call whose tokens nobody counted: its cost is unknown, not 0."""


class LedgerEntry(Record):
    """One billable call. Its identity is its owner, its run and its `entry_id` or `call_id`."""

    run_id: str
    """The id of the run."""
    call_id: str
    """The id of the call."""
    entry_id: str = ""
    """Tells apart several entries of one call."""
    kind: Literal["llm", "tool", "api"]
    """A model call, a tool call, or a paid service that a tool or the host used."""
    stage: str = ""
    """The step of the program that made the call, for totals by stage."""
    provider: str = ""
    """The provider's name, such as "openai"."""
    model: str = ""
    """The name of the model, the tool or the service."""
    input_tokens: NonNegativeInt = 0
    """The tokens that were read at the full price."""
    cached_input_tokens: NonNegativeInt = 0
    """The tokens that were read from the provider's prompt cache."""
    cache_write_input_tokens: NonNegativeInt = 0
    """The tokens that were written to that cache."""
    cache_write_by_ttl: dict[str, NonNegativeInt] = Field(default_factory=dict)
    """Those tokens by their lifetime, where that changes the price."""
    output_tokens: NonNegativeInt = 0
    """The tokens that the model wrote."""
    reasoning_tokens: NonNegativeInt = 0
    """The part of `output_tokens` that was reasoning."""
    units: _Amount = 0.0
    """What an API bills for other than tokens, such as searches or minutes."""
    surcharges: dict[str, NonNegativeInt] = Field(default_factory=dict, repr=False, exclude_if=not_)
    """Counts of what the provider bills on top, by name."""
    cost_usd: _Amount | None = None
    """None asks the ledger to price the entry; once recorded, it means unknown."""
    latency_ms: FiniteFloat = 0.0
    """How long the call took."""
    started_at: FiniteFloat = 0.0
    """Seconds since the epoch, like `ended_at`."""
    ended_at: FiniteFloat = 0.0
    """When it ended, in seconds since 1970."""
    ok: bool = True
    """Whether it succeeded."""
    error_kind: str = ""
    """The `kind` of its error, if it failed."""
    cache_hit: bool = False
    """Whether our own cache answered it, at no cost."""
    attempts: NonNegativeInt = 1
    """How many times it was started."""
    thread_id: str = ""
    """The conversation that the run belongs to."""
    price_version: str = ""
    """The version of the price table that gave its cost."""
    metadata: dict[str, str] = Field(default_factory=dict)
    """Labels of your own."""
    owner: str = ""
    """The `ToolContext.owner` of the run: two callers may choose the same run id."""


_DEFAULTS = LedgerEntry(run_id="", call_id="", kind="tool").__dict__

ToolRow = tuple[str, str, str, str, str, int, float, float, str, bool, int]
"""A tool call's run id, owner, call id, thread id, tool, a number unique in this process, end
time, latency, error kind, cache hit and attempts: a fifth of the size and cost of an entry."""


def with_cost(entry: LedgerEntry, cost_usd: float, price_version: str = "") -> LedgerEntry:
    """A priced copy of `entry`.

    Args:
        entry: The call.
        cost_usd: What it cost.
        price_version: The version of the price table that says so.
    """
    return entry.copy_with(cost_usd=cost_usd, price_version=price_version or entry.price_version)


def tool_entry(row: ToolRow, cost_usd: float | None = None) -> LedgerEntry:
    """The entry of a tool call; it costs 0 if the function never ran.

    Args:
        row: What the executor noted of the call.
        cost_usd: What it cost, if that is known.
    """
    run_id, owner, call_id, thread_id, tool, number, ended_at, latency_ms, error, hit, tries = row
    fields: dict[str, Any] = {
        "run_id": run_id,
        "call_id": call_id,
        # Not the call id alone, which a tool's own entry or a repeat of the call may use too.
        "entry_id": f"{call_id}:{ended_at:.6f}:{number}",
        "owner": owner,
        "thread_id": thread_id,
        "model": tool,
        "started_at": ended_at - latency_ms / 1000,
        "ended_at": ended_at,
        "latency_ms": latency_ms,
        "ok": not error,
        "error_kind": error,
        "cache_hit": hit,
        "attempts": tries,
        "cost_usd": cost_usd if tries else 0.0,
        "cache_write_by_ttl": {},
        "surcharges": {},
        "metadata": {},
    }
    return unvalidated(LedgerEntry, _DEFAULTS | fields)
