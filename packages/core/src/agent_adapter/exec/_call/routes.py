"""Working out which stages a tool needs, once, so that the others cost it nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module
from types import ModuleType

from agent_adapter._tools._spec import UNTRUSTED, ToolSpec

from .._policy import PolicyBase, ToolPolicy, may_hide, settled
from .._setup import Setup
from .call import AGENT_KIND, Route

Stages = Sequence[tuple[str, Callable[[Route], bool]]]

_MAX_ROUTES = 20_000


@cache
def stage(name: str) -> ModuleType:
    """A stage's module. It is imported on first use, so that a plain process starts sooner."""
    return import_module(f"{__package__}.{name}")


def route_for(
    setup: Setup,
    spec: ToolSpec,
    stages: Stages,
    in_run: bool = False,
    is_inner: bool = False,
    is_journalled: bool = False,
    is_external: bool = False,
) -> Route:
    has_past = in_run and (is_inner or is_journalled or setup.has_records)
    key = (spec.name, in_run, has_past, is_journalled, is_external, not setup.hub.required)
    route: Route | None = setup.routes.get(key)
    if route is not None and route.spec is spec:
        return route
    policies = tuple(policy for policy in setup.policies if settled(policy, spec) is not True)
    is_counted = setup.limits.max_calls is not None or spec.once_per_run
    is_marking = UNTRUSTED in spec.tags
    may_ask = bool(spec.confirm is not False or policies or setup.before_tool or spec.writes)
    is_on_record = has_past or (in_run and (may_ask or is_counted or is_marking))
    caps = [(kind, cap) for kind, cap in setup.limits.per_kind.items() if kind == spec.kind]
    caps += [] if spec.kind == AGENT_KIND else [("", setup.limits.max_concurrency)]
    route = Route(
        caps=tuple(caps),
        spec=spec,
        policies=policies,
        may_be_hidden=bool(spec.requires) or any(may_hide(policy, spec) for policy in policies),
        in_run=in_run,
        is_journalled=is_journalled,
        is_external=is_external,
        is_counted=is_counted,
        is_marking=is_marking,
        is_hooked=bool(setup.before_tool),
        may_ask=may_ask,
        is_on_record=is_on_record,
        is_shared=setup.state is not None,
        is_audited=bool(setup.hub.required),
        needs_loop=in_run or _needs_loop(setup, spec, policies),
        is_reviewed=bool(setup.after_tool or setup.on_tool_error or spec.cache_ttl is not None),
    )
    needed = tuple(stage(name).admit for name, is_needed in stages if is_needed(route))
    if len(setup.routes) >= _MAX_ROUTES:
        setup.routes.clear()
    route = setup.routes[key] = replace(route, admitting=needed)
    return route


def _needs_loop(setup: Setup, spec: ToolSpec, policies: tuple[ToolPolicy, ...]) -> bool:
    hooks = (setup.after_tool, setup.on_tool_error, setup.on_tool_end)
    options = (spec.timeout, spec.retries or None, spec.cache_ttl, spec.result, setup.state)
    return (
        spec.is_async
        or any(hooks)
        or any(option is not None for option in options)
        or any(not isinstance(policy, PolicyBase) or policy.needs_loop for policy in policies)
    )
