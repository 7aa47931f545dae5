"""The rules that hold after every step, whoever wrote it."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from agent_adapter import Message
from agent_adapter.errors import ConfigError

from ._matching import match
from ._units import Protection, Unit, unit_edges, units_in

log = logging.getLogger("agent_adapter.context")


def enforce_invariants(
    before: Sequence[Message],
    after: object,
    protection: Protection,
    *,
    step: str,
    allow_system_prompt_shortening: bool = False,
) -> list[Message]:
    """What a step made of `before`, less the changes that are not allowed.

    A step may remove whole units, change the text and media of messages, and add plain messages
    between units. It may not touch what is protected, alter a call, or change the order.

    Args:
        before: What the step was given.
        after: What it returned.
        protection: Knows the messages that must stay.
        step: Its name, for the error.
        allow_system_prompt_shortening: Whether it may shorten system messages.

    Raises:
        ConfigError: `after` is not a list of messages.
    """
    if not isinstance(after, list | tuple) or not all(map(_is_message, after)):
        raise ConfigError(f"step {step!r} must return a list of Message objects")
    if not before:
        return []
    edges = unit_edges(before, protection)
    unit_of = [number for number, span in enumerate(pairwise(edges)) for _ in range(*span)]
    last, units = unit_of[-1], enumerate(units_in(before, protection, edges))
    gap = opening = next((n for n, unit in units if unit.kind != "system"), last)
    kept: dict[int, Message] = {}
    added: dict[int, list[Message]] = defaultdict(list)
    for message, place in zip(after, match(before, after, protection), strict=True):
        if place is not None:
            edit = _allowed(before[place], message, protection, allow_system_prompt_shortening)
            kept.setdefault(place, edit)
            gap = min(max(unit_of[place] + 1, opening), last)
        elif message.role != "tool" and not message.tool_calls and message.content.strip():
            added[gap].append(message.model_copy(update={"raw": None}))

    result: list[Message] = []
    dropped_prompt: Unit | None = None
    for number, unit in enumerate(units_in(before, protection, edges)):
        result += added.get(number, ())
        places = range(unit.start, unit.stop)
        if not unit.protected and not any(place in kept for place in places):
            dropped_prompt = unit if unit.kind == "user" else dropped_prompt
            continue
        # Gemini refuses a call that follows neither the user nor a result.
        is_unprompted = not result or result[-1].role in ("system", "assistant")
        if unit.kind == "tool_round" and is_unprompted and dropped_prompt:
            result += dropped_prompt.messages
        result += (kept.get(place, before[place]) for place in places)
        dropped_prompt = None
    if len(result) != len(after):
        log.debug("step %s: changes that break an invariant were left out", step)
    return result


def _is_message(value: object) -> bool:
    # `model_copy(update=...)` validates nothing.
    return isinstance(value, Message) and isinstance(value.content, str)


def _allowed(old: Message, new: Message, protection: Protection, shorten_system: bool) -> Message:
    parts = tuple(new.parts)
    if new is old or (new.content, parts) == (old.content, old.parts):
        return old
    may_shorten = shorten_system and len(new.content) < len(old.content)
    if protection.is_protected(old, include_system_prompt=may_shorten):
        return old
    if not (new.content.strip() or parts or old.tool_calls):  # providers refuse an empty message
        return old
    fields = vars(old) | {"content": new.content, "parts": parts}
    if not all(vars(new).get(name) is value for name, value in fields.items()):
        new = old.model_copy(update=fields)
    return protection.follow(old, new)
