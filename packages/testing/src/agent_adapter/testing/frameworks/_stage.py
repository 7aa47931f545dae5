"""Where a scenario plays: a server, a shop, and the framework's driver."""

from __future__ import annotations

import asyncio
import inspect
import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from agent_adapter import Executor, ToolContext, Usage
from agent_adapter.approval import ApprovalPort
from agent_adapter.runtime import use_context
from agent_adapter.testing import Call, Reply, ScriptedServer, ServerRequest

from ._driver import Driver
from ._scene import Scene
from ._shop import Shop

USAGE = Usage(input_tokens=1000, output_tokens=100)
ANSWER = "All done."
Turn = Call | Sequence[Call] | Reply


class Stage:
    def __init__(self, driver: Driver, folder: Path, url: str) -> None:
        self.driver = driver
        self.folder = folder
        self.url = url
        self.shop = Shop(folder)
        self.registry = self.shop.registry()
        self.is_sync = driver.converse is None
        self.is_supported = True
        self.may_be_refused = False
        """The scenario has made the framework send what a model's server refuses."""
        self.requests: list[ServerRequest] = []
        self.server: ScriptedServer | None = None
        self.always: dict[str, Any] = {}
        """Parts that each scene has, unless it is given others."""

    def executor(self, **options: Any) -> Executor:
        return Executor(self.registry, **options)

    def approving(self, port: ApprovalPort, **options: Any) -> dict[str, Any]:
        """The parts of a scene that put `port` at the framework's gate, or else on the executor."""
        # Only a gate that pauses stands before governed tools.
        if self.driver.pauses if self.always else self.driver.has_gate:
            return {"executor": self.executor(**options), "gate": port}
        return {"executor": self.executor(approval=port, **options)}

    def script(self, *turns: Turn) -> None:
        """The model makes these calls, a turn at a time, and then answers."""
        remaining, self.requests = list(turns), []

        def reply(request: ServerRequest) -> Reply:
            self.requests.append(request)
            turn = remaining.pop(0) if remaining else self._answer(request)
            if isinstance(turn, Reply):
                return replace(turn, calls=[_as_offered(call, request) for call in turn.calls])
            calls = [turn] if isinstance(turn, Call) else turn
            shown = [_as_offered(call, request) for call in calls]
            return Reply("" if calls else ANSWER, shown, usage=USAGE)

        assert self.server is not None
        self.server.play(reply)

    def play(self, *turns: Turn, **parts: Any) -> None:
        """Hold a whole conversation, which must come to the model's answer."""
        self.script(*turns)
        self.converse(**parts)
        assert len(self.requests) > len(turns), "the framework ended the run before the answer"

    def converse(self, executor: Executor | None = None, **parts: Any) -> object:
        executor, parts = executor or self.executor(), self.always | parts
        scene = Scene(registry=self.registry, executor=executor, url=self.url, **parts)
        with nullcontext() if scene.ctx is None else use_context(scene.ctx):
            if self.is_sync:
                assert self.driver.converse_sync is not None, "define converse or converse_sync"
                return self.driver.converse_sync(scene)
            return asyncio.run(self._converse(scene))

    def each_way(self) -> Iterator[None]:
        """Go through the framework's entry points, async and sync."""
        ways = {False: self.driver.converse, True: self.driver.converse_sync}
        for self.is_sync in [is_sync for is_sync, way in ways.items() if way] or [True]:
            yield

    async def _converse(self, scene: Scene) -> object:
        assert self.driver.converse is not None
        self.shop.loop = asyncio.get_running_loop()
        return await self.driver.converse(scene)

    @property
    def told(self) -> str:
        """All the text that the model was last sent, with JSON's escapes undone."""
        text = "\n".join(message.content for message in self.requests[-1].messages)
        return text.replace("\\", "")

    @property
    def sent(self) -> str:
        """Every byte of every request."""
        return json.dumps([request.body for request in self.requests])

    def elsewhere(self, task: str, argument: str) -> None:
        """Run `task` of the `_elsewhere` module in a process of its own."""
        driver = type(self.driver)
        module = f"{__package__}._elsewhere"
        where = [str(self.folder), self.url, inspect.getfile(driver), driver.__name__]
        command = [sys.executable, "-m", module, task, argument, *where]
        done = subprocess.run(command, capture_output=True, text=True, cwd=self.folder)
        assert done.returncode == 0, done.stdout + done.stderr

    def _answer(self, request: ServerRequest) -> list[Call]:
        name, arguments = self.driver.answer_tool or ("", {})
        return [Call(name, arguments)] if any(tool.name == name for tool in request.tools) else []


def offered(name: str, request: ServerRequest) -> Any:
    """The tool as the model saw it; a framework may put a prefix before its name."""
    names = {tool.name: tool for tool in request.tools}
    prefixed = (tool for shown, tool in names.items() if shown.endswith((f"_{name}", f"-{name}")))
    found = names.get(name) or next(prefixed, None)
    assert found is not None, f"the model was offered {list(names)}, and no {name!r}"
    return found


def _as_offered(call: Call, request: ServerRequest) -> Call:
    tool = offered(call.name, request)
    if isinstance(call.arguments, str):
        return replace(call, name=tool.name)
    shown = tool.parameters.get("properties", {})
    arguments = {
        f"{name}_" if name not in shown and f"{name}_" in shown else name: value
        for name, value in call.arguments.items()
    }
    return replace(call, name=tool.name, arguments=arguments)


def caller(run_id: str = "run-1") -> ToolContext:
    return ToolContext(run_id, user_id="customer-7")
