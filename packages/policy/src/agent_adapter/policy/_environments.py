"""Which environment a policy is for; a misspelt one would silently drop its rules."""

from __future__ import annotations

from collections.abc import Iterator

from agent_adapter.authoring import suggestion

from ._errors import Fault, Place
from ._spec import PolicySpec

ENV_VAR = "AA_ENV"
OTHERS = "*"


def environment_faults(spec: PolicySpec, env: str) -> Iterator[Fault]:
    used = list(_mentions(spec))
    known = spec.environments or sorted({name for _, name in used})
    listed = f"; known: {', '.join(known)}"
    for place, name in used:
        if name not in known or OTHERS in name:
            hint = suggestion(name, known) or listed if spec.environments else "; use whole names"
            yield Fault(place, f"unknown environment {name!r}{hint}")
    if not env:
        if used:
            yield Fault((), f"it differs by environment: set {ENV_VAR}, or pass env={listed}")
    elif spec.environments:
        if env not in known:
            hint = suggestion(env, known) or listed
            yield Fault(("environments",), f"unknown environment {env!r}{hint}")
    else:
        for place, name in used:
            if name != env and _is_near(name.lower(), env.lower()):
                fix = "if they differ, list every name under environments"
                yield Fault(place, f"the environment is {env!r}; did you mean {name!r}? {fix}")


def holds_in(envs: list[str] | None, env: str) -> bool:
    return envs is None or env in envs


def allows_by_default(spec: PolicySpec, env: str) -> bool:
    if isinstance(spec.default, str):
        return spec.default == "allow"
    return spec.default.get(env, spec.default.get(OTHERS)) == "allow"


def _mentions(spec: PolicySpec) -> Iterator[tuple[Place, str]]:
    if isinstance(spec.default, dict):
        yield from ((("default", name), name) for name in spec.default if name != OTHERS)
    for section in ("rules", "guards", "budgets", "rate_limits"):
        for index, rule in enumerate(getattr(spec, section)):
            for position, name in enumerate(rule.envs or ()):
                yield (section, index, "envs", position), name


def _is_near(first: str, second: str) -> bool:
    from difflib import SequenceMatcher

    is_prefix = first.startswith(second) or second.startswith(first)
    return is_prefix or SequenceMatcher(None, first, second).ratio() >= 0.75
