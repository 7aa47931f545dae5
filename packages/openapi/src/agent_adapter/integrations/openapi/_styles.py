"""Writing a parameter's value in the style that the document gives it."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "tabDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form",),
}
"""The styles of each location, its default first."""
_DELIMITERS = {"spaceDelimited": "%20", "pipeDelimited": "%7C", "tabDelimited": "%09"}
# Even with allowReserved, "&", "#" and "+" stay encoded: they would change the other parameters.
_RESERVED = ":/?@!$'()*,;="


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else as_json(value)


def encoded(text: str) -> str:
    return quote(text, safe="")


@dataclass(frozen=True, slots=True)
class Style:
    name: str = "form"
    explode: bool = True
    allow_reserved: bool = False
    is_json: bool = False

    def text(self, name: str, value: Any, escape: Callable[[str], str] = encoded) -> str:
        """The value for a path or a header."""
        value = as_json(value) if self.is_json else value
        items = _items(value, escape, "=" if self.explode else ",")
        if self.name == "simple":
            return ",".join(items)
        if self.name == "label":
            return "." + ("." if self.explode else ",").join(items)
        if self.explode and isinstance(value, dict):
            return "".join(f";{item}" for item in items)
        groups = items if self.explode else [",".join(items)]
        return "".join(f";{encoded(name)}{'=' if group else ''}{group}" for group in groups)

    def pairs(self, name: str, value: Any) -> list[tuple[str, str]]:
        """The encoded names and values for a query, a cookie or a form."""
        value = as_json(value) if self.is_json else value

        def escape(text: str) -> str:
            return quote(text, safe=_RESERVED if self.allow_reserved else "")

        if self.name == "deepObject":
            return [(encoded(key), escape(text)) for key, text in _deep(name, value)]
        if self.explode and isinstance(value, dict):
            given = [(key, item) for key, item in value.items() if item is not None]
            return [(encoded(key), text) for key, item in given for text in _each(item, escape)]
        items = _items(value, escape, delimiter := _DELIMITERS.get(self.name, ","))
        groups = items if self.explode or not items else [delimiter.join(items)]
        return [(encoded(name), group) for group in groups]


def _each(value: Any, escape: Callable[[str], str]) -> list[str]:
    values = value if isinstance(value, list) else [value]
    return [escape(as_text(item)) for item in values if item is not None]


def _items(value: Any, escape: Callable[[str], str], between: str) -> list[str]:
    if not isinstance(value, dict):
        return _each(value, escape)
    return [escape(k) + between + escape(as_text(v)) for k, v in value.items() if v is not None]


def _deep(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """OpenAPI defines one level; below it, this is the bracket form that servers read."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _deep(f"{name}[{key}]", item)
    elif value is not None:
        yield name, as_text(value)
