"""The command: which files it reads, and what it prints."""

from __future__ import annotations

import ast
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from .._output import json_option, say, say_json, say_table
from ._finding import Definition, definitions_in
from ._rewriting import patch, rewritten

_SKIPPED = ("node_modules", "site-packages", "__pycache__")


def _files(paths: tuple[Path, ...]) -> Iterator[Path]:
    for path in paths:
        yield from [path] if path.is_file() else ()
        for folder, inner, names in os.walk(path):
            inner[:] = sorted(name for name in inner if _is_own(Path(folder, name)))
            yield from (Path(folder, name) for name in sorted(names) if name.endswith(".py"))


def _is_own(folder: Path) -> bool:
    is_environment = (folder / "pyvenv.cfg").exists()
    return not (folder.name.startswith(".") or folder.name in _SKIPPED or is_environment)


def _row(path: str, found: Definition) -> dict[str, Any]:
    needs = [found.framework.gate] * (found.options.get("confirm") == "True")
    return {
        "file": path,
        "line": found.function.lineno,
        "function": found.function.name,
        "framework": found.framework.integration,
        "automatic": not found.obstacles,
        "notes": found.obstacles or needs,
    }


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--diff", is_flag=True, help="Print a patch, for `git apply` in this folder.")
@json_option
def migrate(paths: tuple[Path, ...], diff: bool, as_json: bool) -> None:
    """List the tools that PATHS define with a framework's own decorator. No file is changed."""
    rows, patches, unread = [], [], []
    for name in dict.fromkeys(Path(os.path.relpath(file)).as_posix() for file in _files(paths)):
        try:
            source = Path(name).read_bytes()
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source, name)
        except (OSError, SyntaxError, ValueError, RecursionError) as error:
            unread.append(f"skipped {name}: {error}")
            continue
        found = sorted(definitions_in(tree), key=lambda one: one.function.lineno)
        rows += [_row(name, one) for one in found]
        if diff and (moved := [one for one in found if not one.obstacles]):
            if name.startswith("../"):
                raise click.UsageError(f"A patch cannot reach {name}: run this from above it.")
            patches.append(patch(name, source, rewritten(source, tree, moved)))
    if as_json:
        text = b"".join(patches).decode("utf-8", "replace") if diff else None
        return say_json({"tools": rows, "skipped": unread, "diff": text})
    if diff:
        click.echo(b"".join(patches), nl=False)
        unread += [
            f"{r['file']}:{r['line']}: {r['function']}: {n}" for r in rows for n in r["notes"]
        ]
    elif rows:
        say_table(["WHERE", "TOOL", "FRAMEWORK", "MOVE"], map(_cells, rows))
    count = sum(row["automatic"] for row in rows)
    then = " The tools then run on the default executor: set it up with aa.configure." * bool(count)
    return say("\n".join([*unread, f"--diff moves {count} of {len(rows)} tools.{then}"]), err=True)


def _cells(row: dict[str, Any]) -> list[str]:
    how = "; ".join(["by --diff" if row["automatic"] else "by hand", *row["notes"]])
    return [f"{row['file']}:{row['line']}", row["function"], row["framework"], how]
