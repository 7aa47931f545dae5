"""The page: one response, with its script and style inside."""

from __future__ import annotations

import json
from base64 import b64encode
from collections.abc import Mapping
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any, NamedTuple

from agent_adapter.authoring import checks_types, to_jsonable

_STYLES = ("base.css", "inbox.css")
_SCRIPTS = ("dom.js", "deciding.js", "request.js", "inbox.js")


class Page(NamedTuple):
    """An HTML page."""

    html: bytes
    """Its bytes."""
    policy: str
    """The Content-Security-Policy header that goes with it."""


@cache
def _read(*names: str) -> str:
    folder = files(__package__) / "_assets"
    return "\n".join((folder / name).read_text("utf-8") for name in names)


@checks_types
def inbox_page(
    *, style: str = "", script: str | None = None, data: Mapping[str, Any] | None = None
) -> Page:
    """The inbox as a page that asks for the routes beside it. It holds no data and needs no login.

    Args:
        style: More CSS, for a host that has other pages around the inbox.
        script: That host's JavaScript, which calls `inboxPage`, in place of the sign-in page's.
        data: JSON for that script, as its `DATA`.
    """
    style = f"{_read(*_STYLES)}\n{style}"
    script = f'"use strict";\n{_read(*_SCRIPTS)}\n{script or _read("review.js")}'
    hashes = [b64encode(sha256(text.encode()).digest()).decode() for text in (style, script)]
    policy = (
        f"default-src 'none'; style-src 'sha256-{hashes[0]}'; script-src 'sha256-{hashes[1]}'; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"
    )
    # With no `<` in it, no recorded text can end the element that holds it.
    inert = json.dumps(to_jsonable(data or {}), separators=(",", ":")).replace("<", "\\u003c")
    html = f"""<!doctype html>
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
"""
    return Page(html.encode(), f"{policy}; frame-ancestors 'none'")
