"""The viewer behind a company's sign-in, in place of the token in its address."""

from __future__ import annotations

from collections.abc import Mapping
from urllib.parse import urlsplit

from agent_adapter import Principal
from agent_adapter.errors import ConfigError, Forbidden
from agent_adapter.integrations.base.serving import HostCheck, RequestRefused
from agent_adapter.runtime import LoopRunner
from agent_adapter.server import APPROVER_SCOPE, BrowserLogin, RequestInfo, ServiceResponse


class Login:
    def __init__(self, browser: BrowserLogin) -> None:
        self._browser, self.url = browser, browser.sign_in.url
        if not browser.sign_in.approver_groups:
            raise ConfigError("only approvers may open the viewer: give its SignIn approver_groups")
        if (parts := urlsplit(self.url)).path:
            raise ConfigError(
                "the viewer's url can have no path: give it a host or port of its own"
            )
        self.hosts = HostCheck([parts.netloc, "127.0.0.1", "localhost"], [self.url])
        self._loop = LoopRunner(name="agent_adapter-login")

    def page_for(
        self, path: str, headers: Mapping[str, str], query: Mapping[str, str], client: str
    ) -> ServiceResponse | None:
        """A step of the login, or the way to it for a visitor who has no session."""
        request = RequestInfo("GET", path, headers, query, client)
        if (page := self._browser.pages.get(path)) is not None:

            async def answer() -> ServiceResponse:
                return await page(request)

            return self._loop.run(answer())
        if path == "/" and self._loop.run(self._browser.identify(request)) is None:
            return self._browser.to_login("/")
        return None

    def identify(self, cookie: str) -> Principal:
        request = RequestInfo("GET", "/", {"cookie": cookie}, {}, None)
        if (person := self._loop.run(self._browser.identify(request))) is None:
            raise RequestRefused("you are no longer signed in: reload the page", status=401)
        if APPROVER_SCOPE not in person.scopes:
            raise Forbidden(
                "the viewer shows everyone's runs, so only approvers may open it; "
                f"to change accounts, go to {self.url}/auth/logout"
            )
        return person

    def close(self) -> None:
        self._browser.failures.flush()
        self._loop.stop()
