"""The one HTML page, live or with its runs inside."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

from agent_adapter.authoring import checks_types
from agent_adapter.errors import ConfigError
from agent_adapter.files import write_private
from agent_adapter.inbox import inbox_page
from agent_adapter.runs import RunFolder

from . import _views

_ASSETS = Path(__file__).with_name("_assets")
_SCRIPTS = ("common", "runs", "timeline", "graph", "run", "chat", "evals", "app")


@cache
def _own_parts() -> tuple[str, str]:
    scripts = [(_ASSETS / f"{name}.js").read_text("utf-8") for name in _SCRIPTS]
    return (_ASSETS / "style.css").read_text("utf-8"), "\n".join(scripts)


def page(data: dict[str, Any]) -> bytes:
    style, script = _own_parts()
    return inbox_page(style=style, script=script, data=data).html


@checks_types
def export(target: str | Path, out: str | Path, *, run: str | None = None) -> Path:
    """Write the runs in `target`, or the one with the key or id `run`, to the HTML file `out`.

    Args:
        target: A folder of runs, or a run file.
        out: The file to write.
        run: The key or the id of the one run to write; by default, all.

    Raises:
        ConfigError: There is no such run.
    """
    folder = RunFolder(target)
    runs = folder.refresh() if run is None else list(filter(None, [folder.find(run)]))
    if not runs:
        wanted = "runs: record some with viewer.record" if run is None else f"run {run!r}"
        raise ConfigError(f"{folder.target} has no {wanted}")
    saved: dict[str, Any] = {f"runs/{one.key}": _views.detail(folder, one) for one in runs}
    saved["runs"] = {"runs": list(map(_views.summary, runs)), "problems": {}}
    write_private(out, page({"saved": saved}))
    return Path(out)
