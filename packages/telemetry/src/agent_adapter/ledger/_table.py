"""The format of a price table, and the rates that one of its rows gives."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import UTC, date, datetime, time
from difflib import get_close_matches
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, ValidationError, model_validator
from pydantic_core import ErrorDetails

from agent_adapter.authoring import Record
from agent_adapter.errors import ConfigError
from agent_adapter.models import ModelCaps

from ._resolved import ResolvedPrice

FORMAT = 1
_Usd = Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]


class Rates(Record):
    input: _Usd | None = None
    cached_input: _Usd | None = None
    cache_write: _Usd | None = None
    cache_write_by_ttl: dict[str, _Usd] | None = None
    output: _Usd | None = None
    reasoning: _Usd | None = None
    per_call: _Usd | None = None
    per_second: _Usd | None = None
    per_unit: _Usd | None = None

    @model_validator(mode="after")
    def _has_no_rate_that_would_count_as_zero(self) -> Self:
        for name in ("input", "output"):
            if name in self.model_fields_set and getattr(self, name) is None and self.given():
                raise ValueError(f'"{name}" is null: give its price, or 0 if it costs nothing')
        return self

    def given(self) -> dict[str, Any]:
        """The rates that are set."""
        rates = self.__dict__
        return {name: rates[name] for name in _RATE_NAMES if rates[name] is not None}


_RATE_NAMES = tuple(Rates.model_fields)


class Tier(Rates):
    """Rates for the whole of a call whose prompt has more than `above` tokens."""

    above: NonNegativeInt


class Plan(Rates):
    tiers: tuple[Tier, ...] = ()
    free: bool = False

    @property
    def is_priced(self) -> bool:
        return self.free or bool(self.given())

    @model_validator(mode="after")
    def _is_free_or_has_rates(self) -> Self:
        if self.free and (self.given() or self.tiers):
            raise ValueError('a free price has no rates: remove them, or remove "free"')
        if self.tiers and not self.given():
            raise ValueError('tiers need base rates beside them: add "input" and "output"')
        return self


class Change(Plan):
    """Rates that replace all of the row's from a date on, or in a daily UTC interval."""

    since: date | None = None
    hours: tuple[time, time] | None = None

    @model_validator(mode="after")
    def _says_when_and_what(self) -> Self:
        if self.since is None and self.hours is None:
            raise ValueError('add "since": "2027-01-31" or "hours": ["01:00", "04:00"]')
        if any(bound.tzinfo for bound in self.hours or ()):
            raise ValueError('write "hours" in UTC, with no offset')
        if not self.is_priced:
            raise ValueError('a change replaces every rate: give them, or "free": true')
        return self

    def applies(self, at: datetime) -> bool:
        if self.since is not None and at.date() < self.since:
            return False
        if self.hours is None:
            return True
        (start, end), now = self.hours, at.time()
        return start <= now < end if start <= end else not end <= now < start


class ModelRow(Plan):
    provider: str = ""
    changes: tuple[Change, ...] = ()
    caps: ModelCaps | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.is_priced and (self.changes or self.caps is None):
            raise ValueError(
                'give a price: "input" and "output" in USD per million tokens, "per_call", '
                '"per_second", "per_unit", or "free": true'
            )
        return self

    def resolve(
        self, name: str, version: str, input_tokens: int, at: datetime, *, is_list_price: bool
    ) -> ResolvedPrice:
        at = at.astimezone(UTC)
        plan = next((change for change in reversed(self.changes) if change.applies(at)), self)
        rates = plan.given()
        by_ttl = dict(plan.cache_write_by_ttl or {})
        for tier in sorted(plan.tiers, key=lambda tier: tier.above):
            if input_tokens > tier.above:
                rates |= tier.given()
                by_ttl |= tier.cache_write_by_ttl or {}
        full = rates.get("input", 0.0)
        unset = {"input": full, "cached_input": full, "cache_write": full, "output": 0.0}
        rates = unset | rates | {"cache_write_by_ttl": by_ttl}
        return ResolvedPrice(
            name,
            self.provider,
            version=version,
            free=plan.free,
            is_list_price=is_list_price,
            **rates,
        )


class ToolRow(Record):
    provider: str = ""
    per_call: _Usd = 0.0
    per_second: _Usd = 0.0

    def resolve(self, name: str, version: str) -> ResolvedPrice:
        return ResolvedPrice(
            name, self.provider, 0.0, 0.0, 0.0, {}, 0.0, version, self.per_call, self.per_second
        )


class Table(Record):
    format: Annotated[int, Field(ge=FORMAT, le=FORMAT)] = FORMAT
    version: Annotated[str, Field(coerce_numbers_to_str=True)] = "custom"
    models: dict[str, ModelRow] = Field(default_factory=dict)
    tools: dict[str, ToolRow] = Field(default_factory=dict)


def parse_table(data: Any, source: str) -> Table:
    """`data` as a table, or a `ConfigError` that lists every fault."""
    if not isinstance(data, Mapping):
        raise ConfigError(f'{source} must be an object like {{"version": "1", "models": {{...}}}}')
    if isinstance(found := data.get("format"), int) and found > FORMAT:
        raise ConfigError(
            f"{source} is in format {found}, and this release reads format {FORMAT}: "
            "upgrade Agent Adapter"
        )
    try:
        return Table.model_validate(data)
    except ValidationError as error:
        faults = "".join(f"\n  - {_describe(fault)}" for fault in error.errors())
        raise ConfigError(f"{source} is invalid:{faults}") from None


def _describe(fault: ErrorDetails) -> str:
    first, *rest = path = fault["loc"] or ("",)
    where = f"{first}" + "".join(f"[{part!r}]" for part in rest)
    if fault["type"] == "model_type":
        return f"{where}: must be an object"
    if fault["type"] != "extra_forbidden":
        return f"{where}: {fault['msg'].removeprefix('Value error, ')}"
    known = list(_record_at(path[:-1]).model_fields)
    if near := get_close_matches(str(path[-1]), known, n=1):
        return f"{where}: unknown key; did you mean {near[0]!r}?"
    hint = '; a model goes under "models"' if not rest else ""
    return f"{where}: unknown key; the keys are {', '.join(known)}{hint}"


def _record_at(path: tuple[int | str, ...]) -> type[Record]:
    if not path:
        return Table
    if path[0] == "tools":
        return ToolRow
    inner: dict[int | str, type[Record]] = {"caps": ModelCaps, "tiers": Tier, "changes": Change}
    return next((inner[part] for part in reversed(path[2:]) if part in inner), ModelRow)
