"""The pytest plug-in: the `replay` fixture, and `--aa-record`."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from agent_adapter.schema import safe_name

from ._replay import Replay

_REPLAY = pytest.StashKey[Replay]()


def pytest_addoption(parser: pytest.Parser) -> None:
    about = "make the real model and tool calls of tests that use `replay`, and record them"
    parser.addoption("--aa-record", action="store_true", help=about)


@pytest.fixture
def replay(request: pytest.FixtureRequest) -> Replay:
    """A `Replay` of this test's file in `recordings/`, beside its module."""
    name = safe_name(request.node.nodeid.partition("::")[2].replace("::", "-"))
    path = request.path.parent / "recordings" / request.path.stem / f"{name}.json"
    made = request.node.stash[_REPLAY] = Replay(
        path, record=request.config.getoption("--aa-record")
    )
    return made


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, Any]:
    """Only a test that passes replaces its recording."""
    outcome = yield
    if _REPLAY in item.stash:
        item.stash[_REPLAY].finish()
    return outcome
