"""Steps that cut the text of messages."""

from __future__ import annotations

from agent_adapter import Message
from agent_adapter.authoring import checks_types
from agent_adapter.cache import CachePort

from .. import _checks
from .._recall import result_id, save
from .._step import BaseCompressionStep, Excess, StepContext
from .._text import Keep, cut, text_of
from .._units import units_in

_PREVIEW_TOKENS = 200


@checks_types
class CutLongMessages(BaseCompressionStep):
    """Cuts texts down to `max_tokens_per_message`, oldest first, until the conversation fits.

    Args:
        max_tokens_per_message: The size to cut a text to.
        keep: Which part of a text stays.
        include_system_prompt: Whether system messages may be shortened too.
    """

    name = "cut_long_messages"

    def __init__(
        self,
        *,
        max_tokens_per_message: int = 2000,
        keep: Keep = "start",
        include_system_prompt: bool = False,
    ) -> None:
        self.max_tokens_per_message = _checks.count(
            "max_tokens_per_message", max_tokens_per_message
        )
        self.keep = _checks.one_of("keep", keep, "start", "end", "start_and_end")
        self.include_system_prompt = include_system_prompt

    async def apply(self, messages: list[Message], context: StepContext, /) -> list[Message]:
        excess, result = Excess(messages, context), list(messages)
        most = self.max_tokens_per_message
        for index, message in enumerate(messages):
            if excess and may_shorten(message, most, context, self.include_system_prompt):
                text = cut(message, most, self.keep, context.meter)
                result[index] = excess.replace(message, context.with_text(message, text))
        return result


class ShrinkToolResults(BaseCompressionStep):
    """Cuts big, old tool results down to a preview, oldest first, until the conversation fits.

    Args:
        older_than_turns: How many replies of the model must have followed a result.
        bigger_than_tokens: Smaller results stay whole.
        save_to: Keeps the whole text for `recall_tool`, when the compression is part of a run.
        save_for_seconds: For how long; None for no limit.
    """

    name = "shrink_tool_results"

    def __init__(
        self,
        *,
        older_than_turns: int = 2,
        bigger_than_tokens: int = 5000,
        save_to: CachePort | None = None,
        save_for_seconds: float | None = 86400.0,
    ) -> None:
        self.older_than_turns = _checks.count("older_than_turns", older_than_turns, 0)
        self.bigger_than_tokens = _checks.count("bigger_than_tokens", bigger_than_tokens)
        self.save_to = _checks.cache("save_to", save_to)
        self.save_for_seconds = _checks.seconds("save_for_seconds", save_for_seconds)

    async def apply(self, messages: list[Message], context: StepContext, /) -> list[Message]:
        excess, result = Excess(messages, context), list(messages)
        units = units_in(messages, context.protection)
        turns = [range(u.start, u.stop) for u in units if u.kind in ("assistant", "tool_round")]
        for turn in turns[: max(0, len(turns) - self.older_than_turns)]:
            for index in turn:
                message = messages[index]
                is_due = excess and message.role == "tool"
                if is_due and may_shorten(message, self.bigger_than_tokens, context):
                    result[index] = excess.replace(message, await self._preview(message, context))
        return result

    async def _preview(self, message: Message, context: StepContext) -> Message:
        whole, ctx = message.content, context.ctx
        store = self.save_to if ctx and ctx.run_id else None
        hint = "" if store is None else f'; recall_context(id="{result_id(whole)}") has them'
        size = min(_PREVIEW_TOKENS, self.bigger_than_tokens)
        text = cut(message, size, "start", context.meter, hint)
        if ctx is not None and store is not None and text != whole:
            await save(store, ctx, whole, self.save_for_seconds)
        unnamed = tuple(part for part in message.parts if part.placeholder not in text)
        text = text_of([message.model_copy(update={"content": text, "parts": unnamed})])
        preview = message.model_copy(update={"content": text, "parts": ()})
        return context.protection.follow(message, preview)


def may_shorten(message: Message, over: int, context: StepContext, system: bool = False) -> bool:
    is_long = context.meter.count_one(message) > over
    return is_long and not context.protection.is_protected(message, include_system_prompt=system)
