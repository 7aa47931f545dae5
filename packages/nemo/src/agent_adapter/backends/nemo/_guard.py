"""Running a configuration's input and output rails on a payload."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nemoguardrails import LLMRails, RailsConfig  # type: ignore[import-untyped]
from nemoguardrails.rails.llm.options import RailStatus  # type: ignore[import-untyped]

from agent_adapter.authoring import checks_types, require_methods
from agent_adapter.errors import ConfigError
from agent_adapter.hooks import Action, GuardVerdict, Stage, TextGuard
from agent_adapter.hooks.builtin import DEFAULT_STAGES

_INPUT_STAGES = ("args", "llm_request")


@checks_types
class NemoGuard(TextGuard):
    """Input rails check arguments and requests; output rails check results and replies.

    A rail that rewrites a text says no too, and with `action="redact"` its text goes on.

    Args:
        rails: An `LLMRails`.
        config: Or else the folder of its configuration.
        on: The stages to inspect.
        action: What follows a no.

    Raises:
        ConfigError: Not exactly one of `rails` and `config` is given, or it has no rails for a
            stage.
    """

    def __init__(
        self,
        rails: Any = None,
        *,
        config: str | Path | None = None,
        on: Iterable[Stage] | Stage = DEFAULT_STAGES,
        action: Action = "block",
    ) -> None:
        super().__init__(on=on, action=action)
        if (rails is None) == (config is None):
            raise ConfigError(
                "NemoGuard takes either rails or config=, its folder; in a policy, nemo:FOLDER"
            )
        self._rails = require_methods("rails", rails, "check_async") or _loaded(Path(config or ""))
        if isinstance(self._rails, LLMRails):
            own = self._rails.config.rails
            if not any(
                (own.input if s in _INPUT_STAGES else own.output).flows for s in self.stages
            ):
                raise ConfigError(f"the configuration has no rails for {', '.join(self.stages)}")

    async def screen(self, stage: Stage, texts: list[str], /) -> GuardVerdict:
        # One check of the whole first, since a rail may cost a model call.
        results = [await self._check(stage, "\n".join(texts))]
        if results[0].status == RailStatus.PASSED:
            return GuardVerdict(True)
        if results[0].status == RailStatus.MODIFIED and self.action == "redact" and texts[1:]:
            results = [await self._check(stage, text) for text in texts]
        for result in results:
            if result.status == RailStatus.BLOCKED:
                rail = str(result.rail)
                return GuardVerdict(False, f"the rail {rail!r} refused it", kinds=(rail,), count=1)
        changed = [result.content for result in results]
        if len(changed) != len(texts) or changed == texts:
            return GuardVerdict(False, "a rail would rewrite it", count=1)
        return GuardVerdict(False, "a rail rewrote it", changed, count=1)

    async def _check(self, stage: Stage, text: str) -> Any:
        role = "user" if stage in _INPUT_STAGES else "assistant"
        return await self._rails.check_async([{"role": role, "content": text}])


def _loaded(folder: Path) -> LLMRails:
    try:
        return LLMRails(RailsConfig.from_path(str(folder)))
    except Exception as error:
        raise ConfigError(f"cannot load the NeMo configuration in {folder}: {error}") from error
