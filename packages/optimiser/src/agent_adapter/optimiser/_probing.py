"""Measuring a tree on cases, inside the budget."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence

from agent_adapter import Executor, Ledger, LLMRequest, Message, Registry
from agent_adapter.authoring import to_text
from agent_adapter.cache import CachePort
from agent_adapter.evals import EvalCase, contained, graders
from agent_adapter.models import LLMPort
from agent_adapter.runtime import use_context

from ._config import BudgetUsage, OptimiserConfig
from ._hosts import Host
from ._records import CaseRun, ProbeReport
from ._tree import HarnessTree

_CACHE_TTL_S = 7 * 86400.0


class OutOfBudget(Exception):
    pass


class Lab:
    """Everything that costs goes through here, and is counted."""

    def __init__(
        self,
        host: Host,
        config: OptimiserConfig,
        model: LLMPort,
        cache: CachePort | None,
        ledger: Ledger,
    ) -> None:
        self._host, self._config, self._model, self._ledger = host, config, model, ledger
        self._executor = Executor(
            Registry(), ledger=ledger, cache=cache, namespace=config.namespace
        )
        self._cache_ttl = None if cache is None else _CACHE_TTL_S
        self._judge = graders.code_check(getattr(host, "judge", None) or graders.contains())
        self._began, self._spent_before = time.monotonic(), ledger.total_usd()
        self._case_runs, self._calls, self.stopped = 0, {"propose": 0, "merge": 0}, ""

    @property
    def usd(self) -> float:
        return self._ledger.total_usd() - self._spent_before

    def usage(self) -> BudgetUsage:
        return BudgetUsage(
            usd=self.usd,
            case_runs=self._case_runs,
            wall_s=time.monotonic() - self._began,
            proposer_calls=self._calls["propose"],
            merge_calls=self._calls["merge"],
            stopped=self.stopped,
        )

    def has_room(self, case_runs: int) -> bool:
        budget = self._config.budget
        reached = {
            "max_usd": budget.max_usd is not None and self.usd >= budget.max_usd,
            "max_wall_s": self._time_left(1) == 0,
            "max_case_runs": budget.max_case_runs is not None
            and self._case_runs + case_runs > budget.max_case_runs,
        }
        self.stopped = self.stopped or next((name for name in reached if reached[name]), "")
        return not self.stopped

    def _time_left(self, at_most: float | None) -> float | None:
        if (limit := self._config.budget.max_wall_s) is None:
            return at_most
        left = max(self._began + limit - time.monotonic(), 0)
        return left if at_most is None else min(left, at_most)

    async def ask(self, model: LLMPort, messages: Sequence[Message], stage: str) -> tuple[str, str]:
        """The reply's text, or else why there is none."""
        if not self.has_room(0):
            raise OutOfBudget
        self._calls[stage] += 1
        port = self._executor.model(model, ctx=self._executor.context())
        request = LLMRequest(messages=tuple(messages), stage=stage)
        reply, error = await contained(lambda: port.generate(request), self._time_left(None))
        return "" if error else reply.text, error

    async def probe(self, label: str, tree: HarnessTree, cases: Sequence[EvalCase]) -> ProbeReport:
        # Half a measurement decides nothing, so one that cannot finish is not begun.
        waiting, runs = iter(cases if self.has_room(len(cases)) else ()), dict[str, CaseRun]()

        async def work() -> None:
            for case in waiting:
                if not self.has_room(1):
                    return
                self._case_runs += 1
                run = await self._run(label, tree, case)
                if self._time_left(1) == 0:  # the deadline, and not the tree, ended this one
                    self.stopped = self.stopped or "max_wall_s"
                else:
                    runs[case.id] = run

        async with asyncio.TaskGroup() as group:
            for _ in range(self._config.rollout_concurrency):
                group.create_task(work())
        ordered = tuple(runs[case.id] for case in cases if case.id in runs)
        return ProbeReport(label=label, runs=ordered, complete=len(ordered) == len(cases))

    async def _run(self, label: str, tree: HarnessTree, case: EvalCase) -> CaseRun:
        ctx, asked = self._executor.context(), case.model_copy(update={"expected": None}, deep=True)
        model = self._executor.model(self._model, cache_ttl=self._cache_ttl)
        timeout = self._config.case_timeout_s
        with use_context(ctx):
            given, error = await contained(
                lambda: self._host.run(tree, asked, model), self._time_left(timeout)
            )
            output = "" if given is None else to_text(given)
            fields = {
                "ok": not error,
                "delivered": bool(output),
                "output": output,
                "transcript": "",
            }
            fields |= given.model_dump() if isinstance(given, CaseRun) else {"error": error}
            run = CaseRun.model_validate(fields | {"case_id": case.id, "label": label})
            if not (run.ok and run.delivered):
                return run.model_copy(update={"score": 0.0, "passed": False})
            if run.score is not None:
                return run
            score, _ = await contained(lambda: self._judge(case, run), self._time_left(timeout))
        if score is None:
            return run
        verdict = {"score": score.value, "passed": score.passed, "judge_notes": score.notes}
        return run.model_copy(update=verdict)
