"""The viewer behind a company's sign-in, in place of the token in its address."""

from __future__ import annotations

from urllib.parse import urlsplit

from starlette.requests import Request

from agent_adapter import Principal
from agent_adapter.authoring import require_type
from agent_adapter.errors import ConfigError, Forbidden
from agent_adapter.integrations.base.serving import HostCheck, RequestRefused
from agent_adapter.server import APPROVER_SCOPE, BrowserLogin, RequestInfo, ServiceResponse


class Login:
    def __init__(self, browser: BrowserLogin) -> None:
        self._browser = require_type("login", browser, BrowserLogin)
        self.url = browser.sign_in.url
        if not browser.sign_in.approver_groups:
            raise ConfigError("only approvers may open the viewer: give its SignIn approver_groups")
        if (parts := urlsplit(self.url)).path:
            raise ConfigError(
                "the viewer's url can have no path: give it a host or port of its own"
            )
        self.hosts = HostCheck([parts.netloc, "127.0.0.1", "localhost"], [self.url])

    async def page_for(self, request: Request) -> ServiceResponse | None:
        """A step of the login, or the way to it for a visitor who has no session."""
        asked = _info(request)
        if (page := self._browser.pages.get(asked.path)) is not None:
            return await page(asked)
        if asked.path == "/" and await self._browser.identify(asked) is None:
            return self._browser.to_login("/")
        return None

    async def identify(self, request: Request) -> Principal:
        session = RequestInfo("GET", "/", {"cookie": request.headers.get("cookie", "")}, {}, None)
        if (person := await self._browser.identify(session)) is None:
            raise RequestRefused("you are no longer signed in: reload the page", status=401)
        if APPROVER_SCOPE not in person.scopes:
            raise Forbidden(
                "the viewer shows everyone's runs, so only approvers may open it; "
                f"to change accounts, go to {self.url}/auth/logout"
            )
        return person


def _info(request: Request) -> RequestInfo:
    headers, query = dict(request.headers), dict(request.query_params)
    client = request.client and request.client.host
    return RequestInfo("GET", request.scope["path"], headers, query, client)
