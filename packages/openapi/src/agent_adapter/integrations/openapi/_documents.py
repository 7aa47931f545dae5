"""Loading a document, and following its references, also into the files beside it."""

from __future__ import annotations

import json
import os
import posixpath
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

from agent_adapter.authoring import printable
from agent_adapter.documents import Unreadable, parse_json, parse_yaml
from agent_adapter.errors import ConfigError
from agent_adapter.files import read_text

T = TypeVar("T")
Source = Mapping[str, Any] | str | os.PathLike[str]
_URL = re.compile(r"[A-Za-z][\w+.-]*:|//")
_SUFFIXES = (".json", ".yaml", ".yml")
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_FRACTION = re.compile(r"[-+]?(\.[0-9]+|(0|[1-9][0-9]{0,99})(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?")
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
    value = _WORDS.get(value, value) if shape is bool and isinstance(value, str) else value
    if not isinstance(value, shape):
        raise Fault(f"{key!r} must be {_SHAPES[shape]}")
    return value


class Document:
    """Other files are read only inside `folder`, and only for a document that is a file itself."""

    def __init__(self, source: Source, max_bytes: int, folder: Path | None = None) -> None:
        source = source.removeprefix("\ufeff") if isinstance(source, str) else source
        self.name, text = _text_of(source, max_bytes)
        self._path = Path(self.name).expanduser().resolve() if _is_path(source) else None
        self._folder = folder.expanduser().resolve() if folder else self._path and self._path.parent
        self._bytes_left = max_bytes - len(text)
        self._files: dict[str, Any] = {}
        try:
            self.root: dict[str, Any] = _checked(_parsed(text, max_bytes))
        except Unreadable as error:
            raise ConfigError(_located(self.name, error)) from None
        self.is_swagger = "openapi" not in self.root
        self.version = "2.0" if self.is_swagger else str(self.root["openapi"]).strip()[:3]

    def canonical(self, ref: Any) -> str:
        """The one spelling of a reference. A file in it is relative to the document's folder."""
        if not isinstance(ref, str):
            raise Fault(f"a $ref must be text, not {type(ref).__name__}")
        file, _, pointer = ref.partition("#")
        if not file:
            return ref
        if self._path is None or _URL.match(file):
            raise Fault(
                f"$ref {ref!r} is not followed: no address is fetched, and another file is read "
                "only for a document that is given by its path"
            )
        file = posixpath.normpath(file)
        return ("" if self._path.parent / unquote(file) == self._path else file) + "#" + pointer

    def at(self, ref: Any, seen: tuple[str, ...] = ()) -> Any:
        """What `ref` points to."""
        if (own := self.canonical(ref)) in seen:
            raise Fault(f"$ref {ref!r} leads back to itself")
        file, _, pointer = own.partition("#")
        node = self._file(file) if file else self.root
        if not pointer.startswith("/") and (pointer or not file):
            raise Fault(f"$ref {ref!r} is not a JSON pointer, such as #/components/schemas/Pet")
        for step in pointer.split("/")[1:]:
            step = unquote(step).replace("~1", "/").replace("~0", "~")
            while isinstance(node, dict) and step not in node and "$ref" in node:
                node, seen = (
                    self.at(node["$ref"], (*seen, own)),
                    (*seen, self.canonical(node["$ref"])),
                )
            try:
                node = node[int(step)] if isinstance(node, list) else node[step]
            except (LookupError, TypeError, ValueError):
                raise Fault(f"$ref {ref!r} points to nothing") from None
        return node

    def follow(self, node: Any, what: str) -> dict[str, Any]:
        """The object that `node` is or refers to, with the keys beside each reference on top."""
        if not isinstance(node := self._followed(node), dict):
            raise Fault(f"{what} must be an object")
        return node

    def part(self, parent: dict[str, Any], key: str, shape: type[T]) -> T:
        """`part`, where the value may be given by reference."""
        return part({key: self._followed(parent.get(key))}, key, shape)

    def text(self, parent: dict[str, Any], key: str) -> str:
        """A description. One that is in a file of prose is left out, since no call needs it."""
        with suppress(Fault):
            if not isinstance(value := self._followed(parent.get(key)), dict | list | None):
                return str(value).strip()
        return ""

    def _followed(self, node: Any) -> Any:
        seen: list[str] = []
        # Among a schema's properties, one may itself be named "$ref".
        while isinstance(node, dict) and not isinstance(node.get("$ref", {}), dict):
            if (ref := self.canonical(node["$ref"])) in seen:
                raise Fault(f"$ref {node['$ref']!r} leads back to itself")
            seen.append(ref)
            beside = {key: value for key, value in node.items() if key != "$ref"}
            target = self.at(ref)
            node = target | beside if isinstance(target, dict) else target
        return node

    def _file(self, name: str) -> Any:
        if name not in self._files:
            try:
                self._files[name] = self._read(name)
            except Fault as fault:
                self._files[name] = fault
        if isinstance(data := self._files[name], Fault):
            raise Fault(str(data))
        return data

    def _read(self, name: str) -> Any:
        assert self._path is not None and self._folder is not None
        if "\0" in (relative := unquote(name)) or not relative.lower().endswith(_SUFFIXES):
            raise Fault(f"$ref {name!r} names no JSON or YAML file")
        if not (path := (self._path.parent / relative).resolve()).is_relative_to(self._folder):
            raise Fault(f"$ref {name!r} leads out of {self._folder}: pass a wider ref_folder=")
        if path == self._path:
            return self.root
        most = max(self._bytes_left, 1)
        text = read_text(path, error=lambda said: Fault(str(_file_error(said))), max_bytes=most)
        self._bytes_left -= len(text)
        try:
            return _rebased(_parsed(text, most), name)
        except Unreadable as error:
            raise Fault(_located(name, error)) from None


def _rebased(data: Any, file: str) -> Any:
    """`data`, whose references now start at the document's folder and not at `file`."""

    def moved(ref: str) -> str:
        if ref.startswith("#"):
            return file + ref
        return ref if _URL.match(ref) else posixpath.join(posixpath.dirname(file), ref)

    waiting, seen = [data], set()
    while waiting:
        if isinstance(node := waiting.pop(), dict | list) and id(node) not in seen:
            seen.add(id(node))
            waiting += node.values() if isinstance(node, dict) else node
            if isinstance(node, dict) and isinstance(node.get("$ref"), str):
                node["$ref"] = moved(node["$ref"])
            if (
                isinstance(node, dict)
                and "propertyName" in node
                and isinstance(node.get("mapping"), dict)
            ):
                node["mapping"] = {
                    value: "./" + moved(ref) if {*"/#"} & {*ref} or ref.endswith(_SUFFIXES) else ref
                    for value, ref in node["mapping"].items()
                    if isinstance(ref, str)
                }
    return data


def _located(name: str, error: Unreadable) -> str:
    said = printable(str(error)) + " (max_document_bytes)" * str(error).endswith(" bytes")
    return f"{name}{f', line {error.line}' if error.line else ''}: {said}"


def _is_path(source: Source) -> bool:
    is_text = isinstance(source, str) and ("\n" in source or source.lstrip().startswith("{"))
    return isinstance(source, str | os.PathLike) and not is_text


def _text_of(source: Source, max_bytes: int) -> tuple[str, str]:
    name = "the OpenAPI document"
    if isinstance(source, Mapping):
        text = _dumped(source, max_bytes)
    elif isinstance(source, str) and not _is_path(source):
        text = source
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
    if text.lstrip().startswith(("{", "//", "/*")):
        return parse_json(text)
    return parse_yaml(text, _scalar, max_bytes=max_bytes)


def _scalar(text: str) -> Any:
    """OpenAPI gives YAML's scalars the types of JSON."""
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FRACTION.fullmatch(text) else text


def _checked(root: Any) -> dict[str, Any]:
    if not isinstance(root, dict) or not {"openapi", "swagger"} & root.keys():
        raise Unreadable("this is not an OpenAPI document: it has no 'openapi' key at the top")
    version = str(root.get("openapi", root.get("swagger"))).strip()
    if not re.match(r"3\.[012](\.|$)" if "openapi" in root else r"2(\.0|$)", version):
        raise Unreadable(
            f"version {version[:20]} is not supported; Swagger 2.0 and OpenAPI 3.0 to 3.2 are"
        )
    if not isinstance(root.get("paths"), dict) or not root["paths"]:
        raise Unreadable("it has no operations under 'paths'")
    return root
