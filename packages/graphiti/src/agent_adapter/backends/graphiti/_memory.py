"""Graphiti behind the memory port."""

from __future__ import annotations

import asyncio
import re
import uuid
from datetime import UTC, datetime
from typing import Any
from weakref import WeakValueDictionary

from graphiti_core import Graphiti
from graphiti_core.driver.driver import GraphProvider
from graphiti_core.edges import EntityEdge
from graphiti_core.nodes import EpisodeType, EpisodicNode, Node
from graphiti_core.search.search_config import (
    EdgeSearchConfig,
    EdgeSearchMethod,
    EpisodeSearchConfig,
    EpisodeSearchMethod,
    SearchConfig,
)

from agent_adapter.authoring import require_type
from agent_adapter.errors import ConfigError
from agent_adapter.memory import GuardedMemory
from agent_adapter.ports import MemoryHit, MemoryRecord, MemoryScope

from . import _falkordb

_FACTS = EdgeSearchConfig(
    search_methods=[EdgeSearchMethod.bm25, EdgeSearchMethod.cosine_similarity]
)
_EPISODES = EpisodeSearchConfig(search_methods=[EpisodeSearchMethod.bm25])
_LONE_UNDERSCORES = re.compile(r"\b_+\b")  # a syntax error to FalkorDB
_MOST_KEYWORDS = 60


def _keywords(query: str) -> str:
    """Graphiti matches no word at all of a query with over 63, so the longest ones are kept."""
    if len(words := re.findall(r"[^\W_]+", query)) <= _MOST_KEYWORDS:
        return query
    distinct = dict.fromkeys(word.lower() for word in words)
    return " ".join(sorted(distinct, key=len, reverse=True)[:_MOST_KEYWORDS])


def _still_holds(fact: EntityEdge) -> bool:
    # `expired_at` is set for any fact with an end, even one that is yet to come.
    if fact.invalid_at is None:
        return fact.expired_at is None
    return fact.invalid_at > datetime.now(UTC)


class GraphitiMemory(GuardedMemory):
    """Memories as episodes in a knowledge graph, with a hashed group for each user.

    A search gives the facts that still hold, each under the id of a record that stated it.

    Args:
        graphiti: A `graphiti_core.Graphiti`. Its driver serves one event loop, so use either the
            async methods or the sync ones.
        retention_days: How long a record is kept.
        capture_content: Put texts and queries in events.

    Raises:
        ConfigError: It keeps no texts, or its database cannot keep groups apart.
    """

    backend = "graphiti"

    def __init__(
        self, graphiti: Any, *, retention_days: float | None = None, capture_content: bool = False
    ) -> None:
        super().__init__(retention_days=retention_days, capture_content=capture_content)
        self.graphiti: Graphiti = require_type("graphiti", graphiti, Graphiti)
        if not graphiti.store_raw_episode_content:
            raise ConfigError(
                "this Graphiti drops each text, so none could be exported: "
                "build it with store_raw_episode_content=True"
            )
        if graphiti.driver.provider is GraphProvider.KUZU:
            raise ConfigError("Graphiti cannot keep groups on Kuzu: use FalkorDB or Neo4j")
        self._writers: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def _add(self, record: MemoryRecord) -> MemoryRecord:
        graph, group = self._graph(record.scope)
        async with self._writing(group):
            if _falkordb.is_falkordb(graph):
                if not await self._has_episodes(graph, group):
                    await graph.driver.build_indices_and_constraints()
                await _falkordb.drop_index_on_names(graph)
            added = await graph.add_episode(
                name="memory",
                episode_body=record.text,
                source=EpisodeType.text,
                source_description=self._pack(record),
                reference_time=record.created_at or datetime.now(UTC),
                group_id=group,
                # Or else facts of other sessions, or expired ones, could be credited to this one.
                previous_episode_uuids=[],
            )
        return record.model_copy(update={"id": added.episode.uuid})

    async def _search(self, query: str, scope: MemoryScope, k: int) -> list[MemoryHit]:
        graph, group = self._graph(scope)
        query = _LONE_UNDERSCORES.sub(" ", query)
        if not query.strip() or not await self._has_episodes(graph, group):
            return []
        vector = await graph.embedder.create(input_data=[query.replace("\n", " ")])
        limit = k * 4
        while True:  # what is superseded, expired or another session's must not crowd out the rest
            config = SearchConfig(edge_config=_FACTS, episode_config=_EPISODES, limit=limit)
            found = await graph.search_(_keywords(query), config, [group], query_vector=vector)
            sources = list({id for fact in found.edges for id in fact.episodes})
            records = await self._records(sources, scope)
            shown = {record.id: record for record in records if self._shows(record, scope)}
            hits = []
            for fact, score in zip(found.edges, found.edge_reranker_scores, strict=False):
                stated = [shown[id] for id in fact.episodes if id in shown]
                if stated and _still_holds(fact):
                    record = stated[-1].model_copy(update={"text": fact.fact})
                    hits.append(MemoryHit(record=record, score=score))
            for episode, score in zip(found.episodes, found.episode_reranker_scores, strict=False):
                # A text that gave no fact could otherwise never be recalled.
                record = self._record(episode, scope)
                if not episode.entity_edges and self._shows(record, scope):
                    hits.append(MemoryHit(record=record, score=score))
            if len(hits) >= k or max(len(found.edges), len(found.episodes)) < limit:
                return sorted(hits, key=lambda hit: -hit.score)
            limit *= 4

    async def _get(self, id: str, scope: MemoryScope) -> MemoryRecord | None:
        try:
            uuid.UUID(id)  # it may be a model's, and a stop word would crash FalkorDB
        except ValueError:
            return None
        graph, group = self._graph(scope)
        if not await self._exists(graph, group):
            return None
        return next(iter(await self._records([id], scope)), None)

    async def _export(self, scope: MemoryScope) -> list[MemoryRecord]:
        graph, group = self._graph(scope)
        if not await self._exists(graph, group):
            return []
        episodes = await EpisodicNode.get_by_group_ids(graph.driver, [group])
        return [self._record(episode, scope) for episode in episodes]

    async def _delete(self, id: str | None, scope: MemoryScope) -> int:
        graph, group = self._graph(scope)
        async with self._writing(group):
            if not await self._exists(graph, group):
                return 0
            found = await (self._export(scope) if id is None else self._records([id], scope))
            ids = [record.id for record in found if scope.covers(record.scope)]
            if id is None and scope == self._group(scope)[0]:
                await Node.delete_by_group_id(graph.driver, group)
            else:
                for each in ids:
                    await graph.remove_episode(each)
        return len(ids)

    def _graph(self, scope: MemoryScope) -> tuple[Graphiti, str]:
        """Graphiti as it must be to reach the group of `scope`, and that group."""
        graph, group = self.graphiti, self._group(scope)[1]
        return _falkordb.in_group(graph, group) if _falkordb.is_falkordb(graph) else graph, group

    def _writing(self, group: str) -> asyncio.Lock:
        """Two episodes that are added at once would each create the entities that they share."""
        return self._writers.setdefault(group, asyncio.Lock())

    async def _exists(self, graph: Graphiti, group: str) -> bool:
        return not _falkordb.is_falkordb(graph) or await _falkordb.exists(graph, group)

    async def _has_episodes(self, graph: Graphiti, group: str) -> bool:
        if not await self._exists(graph, group):
            return False
        return bool(await EpisodicNode.get_by_group_ids(graph.driver, [group], limit=1))

    async def _records(self, ids: list[str], scope: MemoryScope) -> list[MemoryRecord]:
        graph, group = self._graph(scope)
        episodes = await EpisodicNode.get_by_uuids(graph.driver, ids) if ids else []
        # Where groups share a database, an id may be another user's.
        return [self._record(episode, scope) for episode in episodes if episode.group_id == group]

    def _record(self, episode: EpisodicNode, scope: MemoryScope) -> MemoryRecord:
        plain = MemoryRecord(
            id=episode.uuid,
            scope=self._group(scope)[0],
            text=episode.content,
            created_at=episode.created_at,
        )
        return self._unpack(episode.source_description, plain)
