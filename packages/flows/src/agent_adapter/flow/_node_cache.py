"""A node's entry in the cache."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from agent_adapter.authoring.runners import fingerprint, read, write
from agent_adapter.cache import CachePort, digest, encode, tool_key
from agent_adapter.exec import untrusted_sources
from agent_adapter.tracing import EventType, emit, make_event

if TYPE_CHECKING:
    from ._actions import NodeCache
    from ._graph import FlowGraph
    from ._node_tools import NodeScope


class NodeSlot:
    def __init__(self, scope: NodeScope, graph: FlowGraph, state: Any, port: CachePort) -> None:
        ctx, node = scope.ctx, scope.node
        cache: NodeCache = node.cache
        reads = graph.rules if cache.reads is None else cache.reads
        given = cache.key(state) if cache.key else {name: getattr(state, name) for name in reads}
        self._key = tool_key(
            scope.run.rules.executor.setup.namespace,
            f"node/{digest([graph.name, node.name, node.prompt])}",
            {"input": fingerprint(given)},
            scope=cache.scope,
            run_id=ctx.run_id,
            thread_id=ctx.thread_id,
            owner=ctx.owner,
        )
        self._scope, self._port, self._ttl = scope, port, cache.ttl

    async def read(self) -> dict[str, Any] | None:
        stored = await read(self._port, self._key, "tool")
        kind, ctx = EventType.CACHE_HIT if stored else EventType.CACHE_MISS, self._scope.ctx
        emit(ctx.sink, make_event(kind, ctx, kind="node", node=self._scope.node.name))
        return None if stored is None else self._scope.run.rules.codec.unpack_fields(stored.payload)

    async def write(self, updates: dict[str, Any]) -> None:
        # Another run would get what this one read, and not the mark that it is untrusted.
        is_private = self._scope.node.cache.scope == "run"
        if self._key and (is_private or not untrusted_sources(self._scope.ctx.run)):
            packed = self._scope.run.rules.codec.pack_fields(updates)
            await write(self._port, self._key, encode("tool", packed), self._ttl)
