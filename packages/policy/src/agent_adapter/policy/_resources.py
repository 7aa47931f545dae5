"""The parts of a policy that are about what stands behind a tool, such as a memory."""

from __future__ import annotations

from agent_adapter import ToolSpec

from ._errors import Fault, PolicyError
from ._spec import PolicySpec, ToolRule

# They only lead to other tools, each of which the policy judges under its own name.
SEARCH_PAIR = ToolRule(kinds=["tool-search"], allow=True)
_SAVING = {
    "confirm": ToolRule(tags=["memory-save"], confirm=True, reason="it saves a memory"),
    "deny": ToolRule(tags=["memory-save"], allow=False, reason="memories may not be saved"),
}


def implied_rules(spec: PolicySpec) -> list[ToolRule]:
    saving = None if spec.memory is None else _SAVING.get(spec.memory.save)
    return [SEARCH_PAIR] if saving is None else [SEARCH_PAIR, saving]


def sandbox_denials(spec: PolicySpec, tool: ToolSpec) -> list[ToolRule]:
    """The rule that denies a code tool, unless its sandbox is what the policy wants."""
    if spec.sandbox is None or tool.kind != "code":
        return []
    sandbox = getattr(tool.func, "sandbox", None)
    is_isolated = getattr(sandbox, "isolated", False) is True
    is_offline = is_isolated and getattr(sandbox, "network", True) is False
    if spec.sandbox.require_isolated and not is_isolated:
        return [ToolRule(kinds=["code"], allow=False, reason="its sandbox is not isolated")]
    if spec.sandbox.deny_network and not is_offline:
        return [ToolRule(kinds=["code"], allow=False, reason="its sandbox may use the network")]
    return []


def sandbox_lines(spec: PolicySpec) -> list[str]:
    wanted = [] if spec.sandbox is None else [name for name, is_on in spec.sandbox if is_on]
    return [f"sandbox: {', '.join(wanted)}"] if wanted else []


def limit_retention(spec: PolicySpec, tool: ToolSpec, source: str) -> None:
    """Set the retention of the memory behind `tool`, for all who use that memory."""
    memory = getattr(tool.func, "memory", None) if tool.kind == "memory" else None
    if memory is None or spec.memory is None or (days := spec.memory.retention_days) is None:
        return
    if days > (memory.retention_days or days) and "memory.retention_days" not in spec.relax:
        message = (
            f"{days:g} is longer than the memory's {memory.retention_days:g}: lower it, or list "
            "memory.retention_days under relax and load the policy with allow_relax=True"
        )
        raise PolicyError.listing(source, [Fault(("memory", "retention_days"), message)])
    memory.retention_days = days
