"""`agent-adapter guide`: the docs' tested examples and the installed code's own signatures."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any, get_type_hints

import click

import agent_adapter
from agent_adapter.authoring import suggestion

from ._main import summaries
from ._output import json_option, say, say_json

_HERE = Path(__file__).parent
_INCLUDE = re.compile(r'--8<-- "docs/([\w./-]+)"')
_LINK = re.compile(r"\[([^\]]+)\]\(([\w/.-]*)(#[\w-]+)?\)")
_SUMMARY_SECTIONS = ("start", "rules", "recipes", "errors", "commands")


def _docs() -> Path:
    """In a wheel they are beside this file; in a checkout, at its root."""
    return _HERE / "_docs" if (_HERE / "_docs").is_dir() else _HERE.parents[4] / "docs"


def _pages() -> dict[str, Path]:
    pages = (page for page in sorted(_docs().rglob("*.md")) if page.stem != "reference")
    return {page.relative_to(_docs()).with_suffix("").as_posix(): page for page in pages}


def _read(name: str) -> str:
    return (_docs() / name).read_text("utf-8").strip()


def _page(name: str) -> str:
    text = _LINK.sub(r"\1", _read(f"{name}.md"))
    return _INCLUDE.sub(lambda found: _read(found[1]), text)


def _recipes() -> str:
    parts = [
        "# Recipes\n\nThe tests run each one. `agent-adapter guide --section PAGE` has its page."
    ]
    for name, page in _pages().items():
        title = fence = ""
        for line in page.read_text("utf-8").splitlines() if name != "index" else ():
            if line.startswith("#"):
                title = line.lstrip("# ")
            elif line.lstrip().startswith("```"):
                fence = line.strip()  # it has the file's name, by which other examples import it
            elif found := _INCLUDE.search(line):
                parts.append(f"## {title} ({name})\n\n{fence}\n{_read(found[1])}\n```")
    return "\n\n".join(parts)


def _commands() -> str:
    lines = (f"- `agent-adapter {name}`: {does}" for name, does in summaries().items())
    return "# Commands\n\n" + "\n".join(lines)


def _modules() -> list[str]:
    found = set()
    for root in map(Path, agent_adapter.__path__):
        for file in root.rglob("__init__.py"):
            parts = file.parent.relative_to(root).parts
            if not any(part.startswith("_") for part in parts):
                found.add(".".join(["agent_adapter", *parts]))
    return sorted(found)


def _api() -> str:
    parts, seen = ["# API\n\nThe public names of the installed distributions."], set[int]()
    for name in _modules():
        try:
            module = import_module(name)
        except Exception as error:
            parts.append(f"## {name}\n\nIt does not load here: {type(error).__name__}.")
            continue
        lines: list[str] = []
        for public in getattr(module, "__all__", ()):
            with suppress(ModuleNotFoundError):  # it is in a distribution that is not installed
                lines += _entry(public, getattr(module, public), seen)
        parts += [f"## {name}\n\n" + "\n".join(lines)] * bool(lines)
    return "\n\n".join(parts)


def _entry(name: str, thing: Any, seen: set[int], indent: str = "") -> Iterator[str]:
    if not (inspect.isfunction(thing) or inspect.isclass(thing)):
        yield f"{indent}- `{name}`"
        return
    signature = "" if getattr(thing, "_is_protocol", False) else _signature(thing)
    does = (inspect.getdoc(thing) or "").split("\n\n")[0].replace("\n", " ")
    prefix = "async " * inspect.iscoroutinefunction(thing)
    yield f"{indent}- `{prefix}{name}{signature}`" + f": {does}" * bool(does)
    if inspect.isclass(thing) and id(thing) not in seen:
        seen.add(id(thing))
        for member, value in inspect.getmembers_static(thing, inspect.isfunction):
            if not member.startswith("_") and value.__module__.startswith("agent_adapter"):
                yield from _entry(member, value, seen, "  ")


def _plain(annotation: Any) -> Any:
    """Without `Annotated`'s validators, which print as addresses."""
    if isinstance(annotation, str):
        return annotation
    try:
        return get_type_hints(SimpleNamespace(__annotations__={"it": annotation}))["it"]
    except NameError:
        return annotation


def _signature(thing: Any) -> str:
    try:
        signature = inspect.signature(thing)
    except ValueError:
        return ""
    literal = (str, int, float, bool, type(None), type)
    shown = [
        p.replace(
            default=p.default if isinstance(p.default, literal) else ...,
            annotation=_plain(p.annotation),
        )
        for p in signature.parameters.values()
        if not p.name.startswith("_")
    ]
    text = str(signature.replace(parameters=shown)).replace("Ellipsis", "...")
    text = re.sub(r"(: |-> )(?:ForwardRef\((['\"])(.*?)\2\)|(['\"])(.*?)\4)", r"\1\3\5", text)
    return re.sub(r"\b(agent_adapter|typing)\.([a-z_]+\.)*", "", text)


def _section(name: str) -> str:
    made: dict[str, Callable[[], str]] = {"recipes": _recipes, "commands": _commands, "api": _api}
    page = {"start": "index", "rules": "guarantees"}.get(name, name)
    if name not in made and page not in _pages():
        known = dict.fromkeys([*_SUMMARY_SECTIONS, "api", *_pages()])
        hint = suggestion(name, known) or f"; known: {', '.join(known)}."
        raise click.UsageError(f"No section {name!r}{hint}")
    return made[name]() if name in made else _page(page)


@click.command()
@click.option("--full", is_flag=True, help="Add every public signature; this imports them all.")
@click.option("--section", "only", multiple=True, metavar="NAME", help="A section, or a docs page.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Write it to a file.")
@json_option
def guide(full: bool, only: tuple[str, ...], out: Path | None, as_json: bool) -> None:
    """Print a guide for coding agents: start, rules, recipes, errors and commands."""
    sections = {name: _section(name) for name in [*(only or _SUMMARY_SECTIONS), *["api"] * full]}
    text = "\n\n".join(sections.values())
    if out is not None:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(text + "\n", "utf-8")
        say(f"Wrote {out}.", err=True)
    if as_json:
        say_json(sections)
    elif out is None:
        say(text)
