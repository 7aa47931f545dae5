"""A log line for the start and the end of every call."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterable
from typing import Any

from agent_adapter import LLMResponse, ToolContext, ToolResult
from agent_adapter.authoring import checks_types, to_jsonable
from agent_adapter.errors import AdapterError, ConfigError
from agent_adapter.hooks import (
    DEFAULT_REDACT,
    Hook,
    LLMInvocation,
    NodeInvocation,
    ToolInvocation,
    redact,
)

_MAX_FIELD_CHARS = 2000


@checks_types
class LoggingHook(Hook):
    """Logs `tool.`, `llm.` and `node.` lines: `start`, then `finish` or `error`.

    Args:
        logger: Where to; `agent_adapter.calls` if None.
        level: That of the lines; errors are at least WARNING. Results, error messages and the
            arguments of a call that needs approval are logged only at DEBUG.
        redact: The values of keys that contain one of these are logged as `***`.

    Raises:
        ConfigError: `level` is not a number, or `logger` is not a `Logger`.
    """

    runs_last = True
    meters_frameworks = True

    def __init__(
        self,
        *,
        logger: logging.Logger | None = None,
        level: int = logging.INFO,
        redact: Iterable[str] = DEFAULT_REDACT,
    ) -> None:
        if not isinstance(level, int):
            raise ConfigError(f"level must be a number such as logging.INFO, got {level!r}")
        if not isinstance(logger, logging.Logger | logging.LoggerAdapter | None):
            raise ConfigError("logger must be a Logger: write logger=logging.getLogger(name)")
        self._logger = logger or logging.getLogger("agent_adapter.calls")
        self._level = level
        self._error_level = max(level, logging.WARNING)
        self._secrets = (redact,) if isinstance(redact, str) else tuple(redact)

    async def before_tool(self, inv: ToolInvocation, /) -> None:
        if not self._logger.isEnabledFor(self._level) or self in inv.scratch:
            return
        inv.scratch[self] = True
        tool, arguments = inv.spec.name, inv.spec.shown(inv.call.arguments, ())
        if inv.spec.confirm or inv.approval_reasons or inv.ctx.approval:
            self._log(self._level, "tool.start", inv.ctx, tool=tool)
            self._log(logging.DEBUG, "tool.arguments", inv.ctx, tool=tool, arguments=arguments)
        else:
            self._log(self._level, "tool.start", inv.ctx, tool=tool, arguments=arguments)

    async def on_tool_end(self, inv: ToolInvocation, result: ToolResult, /) -> None:
        has_failed = result.status != "ok" and result.status != "pending"
        level = self._error_level if has_failed else self._level
        if not self._logger.isEnabledFor(level):
            return
        error = result.error if has_failed else None
        self._log(
            level,
            "tool.error" if has_failed else "tool.finish",
            inv.ctx,
            tool=result.name,
            status=result.status,
            kind=error and error.kind,
            cause=error and error.details.get("cause_type"),
            latency_ms=round(result.latency_ms, 3),
            attempts=result.attempts,
            cached=result.cached or None,
            cost_usd=inv.cost_usd or None,
        )
        message = error and error.message
        if message or result.ok:
            self._log(logging.DEBUG, "tool.result", inv.ctx, value=result.value, message=message)

    async def before_llm(self, inv: LLMInvocation, /) -> None:
        if self._logger.isEnabledFor(self._level):
            stage, count = inv.request.stage or None, len(inv.request.messages)
            self._log(
                self._level, "llm.start", inv.ctx, model=inv.model, stage=stage, messages=count
            )

    async def on_llm_end(self, inv: LLMInvocation, result: LLMResponse | BaseException, /) -> None:
        if isinstance(result, BaseException):
            self._log_error("llm.error", inv.ctx, result, model=inv.model)
        elif self._logger.isEnabledFor(self._level):
            self._log(
                self._level,
                "llm.finish",
                inv.ctx,
                model=result.model,
                finish=result.finish_reason,
                input_tokens=result.usage.total_input_tokens,
                output_tokens=result.usage.output_tokens,
                latency_ms=round(result.latency_ms, 3),
                cached=result.cached or None,
                cost_usd=inv.cost_usd,
            )

    async def before_node(self, inv: NodeInvocation, /) -> None:
        self._log(self._level, "node.start", inv.ctx, flow=inv.flow, node=inv.node)

    async def on_node_end(self, inv: NodeInvocation, result: Any, /) -> None:
        if isinstance(result, BaseException):
            self._log_error("node.error", inv.ctx, result, flow=inv.flow, node=inv.node)
        else:
            self._log(self._level, "node.finish", inv.ctx, flow=inv.flow, node=inv.node)

    def _log_error(self, what: str, ctx: ToolContext, error: BaseException, **fields: str) -> None:
        kind = error.kind if isinstance(error, AdapterError) else None
        self._log(self._error_level, what, ctx, **fields, kind=kind, cause=type(error).__name__)

    def _log(self, level: int, what: str, ctx: ToolContext, **fields: Any) -> None:
        if self._logger.isEnabledFor(level):
            fields = {"run": ctx.run_id, "call": ctx.call_id, **fields}
            shown = (f"{k}={self._render(v)}" for k, v in fields.items() if v is not None)
            self._logger.log(level, "%s %s", what, " ".join(shown))

    def _render(self, value: Any) -> str:
        text = json.dumps(redact(to_jsonable(value), self._secrets), ensure_ascii=False)
        if len(text) > _MAX_FIELD_CHARS:
            text = f"{text[:_MAX_FIELD_CHARS]}...({len(text)} characters)"
        if text.isprintable():
            return text
        # JSON leaves Unicode's own line breaks and direction marks as they are.
        return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)
