"""Refusing a policy that was written for `agent-adapter hook`, whose kinds no tool has here."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions

from agent_adapter.errors import IntegrationError
from agent_adapter.integrations.base import Governor

from ._servers import own_tools

_BUILT_IN = {
    "shell": ("Bash", "PowerShell", "Monitor"),
    "read": ("Read", "Grep", "Glob"),
    "write": ("Write", "Edit", "MultiEdit", "NotebookEdit"),
    "fetch": ("WebFetch",),
    "search": ("WebSearch",),
}


def refuse_hook_kinds(options: ClaudeAgentOptions, governor: Governor) -> None:
    """Raise `IntegrationError` for a rule by kind that would pass over one of the CLI's tools."""
    offered = options.tools if isinstance(options.tools, list) else None
    own = {name for name, _ in own_tools(options).values()}
    for kind, is_selector in dict.fromkeys(_names_in(governor.executor.setup.policies)):
        if not is_selector and kind in own:
            continue
        missed = [
            name
            for name in _BUILT_IN.get(kind, ())
            if (offered is None or name in offered)
            and not (is_selector and governor.traits.get(name, {}).get("kind") == kind)
        ]
        if missed:
            raise IntegrationError(
                f"the policy has a rule for the kind {kind!r}, which would not hold for {missed}: "
                "only `agent-adapter hook` gives the built-in tools their kinds. Name those tools "
                "in the rule, and use their own arguments, such as `command` and `file_path`"
            )


def _names_in(policies: Any) -> Iterator[tuple[str, bool]]:
    """Each name that may be a kind, and whether it is given as one and not as a tool's name."""
    for policy in policies:
        yield from _names_in(getattr(policy, "parts", ()))
        spec = getattr(policy, "spec", None)
        for rule in (*getattr(spec, "rules", ()), *getattr(spec, "guards", ())):
            yield from ((kind, True) for kind in rule.kinds or ())
            yield from ((name, False) for name in rule.tools)
            for condition in (getattr(rule, "when", None), getattr(rule, "confirm", None)):
                for use in getattr(condition, "uses", {}).values():
                    yield from ((name, False) for name in use.tools)
        yield from ((rule.kind, True) for rule in getattr(spec, "rate_limits", ()))
