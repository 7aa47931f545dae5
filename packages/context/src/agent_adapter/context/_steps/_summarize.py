"""Steps that put a model's summary in place of messages."""

from __future__ import annotations

from bisect import bisect_right
from itertools import accumulate
from typing import Literal

from agent_adapter import Message
from agent_adapter.authoring import checks_types
from agent_adapter.cache import CachePort
from agent_adapter.models import LLMPort

from .. import _checks
from .._step import BaseCompressionStep, Excess, StepContext, joined
from .._text import hashed, text_of
from .._units import SUMMARY_HEADING, Protection, Unit, is_from_user, split_units
from ._shortening import may_shorten
from ._summariser import Summariser

SummaryStyle = Literal["bullet_points", "paragraph"]
_STYLES = {"bullet_points": "Write short bullet points.", "paragraph": "Write plain paragraphs."}


@checks_types
class Summarize(BaseCompressionStep):
    """Replaces the older messages with one summary.

    The summary is used again for as long as the conversation fits with it. After that the model
    gets the summary and the messages since, so no message is paid for twice.

    Args:
        model: Writes the summary; pass `executor.model(model)` to put it under budgets and hooks.
        keep_recent_messages: These stay as they are, with the calls or results that they need.
        summary_style: `bullet_points` or `paragraph`.
        summary_max_tokens: A longer summary is cut.
        instructions: Added to the prompt.
        cache: Shares summaries between processes. The step itself remembers its last 1,024.
        cache_for_seconds: How long a summary is kept; None for no limit.
        every_turns: Also summarise after each so many of the user's turns, whatever the size.
        overlap_turns: How many turns of the last summary the model sees again, for continuity.
    """

    name = "summarize"

    def __init__(
        self,
        model: LLMPort,
        *,
        keep_recent_messages: int = 6,
        summary_style: SummaryStyle = "bullet_points",
        summary_max_tokens: int = 800,
        instructions: str | None = None,
        cache: CachePort | None = None,
        cache_for_seconds: float | None = 86400.0,
        every_turns: int | None = None,
        overlap_turns: int = 0,
    ) -> None:
        self.keep_recent_messages = _checks.count("keep_recent_messages", keep_recent_messages, 0)
        self.summary_style = _checks.one_of("summary_style", summary_style, *_STYLES)
        self.summary_max_tokens, self.instructions = summary_max_tokens, instructions
        self.every_turns = (
            None if every_turns is None else _checks.count("every_turns", every_turns)
        )
        self.overlap_turns = _checks.count("overlap_turns", overlap_turns, 0)
        self.periodic = every_turns is not None
        self._summariser = Summariser(
            model,
            subject="the earlier part of a conversation",
            style=_STYLES[summary_style],
            max_tokens=summary_max_tokens,
            instructions=instructions,
            cache=cache,
            ttl=cache_for_seconds,
        )

    async def apply(self, messages: list[Message], context: StepContext, /) -> list[Message]:
        units = split_units(messages, context.protection)
        if not units:
            return messages
        recent = len(messages) - self.keep_recent_messages
        old = [unit for unit in units[:-1] if unit.stop <= recent]
        # Keyed by the conversation as it came: earlier steps do more to it as it grows.
        protection = context.protection
        ends = list(accumulate((_end(unit, protection) for unit in units), max))
        said = (_transcript([m]) for m in protection.given[: ends[len(old)] - 1])
        keys = list(accumulate(said, hashed, initial=self._summariser.scope(context)))
        end, summary = await self._summariser.find(keys[1:], context)
        covered = bisect_right(ends, end, hi=len(old)) if end else 0
        turns = [n for n, unit in enumerate(units) if any(map(is_from_user, unit.messages))]
        periods = turns[self.every_turns :: self.every_turns] if self.every_turns else []
        stop = max((n for n in periods if n <= len(old)), default=0)
        if context.meter.count(_with_summary(units, covered, summary)) > context.target_tokens:
            stop = len(old)
        if all(unit.protected for unit in units[covered:stop]):
            stop = covered
        while covered < stop:
            earlier = [n for n in turns if n < covered] if self.overlap_turns else []
            overlap = joined(units[min(earlier[-self.overlap_turns :], default=covered) : covered])
            texts = [_transcript(overlap)]
            room = self._summariser.piece_chars - len(texts[0])
            while covered < stop:
                text = _transcript(list(units[covered].messages))
                room -= len(text) + 1
                if room < 0 and len(texts) > 1:
                    break
                texts.append(text)
                covered += 1
            text = "\n".join(filter(None, texts))
            key = keys[min(ends[covered - 1], len(keys) - 1)]
            summary = await self._summariser.write(key, summary, text, context)
        result = _with_summary(units, covered, summary)
        is_longer = context.meter.count(result) >= context.meter.count(messages)
        return messages if is_longer and not self.periodic else result


def _end(unit: Unit, protection: Protection) -> int:
    """Where `unit` ends in the conversation as it came; 0 if a step added it."""
    end = protection.key_of(unit.messages[-1]) + 1
    return end if end <= len(protection.given) else 0


def _transcript(messages: list[Message]) -> str:
    return text_of((m for m in messages if m.role != "system"), roles=True)


def _with_summary(units: list[Unit], covered: int, summary: str) -> list[Message]:
    first = next((n for n, unit in enumerate(units[:covered]) if not unit.protected), None)
    if first is None or not summary:
        return joined(units)
    kept = [unit for unit in units[first:covered] if unit.protected]
    note = Message(role="user", content=f"{SUMMARY_HEADING}\n{summary}")
    return [*joined(units[:first]), note, *joined(kept), *joined(units[covered:])]


@checks_types
class SummarizeLongMessage(BaseCompressionStep):
    """Replaces long texts with summaries, oldest first, until the conversation fits.

    Args:
        model: Writes the summaries.
        bigger_than_tokens: The size past which a text is summarised.
        summary_max_tokens: The longest summary.
        instructions: Added to what that model is told.
        cache: Keeps the summaries; by default, the policy's cache does.
        cache_for_seconds: For how long it keeps them.
        include_system_prompt: Whether system messages may be shortened too.
    """

    name = "summarize_long_message"

    def __init__(
        self,
        model: LLMPort,
        *,
        bigger_than_tokens: int = 20000,
        summary_max_tokens: int = 2000,
        instructions: str | None = None,
        cache: CachePort | None = None,
        cache_for_seconds: float | None = 86400.0,
        include_system_prompt: bool = False,
    ) -> None:
        self.bigger_than_tokens = _checks.count("bigger_than_tokens", bigger_than_tokens)
        self.summary_max_tokens, self.instructions = summary_max_tokens, instructions
        self.include_system_prompt = include_system_prompt
        self._summariser = Summariser(
            model,
            subject="one long message",
            style="Follow the order of the original.",
            max_tokens=summary_max_tokens,
            instructions=instructions,
            cache=cache,
            ttl=cache_for_seconds,
        )

    async def apply(self, messages: list[Message], context: StepContext, /) -> list[Message]:
        excess, result = Excess(messages, context), list(messages)
        over, scope = self.bigger_than_tokens, self._summariser.scope(context)
        for index, message in enumerate(messages):
            if not excess or not may_shorten(message, over, context, self.include_system_prompt):
                continue
            if context.meter.count([Message(role="user", content=message.content)]) <= over:
                continue  # its size is in its calls or media
            key = hashed(scope, message.content)
            is_known, summary = await self._summariser.find([key], context)
            if not is_known:
                summary = await self._summariser.write(key, "", message.content, context)
            text = f"[Summary of a long message]\n{summary}"
            result[index] = excess.replace(message, context.with_text(message, text))
        return result
