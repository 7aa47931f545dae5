"""A registry's, a prompt's and hooks' texts as a tree, and back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from agent_adapter import Registry
from agent_adapter.authoring import checks_types
from agent_adapter.cache import PromptLayout
from agent_adapter.hooks import (
    BudgetHook,
    CircuitBreakerHook,
    ContentGuard,
    Hook,
    RateLimitHook,
    StuckLoopHook,
    UntrustedContentHook,
    hook_name,
)

from ._tree import HarnessTree

SYSTEM, SECTIONS = "prompt/system", "prompt/sections/"
_SAFETY = (
    BudgetHook,
    CircuitBreakerHook,
    ContentGuard,
    RateLimitHook,
    StuckLoopHook,
    UntrustedContentHook,
)


def tool_files(registry: Registry) -> dict[str, str]:
    hints = {f"tools/{spec.name}/hint": spec.prompt_hint or "" for spec in registry}
    return {f"tools/{spec.name}/description": spec.description for spec in registry} | hints


@checks_types
def apply_tree(registry: Registry, tree: HarnessTree) -> Registry:
    """A copy of `registry` with the descriptions and hints of `tree`; nothing else changes.

    Args:
        registry: The tools.
        tree: The texts that can be edited, by path.
    """
    return Registry(
        replace(
            spec,
            description=tree.get(f"tools/{spec.name}/description", spec.description),
            prompt_hint=tree.get(f"tools/{spec.name}/hint", spec.prompt_hint or "") or None,
        )
        for spec in registry
    )


@checks_types
def layout_from_tree(base: PromptLayout, tree: HarnessTree) -> PromptLayout:
    """The prompt in `tree`, with its tools' hints as a last section, and `base.dynamic`.

    Args:
        base: The prompt that the tree was made from.
        tree: The texts that can be edited, by path.
    """
    texts = [(path, text) for path, text in tree.files.items() if text]
    sections = {path.removeprefix(SECTIONS): t for path, t in texts if path.startswith(SECTIONS)}
    hints = [
        f"- {p.split('/')[1]}: {t}"
        for p, t in texts
        if p.startswith("tools/") and p.endswith("/hint")
    ]
    sections |= {"Tool hints": "\n".join(hints)} if hints else {}
    return PromptLayout(tree.get(SYSTEM), base.dynamic, sections)


class TunableHooks:
    """A hook can be tuned if it has a pydantic `config`, and `with_config(config)` makes a copy.

    It counts as a safety hook unless it says `safety = False`, and always if it is one of ours.
    """

    def __init__(self, hooks: Sequence[Hook], allow_safety: bool) -> None:
        self._hooks = list(hooks)
        self._tunable: dict[str, Any] = {
            hook_name(hook): hook
            for hook in hooks
            if isinstance(getattr(hook, "config", None), BaseModel) and hasattr(hook, "with_config")
            if allow_safety or not (isinstance(hook, _SAFETY) or getattr(hook, "safety", True))
        }

    def files(self) -> dict[str, str]:
        return {f"hooks/{n}": h.config.model_dump_json(indent=2) for n, h in self._tunable.items()}

    def schemas(self) -> dict[str, dict[str, Any]]:
        return {name: hook.config.model_json_schema() for name, hook in self._tunable.items()}

    def under(self, tree: HarnessTree) -> list[Hook]:
        tuned = {
            id(hook): hook.with_config(hook.config.model_validate_json(tree[f"hooks/{name}"]))
            for name, hook in self._tunable.items()
        }
        return [tuned.get(id(hook), hook) for hook in self._hooks]
