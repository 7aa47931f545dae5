"""A schema with a discriminator, and the schemas that it tells apart."""

from __future__ import annotations

import re
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from typing import Any

from ._documents import Document, Fault


def tag_of(node: Any) -> str:
    """The property that says which member of the family a value is; empty if there is none."""
    found = node.get("discriminator") if isinstance(node, dict) else None
    name = found.get("propertyName") if isinstance(found, dict) else found  # text in Swagger 2.0
    return name if isinstance(name, str) else ""


class Families:
    def __init__(self, document: Document) -> None:
        self._document = document

    def mapped(self, node: dict[str, Any]) -> dict[str, list[str]]:
        """Each member that the discriminator names, with the values that stand for it."""
        given = (
            node["discriminator"].get("mapping")
            if isinstance(node["discriminator"], dict)
            else None
        )
        values: dict[str, list[str]] = defaultdict(list)
        for value, target in given.items() if isinstance(given, dict) else ():
            ref = (
                str(target)
                if re.search(r"[/#]|\.(json|ya?ml)$", str(target))
                else self._home + str(target)
            )
            with suppress(Fault):  # the mapping often outlives a schema
                self._document.at(ref)
                values[self._document.canonical(ref)].append(value)
        return values

    def descendants(self, ref: str) -> list[str]:
        """The named schemas that take `ref` in with `allOf`, at any depth."""
        found = [ref]
        for parent in found:
            found += [child for child in self._children.get(parent, ()) if child not in found]
        return found[1:]

    @property
    def _home(self) -> str:
        return "#/definitions/" if self._document.is_swagger else "#/components/schemas/"

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        children: dict[str, list[str]] = defaultdict(list)
        with suppress(Fault):
            for name in self._document.follow({"$ref": self._home.rstrip("/")}, "schemas"):
                ref = self._home + name.replace("~", "~0").replace("/", "~1")
                with suppress(Fault):
                    for base in self._document.part(
                        self._document.follow({"$ref": ref}, name), "allOf", list
                    ):
                        if isinstance(base, dict) and "$ref" in base:
                            children[self._document.canonical(base["$ref"])].append(
                                self._document.canonical(ref)
                            )
        return children
