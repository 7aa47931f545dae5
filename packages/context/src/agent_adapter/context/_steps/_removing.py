"""Steps that remove whole units."""

from __future__ import annotations

from collections import defaultdict
from typing import Literal

from agent_adapter import Message
from agent_adapter.errors import ConfigError

from .. import _checks
from .._scorers import Scorer, checked_scores
from .._step import BaseCompressionStep, Excess, StepContext, joined
from .._text import text_of
from .._units import Unit, is_from_user, split_units, units_in

_SIMILAR_REACH = 50
_A_SCORER = "a scorer (wrap a function in MyScorer)"


class RemoveOldMessages(BaseCompressionStep):
    """Removes the oldest messages until the rest fit.

    Those that stay keep the calls or results that they need.

    Args:
        keep_first: How many messages after the system's always stay.
        keep_last: How many at the end always stay.
    """

    name = "remove_old_messages"

    def __init__(self, *, keep_first: int = 1, keep_last: int = 8) -> None:
        self.keep_first = _checks.count("keep_first", keep_first, 0)
        self.keep_last = _checks.count("keep_last", keep_last, 0)

    async def apply(self, messages: list[Message], context: StepContext, /) -> list[Message]:
        excess, recent = Excess(messages, context), len(messages) - self.keep_last
        kept: list[Unit] = []
        spoken, follows_gap, last_role = 0, False, "system"
        for unit in units_in(messages, context.protection):
            may_go = not unit.protected and spoken >= self.keep_first and unit.stop <= recent
            # A reply whose question has gone would open the conversation, or follow another.
            is_stranded = follows_gap and unit.kind != "user" and last_role not in ("user", "tool")
            follows_gap = may_go and (bool(excess) or is_stranded)
            if follows_gap:
                excess.remove(unit.messages)
            else:
                kept.append(unit)
                last_role = unit.messages[-1].role
            spoken += sum(message.role != "system" for message in unit.messages)
        return joined(kept)


class RemoveDuplicates(BaseCompressionStep):
    """Removes messages and tool rounds that are repeated later, oldest first, until the rest fit.

    Args:
        match: With "similar", a unit also goes when one of the next 50 of its kind is alike.
        scorer: Says how alike two texts are, for "similar".
        same_if_score_above: The score above which they count as the same.

    Raises:
        ConfigError: "similar" and a scorer do not come together, or the score is not from 0 to 1.
    """

    name = "remove_duplicates"

    def __init__(
        self,
        *,
        match: Literal["exact", "similar"] = "exact",
        scorer: Scorer | None = None,
        same_if_score_above: float = 0.92,
    ) -> None:
        self.match = _checks.one_of("match", match, "exact", "similar")
        if (match == "similar") != (scorer is not None):
            raise ConfigError('match="similar" and a scorer go together: give both or neither')
        if type(same_if_score_above) not in (int, float) or not 0 <= same_if_score_above <= 1:
            raise ConfigError(f"same_if_score_above is from 0 to 1, got {same_if_score_above!r}")
        self.scorer = scorer and _checks.having("scorer", scorer, "score", _A_SCORER)
        self.same_if_score_above = same_if_score_above

    async def apply(self, messages: list[Message], context: StepContext, /) -> list[Message]:
        units = split_units(messages, context.protection)
        # As they came: two results that differ can be the same once they are cut.
        keys = [_identity([*map(context.protection.original, unit.messages)]) for unit in units]
        latest = {key: number for number, key in enumerate(keys)}
        texts: dict[str, list[str]] = defaultdict(list)
        ranks = []
        for unit, (text, *_) in zip(units, keys, strict=True):
            texts[unit.kind].append(text)
            ranks.append(len(texts[unit.kind]))
        excess, kept = Excess(messages, context), []
        for number, (unit, key, rank) in enumerate(zip(units, keys, ranks, strict=True)):
            is_repeated = bool(excess and not unit.protected and key[0])
            if is_repeated and latest[key] == number:
                later = texts[unit.kind][rank : rank + _SIMILAR_REACH] if self.scorer else []
                is_repeated = await self._is_like(key[0], later)
            if is_repeated:
                excess.remove(unit.messages)
            else:
                kept.append(unit)
        return joined(kept)

    async def _is_like(self, text: str, later: list[str]) -> bool:
        if self.scorer is None or not later:
            return False
        scores = checked_scores(await self.scorer.score(text, later), later)
        return max(scores) > self.same_if_score_above


def _identity(messages: list[Message]) -> tuple[str, *tuple[str | bytes, ...]]:
    rest: list[str | bytes] = []
    for message in messages:
        rest += message.role, message.name, *(part.data for part in message.parts)
    return text_of(messages), *rest


class KeepMostRelevant(BaseCompressionStep):
    """Keeps the unprotected units that a scorer rates highest, in their order.

    Args:
        scorer: Rates each unit against the query.
        compare_to: "latest_user_message", or any other text to use as the query.
        keep_count: How many units to keep.

    Raises:
        ConfigError: `compare_to` is not text.
    """

    name = "keep_most_relevant"

    def __init__(
        self, scorer: Scorer, *, compare_to: str = "latest_user_message", keep_count: int = 10
    ) -> None:
        if not isinstance(compare_to, str) or not compare_to.strip():
            raise ConfigError('compare_to must be "latest_user_message" or the text of a query')
        self.scorer = _checks.having("scorer", scorer, "score", _A_SCORER)
        self.compare_to = compare_to
        self.keep_count = _checks.count("keep_count", keep_count, 0)

    async def apply(self, messages: list[Message], context: StepContext, /) -> list[Message]:
        units = split_units(messages, context.protection)
        free = [unit for unit in units if not unit.protected]
        query = self.compare_to
        if query == "latest_user_message":
            query = next((m.content for m in reversed(messages) if is_from_user(m)), "")
        if len(free) <= self.keep_count or not query:
            return messages
        texts = [text_of(unit.messages) for unit in free]
        scores = checked_scores(await self.scorer.score(query, texts), texts)
        ranked = sorted(range(len(free)), key=scores.__getitem__)  # a tie goes to the later one
        best = {free[number].start for number in ranked[len(free) - self.keep_count :]}
        return joined(unit for unit in units if unit.protected or unit.start in best)
