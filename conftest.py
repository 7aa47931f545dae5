"""Settings and fixtures for every test in the repository."""

import asyncio
import os
import runpy
import shutil
import socket
import subprocess
import sys
import textwrap
from contextlib import ExitStack, asynccontextmanager, nullcontext
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_configure(config):
    offline = runpy.run_path(str(Path(__file__).parent / "scripts/offline.py"))
    config.add_cleanup(offline["go_offline"]().cleanup)


def pytest_ignore_collect(collection_path):
    """Leave out the tests of a distribution that this environment does not have."""
    if collection_path.parent == Path(__file__).parent / "packages":
        return not any(distributions(name=f"agent-adapter-{collection_path.name}")) or None
    return None


@pytest.fixture(scope="session")
def corpus():
    """The folder of third-party tool lists and documents that `AA_CORPUS` names."""
    if not (folder := os.environ.get("AA_CORPUS")):
        pytest.skip("set AA_CORPUS to the corpus folder to run the corpus tests")
    return Path(folder)


class Link:
    """One worker's way to a state store. While it `is_cut`, the worker reads and writes nothing."""

    def __init__(self, store):
        self.store, self.is_cut, self.moved = store, False, 0

    async def get(self, keys):
        return await self._pass(self.store.get, keys)

    async def commit(self, writes):
        return await self._pass(self.store.commit, writes)

    async def find(self, kind, **filters):
        return await self._pass(self.store.find, kind, **filters)

    async def now(self):
        return await self._pass(self.store.now)

    async def _pass(self, method, *arguments, **options):
        if self.is_cut:
            raise OSError("hunter2")
        answer = await method(*arguments, **options)
        self.moved += len(repr((arguments, answer)))
        return answer


@pytest.fixture(scope="session")
def state_servers():
    """`state_servers("redis")` or `("postgres")` gives a server's URL, started on first use."""
    from agent_adapter.testing import services

    with ExitStack() as stack:
        yield cache(lambda name: stack.enter_context(getattr(services, f"{name}_server")()).url)


@pytest.fixture(params=["memory", "sqlite", "redis", "postgres"])
async def link(request, tmp_path, state_servers):
    """`link()` gives one more worker's `Link` to one empty state store, on each back end."""
    from agent_adapter import state

    memory, prefix, opened = state.MemoryStateStore(), f"t{uuid4().hex[:12]}", []

    def connect():
        if request.param == "memory":
            return Link(memory)
        if request.param == "sqlite":
            return Link(state.SQLiteStateStore(tmp_path / "state.db"))
        if request.param == "redis":
            make = pytest.importorskip("agent_adapter.stores.redis").RedisStateStore
        else:
            make = pytest.importorskip("agent_adapter.stores.sqlalchemy").SQLAlchemyStateStore
        opened.append(make(state_servers(request.param), prefix=prefix))
        return Link(opened[-1])

    yield connect
    for store in opened:
        await store.aclose()


@pytest.fixture
def eventually():
    """`await eventually(check)` gives the first true value of a sync or async `check()`."""

    async def wait(check):
        async with asyncio.timeout(20):
            while True:
                value = check()
                if value := (await value if asyncio.iscoroutine(value) else value):
                    return value
                await asyncio.sleep(0.01)

    return wait


@pytest.fixture
def listening(eventually):
    """`async with listening(make_app) as url` runs `make_app(url)` on loopback, in this loop."""

    @asynccontextmanager
    async def listen(make_app, port=0):
        import uvicorn

        with socket.create_server(("127.0.0.1", port)) as listener:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            options = {"log_config": None, "ws": "none", "timeout_graceful_shutdown": 0.2}
            server = uvicorn.Server(uvicorn.Config(make_app(url), **options))
            # With the signals its own, one server's end would end the SSE streams of all.
            server.capture_signals = nullcontext
            running = asyncio.create_task(server.serve([listener]))
            await eventually(lambda: server.started or running.done())
            try:
                yield url
            finally:
                server.should_exit = True
                await running

    return listen


@pytest.fixture
def bubblewrap():
    """For a test that runs code in a `BubblewrapSandbox`."""
    if not shutil.which("bwrap"):
        stop = pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip
        stop("this test needs bubblewrap: get it with `apt install bubblewrap`")


@pytest.fixture
def slack():
    """A stand-in for Slack's Web API, which the real SDK talks to."""
    with runpy.run_path(str(Path(__file__).parent / "packages/slack/tests/stand_in.py"))[
        "Slack"
    ]() as api:
        yield api


@pytest.fixture
def page():
    """A Playwright page in the system's Chromium, for a sync test; a script error fails it."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        stop = pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip
        stop("this test needs Chromium: get it with `apt install chromium`")
    from playwright.sync_api import sync_playwright

    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    # Not for the session: while Playwright is open, its event loop keeps async tests from running.
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[only_loopback])
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        browser.close()
    assert errors == []


@pytest.fixture
def shop():
    """A registry with a read tool, a plain write and a gated write, and what they have done."""
    import agent_adapter as aa

    registry, done = aa.Registry(), []

    @registry.tool(parallel_safe=True)
    async def status(order: str) -> str:
        """Look an order up."""
        return f"{order} has shipped"

    @registry.tool
    def mail(to: str) -> str:
        """Send a mail."""
        done.append(("mail", to))
        return "sent"

    @registry.tool(confirm=True)
    def refund(order: str, amount: int = 10) -> dict:
        """Refund an order."""
        done.append(("refund", order, amount))
        return {"refunded": amount}

    return SimpleNamespace(registry=registry, done=done)


@pytest.fixture(params=["memory", "sqlite"])
def approvals(request, tmp_path):
    """Each of core's approval stores in turn."""
    import agent_adapter as aa

    if request.param == "memory":
        return aa.MemoryApprovalStore()
    return aa.SQLiteApprovalStore(tmp_path / "approvals.db")


@pytest.fixture
def python(tmp_path):
    """Start Python source as a process in the test's folder; it is ended with the test."""
    started = []

    def start(source, *arguments):
        command = [sys.executable, "-c", textwrap.dedent(source), *arguments]
        pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
        started.append(subprocess.Popen(command, cwd=tmp_path, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
