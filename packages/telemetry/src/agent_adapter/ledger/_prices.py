"""Price tables: the bundled one, and the host's own on top of it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, time
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from agent_adapter.authoring import checks_types
from agent_adapter.errors import ConfigError
from agent_adapter.files import json_values, read_text
from agent_adapter.models import ModelCaps

from ._catalogue import Catalogue, Found, bundled
from ._resolved import ResolvedPrice, When
from ._table import parse_table

if TYPE_CHECKING:
    from agent_adapter import Usage

Row = TypeVar("Row")
Source = Mapping[str, Any] | str | os.PathLike[str]
_SNAPSHOT = re.compile(r"[-@]20\d\d-?[01]\d-?[0-3]\d$")


class _Rows(Generic[Row]):
    """Rows by name or glob pattern: a name wins, then the pattern that spells out the most."""

    def __init__(self, rows: Mapping[str, Row]) -> None:
        self._rows = {name.lower(): (name, row) for name, row in rows.items()}
        patterns = [name for name in self._rows if set(name) & set("*?[")]
        self._patterns = sorted(patterns, key=lambda name: -len(name.replace("*", "")))

    def find(self, *names: str) -> tuple[str, Row] | None:
        for name in names:
            if name in self._rows:
                return self._rows[name]
        for pattern in self._patterns:
            if any(fnmatchcase(name, pattern) for name in names):
                return self._rows[pattern]
        return None


class _Layer:
    """One of the host's tables."""

    def __init__(self, data: Any, source: str) -> None:
        table = parse_table(data, source)
        self.version = table.version
        self.tools = _Rows(table.tools)
        self._models = _Rows(table.models)

    def find(self, model: str, provider: str) -> Found | None:
        # Providers answer with a snapshot's name, whichever name the request used.
        names = [model, _SNAPSHOT.sub("", model)]
        bare = [re.sub(r"^[\w-]+[/:]", "", name) for name in names]
        sold = [f"{provider}/{name}" for name in names if provider]
        return self._models.find(*sold, *names, *bare)


@checks_types
class Prices:
    """An immutable price table. Start from `default()`, `load()` or `empty()`.

    Args:
        table: The rates, in the form of the bundled table.
    """

    def __init__(self, table: Mapping[str, Any]) -> None:
        self._use((_Layer(table, "the price table"),))

    def _use(self, layers: tuple[_Layer | Catalogue, ...]) -> None:
        self.layers = layers  # the first that knows a name decides
        self._rows_for = lru_cache(maxsize=1024)(self._find_rows)
        self._tool_price = lru_cache(maxsize=1024)(self._find_tool)

    @classmethod
    def _of(cls, *layers: _Layer | Catalogue) -> Prices:
        prices = cls.__new__(cls)
        cls._use(prices, layers)
        return prices

    def __reduce__(self) -> tuple[Any, ...]:
        return self._of, self.layers

    @staticmethod
    @cache
    def default() -> Prices:
        """List prices of public models, from the `genai-prices` project; they are estimates."""
        return Prices._of(bundled())

    @classmethod
    def empty(cls) -> Prices:
        """A table that knows no model."""
        return cls._of()

    @classmethod
    def load(cls, source: Source) -> Prices:
        """The table in a mapping or a JSON file.

        Args:
            source: The mapping, or the file's path.
        """
        if isinstance(source, str | os.PathLike):
            return cls._of(_Layer(_read_json(Path(source)), f"the price table {source}"))
        return cls(source)

    def merged(self, other: Source | Prices) -> Prices:
        """A new table in which the rows of `other` win over these.

        Args:
            other: A table, a mapping or a JSON file's path.
        """
        top = other if isinstance(other, Prices) else Prices.load(other)
        return self._of(*top.layers, *self.layers)

    @property
    def version(self) -> str:
        """The versions of the merged tables, joined by `+`."""
        return "+".join(layer.version for layer in reversed(self.layers))

    def resolve(
        self, model: str, *, provider: str = "", input_tokens: int = 0, at: When = None
    ) -> ResolvedPrice | None:
        """The rates of `model` for a prompt of `input_tokens`; None if they are unknown."""
        for layer, (name, row) in self._rows_for(model, provider):
            if row.is_priced:
                is_listed = isinstance(layer, Catalogue)
                return row.resolve(
                    name, layer.version, input_tokens, _moment(at), is_list_price=is_listed
                )
        return None

    def resolve_tool(self, name: str) -> ResolvedPrice | None:
        """The rates in the "tools" section; None for a tool that it does not list."""
        return self._tool_price(name)

    def cost(
        self, model: str, usage: Usage, *, provider: str = "", seconds: float = 0.0, at: When = None
    ) -> float | None:
        """The USD of one call; None if the price of the model or of a surcharge is unknown.

        Args:
            model: The model's name.
            usage: The tokens that the provider bills.
            provider: The provider's name, such as "openai".
            seconds: How long it took, for rates by the second.
            at: When it was made, since prices change; by default, now.
        """
        price = self.resolve(model, provider=provider, input_tokens=usage.total_input_tokens, at=at)
        return price.cost(usage, seconds=seconds) if price and price.covers(usage) else None

    def caps(self, model: str, *, provider: str = "") -> ModelCaps:
        """What the tables know of `model`; the cautious defaults if they know nothing.

        Args:
            model: The model's name.
            provider: The provider's name, such as "openai".
        """
        known: dict[str, Any] = {}
        for _, (_, row) in reversed(self._rows_for(model, provider)):
            if row.caps is not None:
                known |= row.caps.model_dump(exclude_unset=True)
        return ModelCaps(**known)

    def __repr__(self) -> str:
        return f"Prices(version={self.version!r})"

    def _find_rows(self, model: str, provider: str) -> list[tuple[_Layer | Catalogue, Found]]:
        model, provider = model.strip().lower(), provider.strip().lower()
        rows = ((layer, layer.find(model, provider)) for layer in self.layers)
        return [(layer, found) for layer, found in rows if found]

    def _find_tool(self, name: str) -> ResolvedPrice | None:
        for layer in self._own_layers():
            if found := layer.tools.find(name.lower()):
                return found[1].resolve(found[0], layer.version)
        return None

    def _own_layers(self) -> Iterator[_Layer]:
        return (layer for layer in self.layers if isinstance(layer, _Layer))


def _moment(at: When) -> datetime:
    if at is None:
        return datetime.now(UTC)
    if isinstance(at, datetime):
        return at if at.tzinfo else at.replace(tzinfo=UTC)
    if isinstance(at, date):
        return datetime.combine(at, time(), UTC)
    return datetime.fromtimestamp(at, UTC)


def _read_json(path: Path) -> Any:
    def refusal(fault: str) -> ConfigError:
        return ConfigError(f"the price table {path}, {fault}")

    tables = list(json_values(read_text(path.expanduser()), error=refusal))
    if len(tables) != 1:
        raise refusal(f"holds {len(tables)} JSON values: it must be one object")
    return tables[0][1]
