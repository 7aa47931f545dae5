"""The guard for personal data and secrets."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from agent_adapter.authoring import checks_types, require_type, suggestion
from agent_adapter.errors import ConfigError

from ._detectors import FINDERS, matches_of
from ._guard import DEFAULT_STAGES, Action, GuardVerdict, Stage
from ._text import Span, TextGuard


@checks_types
class PIIGuard(TextGuard):
    """Finds personal data and secrets by their form; cards and IBANs must pass their checksums.

    Args:
        kinds: Some of email, phone, card, iban, secret and ssn.
        patterns: More kinds, each with a regular expression.
        on: The stages to inspect.
        action: What follows a finding.
        placeholder: What replaces one; `{kind}` stands for its kind.

    Raises:
        ConfigError: A kind is unknown, or there is nothing to look for.
    """

    def __init__(
        self,
        *,
        kinds: Iterable[str] = ("email", "phone", "card", "iban", "secret"),
        patterns: Mapping[str, str | re.Pattern[str]] | None = None,
        on: Iterable[Stage] | Stage = DEFAULT_STAGES,
        action: Action = "block",
        placeholder: str = "[{kind}]",
    ) -> None:
        super().__init__(on=on, action=action)
        own = {kind: matches_of(_compiled(kind, given)) for kind, given in (patterns or {}).items()}
        self._finders = list(own.items())
        for kind in dict.fromkeys([kinds] if isinstance(kinds, str) else kinds):
            if kind in FINDERS:
                self._finders.append((kind, FINDERS[kind]))
            elif kind not in own:
                hint = suggestion(str(kind), FINDERS) or f"; known: {', '.join(FINDERS)}"
                raise ConfigError(f"unknown kind of personal data {kind!r}{hint}")
        if not self._finders:
            raise ConfigError("PIIGuard has nothing to look for: give it kinds or patterns")
        self._placeholder = require_type("placeholder", placeholder, str)

    def screen(self, stage: Stage, texts: list[str], /) -> GuardVerdict:
        return self.verdict_on(texts, self._find, self._placeholder)

    def _find(self, text: str) -> Iterator[Span]:
        for kind, find in self._finders:
            yield from ((start, end, kind) for start, end in find(text))


def _compiled(kind: str, pattern: str | re.Pattern[str]) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, TypeError) as error:
        raise ConfigError(
            f"the pattern for {kind!r} is not a regular expression: {error}"
        ) from None
