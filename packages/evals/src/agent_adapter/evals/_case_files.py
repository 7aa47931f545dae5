"""Reading cases from the files that people keep them in."""

from __future__ import annotations

import csv
import io
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from agent_adapter.authoring import checks_types, suggestion
from agent_adapter.errors import ConfigError
from agent_adapter.files import MAX_DOCUMENT_BYTES, json_values, read_text

from ._cases import EvalCase

Row = tuple[str, Any]
_MAX_TITLE_ROWS = 20


class _Fault(Exception):
    pass


@checks_types
def load_cases(
    path: str | os.PathLike[str],
    *,
    id_field: str = "id",
    input_field: str = "input",
    expected_field: str = "expected",
    tags_field: str = "tags",
) -> tuple[EvalCase, ...]:
    """The cases in a JSONL file, a JSON list, or a CSV or TSV table with a header.

    Field names match in any case. If no case has an id, they are numbered from 1.

    Args:
        path: The file.
        id_field: The field that holds a case's id.
        input_field: The field that holds its input.
        expected_field: The field that holds its expected answer.
        tags_field: The field that holds its tags.

    Raises:
        ConfigError: The file cannot be read. The message names the line and the cause.
    """
    fields = {"id": id_field, "input": input_field, "expected": expected_field, "tags": tags_field}
    if (kind := Path(path).suffix.lower()) not in (".jsonl", ".ndjson", ".json", ".csv", ".tsv"):
        raise ConfigError(f"a case file's name ends in .jsonl, .json, .csv or .tsv; got {path}")
    text = read_text(path)
    try:
        rows = _table(text, input_field) if kind.endswith("sv") else _objects(text)
        return _cases(list(rows), fields)
    except _Fault as fault:
        raise ConfigError(f"{os.fspath(path)}, {fault}") from None


def _folded(name: str) -> str:
    return name.strip().casefold()


def _cases(rows: list[Row], fields: dict[str, str]) -> tuple[EvalCase, ...]:
    if not rows:
        raise _Fault(f"line 1: there are no cases; each needs a field {fields['input']!r}")
    named = [(where, _named(where, row, fields)) for where, row in rows]
    has_ids, cases, seen = any("id" in row for _, row in named), [], dict[str, str]()
    for number, (where, row) in enumerate(named, 1):
        if has_ids and "id" not in row:
            raise _Fault(f"{where}: this case has no {fields['id']!r}, and others do")
        if isinstance(tags := row.get("tags"), str):
            row["tags"] = [tag.strip() for tag in re.split("[,;|]", tags) if tag.strip()]
        try:
            cases.append(case := EvalCase.model_validate({"id": number} | row))
        except ValidationError as error:
            fault = error.errors()[0]
            raise _Fault(f"{where}: {fields[str(fault['loc'][0])]}: {fault['msg']}") from None
        if case.id in seen:
            raise _Fault(f"{where}: the id {case.id!r} is already that of {seen[case.id]}")
        seen[case.id] = where
    return tuple(cases)


def _named(where: str, row: Any, fields: dict[str, str]) -> dict[str, Any]:
    if not isinstance(row, dict):
        raise _Fault(f"{where}: a case is an object, got {type(row).__name__}")
    given = {_folded(key): value for key, value in row.items()}
    found = {ours: row.get(name, given.get(_folded(name))) for ours, name in fields.items()}
    if found["input"] is None and _folded(fields["input"]) in given:
        raise _Fault(f"{where}: this case's {fields['input']!r} is null")
    if found["input"] is None:
        hint = suggestion(fields["input"], row) or f"; it has {', '.join(row) or 'no fields'}"
        raise _Fault(f"{where}: this case has no {fields['input']!r}{hint}")
    found["id"] = found["id"].strip() or None if isinstance(found["id"], str) else found["id"]
    return {ours: value for ours, value in found.items() if value is not None}


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        names = [name for name, _ in pairs]
        raise ValueError(f"the key {next(n for n in names if names.count(n) > 1)!r} is given twice")
    return found


def _objects(text: str) -> Iterator[Row]:
    """JSON values one after another, whatever the file's name says; a list gives its items."""
    decoder = json.JSONDecoder(object_pairs_hook=_unique)
    for line, value in json_values(text, error=_Fault, decoder=decoder, ignoring="\ufeff"):
        if (
            isinstance(value, dict)
            and isinstance(value.get("cases"), list)
            and "input" not in value
        ):
            value = value["cases"]
        if isinstance(value, list):
            yield from ((f"case {number}", item) for number, item in enumerate(value, 1))
        else:
            yield f"line {line}", value


def _table(text: str, input_field: str) -> Iterator[Row]:
    if text.startswith("```"):  # the opening fence is passed over like a title
        text = text.rstrip().removesuffix("```")
    lines = io.StringIO(text).readlines()
    start, delimiter, header = _header(lines, input_field)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_DOCUMENT_BYTES))
    is_padded = all(name.startswith(" ") for name in header[1:]) and len(header) > 1
    reader = csv.reader(lines[start:], delimiter=delimiter, strict=True, skipinitialspace=is_padded)
    line, names = start + 1, [name.strip() for name in header]
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(names) :]):
                raise _Fault(
                    f"line {line}: it has more cells than the header; quote any {delimiter!r}"
                )
            if any(map(str.strip, cells)) and [cell.strip() for cell in cells] != names:
                yield (
                    f"line {line}",
                    {n: c for n, c in zip(names, cells, strict=False) if c.strip()},
                )
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise _Fault(f"line {line}: a quote is not closed, or not doubled ({error})") from None


def _header(lines: list[str], input_field: str) -> tuple[int, str, list[str]]:
    """How many lines end with the header, its delimiter and its cells."""
    found = [
        (number, delimiter, cells)
        for number, line in enumerate(lines[:_MAX_TITLE_ROWS], 1)
        for delimiter in ",;\t|"
        for cells in csv.reader([line[:100_000]], delimiter=delimiter)
        if _folded(input_field) in map(_folded, cells)
    ]
    if not found:
        raise _Fault(
            f"line 1: no header has a column {input_field!r}; name yours with input_field="
        )
    number, _, cells = found[0]
    if len(named := [_folded(cell) for cell in cells if cell.strip()]) > len(set(named)):
        raise _Fault(f"line {number}: two columns have one name")
    return found[0]
