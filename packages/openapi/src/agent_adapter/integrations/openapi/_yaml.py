"""YAML as the JSON data that OpenAPI means by it.

PyYAML's own loaders follow YAML 1.1, where `on` is true and `2024-01-01` is a date, and its
fast one overflows the C stack on deep input. So the data is built here from the parser's events.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import yaml

MAX_DEPTH = 200
_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_FRACTION = re.compile(r"[-+]?(\.[0-9]+|(0|[1-9][0-9]{0,99})(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?")
_STANDARD = "tag:yaml.org,2002:"
_TAGS = {None, "!", *(_STANDARD + t for t in ("str", "int", "float", "bool", "null", "map", "seq"))}
# What a value counts for beside its text, so that aliases of empty lists add up too.
_OVERHEAD = 8
_HINTS = {
    r"^ *\t": "indent with spaces, not tabs",
    r"^```": "remove the Markdown fence",
    r"^ *(//|/\*)": "remove the comment, which neither JSON nor YAML reads",
    "\xa0": "replace the no-break spaces with plain ones",
}


class Unreadable(Exception):
    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(problem)
        self.line = line


@dataclass(slots=True)
class _Open:
    value: Any
    anchor: str | None = None
    size_before: int = 0
    key: str | None = None


def parse_yaml(text: str, max_bytes: int) -> Any:
    try:
        return _build(text, max_bytes)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line + 1 if mark else None
        said = ", ".join(filter(None, [error.context, error.problem]))
        near = "\n".join(text.split("\n")[max(line - 3, 0) : line]) if line else ""
        said += "".join(f"; {fix}" for sign, fix in _HINTS.items() if re.search(sign, near, re.M))
        raise Unreadable(f"not valid YAML: {said}", line) from None
    except (yaml.YAMLError, UnicodeError):
        raise Unreadable("not valid YAML: it holds a control character") from None


def _build(text: str, max_bytes: int) -> Any:
    documents: list[Any] = []
    stack, size = [_Open(documents)], 0
    anchors: dict[str | None, tuple[Any, int]] = {}
    for event in yaml.parse(text, _PARSER):
        line, top = event.start_mark.line + 1 if event.start_mark else 0, stack[-1]
        wants_key = isinstance(top.value, dict) and top.key is None
        if (tag := getattr(event, "tag", None)) not in _TAGS:
            raise Unreadable(f"the tag {tag} is not JSON; quote a value that starts with !", line)
        if isinstance(event, yaml.ScalarEvent):
            is_text = wants_key or tag in ("!", _STANDARD + "str") or (event.style and not tag)
            value = event.value if is_text else _scalar(event.value)
            size += len(event.value) + _OVERHEAD
            anchors[event.anchor] = value, len(event.value) + _OVERHEAD
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(stack) > MAX_DEPTH:
                raise Unreadable(f"it is nested deeper than the limit of {MAX_DEPTH} levels", line)
            empty: Any = {} if isinstance(event, yaml.MappingStartEvent) else []
            stack.append(_Open(empty, event.anchor, size))
            size += _OVERHEAD
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            value = _merged(stack.pop().value, line)
            anchors[top.anchor] = value, size - top.size_before
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise Unreadable(f"the alias *{event.anchor} has no finished anchor above it", line)
            value, expanded = anchors[event.anchor]
            if (size := size + expanded) > max_bytes:
                raise Unreadable(
                    f"with its aliases written out it is larger than the limit of {max_bytes} "
                    "bytes (max_document_bytes)",
                    line,
                )
        else:
            continue
        _add(stack[-1], value, line)
    documents = [document for document in documents if document is not None]
    if len(documents) > 1:
        raise Unreadable("it holds several YAML documents; keep one")
    return documents[0] if documents else None


def _scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FRACTION.fullmatch(text) else text


def _add(parent: _Open, value: Any, line: int) -> None:
    if isinstance(parent.value, list):
        parent.value.append(value)
    elif parent.key is not None:
        parent.value[parent.key], parent.key = value, None
    elif not isinstance(value, str):
        raise Unreadable("a key must be a name; quote a value that starts with {", line)
    elif value in parent.value:
        raise Unreadable(f"the key {value!r} is given twice; keep one", line)
    else:
        parent.key = value


def _merged(value: Any, line: int) -> Any:
    if isinstance(value, dict) and "<<" in value:
        bases = value.pop("<<")
        for base in bases if isinstance(bases, list) else [bases]:
            if not isinstance(base, dict):
                raise Unreadable("<< takes a mapping, or a list of them", line)
            value = base | value
    return value
