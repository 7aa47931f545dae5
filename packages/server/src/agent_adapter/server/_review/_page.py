"""One response with its script and style inside. It holds no data, so it needs no login."""

from __future__ import annotations

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files

from .._messages import ServiceResponse
from .._routes import Asked


async def review_page(asked: Asked) -> ServiceResponse:
    page, policy = _assembled()
    headers = {"content-security-policy": policy, "referrer-policy": "same-origin"}
    return ServiceResponse(200, page, "text/html; charset=utf-8", headers)


@cache
def _assembled() -> tuple[bytes, str]:
    folder = files(__package__)
    page = folder.joinpath("page.html").read_text("utf-8")
    policy = "default-src 'none'; connect-src 'self'; frame-ancestors 'none'; form-action 'none'"
    for tag, name in (("style", "page.css"), ("script", "page.js")):
        text = folder.joinpath(name).read_text("utf-8")
        page = page.replace(f"<{tag}></{tag}>", f"<{tag}>{text}</{tag}>")
        policy += f"; {tag}-src 'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
    return page.encode(), f"{policy}; base-uri 'none'; img-src data:"
