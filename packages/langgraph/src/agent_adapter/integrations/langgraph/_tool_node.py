"""The node that answers a model's tool calls."""

from __future__ import annotations

import asyncio
import json
import operator
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, TypedDict

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda, ensure_config
from langgraph.errors import GraphInterrupt
from langgraph.graph import START, StateGraph
from langgraph.types import Send

from agent_adapter import Registry, ToolContext, ToolResult, ToolSpec
from agent_adapter.authoring import checks_types
from agent_adapter.errors import (
    ConfigError,
    ErrorInfo,
    ToolArgsInvalid,
    ToolNotFound,
    ToolUsageError,
    Unavailable,
)
from agent_adapter.integrations.base import ExportedTool, ToolRunner, exportable
from agent_adapter.integrations.langchain import structured_tool, tool_message
from agent_adapter.runtime import current_context

from ._asked import UNREADABLE, calls_of
from ._calls import run_call, run_call_sync
from ._execution import TARGET, bind_context, current_task, field_of

MAX_PAUSED_BATCHES = 1000


class _Answers(TypedDict):
    answers: Annotated[list[tuple[int, ToolMessage]], operator.add]


@dataclass(frozen=True)
class _Batch:
    calls: list[Any]
    native: ToolContext
    turn: str
    finished: dict[int, ToolMessage] = field(default_factory=dict)
    running: set[asyncio.Event] = field(default_factory=set)


_batch: ContextVar[_Batch] = ContextVar("agent_adapter.langgraph.batch")


class ToolNode(Runnable[Any, Any]):
    """Answers the last AI message's calls with `ToolMessage`s. Bind `tools` to the model.

    Parallel calls run as the tasks of a subgraph. So each has an interrupt of its own, and the
    checkpointer keeps the results of those that finish while another waits.

    Args:
        specs: The tools, by name.
        runner: Runs the calls; None is the default executor.
        messages_key: The field of the state that holds the messages.
        concurrency: The most calls to run at once; None is no limit.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
        media: Whether results carry their images and files, and not placeholders.

    Raises:
        ConfigError: `concurrency` is below 1.
    """

    def __init__(
        self,
        specs: Mapping[str, ToolSpec],
        runner: ToolRunner | None,
        messages_key: str,
        concurrency: int | None,
        *,
        ctx: ToolContext | None = None,
        media: bool = False,
    ) -> None:
        if concurrency is not None and (type(concurrency) is not int or concurrency < 1):
            raise ConfigError(f"concurrency must be at least 1, or None; got {concurrency!r}")
        self.name = "tools"
        self._registry = Registry()
        offered = self._registry.add_many(specs.values())
        self.tools = [structured_tool(s, executor=runner, ctx=ctx, media=media) for s in offered]
        self._exported = {
            s.name: ExportedTool(s, TARGET, executor=runner, ctx=ctx) for s in offered
        }
        self._messages_key, self._concurrency = messages_key, concurrency
        self._ctx, self._media = ctx, media
        self._paused: dict[str, dict[int, ToolMessage]] = {}
        graph = StateGraph(_Answers)
        answer: Runnable[Any, Any] = RunnableLambda(self._answer, self._aanswer)
        graph.add_node("call", answer)
        graph.add_conditional_edges(START, _send_calls, ["call"])
        self._graph = graph.compile()

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return self._call_with_config(self._run, input, config)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._acall_with_config(self._arun, input, config)

    def _run(self, state: Any) -> Any:
        with self._batch_of(state) as batch:
            if len(batch.calls) == 1:
                return self._update(state, self._answer(0))
            return self._update(state, self._graph.invoke({"answers": []}, self._limit()))

    async def _arun(self, state: Any) -> Any:
        with self._batch_of(state) as batch:
            if len(batch.calls) == 1:
                return self._update(state, await self._aanswer(0))
            return self._update(state, await self._graph.ainvoke({"answers": []}, self._limit()))

    def _limit(self) -> RunnableConfig:
        return {} if self._concurrency is None else {"max_concurrency": self._concurrency}

    def _update(self, state: Any, done: Mapping[str, Any]) -> Any:
        messages = [message for _, message in sorted(done["answers"], key=lambda pair: pair[0])]
        return messages if isinstance(state, list) else {self._messages_key: messages}

    @contextmanager
    def _batch_of(self, state: Any) -> Iterator[_Batch]:
        messages = state if isinstance(state, list) else field_of(state, self._messages_key)
        answered: set[str] = set()
        for message in reversed(messages):
            if isinstance(message, AIMessage):
                break
            answered.add(getattr(message, "tool_call_id", ""))
        else:
            raise ToolUsageError("the tool node needs an AIMessage: route to it after the model")
        asked = calls_of(message)
        calls = [call for call in asked if not call["id"] or call["id"] not in answered]
        native, host = bind_context(ensure_config(), messages), self._ctx or current_context()
        key = json.dumps([host and host.owner, native.thread_id, message.id, calls], default=repr)
        turn = f"{native.thread_id}|{message.id}" if message.id else current_task()
        batch = _Batch(calls, native, turn, dict(self._paused.get(key, {})))
        token = _batch.set(batch)
        try:
            yield batch
        except (GraphInterrupt, Unavailable):
            # A second resume of this checkpoint is a replay, for which LangGraph drops its results.
            if batch.finished and native.thread_id and message.id:
                self._paused[key] = batch.finished
                for oldest in list(self._paused)[:-MAX_PAUSED_BATCHES]:
                    self._paused.pop(oldest, None)
            raise
        finally:
            _batch.reset(token)

    def _answer(self, index: int) -> dict[str, Any]:
        call = self._call(index)
        return self._finish(index, run_call_sync(*call) if call else None)

    async def _aanswer(self, index: int) -> dict[str, Any]:
        call, running = self._call(index), _batch.get().running
        running.add(ended := asyncio.Event())
        try:
            return self._finish(index, await run_call(*call) if call else None)
        except Unavailable:
            # LangGraph cancels the tasks beside one that fails, which would leave them in doubt.
            ended.set()
            for sibling in list(running):
                await sibling.wait()
            raise
        finally:
            ended.set()

    def _call(self, index: int) -> tuple[ExportedTool, Any, ToolContext, str] | None:
        """What to run; None if the call has its answer already."""
        batch = _batch.get()
        call = batch.calls[index]
        if index in batch.finished:
            return None
        try:
            tool = self._exported[self._registry.get(call["name"] or "").name]
            if call["args"] is None:
                raise ToolArgsInvalid(UNREADABLE, tool=tool.name)
        except (ToolNotFound, ToolArgsInvalid) as error:
            info = ErrorInfo.from_exception(error)
            self._finish(index, ToolResult("", call["name"] or "", "error", error=info))
            return None
        native = replace(batch.native, call_id=call["id"] or current_task())
        return tool, call["args"], native, batch.turn

    def _finish(self, index: int, result: ToolResult | None) -> dict[str, Any]:
        batch = _batch.get()
        if result is not None:
            call_id = batch.calls[index]["id"] or ""
            batch.finished[index] = tool_message(result, call_id=call_id, media=self._media)
        return {"answers": [(index, batch.finished[index])]}


def _send_calls(state: _Answers) -> list[Send]:
    return [Send("call", index) for index in range(len(_batch.get().calls))]


@checks_types
def tool_node(
    registry: Registry,
    *,
    executor: ToolRunner | None = None,
    messages_key: str = "messages",
    concurrency: int | None = None,
    ctx: ToolContext | None = None,
    media: bool = False,
) -> ToolNode:
    """A node for the tools of `registry` that target LangGraph.

    Args:
        registry: The tools.
        executor: By default, the default executor.
        messages_key: The state's field that holds the messages.
        concurrency: How many calls of one message may run at once.
        ctx: The run of every call.
        media: Send images and files too. OpenAI's Chat Completions refuses them in a result.
    """
    specs = {spec.name: spec for spec in exportable(registry, TARGET, executor, ctx)}
    return ToolNode(specs, executor, messages_key, concurrency, ctx=ctx, media=media)
