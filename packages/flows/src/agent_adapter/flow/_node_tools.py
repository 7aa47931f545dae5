"""What a node's function can ask for through its context."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING, Any

from agent_adapter import LLMRequest, LLMResponse, ToolContext
from agent_adapter.authoring.models import closing_stream, port_name, response_events
from agent_adapter.authoring.runners import StepScope
from agent_adapter.cache import digest
from agent_adapter.models import StreamDone

if TYPE_CHECKING:
    from agent_adapter.exec import Executor
    from agent_adapter.models import LLMPort, StreamEvent

    from ._graph import NodeSpec
    from ._run import Run


class NodeScope(StepScope):
    def __init__(
        self, id: str, outer: ToolContext, run: Run, node: NodeSpec, is_retry: bool
    ) -> None:
        super().__init__(id, outer, is_retry=is_retry)
        self.run = run
        self.node = node
        self.edits: dict[str, Any] | None = None
        """What a reviewer set inside its sub-flow."""


def _node_of(ctx: ToolContext) -> NodeScope | None:
    scope = ctx.scope and ctx.scope.numbering
    return scope if isinstance(scope, NodeScope) else None


def node_prompt(ctx: ToolContext) -> str | None:
    """The prompt of the node that got `ctx`, or None.

    Args:
        ctx: The context that the node's function was given.
    """
    return None if (scope := _node_of(ctx)) is None else scope.node.prompt


def node_executor(ctx: ToolContext) -> Executor | None:
    """The runner's executor for the node that got `ctx`, or None.

    Args:
        ctx: The context that the node's function was given.
    """
    return None if (scope := _node_of(ctx)) is None else scope.run.rules.executor


class NodeNotes:
    """JSON that a node finds again when it starts over, after a pause or a crash.

    The nth `NodeNotes` of a `topic` in a node has the notes that the nth had before. Outside a
    node, nothing is kept.

    Args:
        ctx: The context that the node's function was given.
        topic: Keeps these notes apart from others of the node.
    """

    def __init__(self, ctx: ToolContext, topic: str) -> None:
        scope = _node_of(ctx)
        self._journal = None if scope is None else scope.run.journal
        self._prefix = "" if scope is None else f"note:{scope.inner_id('notes:' + topic)[0]}:"

    def get(self, name: str) -> Any:
        """The note, or None.

        Args:
            name: The note's name.
        """
        journal, key = self._journal, self._prefix + name
        return journal.recall(key) if journal is not None and key in journal.memos else None

    def set(self, name: str, value: Any) -> None:
        """Keep `value`; a durable run stores it before its next call starts.

        Args:
            name: The note's name.
            value: JSON data.
        """
        if self._journal is not None:
            self._journal.remember(self._prefix + name, value)


def node_model(ctx: ToolContext) -> LLMPort | None:
    """The runner's model for the node that got `ctx`, or None.

    Its calls are billed under the node's name. When the node runs again after a pause or a crash,
    it gets the replies that it had, so that it also makes the same tool calls.

    Args:
        ctx: The context that the node's function was given.
    """
    if (scope := _node_of(ctx)) is None or scope.run.rules.model is None:
        return None
    return _NodeModel(scope.run.rules.executor.model(scope.run.rules.model, ctx=ctx), scope)


class _NodeModel:
    def __init__(self, model: LLMPort, scope: NodeScope) -> None:
        self._model = model
        self._scope = scope
        self.provider, self.model = port_name(model)

    async def generate(self, request: LLMRequest, /) -> LLMResponse:
        key, reply = self._earlier(request)
        if reply is None:
            reply = await self._model.generate(self._staged(request))
            self._scope.run.journal.remember(key, reply.model_dump(mode="json"))
        return reply

    async def stream(self, request: LLMRequest, /) -> AsyncIterator[StreamEvent]:
        key, reply = self._earlier(request)
        if reply is not None:
            for event in response_events(request, reply):
                yield event
            return
        async with closing_stream(self._model.stream(self._staged(request))) as events:
            async for event in events:
                if isinstance(event, StreamDone):
                    self._scope.run.journal.remember(key, event.response.model_dump(mode="json"))
                yield event

    def cache_key_fields(self, request: LLMRequest, /) -> Mapping[str, Any]:
        return self._model.cache_key_fields(request)

    def _staged(self, request: LLMRequest) -> LLMRequest:
        return request if request.stage else request.copy_with(stage=self._scope.node.name)

    def _earlier(self, request: LLMRequest) -> tuple[str, LLMResponse | None]:
        scope, journal = self._scope, self._scope.run.journal
        said = digest([(message.role, message.content) for message in request.messages])
        key = "reply:" + scope.inner_id(said)[0]
        # A retry is worth another reply, unless the last one has already led to an effect.
        has_acted = bool(journal.calls)
        if key not in journal.memos or (scope.is_retry and not has_acted):
            return key, None
        return key, LLMResponse.model_validate(journal.recall(key)).copy_with(cached=True)
