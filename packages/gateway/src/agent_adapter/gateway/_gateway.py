"""One executor for all the sources, which follows the file as it changes."""

from __future__ import annotations

import asyncio
import re
import sys
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import ExitStack, asynccontextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import agent_adapter as aa
from agent_adapter.authoring import log_failure
from agent_adapter.cache import digest
from agent_adapter.errors import AdapterError, ConfigError
from agent_adapter.integrations.base.serving import ID_PATTERN
from agent_adapter.integrations.mcp import RUN_ID_META, GuardedQuestions, Relay
from agent_adapter.server import UpstreamLogin
from agent_adapter.tracing import EventType

from ._binding import SameDefinition
from ._catalogue import Catalogue, choose, vet
from ._lineup import Lineup, is_tool
from ._log import NotesCalls, log, tell
from ._logins import Connected
from ._parts import Parts, Site
from ._settings import Settings
from ._sources import sources_in
from ._stores import open_stores
from ._watching import POLL_S, Watch
from ._wiring import PARTS

_RUN = "gateway"


class Gateway:
    """Relative paths start at the current folder. `close` it to seal the audit log.

    Args:
        settings: As the file has them now.
        file: The gateway file, beside which is its lock.
        read: Reads the settings again.
        callers: All who can call, where that is known.
    """

    def __init__(
        self,
        settings: Settings,
        file: Path,
        read: Callable[[], Settings],
        callers: Collection[aa.Principal] | None,
    ) -> None:
        self._file, self._read, self._callers = file, read, callers
        self._lock, self._watch = file.with_suffix(".lock"), Watch([file, *settings.files])
        self.registry, self.parts = aa.Registry(), Parts(PARTS)
        state, self._approvals = open_stores(settings)
        self._root = aa.Executor(self.registry, state=state)
        self.executor = self._root.derive()
        self._executors = [self.executor]
        self._catalogue = Catalogue(self._root, self._lock)
        self._must_reload = False
        self._relay = Relay()
        self.mcp_options: dict[str, Any] = {
            "name": "agent-adapter-gateway",
            "approval_wait_s": lambda: self.settings.approvals.wait_s,
            "run_id": self._run_of,
            "relay": self._relay,
            "may_rejoin": lambda run_id: run_id.partition("-")[0] == _RUN,
        }
        self._adopt(
            Lineup(
                settings, sources_in(settings, self._lock, (), self._relay), self.executor, callers
            )
        )

    @property
    def settings(self) -> Settings:
        return self._catalogue.lineup.settings

    @property
    def run_id(self) -> str:
        # Limits and the untrusted-content rule count in a run. The executor keeps callers apart,
        # and a name that never changes lets nobody wait a limit out, or reconnect to lose it.
        return f"{_RUN}-{self.settings.run}" if self.settings.run else _RUN

    def _run_of(self, request: Any) -> str:
        named = self.settings.named_runs and (request.meta or {}).get(RUN_ID_META)
        if not named:
            return self.run_id
        # Under its own name, so that it is the same run over REST.
        is_plain = isinstance(named, str) and re.fullmatch(ID_PATTERN, named)
        return str(named) if is_plain else digest(named)

    def upstream_logins(self) -> list[UpstreamLogin]:
        return [login.upstream for login in self._catalogue.lineup.logins]

    def keep_current(self, derived: aa.Executor) -> None:
        """Have a copy of `executor` follow each reload too."""
        self._executors.append(derived)

    def reload_soon(self) -> None:
        self._must_reload = True

    def close(self) -> None:
        self.parts.close()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Connect to the sources; on the way out, end their processes and seal the log."""
        with ExitStack() as stack:
            stack.callback(self.close)
            async with self._catalogue.running():
                self._report()
                following = asyncio.create_task(self._follow_files())
                try:
                    yield
                finally:
                    following.cancel()
                    await asyncio.wait([following])

    async def _follow_files(self) -> None:
        while True:
            await asyncio.sleep(POLL_S)
            if not (self._watch.has_changed() or self._must_reload):
                continue
            self._must_reload = False
            try:
                await self._reload()
            except Exception as error:
                if isinstance(error, AdapterError):
                    log.error("the earlier settings stay in force: %s", error)
                else:
                    log_failure(log, "reloading, so the earlier settings stay in force,", error)
                tell(self._root, "settings.refused", source=self._file.name)
            self._catalogue.drop_unused()

    async def _reload(self) -> None:
        old, settings = self._catalogue.lineup, await asyncio.to_thread(self._read)
        self._watch.follow([self._file, *settings.files])
        if changed := settings.needs_restart(old.settings):
            raise ConfigError(f"{changed} takes a restart to change")
        sources = sources_in(settings, self._lock, old.sources, self._relay)
        with redirect_stdout(sys.stderr):  # over stdio, a print on import would reach the client
            lineup = Lineup(settings, sources, self.executor, self._callers)
        await self._catalogue.meet(lineup)
        await asyncio.to_thread(self._adopt(lineup).close)
        log.info("reloaded %s", self._file.name)
        self._report()

    def _adopt(self, lineup: Lineup) -> ExitStack:
        """With no await in it, so that no call sees half of it. It gives the parts to close."""
        settings, policy, catalogue = lineup.settings, lineup.policy, self._catalogue
        vet(lineup, choose(lineup, catalogue.locked))
        site = Site(settings, self._root, self._approvals, catalogue.definitions)
        with self.parts.replacing(site) as replaced:
            port = site.parts["port"]
            hooks = [settings.secrets, SameDefinition(port)]
            hooks += [Connected(lineup.logins)] if lineup.logins else []
            hooks += [GuardedQuestions(lineup.guards)] if lineup.guards else []
            hooks += [NotesCalls(self._root.sink)] if settings.audit else []
            # On an empty registry, since the rules can be checked only against all the tools.
            governed = self._root.derive(
                registry=aa.Registry(),
                approval=port,
                hooks=hooks,
                ledger=site.parts["ledger"],
                policy=policy,
            ).derive(registry=self.registry)
            catalogue.adopt(lineup)
        for executor in self._executors:  # a call that has started keeps the setup that it had
            executor.setup = governed.setup
        facts = {"source": self._file.name, "lock": digest(catalogue.locked)}
        tell(self._root, "settings.loaded", **facts, digest=settings.digest)
        if policy is not None:
            content = digest(policy.spec.model_dump(mode="json"))
            source = policy.source or self._file.name  # its rules are written in the settings
            facts = {"source": source, "env": policy.env, "digest": content}
            tell(self._root, EventType.POLICY_APPLIED, **facts)
        return replaced

    def _report(self) -> None:
        for line in self._catalogue.lineup.idle_settings(self.registry):
            log.warning("%s", line)
        log.info("serving %d tools", sum(map(is_tool, self.registry)))
