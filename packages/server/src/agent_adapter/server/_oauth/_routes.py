"""What a `SignIn` adds to the server's routes. None needs a login."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from agent_adapter.server._messages import RequestInfo, ServiceResponse
from agent_adapter.server._routes import Asked, Route

from ._browser import BrowserLogin
from ._sign_in import METADATA_PATH, SignIn


def sign_in_routes(sign_in: SignIn, browser: BrowserLogin | None) -> list[Route]:
    async def metadata(request: RequestInfo) -> ServiceResponse:
        return ServiceResponse(200, sign_in.metadata(request.path.removeprefix(METADATA_PATH)))

    pages = {METADATA_PATH: metadata, METADATA_PATH + sign_in.mcp_path: metadata}
    return [public(*page) for page in (pages | (browser.pages if browser else {})).items()]


def public(template: str, page: Callable[[RequestInfo], Awaitable[ServiceResponse]]) -> Route:
    async def handle(asked: Asked) -> ServiceResponse:
        return await page(asked.request)

    return Route(template, "GET", handle, is_public=True)
