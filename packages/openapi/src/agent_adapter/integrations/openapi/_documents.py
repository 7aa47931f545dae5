"""Loading a document, and following the references inside it."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from typing import Any, TypeVar
from urllib.parse import unquote

from agent_adapter.authoring import printable
from agent_adapter.errors import ConfigError
from agent_adapter.files import read_text

from ._yaml import Unreadable, parse_yaml

T = TypeVar("T")
Source = Mapping[str, Any] | str | os.PathLike[str]
_SHAPES: dict[type, str] = {
    dict: "an object",
    list: "a list",
    str: "a string",
    bool: "true or false",
}


class Fault(Exception):
    """A part of the document cannot be used."""


def part(parent: dict[str, Any], key: str, shape: type[T]) -> T:
    """`parent[key]`, which must be a `shape`; an empty one when it is absent."""
    if (value := parent.get(key)) is None:
        return shape()
    if not isinstance(value, shape):
        raise Fault(f"{key!r} must be {_SHAPES[shape]}")
    return value


class Document:
    def __init__(self, source: Source, max_bytes: int) -> None:
        self.name, text = _text_of(source, max_bytes)
        try:
            self.root: dict[str, Any] = _checked(_parsed(text, max_bytes))
        except Unreadable as error:
            where = f"{self.name}, line {error.line}" if error.line else self.name
            raise ConfigError(f"{where}: {printable(str(error))}") from None

    def at(self, ref: Any) -> Any:
        """What `ref` points to."""
        if not isinstance(ref, str) or not ref.startswith("#/"):
            raise Fault(
                f"$ref {ref!r} is not a pointer into this document, and no other is followed; "
                "bundle the document into one file"
            )
        node: Any = self.root
        for step in unquote(ref[2:]).split("/"):
            step = step.replace("~1", "/").replace("~0", "~")
            try:
                node = node[int(step)] if isinstance(node, list) else node[step]
            except (LookupError, TypeError, ValueError):
                raise Fault(f"$ref {ref!r} points to nothing") from None
        return node

    def follow(self, node: Any, what: str) -> dict[str, Any]:
        """The object that `node` is or refers to, with the keys beside each reference on top."""
        seen: list[Any] = []
        while isinstance(node, dict) and "$ref" in node:
            if (ref := node["$ref"]) in seen:
                raise Fault(f"$ref {ref!r} leads back to itself")
            seen.append(ref)
            beside = {key: value for key, value in node.items() if key != "$ref"}
            target = self.at(ref)
            node = target | beside if isinstance(target, dict) else target
        if not isinstance(node, dict):
            raise Fault(f"{what} must be an object")
        return node


def _text_of(source: Source, max_bytes: int) -> tuple[str, str]:
    name = "the OpenAPI document"
    if isinstance(source, Mapping):
        text = _dumped(source, max_bytes)
    elif isinstance(source, str) and ("\n" in source or source.lstrip().startswith("{")):
        text = source.removeprefix("\ufeff")
    elif isinstance(source, str) and re.match(r"https?://", source, re.IGNORECASE):
        raise ConfigError("a document is not fetched: download it, and pass its path or its data")
    elif isinstance(source, str | os.PathLike):
        return os.fspath(source), read_text(source, error=_file_error, max_bytes=max_bytes)
    else:
        raise ConfigError(f"spec must be a path, text or a mapping, got {type(source).__name__}")
    if len(text) > max_bytes:
        raise ConfigError(
            f"{name} is larger than the limit of {max_bytes} bytes (max_document_bytes)"
        )
    return name, text


def _file_error(message: str) -> ConfigError:
    return ConfigError(message.replace("(max_bytes)", "(max_document_bytes)"))


def _dumped(source: Mapping[str, Any], max_bytes: int) -> str:
    """As JSON, up to just past the limit: a YAML loader leaves dates, integer keys and aliases."""
    encoder = json.JSONEncoder(default=lambda v: dict(v) if isinstance(v, Mapping) else str(v))
    pieces, size = [], 0
    try:
        for piece in encoder.iterencode(source):
            pieces.append(piece)
            if (size := size + len(piece)) > max_bytes:
                break
    except (RecursionError, TypeError, ValueError) as error:
        raise ConfigError(f"the OpenAPI document is not JSON data: {error}") from None
    return "".join(pieces)


def _parsed(text: str, max_bytes: int) -> Any:
    if not text.lstrip().startswith("{"):
        return parse_yaml(text, max_bytes)
    try:
        return json.loads(text, object_pairs_hook=_unique)
    except RecursionError:
        raise Unreadable("it is nested too deeply") from None
    except ValueError as error:
        said = getattr(error, "msg", "a number is too long")
        raise Unreadable(f"not valid JSON: {said}", getattr(error, "lineno", None)) from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise Unreadable(f"the key {key!r} is given twice; keep one")
        mapping[key] = value
    return mapping


def _checked(root: Any) -> dict[str, Any]:
    if isinstance(root, dict) and "swagger" in root:
        raise Unreadable("this is Swagger 2.0; convert it to OpenAPI 3, as swagger2openapi does")
    if not isinstance(root, dict) or "openapi" not in root:
        raise Unreadable("this is not an OpenAPI document: it has no 'openapi' key at the top")
    if not re.match(r"3\.[01](\.|$)", version := str(root["openapi"]).strip()):
        raise Unreadable(f"OpenAPI {version[:20]} is not supported; 3.0 and 3.1 are")
    if not isinstance(root.get("paths"), dict) or not root["paths"]:
        raise Unreadable("it has no operations under 'paths'")
    return root
