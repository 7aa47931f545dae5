"""One executor for all the sources, with the policy, approvals, audit log and recorder."""

from __future__ import annotations

import os
import shlex
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import agent_adapter as aa
from agent_adapter.approval import ApprovalRequest, StateApprovalStore
from agent_adapter.audit import KEY_ENV, audit
from agent_adapter.authoring import suggestion
from agent_adapter.cli import load_reference
from agent_adapter.cost import Ledger, Prices
from agent_adapter.errors import ConfigError, MissingDependency
from agent_adapter.policy import Policy, load_policy
from agent_adapter.runs import record
from agent_adapter.state import open_state

from ._binding import BoundApproval, SameDefinition
from ._catalogue import Catalogue, log
from ._settings import Settings
from ._sources import sources_in

_UNLISTED = frozenset({"gateway"})
_RUN = "gateway"
_STATE = ".agent_adapter/approvals.db"
_BUDGETS = ".agent_adapter/budgets.db"


class Gateway:
    """Relative paths start at the current folder. Leave `resources` to seal the audit log."""

    def __init__(self, settings: Settings, lock: Path) -> None:
        if settings.audit and not os.environ.get(KEY_ENV):
            raise ConfigError(
                f"the audit log needs a key: set {KEY_ENV} to a secret that you keep, such as "
                "the output of `openssl rand -hex 32`, or write `audit: false`"
            )
        self._settings, self.registry = settings, aa.Registry()
        self._policy = _policy_of(settings)
        sources = sources_in(settings, lock)
        self._catalogue = Catalogue(
            self.registry, sources, lock, self._prepared, settings.refresh_s, self._vet
        )
        self._where = _located(settings.approvals.store or settings.state or _STATE)
        if settings.approvals.store and not settings.state:
            state, store = None, aa.open_store(self._where, "approvals")
        else:
            state = open_state(_located(settings.state or _STATE))
            apart = settings.approvals.store and aa.open_store(self._where, "approvals")
            store = apart or StateApprovalStore(state)
        port = BoundApproval(
            store,
            self._catalogue.definitions,
            notify=self._announce,
            expires_after_s=settings.approvals.expires_s,
        )
        self._bare = aa.Executor(
            self.registry,
            state=state,
            approval=port,
            hooks=[settings.secrets, SameDefinition(port)],
            ledger=_ledger_of(settings),
        )
        # Clients name no run, and limits and the untrusted-content rule count in one. The executor
        # keeps callers apart, and a name that never changes lets nobody wait a limit out.
        self.run_id = f"{_RUN}-{settings.run}" if settings.run else _RUN
        # While the registry is empty, since the rules can be checked only against all the tools.
        self.executor = self._bare.derive(policy=self._policy)
        self._add_python_tools()
        if settings.tool_search:
            self._add_search()
        if not sources:
            self._vet()
        self.mcp_options: dict[str, Any] = {
            "name": "agent-adapter-gateway",
            "approval_wait_s": settings.approvals.wait_s,
            "run_id": lambda request: self.run_id,
            "may_rejoin": lambda run_id: run_id.partition("-")[0] == _RUN,
        }
        with ExitStack() as stack:
            if settings.audit:
                stack.enter_context(audit(self.executor, fail_closed=True, all_calls=True))
            if settings.record:
                keeps = settings.record_content
                stack.enter_context(record(self.executor, source="gateway", capture_content=keeps))
            self.resources = stack.pop_all()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Connect to the sources; on the way out, end their processes and seal the log."""
        with self.resources:
            async with self._catalogue.running():
                for line in self._idle_settings():
                    log.warning("%s", line)
                log.info("serving %d tools", len(self.registry))
                yield

    def meet_callers(self, callers: Iterable[aa.Principal]) -> None:
        """Refuse a policy with a rule for a team, a group or a user that no token stands for."""
        if self._policy is not None:
            self._policy.meet_callers(callers)

    def _vet(self) -> None:
        if self._policy is not None:
            self._policy.apply(self._bare)

    def _idle_settings(self) -> Iterator[str]:
        settings, names = self._settings, self.registry.names
        if self._policy is not None and not self._catalogue.is_vetted:
            late = "the policy is checked again once every source has given its tools"
            yield from (f"{line} ({late})" for line in self._policy.unmatched(self.registry))
        for name, server in settings.mcp_servers.items():
            if server.auto_approve:
                yield f"{name}: autoApprove has no effect; see leave_to_policy"
        if self._policy is not None and self._policy.spec.budgets and not settings.prices:
            yield "the policy has a budget, and no tool has a price: give them under `prices`"
        for glob in settings.prices:
            if not any(fnmatchcase(name.lower(), glob.lower()) for name in names):
                yield f"prices: {glob!r} matches no tool{suggestion(glob, names)}"

    def _prepared(self, spec: aa.ToolSpec) -> aa.ToolSpec:
        globs = self._settings.approvals.leave_to_policy
        if spec.effects != "read" and not any(fnmatchcase(spec.name, glob) for glob in globs):
            spec = replace(spec, confirm=True)
        if self._settings.tool_search:  # MCP clients see only the pair; the API keeps the list
            spec = replace(
                spec, targets=_UNLISTED | {"http"}.intersection(spec.targets or ["http"])
            )
        return spec

    def _add_python_tools(self) -> None:
        for reference in self._settings.python:
            found = load_reference(reference)
            if not isinstance(found, aa.Registry):
                # An executor is refused too, since its hooks and policy would be left behind.
                raise ConfigError(f"{reference} must be a Registry, got {type(found).__name__}")
            specs = found.for_target("mcp") if self._settings.tool_search else found
            self.registry.add_many(map(self._prepared, specs))

    def _add_search(self) -> None:
        try:
            from agent_adapter.retrieval import ToolIndex
        except ModuleNotFoundError as error:
            raise MissingDependency.for_extra("retrieval", "tool_search") from error
        pair = ToolIndex(self.registry).tools(executor=self.executor)
        self.registry.add_many(replace(spec, targets=frozenset({"mcp"})) for spec in pair)

    def _announce(self, request: ApprovalRequest) -> None:
        store = "URL" if "://" in self._where else shlex.quote(self._where)  # a URL has a password
        command = f"agent-adapter approvals show {request.approval_id} --state {store}"
        log.info("%s waits for approval: %s", request.tool, command)


def _policy_of(settings: Settings) -> Policy | None:
    if settings.policy is None:
        return None
    # Budgets are in the state store, unless the first release has left their spend in this file.
    has_own = settings.state is None and Path(_BUDGETS).exists()
    stores = {"memory": aa.open_store(_BUDGETS, "budgets")} if has_own else None
    return load_policy(settings.policy, stores=stores)


def _ledger_of(settings: Settings) -> Ledger:
    # Or under a glob, `call_tool` would be charged beside the tool that it calls.
    free = {"search_tools": 0.0, "call_tool": 0.0} if settings.tool_search else {}
    tools = {name: {"per_call": usd} for name, usd in (free | settings.prices).items()}
    return Ledger(prices=Prices.default().merged({"tools": tools}))


def _located(store: str) -> str:
    if "://" in store:
        return store
    (path := Path(store).expanduser().absolute()).parent.mkdir(
        mode=0o700, parents=True, exist_ok=True
    )
    return str(path)
