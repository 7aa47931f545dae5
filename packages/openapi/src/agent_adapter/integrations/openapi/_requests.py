"""A call's arguments as the parts of a request."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from ._arguments import Arguments, Parameter
from ._auth import CONTROL
from ._bodies import Unsendable
from ._operations import VARIABLE


@dataclass(slots=True)
class Draft:
    """A request before it is signed; all but the headers are percent-encoded."""

    path: str = ""
    query: list[str] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    cookies: list[str] = field(default_factory=list)
    content: bytes | None = None


def draft(template: str, layout: Arguments, arguments: dict[str, Any]) -> Draft:
    # Documents tell operations on one path apart with a fragment or a constant query.
    template, _, constant = template.partition("#")[0].partition("?")
    request = Draft(query=[pair for pair in constant.split("&") if pair and "{" not in pair])
    in_path = {}
    for parameter in layout.parameters:
        name, style, value = parameter.name, parameter.style, arguments.get(parameter.argument)
        if parameter.location == "path":
            in_path[name] = parameter
        elif value is None:
            continue
        elif parameter.location == "header":
            text = request.headers[name] = style.text(name, value, str).strip()
            if CONTROL.search(text):
                raise Unsendable(parameter.argument, "must be one line, with no control characters")
        else:
            pairs = request.query if parameter.location == "query" else request.cookies
            pairs += map("=".join, style.pairs(name, value))
    request.path = "/".join(_segment(each, in_path, arguments) for each in template.split("/"))
    if layout.body is not None and (body := layout.body.encode(arguments)):
        request.headers["Content-Type"], request.content = body
    return request


def _segment(template: str, parameters: dict[str, Parameter], arguments: dict[str, Any]) -> str:
    pieces = VARIABLE.split(template)
    used = [parameters[name] for name in pieces[1::2]]
    pieces[::2] = [quote(text, safe="%:@!$&'()*+,;=") for text in pieces[::2]]
    pieces[1::2] = [p.style.text(p.name, arguments[p.argument]) for p in used]
    segment = "".join(pieces)
    # Some servers and proxies decode a slash before they resolve the dots.
    if used and (not segment or {".", ".."} & {*re.split("%2F|%5C|%3B", segment)}):
        problem = "must not be empty, nor have a '.' or '..' segment: that names another endpoint"
        raise Unsendable(used[0].argument, problem)
    return segment
