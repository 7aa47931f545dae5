"""What a running agent hands down to its tools and to the agents inside it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from agent_adapter import Executor
from agent_adapter.errors import ConfigError

from ._artifacts import Artifacts
from ._journal import Journal
from ._prompt import Instructions
from ._skills import Skills


@dataclass(frozen=True, slots=True)
class Setting:
    executor: Executor | None = None
    instructions: tuple[Instructions, ...] = ()
    skills: Skills | None = None
    artifacts: Artifacts | None = None
    journal: Journal | None = None


_OUTSIDE = Setting()
SETTING: ContextVar[Setting] = ContextVar("agent_adapter.agents.setting", default=_OUTSIDE)


@contextmanager
def setting(**changes: Any) -> Iterator[None]:
    token = SETTING.set(replace(SETTING.get(), **changes))
    try:
        yield
    finally:
        SETTING.reset(token)


def current_executor() -> Executor:
    """For a tool or a custom agent: the running agent's executor, with that agent's hooks.

    Raises:
        ConfigError: No agent is running.
    """
    if (executor := SETTING.get().executor) is None:
        raise ConfigError("current_executor() works only inside an agent's run")
    return executor


def artifacts() -> Artifacts:
    """For a tool or a callback: the files of the running agent's thread.

    Raises:
        ConfigError: No agent is running.
    """
    if (files := SETTING.get().artifacts) is None:
        raise ConfigError("artifacts() works only inside an agent's run")
    return files
