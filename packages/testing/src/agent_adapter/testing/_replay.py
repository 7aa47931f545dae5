"""Recording model and tool calls once, and replaying them with no network and no side effects."""

from __future__ import annotations

import difflib
import json
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter

from agent_adapter import AdapterError, LLMRequest, LLMResponse, Registry, ToolSpec, errors
from agent_adapter.authoring import to_jsonable
from agent_adapter.authoring.models import response_events
from agent_adapter.documents import read_stored
from agent_adapter.errors import ApprovalPending
from agent_adapter.exec import is_control_flow, register_control_flow
from agent_adapter.files import write_private
from agent_adapter.models import LLMPort, StreamEvent
from agent_adapter.runtime import call_off_loop

from ._scrubbing import Scrubber

_VERSION = 1
Json = dict[str, Any]


class ReplayMiss(AssertionError):
    """A call is not in the recording; the message has its difference from the nearest one."""


register_control_flow(ReplayMiss)  # or a model would be told that the tool failed


class Replay:
    """The calls of one test, in one file. Wrap its model with `model`, and its tools with `tools`.

    Only the model and the tools' functions are replaced: validation, hooks and approvals run.

    Args:
        path: The recording.
        record: Make the real calls, and write the file when the `with` block ends well.
        redact: Text -> the text to keep; secrets of a known name or form are masked anyway.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        record: bool = False,
        redact: Callable[[str], str] | None = None,
    ) -> None:
        self.path, self.is_recording, self.redact = Path(path), record, redact
        self._lock, self._misses = threading.Lock(), list[ReplayMiss]()
        self._calls: list[Json] = [] if record or not self.path.exists() else _read(self.path)

    def model(self, model: LLMPort | Callable[[], LLMPort]) -> LLMPort:
        """`model`, recorded or replayed. Given a function that makes it, a replay needs no key.

        Args:
            model: The real model, or a function that makes it.
        """
        return _Model(self, cache(model) if callable(model) else lambda: model)

    def tools(self, registry: Registry) -> Registry:
        """A copy of `registry` whose functions are recorded, or else never called.

        Args:
            registry: The tools.
        """
        return Registry(map(self._tool, registry))

    def finish(self) -> None:
        """Write the recording; or raise the first miss, which the tested code may have caught."""
        if self._misses:
            raise self._misses[0]
        if self.is_recording:
            stored = {"v": _VERSION, "calls": self._calls}
            write_private(self.path, (_text(stored) + "\n").encode())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.finish()

    def _tool(self, spec: ToolSpec) -> ToolSpec:
        if spec.inner and spec.inner.adapt:
            adapted: ToolSpec = spec.inner.adapt(spec, self._tool)  # so their approvals run too
            return adapted
        hidden = {*spec.fixed, spec.context_param}

        @wraps(spec.func)
        async def call(*leading: Any, **keywords: Any) -> Any:
            async def real() -> Any:
                value = await call_off_loop(partial(spec.func, *leading, **keywords))
                return value if spec.result is None else await call_off_loop(spec.result, value)

            shown = {name: value for name, value in keywords.items() if name not in hidden}
            asked = {"tool": spec.name, "arguments": shown} | (
                {"leading": leading} if leading else {}
            )
            value = await self.answer(asked, real)
            if not self.is_recording and spec.returns is not None:
                with suppress(Exception):  # what does not fit its annotation stays JSON
                    return TypeAdapter(spec.returns).validate_python(value)
            return value

        return replace(spec, func=call, result=None)

    async def answer(self, asked: Json, real: Callable[[], Awaitable[Any]]) -> Any:
        """Return the recorded answer to a call, or make the real call and record it.

        Args:
            asked: The call, as JSON data.
            real: Makes the real call.
        """
        scrub = Scrubber(self.redact)
        entry = {"asked": scrub(asked)}
        if not self.is_recording:
            return self._replayed(entry["asked"])
        try:
            value = await real()
        except Exception as error:
            if not isinstance(error, ApprovalPending) and not is_control_flow(error):
                message = scrub(str(error)) if isinstance(error, AdapterError) else ""
                retryable = getattr(error, "retryable", False) is True
                failure = {
                    "class": type(error).__name__,
                    "message": message,
                    "retryable": retryable,
                }
                self._calls.append(
                    entry | {"error": failure | {"kind": getattr(error, "kind", "")}}
                )
            raise
        self._calls.append(entry | {"value": scrub(value)})
        return value

    def _replayed(self, asked: Json) -> Any:
        with self._lock:
            if (entry := next((c for c in self._calls if c["asked"] == asked), None)) is None:
                self._misses.append(ReplayMiss(self._explained(asked)))
                raise self._misses[-1]
            self._calls.remove(entry)
        if "error" in entry:
            raise _error_from(entry["error"])
        return entry["value"]

    def _explained(self, asked: Json) -> str:
        now = _text(asked).splitlines()
        alike = (
            _text(c["asked"]).splitlines()
            for c in self._calls
            if ("tool" in c["asked"]) == ("tool" in asked)
        )
        nearest = max(
            alike, key=lambda old: difflib.SequenceMatcher(None, old, now).ratio(), default=[]
        )
        diff = "\n".join(difflib.unified_diff(nearest, now, "recorded", "now", lineterm=""))
        return (
            f"{self.path} has no such call left; record it again with `pytest --aa-record`\n{diff}"
        )


class _Model:
    provider = model = "replay"

    def __init__(self, replay: Replay, real: Callable[[], LLMPort]) -> None:
        self._replay, self._real = replay, real

    async def generate(self, request: LLMRequest, /) -> LLMResponse:
        # Ids, and what a provider keeps for itself, differ from one run to the next.
        unstable = {"tool_call_id": True, "raw": True, "tool_calls": {"__all__": {"id"}}}
        left_out: Any = {"messages": {"__all__": unstable}, "stream": True, "compression": True}
        asked = request.model_dump(
            mode="json", exclude=left_out, exclude_defaults=True, fallback=to_jsonable
        )
        whole = request.model_copy(update={"stream": False})
        reply = await self._replay.answer(asked, lambda: self._real().generate(whole))
        return LLMResponse.model_validate(reply)

    async def stream(self, request: LLMRequest, /) -> AsyncIterator[StreamEvent]:
        for event in response_events(request, await self.generate(request)):
            yield event

    def cache_key_fields(self, request: LLMRequest, /) -> Mapping[str, Any]:
        return {"recording": str(self._replay.path)}


def _text(value: Any) -> str:
    return json.dumps(value, indent=1, ensure_ascii=False)


def _read(path: Path) -> list[Json]:
    def calls(stored: Json) -> list[Json]:
        found = TypeAdapter(list[Json]).validate_python(stored["calls"])
        for call in found:
            TypeAdapter(Json).validate_python(call["asked"])
            if "error" not in call and "value" not in call:
                raise KeyError("value")
        return found

    return read_stored(path, calls, version=("v", _VERSION), fix="record it again")


def _error_from(failure: Json) -> Exception:
    if not failure["kind"]:
        foreign: type[Exception] = type(failure["class"], (Exception,), {})
        return foreign()
    known: Any = getattr(errors, failure["class"], errors.ToolError)
    error: AdapterError = known.__new__(known)
    error.args, error.kind, error.retryable = (
        (failure["message"],),
        failure["kind"],
        failure["retryable"],
    )
    return error
