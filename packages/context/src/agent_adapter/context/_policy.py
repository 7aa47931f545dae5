"""When to compress, how far, and with which steps."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator, Sequence
from typing import Literal, Self

from agent_adapter import LLMRequest, LLMResponse
from agent_adapter.authoring import checks_types
from agent_adapter.cache import CachePort
from agent_adapter.errors import ConfigError
from agent_adapter.models import LLMPort, StreamEvent

from . import _checks
from ._engine import is_periodic
from ._plan import CompressionLimits
from ._requests import CompressedCall
from ._step import CompressionStep
from ._steps._removing import RemoveDuplicates, RemoveOldMessages
from ._steps._shortening import CutLongMessages, ShrinkToolResults
from ._steps._summarize import Summarize
from ._tokens import TokenCounter, TokenMeter

StepErrorMode = Literal["skip", "raise"]
_START_PERCENT, _SHRINK_PERCENT = 80, 60


@checks_types
class CompressionPolicy:
    """Runs `steps` in order, once a conversation passes a threshold, until it fits a target.

    Give the two as percents of the window or as tokens. With neither, they are 80% and 60%;
    with one of a pair, the other keeps that ratio.

    Args:
        model_max_tokens: The window; on a model call, the price table's by default.
        start_when_full_percent: The threshold, as a share of the window.
        shrink_to_percent: The target, as a share of the window.
        start_when_tokens_over: The threshold.
        shrink_to_tokens: The target.
        steps: By default: shrink old results, remove duplicates, summarise if there is a
            `summary_model`, remove old messages, cut long ones.
        count_tokens: Your tokenizer, in place of `estimate_tokens`.
        if_still_too_long: Applied when the model reports an overflow, before the one retry.
        summary_model: The model for the default steps' summaries.
        cache: Keeps the summaries of steps that have no cache of their own.
        on_step_error: Whether a step that raises is passed over, or ends the call.

    Raises:
        ConfigError: A setting is invalid, or both percents and tokens are given.
    """

    def __init__(
        self,
        *,
        model_max_tokens: int | None = None,
        start_when_full_percent: int | None = None,
        shrink_to_percent: int | None = None,
        start_when_tokens_over: int | None = None,
        shrink_to_tokens: int | None = None,
        steps: Sequence[CompressionStep] = (),
        count_tokens: TokenCounter | None = None,
        if_still_too_long: CompressionPolicy | None = None,
        summary_model: LLMPort | None = None,
        cache: CachePort | None = None,
        on_step_error: StepErrorMode = "skip",
    ) -> None:
        self._percents = _pair(
            "start_when_full_percent",
            start_when_full_percent,
            "shrink_to_percent",
            shrink_to_percent,
            most=100,
        )
        self._tokens = _pair(
            "start_when_tokens_over", start_when_tokens_over, "shrink_to_tokens", shrink_to_tokens
        )
        if self._percents and self._tokens:
            raise ConfigError("give the threshold and target as percents or as tokens, not both")
        if model_max_tokens is not None:
            _checks.count("model_max_tokens", model_max_tokens)
        if if_still_too_long is not None:
            _checks.having("if_still_too_long", if_still_too_long, "limits", "a CompressionPolicy")
        self.model_max_tokens = model_max_tokens
        self.steps = _steps(steps, summary_model)
        self.if_still_too_long = if_still_too_long
        self.cache = _checks.cache("cache", cache)
        self.on_step_error = _checks.one_of("on_step_error", on_step_error, "skip", "raise")
        self.meter = TokenMeter(count_tokens)
        self.is_in_tokens = self._tokens is not None

    def limits(self, model_max_tokens: int | None = None) -> CompressionLimits:
        """The threshold and target; the argument is the window if the policy has none.

        Args:
            model_max_tokens: The model's context window, if the policy has none.

        Raises:
            ConfigError: The policy works in percents, and the window is not known.
        """
        if self._tokens:
            return CompressionLimits(*self._tokens)
        window = self.model_max_tokens or model_max_tokens
        if window is not None:
            _checks.count("model_max_tokens", window)
            start, shrink = self._percents or (_START_PERCENT, _SHRINK_PERCENT)
            return CompressionLimits(window * start // 100, window * shrink // 100)
        if not self._percents and all(map(is_periodic, self.steps)):
            return CompressionLimits(sys.maxsize, sys.maxsize)
        raise ConfigError(
            "this policy works in percents of a context window that is not known: "
            "give it model_max_tokens, or start_when_tokens_over and shrink_to_tokens"
        )

    async def generate(self, model: LLMPort, request: LLMRequest) -> LLMResponse:
        """The reply of `model` to the compressed `request`, with one retry on an overflow.

        Args:
            model: The model to ask.
            request: What the model is asked.
        """
        return await CompressedCall(self, model, request).generate()

    def stream(self, model: LLMPort, request: LLMRequest) -> AsyncIterator[StreamEvent]:
        """`generate` as a stream; there is no retry once a piece has arrived.

        Args:
            model: The model to ask.
            request: What the model is asked.
        """
        return CompressedCall(self, model, request).stream()

    def __deepcopy__(self, memo: object) -> Self:
        # Frameworks copy the models that hold a policy; its summaries and clients stay shared.
        return self

    def __repr__(self) -> str:
        unit = "tokens" if self._tokens else "percents"
        pair = self._tokens or self._percents or (_START_PERCENT, _SHRINK_PERCENT)
        return (
            f"CompressionPolicy({unit}={pair}, model_max_tokens={self.model_max_tokens}, "
            f"steps={list(self.steps)}, if_still_too_long={self.if_still_too_long})"
        )


def _pair(
    start_name: str,
    start: int | None,
    shrink_name: str,
    shrink: int | None,
    most: int = sys.maxsize,
) -> tuple[int, int] | None:
    for name, value in ((start_name, start), (shrink_name, shrink)):
        if value is not None and _checks.count(name, value) > most:
            raise ConfigError(f"{name} must be at most {most}, got {value}")
    if start is None:
        if shrink is None:
            return None
        start = min(most, shrink * _START_PERCENT // _SHRINK_PERCENT)
    shrink = shrink or max(1, start * _SHRINK_PERCENT // _START_PERCENT)
    if shrink > start:
        raise ConfigError(f"{shrink_name} ({shrink}) must not be above {start_name} ({start})")
    return start, shrink


def _steps(given: Sequence[CompressionStep], model: LLMPort | None) -> tuple[CompressionStep, ...]:
    if not isinstance(given, list | tuple):
        raise ConfigError(f"steps must be a list of steps, got {type(given).__name__}")
    if not given:
        summary = [] if model is None else [Summarize(_checks.model("summary_model", model))]
        first = (ShrinkToolResults(), RemoveDuplicates())
        return (*first, *summary, RemoveOldMessages(), CutLongMessages())
    if model is not None:
        raise ConfigError("summary_model is for the default steps: add Summarize(model) to yours")
    for index, step in enumerate(given):
        _checks.having(f"steps[{index}]", step, "apply", "a step (wrap a function in MyOwnStep)")
        if not isinstance(getattr(step, "name", None), str):
            raise ConfigError(f"steps[{index}] needs a name, which reports call it by")
    return tuple(given)
