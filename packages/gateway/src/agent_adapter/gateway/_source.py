"""What every remote source has: the tools that it offers now, or why it offers none."""

from __future__ import annotations

import asyncio
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from agent_adapter import ToolSpec
from agent_adapter.cache import digest
from agent_adapter.errors import AdapterError

from ._lock import Definition, is_same
from ._logins import SourceLogin
from ._secrets import Secrets
from ._source_settings import Remote

_ANSWER_WITHIN_S = 60.0
_SETTLE_S = 0.1


@dataclass(frozen=True)
class Offer:
    definition: Definition
    spec: ToolSpec | None
    problem: str = ""
    """Why there is no spec."""


class Source(ABC):
    def __init__(
        self, name: str, settings: Remote, secrets: Secrets, login: SourceLogin | None
    ) -> None:
        self.login = login
        self.name, self.settings, self._secrets = name, settings, secrets
        self.address = digest(settings.address)
        """Where its calls go. An approval is for no other place."""
        self.is_seen = self.is_retired = False
        self._changed = asyncio.Event()
        self.offers: dict[str, Offer] = {}
        """As last seen, so a source that is down keeps its place in clients' lists."""
        self.problem = ""
        """Why the latest `refresh` failed."""
        self._only = settings.tools
        prefix = f"{name}_" if settings.prefix is None else settings.prefix
        self._options: dict[str, Any] = {"prefix": prefix, "tags": {name, *settings.tags}}
        if login is not None:
            self._options["tags"].add(login.tag)
        if settings.timeout_s is not None:
            self._options["timeout"] = settings.timeout_s

    async def refresh(self) -> None:
        """Look again. Whatever goes wrong stays with this source, as its `problem`."""
        try:
            async with asyncio.timeout(_ANSWER_WITHIN_S):
                self.offers, self.problem = await self._fetch(), ""
        except TimeoutError:
            self.problem = f"it gave no answer in {_ANSWER_WITHIN_S:.0f} s"
        except Exception as error:
            # Another library's message can hold a URL or a header, and so a secret.
            said = str(error) if isinstance(error, AdapterError) else type(error).__name__
            self.problem = self._secrets.masked(said)
        self.is_seen = True

    async def until_changed(self, most_s: float) -> None:
        await asyncio.sleep(_SETTLE_S)  # a burst of changes is looked at once
        with suppress(TimeoutError):
            await asyncio.wait_for(self._changed.wait(), most_s - _SETTLE_S)
        self._changed.clear()

    async def recall(self, locked: dict[str, Definition]) -> None:
        """Like `refresh`, but it starts no program: the lock has what one would say."""
        await self.refresh()

    def is_as_locked(self, tool: str, locked: Definition | None) -> bool:
        # The lock can be older than the variable that now holds one of its values.
        return is_same(self._secrets.masked(locked), self.offers[tool].definition)

    def served_name(self, key: str) -> str:
        """What the policy and the audit log call this entry of the lock."""
        return key

    def missing(self) -> list[str]:
        """A line for each name under `tools` that the source does not have."""
        return []

    @abstractmethod
    async def _fetch(self) -> dict[str, Offer]: ...

    @abstractmethod
    async def close(self) -> None: ...
