"""Blocking a call on the word of a function."""

from __future__ import annotations

import copy
import logging
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Literal, get_args

from agent_adapter._control_flow import is_control_flow
from agent_adapter._logs import log_failure
from agent_adapter._messages import LLMResponse
from agent_adapter.errors import ConfigError, GuardrailBlocked
from agent_adapter.runtime import call_off_loop

from .._hook import Hook
from .._invocations import LLMInvocation, ToolInvocation

Stage = Literal["args", "result", "llm_request", "llm_response"]
GuardrailCheck = Callable[[Stage, Any], bool | str | Awaitable[bool | str]]
_log = logging.getLogger("agent_adapter.hooks")


class GuardrailHook(Hook):
    """Lets a call go on only if `check(stage, payload)` returns True.

    A string blocks and is the reason, which the model sees. The payload of each stage in `on`
    is the arguments, the tool's value, the `LLMRequest` or the `LLMResponse`.
    """

    def __init__(self, check: GuardrailCheck, *, on: Iterable[Stage] | Stage = ("args",)) -> None:
        if not callable(check):
            raise ConfigError("GuardrailHook takes a function check(stage, payload)")
        stages = tuple(on) if isinstance(on, Iterable) and not isinstance(on, str) else (on,)
        if not stages or any(stage not in get_args(Stage) for stage in stages):
            raise ConfigError(f"on must name some of {', '.join(get_args(Stage))}; got {stages!r}")
        self._check = check
        self._stages = frozenset(stages)

    async def before_tool(self, inv: ToolInvocation, /) -> None:
        if "args" in self._stages:
            # A copy, so that a check cannot change what a reviewer then sees.
            await self._require("args", copy.deepcopy(inv.call.arguments))

    async def after_tool(self, inv: ToolInvocation, value: Any, /) -> None:
        if "result" in self._stages:
            await self._require("result", value)

    async def before_llm(self, inv: LLMInvocation, /) -> None:
        if "llm_request" in self._stages:
            await self._require("llm_request", inv.request)

    async def after_llm(self, inv: LLMInvocation, response: LLMResponse, /) -> None:
        if "llm_response" in self._stages:
            await self._require("llm_response", response)

    async def _require(self, stage: Stage, payload: Any) -> None:
        try:
            verdict: object = await call_off_loop(self._check, stage, payload)
        except Exception as error:
            if isinstance(error, GuardrailBlocked) or is_control_flow(error):
                raise
            log_failure(_log, "a guardrail's check", error)
            reason = f"the check failed with {type(error).__name__}"
            raise GuardrailBlocked(reason, stage=stage) from error
        if verdict is True:
            return
        if verdict is False or isinstance(verdict, str):
            raise GuardrailBlocked(verdict or "", stage=stage)
        reason = f"the check returned {type(verdict).__name__}, and only True passes"
        raise GuardrailBlocked(reason, stage=stage)
