"""Printing, and exit codes. Recorded text never reaches a terminal with its control codes."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import Any

import click

FAILED, MISTAKE, PENDING = 1, 2, 3
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def say(text: str = "", *, err: bool = False) -> None:
    """Print lines of text, with any other control code as an escape.

    Args:
        text: What to print.
        err: Whether it goes to standard error.
    """
    from agent_adapter.authoring import printable

    click.echo("\n".join(map(printable, text.split("\n"))), err=err)


def say_json(value: Any) -> None:
    """Print any value as JSON.

    Args:
        value: What to print.
    """
    from agent_adapter.authoring import to_jsonable

    click.echo(json.dumps(to_jsonable(value), indent=2))


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, a line for each row.

    Args:
        header: The columns' titles.
        rows: The cells of each row.
    """
    from agent_adapter.authoring import printable

    table = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for place, row in enumerate(table):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        click.secho(line.rstrip(), bold=place == 0)


def shortened(text: str, length: int = 70) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def json_value(option: str, text: str, *, is_object: bool = True) -> Any:
    try:
        value = json.loads(text)
    except ValueError as error:
        raise click.BadParameter(f"it is not JSON: {error}.", param_hint=option) from None
    if is_object and not isinstance(value, dict):
        raise click.BadParameter('it must be an object, as in {"a": 1}.', param_hint=option)
    return value
