"""The bundled prices, which `scripts/generate_prices.py` writes, and how names match them."""

from __future__ import annotations

import json
import re
from functools import cache
from importlib.resources import files
from typing import Any

from ._table import FORMAT, ModelRow

_COMPACT_DATE = re.compile(r"-(20\d\d)([01]\d)([0-3]\d)(?=[-:]|$)")
_PREFIX = re.compile(r"([^/:]+)[/:](.+)")
_VERTEX_PATH = re.compile(r"^(projects/[^/]+/locations/[^/]+/)?(publishers/[^/]+/)?models/")
_CLAUDE_ON_BEDROCK = re.compile(r"(^|[./])anthropic\.claude-")
Found = tuple[str, ModelRow]


def _matches(rule: Any, name: str) -> bool:
    """A rule is a list (any of), `{"all": rules}`, or an operator followed by text."""
    if isinstance(rule, list):
        return any(_matches(part, name) for part in rule)
    if isinstance(rule, dict):
        return all(_matches(part, name) for part in rule["all"])
    operator, text = rule[0], rule[1:]
    if operator == "=":
        return bool(name == text)
    if operator == "^":
        return name.startswith(text)
    if operator == "$":
        return name.endswith(text)
    return text in name if operator == "*" else re.search(text, name) is not None


class Catalogue:
    """Prices by provider. A row is validated only when a name first matches it."""

    def __init__(self, data: dict[str, Any]) -> None:
        if data["format"] != FORMAT:
            raise ValueError("the bundled prices are from another release: reinstall the package")
        self.version: str = data["version"]
        self._providers: dict[str, dict[str, Any]] = data["providers"]

    def find(self, model: str, provider: str) -> Found | None:
        """The row for a lower-case model name, as `provider` sells it."""
        model = _VERTEX_PATH.sub("", model)
        if provider in ("", "anthropic") and _CLAUDE_ON_BEDROCK.search(model):
            provider = "bedrock"  # through Anthropic's SDK, but at Amazon's prices
        seller = self._provider_named(provider)
        if seller and (found := self._sold_by(seller, model)):
            return found
        # "openai" also names a protocol that others speak; any other seller has its own prices.
        is_settled = seller not in (None, "openai")
        if (split := _PREFIX.fullmatch(model)) and (named := self._provider_named(split[1])):
            found = self._sold_by(named, split[2]) if named == seller or not is_settled else None
            if found:
                return found
        maker = None if is_settled else self._first("serves", model)
        return self._sold_by(maker, model) if maker else None

    def _provider_named(self, name: str) -> str | None:
        return name if name in self._providers else self._first("aliases", name)

    def _first(self, rule: str, name: str) -> str | None:
        known = self._providers.items()
        return next((key for key, data in known if _matches(data.get(rule, []), name)), None)

    def _sold_by(self, seller: str, model: str) -> Found | None:
        sources = (seller, *self._providers[seller].get("resells", ()))
        for name in dict.fromkeys((model, _COMPACT_DATE.sub(r"-\1-\2-\3", model))):
            for source in sources:
                for known, rule, row in self._providers[source]["models"]:
                    if _matches(rule or f"={known.lower()}", name):
                        return known, ModelRow.model_validate({**row, "provider": seller})
        return None


@cache
def bundled() -> Catalogue:
    """The prices that ship in the package."""
    return Catalogue(json.loads(files(__package__).joinpath("prices.json").read_bytes()))
