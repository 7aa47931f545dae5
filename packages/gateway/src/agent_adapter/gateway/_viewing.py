"""`gateway ui`: the viewer of a gateway's runs and approvals, behind the gateway's own sign-in."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager

import agent_adapter as aa
from agent_adapter.errors import ConfigError
from agent_adapter.runs import DEFAULT_FOLDER
from agent_adapter.server import BrowserLogin, SignIn
from agent_adapter.viewer import ApprovalDesk, ViewerServer, make_server

from ._parts import Parts, Site
from ._settings import Settings
from ._stores import open_stores
from ._wiring import PARTS


@contextmanager
def viewer_of(settings: Settings, url: str, port: int) -> Iterator[ViewerServer]:
    if settings.sign_in is None:
        raise ConfigError("the file has no sign_in: add it, or use `agent-adapter ui`")
    given = settings.sign_in.model_dump(exclude_none=True)
    gateway = SignIn(**given)
    # It asks for the gateway's token, so that the issuer needs no second audience.
    wanted = {"resource": gateway.url + gateway.mcp_path, **given.get("login_parameters", {})}
    given |= {"url": url, "audience": gateway.audience, "login_parameters": wanted}
    state, approvals = open_stores(settings)
    executor = aa.Executor(aa.Registry(), state=state)
    login = BrowserLogin(SignIn(**given), state=state, sink=executor.sink)
    with closing(Parts([recipe for recipe in PARTS if recipe.name == "audit"])) as parts:
        with parts.replacing(Site(settings, executor, approvals, {})):
            desk = ApprovalDesk(approvals, "viewer", executor=executor)
        with make_server(DEFAULT_FOLDER, port=port, approvals=desk, login=login) as server:
            yield server
