"""What differs on FalkorDB, where each group is a graph of its own."""

from __future__ import annotations

import copy
from typing import Any

from graphiti_core import Graphiti
from graphiti_core.driver.driver import GraphProvider


def is_falkordb(graph: Graphiti) -> bool:
    return graph.driver.provider is GraphProvider.FALKORDB


def in_group(graph: Graphiti, group: str) -> Graphiti:
    """A copy on the group's graph, since `remove_episode` knows only the default one."""
    graph = copy.copy(graph)
    graph.driver = graph.driver.with_database(group)
    graph.clients = graph.clients.model_copy(update={"driver": graph.driver})
    return graph


async def exists(graph: Graphiti, group: str) -> bool:
    """Asked first, since any query would create the graph."""
    driver: Any = graph.driver
    return bool(await driver.client.connection.exists(group))


async def drop_index_on_names(graph: Graphiti) -> None:
    """The server crashes when it looks a stop word, such as the name Will, up in that index."""
    indexes, *_ = await graph.driver.execute_query("CALL db.indexes()")
    if any(i["label"] == "Entity" and "RANGE" in i["types"].get("name", ()) for i in indexes):
        await graph.driver.execute_query("DROP INDEX FOR (n:Entity) ON (n.name)")
