"""What a runner, a worker and an engine all need to take a run up."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel

from agent_adapter.authoring import require_type
from agent_adapter.authoring.runners import (
    Durability,
    RunLog,
)
from agent_adapter.errors import ConfigError

from . import _starts
from ._builder import Flow
from ._driver import Start, drive
from ._position import FlowResult
from ._run import Rules

if TYPE_CHECKING:
    from agent_adapter import ToolContext
    from agent_adapter.approval import ApprovalPort

    from ._graph import FlowGraph

S = TypeVar("S", bound=BaseModel)


@dataclass(frozen=True, slots=True)
class Driving:
    rules: Rules
    kept: Durability | None
    port: ApprovalPort | None

    def graph(self, flow: Flow[Any]) -> FlowGraph:
        graph = require_type("flow", flow, Flow).graph()
        _starts.require_tools(graph, self.rules)
        return graph

    def durable(self) -> Durability:
        if self.kept is None:
            raise ConfigError("this runner keeps no runs: pass checkpoints= and checkpoint_key=")
        return self.kept

    async def take(
        self, graph: FlowGraph, log: RunLog, ctx: ToolContext | None, only_if_free: bool
    ) -> Start:
        _starts.from_log(graph, self.rules, log, ctx)  # a flow that cannot go on must not take it
        log = await log.take_unfinished(only_if_free=only_if_free)
        return _starts.from_log(graph, self.rules, log, ctx)

    async def recover(
        self,
        flow: Flow[Any],
        run_id: str,
        owner: str,
        ctx: ToolContext | None,
        only_if_free: bool,
        rerun_in_doubt: bool = False,
    ) -> FlowResult[Any]:
        log = await RunLog.read(self.durable(), run_id, owner)
        start = await self.take(self.graph(flow), log, ctx, only_if_free)
        start.journal.reruns_in_doubt = rerun_in_doubt
        return await drive(self.rules, start, self.port)
