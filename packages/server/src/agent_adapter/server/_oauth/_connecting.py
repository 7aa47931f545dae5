"""The pages on which a user connects their account at an upstream."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from urllib.parse import quote, urlencode

from agent_adapter.errors import ConfigError
from agent_adapter.integrations.base.serving import RequestRefused
from agent_adapter.server._messages import RequestInfo, ServiceResponse
from agent_adapter.server._routes import Route

from ._browser import BrowserLogin, notice, readable, redirect
from ._refusals import LoginRefused
from ._routes import public
from ._upstream import UpstreamLogin

UpstreamLogins = Iterable[UpstreamLogin] | Callable[[], Iterable[UpstreamLogin]]


def connecting_routes(logins: UpstreamLogins, browser: BrowserLogin | None) -> list[Route]:
    """A link is no credential: the tokens go to whoever is signed in, if the link is theirs."""
    current = logins if callable(logins) else list(logins).copy
    if browser is None:
        if any(login.is_per_user for login in current()):
            raise ConfigError("users connect upstream in a browser: that needs SignIn(client_id=)")
        return []

    async def page(request: RequestInfo) -> ServiceResponse:
        name, _, is_back = request.path.removeprefix("/connect/").partition("/")
        login = next((it for it in current() if it.name == name and it.is_per_user), None)
        if login is None:
            raise RequestRefused("no source of that name takes users' logins", status=404)
        if (person := await browser.identify(request)) is None:
            made_for = (
                {} if is_back or "for" not in request.query else {"for": request.query["for"]}
            )
            return browser.to_login(f"/connect/{quote(name, safe='')}?{urlencode(made_for)}")
        try:
            if not is_back:
                return redirect(await login.login_url(person, request.query))
            await login.connect(person, request.query)
        except LoginRefused as refusal:
            browser.failures.note(refusal, request.client)
            raise
        return notice(f"{name} is connected for {person.id}. Close this page, and call again.")

    return [
        public(path, readable(page)) for path in ("/connect/{name}", "/connect/{name}/callback")
    ]
