"""What one reading of the file says about tools: their sources, and the rules for them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import agent_adapter as aa
from agent_adapter.authoring import suggestion
from agent_adapter.cli import load_reference
from agent_adapter.errors import ConfigError, MissingDependency
from agent_adapter.policy import Policy, load_policy

from ._settings import Settings
from ._source import Source

_UNLISTED = frozenset({"gateway"})
_BUDGETS = ".agent_adapter/budgets.db"


def is_tool(spec: aa.ToolSpec) -> bool:
    """Or else it stands for a prompt, or for a source's resources."""
    return "mcp-relay" not in (spec.targets or ())


class Lineup:
    def __init__(
        self,
        settings: Settings,
        sources: Sequence[Source],
        executor: aa.Executor,
        callers: Iterable[aa.Principal] | None,
    ) -> None:
        """`callers` are all who can call, where that is known."""
        self.settings, self.sources = settings, sources
        self.logins = [source.login for source in sources if source.login]
        self.policy = _policy_of(settings)
        hooks = () if self.policy is None else self.policy.hooks
        # The rest are budgets and rates, which count calls and read no result.
        self.guards = [hook for hook in hooks if type(hook).after_tool is not aa.Hook.after_tool]
        if self.policy is not None and callers is not None and settings.sign_in is None:
            self.policy.meet_callers(callers)
        self.own = [*self._python_tools(), *(_search(executor) if settings.tool_search else ())]
        self.is_vetted = False
        self.refusal = ""
        """Why no tool is served."""

    def prepared(self, spec: aa.ToolSpec) -> aa.ToolSpec:
        if not is_tool(spec):
            return spec
        globs = self.settings.approvals.leave_to_policy
        if spec.effects != "read" and not any(fnmatchcase(spec.name, glob) for glob in globs):
            spec = replace(spec, confirm=True)
        if self.settings.tool_search:  # MCP clients see only the pair; the API keeps the list
            spec = replace(
                spec, targets=_UNLISTED | {"http"}.intersection(spec.targets or ["http"])
            )
        return spec

    def vet(self, specs: Iterable[aa.ToolSpec]) -> None:
        """Refuse a rule that fits none of `specs`, which are all the tools."""
        self.is_vetted = True
        if self.policy is not None:
            self.policy.meet(specs)

    def idle_settings(self, registry: aa.Registry) -> Iterator[str]:
        settings, policy, names = self.settings, self.policy, registry.names
        if policy is not None and not self.is_vetted:
            late = "the policy is checked again once every source has given its tools"
            yield from (f"{line} ({late})" for line in policy.unmatched(registry))
        if settings.left_out:
            yield f"these settings of a client have no effect: {', '.join(settings.left_out)}"
        for name, server in settings.mcp_servers.items():
            if server.auto_approve:
                yield f"{name}: autoApprove and trust have no effect; see leave_to_policy"
        if policy is not None and policy.spec.budgets and not settings.prices:
            yield "the policy has a budget, and no tool has a price: give them under `prices`"
        for glob in settings.prices:
            if not any(fnmatchcase(name.lower(), glob.lower()) for name in names):
                yield f"prices: {glob!r} matches no tool{suggestion(glob, names)}"

    def _python_tools(self) -> aa.Registry:
        tools = aa.Registry()
        for reference in self.settings.python:
            found = _imported(reference, Path.cwd())
            specs = found.for_target("mcp") if self.settings.tool_search else found
            tools.add_many(map(self.prepared, specs))
        return tools


@cache  # a reload keeps the module, and so whatever its tools have in memory
def _imported(reference: str, folder: Path) -> aa.Registry:
    found = load_reference(reference)
    if not isinstance(found, aa.Registry):
        # An executor is refused too, since its hooks and policy would be left behind.
        raise ConfigError(f"{reference} must be a Registry, got {type(found).__name__}")
    return found


def _search(executor: aa.Executor) -> list[aa.ToolSpec]:
    try:
        from agent_adapter.retrieval import ToolIndex
    except ModuleNotFoundError as error:
        raise MissingDependency.for_extra("retrieval", "tool_search") from error
    pair = ToolIndex(executor.registry).tools(executor=executor)
    return [replace(spec, targets=frozenset({"mcp"})) for spec in pair]


def _policy_of(settings: Settings) -> Policy | None:
    if settings.policy is None:
        return None
    # Budgets are in the state store, unless the first release has left their spend in this file.
    has_own = settings.state is None and Path(_BUDGETS).exists()
    stores = {"memory": aa.open_store(_BUDGETS, "budgets")} if has_own else None
    return load_policy(settings.policy, stores=stores)
