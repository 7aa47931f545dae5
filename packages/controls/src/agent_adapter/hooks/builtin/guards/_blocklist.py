"""The guard for words that must not pass."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from agent_adapter.authoring import checks_types
from agent_adapter.errors import ConfigError

from ._guard import DEFAULT_STAGES, Action, GuardVerdict, Stage
from ._text import Span, TextGuard

_INVISIBLE = "[\u00ad\u200b-\u200f\u2060\ufeff]*+"
# The letters of the scripts that put spaces between words.
_LETTER = "[0-9A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u052f]"


@checks_types
class BlocklistGuard(TextGuard):
    """Finds terms in any case, with any spacing, and with invisible characters inside them.

    Args:
        terms: The words or phrases to find. No reason that the guard gives names them.
        whole_words: With False, a term inside a longer word counts too.
        on: The stages to inspect.
        action: What follows a finding: "block", "redact", "approve" or "flag".
        placeholder: What replaces a term that is redacted.

    Raises:
        ConfigError: There is no term, or one is blank.
    """

    def __init__(
        self,
        terms: Iterable[str],
        *,
        whole_words: bool = True,
        on: Iterable[Stage] | Stage = DEFAULT_STAGES,
        action: Action = "block",
        placeholder: str = "[blocked]",
    ) -> None:
        super().__init__(on=on, action=action)
        listed = [terms] if isinstance(terms, str) else list(terms)
        if not listed or not all(isinstance(term, str) and term.strip() for term in listed):
            raise ConfigError("BlocklistGuard takes one or more terms, and none may be blank")
        longest_first = sorted((term.strip() for term in listed), key=len, reverse=True)
        choices = "|".join(_pattern(term, whole_words) for term in longest_first)
        self._pattern, self._placeholder = re.compile(choices, re.IGNORECASE), placeholder

    def screen(self, stage: Stage, texts: list[str], /) -> GuardVerdict:
        return self.verdict_on(texts, self._find, self._placeholder)

    def _find(self, text: str) -> Iterator[Span]:
        return ((*found.span(), "blocked term") for found in self._pattern.finditer(text))


def _pattern(term: str, whole_words: bool) -> str:
    words = (_INVISIBLE.join(map(re.escape, word)) for word in term.split())
    before = f"(?<!{_LETTER})" if whole_words and re.match(_LETTER, term[0]) else ""
    after = f"(?!{_LETTER})" if whole_words and re.match(_LETTER, term[-1]) else ""
    return before + rf"{_INVISIBLE}\s++{_INVISIBLE}".join(words) + after
