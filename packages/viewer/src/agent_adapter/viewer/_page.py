"""The one HTML page, live or with its runs inside."""

from __future__ import annotations

import base64
import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

from agent_adapter.authoring import to_jsonable
from agent_adapter.errors import ConfigError
from agent_adapter.files import write_private
from agent_adapter.runs import RunFolder

from . import _views

_ASSETS = Path(__file__).with_name("_assets")
_SCRIPTS = ("dom", "runs", "timeline", "graph", "run", "approvals", "chat", "evals", "app")


@cache
def _parts() -> tuple[str, str, str]:
    style = (_ASSETS / "style.css").read_text("utf-8")
    script = "\n".join((_ASSETS / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    script = f'"use strict";\n{script}'
    hashes = [
        base64.b64encode(hashlib.sha256(t.encode()).digest()).decode() for t in (style, script)
    ]
    policy = (
        f"default-src 'none'; style-src 'sha256-{hashes[0]}'; script-src 'sha256-{hashes[1]}'; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"
    )
    return style, script, policy


def page(data: dict[str, Any]) -> bytes:
    style, script, policy = _parts()
    # With no `<` in it, no recorded text can end the element that holds it.
    inert = json.dumps(to_jsonable(data), separators=(",", ":")).replace("<", "\\u003c")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>Agent Adapter</title>
<style>{style}</style>
<body>
<noscript>This page needs JavaScript.</noscript>
<script type="application/json" id="data">{inert}</script>
<script>{script}</script>
</html>
""".encode()


def export(target: str | Path, out: str | Path, *, run: str | None = None) -> Path:
    """Write the runs in `target`, or the one with the key or id `run`, to the HTML file `out`."""
    folder = RunFolder(target)
    runs = folder.refresh() if run is None else list(filter(None, [folder.find(run)]))
    if not runs:
        wanted = "runs: record some with viewer.record" if run is None else f"run {run!r}"
        raise ConfigError(f"{folder.target} has no {wanted}")
    saved: dict[str, Any] = {f"runs/{one.key}": _views.detail(folder, one) for one in runs}
    saved["runs"] = {"runs": list(map(_views.summary, runs)), "problems": {}}
    write_private(out, page({"saved": saved}))
    return Path(out)
