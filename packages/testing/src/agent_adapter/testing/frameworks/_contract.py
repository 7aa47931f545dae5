"""The conformance suite of framework integrations."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import pytest

from agent_adapter import Executor, attach, govern
from agent_adapter.errors import IntegrationError
from agent_adapter.integrations.discovery import get_integration
from agent_adapter.testing import ScriptedServer

from . import _approval_scenarios as approvals
from . import _govern_scenarios as governing
from . import _run_scenarios as runs
from . import _tool_scenarios as tools
from ._driver import Driver
from ._shop import Shop
from ._stage import Stage

SCENARIOS: dict[str, Callable[[Stage], None]] = {
    scenario.__name__: scenario
    for scenario in (
        *(tools.tools, tools.schema, tools.argument_names, tools.errors, tools.cut_off),
        *(tools.structured_results, tools.image_result, tools.framework_cache, tools.free_loop),
        *(approvals.approve, approvals.deny, approvals.edit, approvals.no_port),
        *(approvals.forged_approval, approvals.resumed_twice, approvals.parallel_approval),
        *(approvals.ids_across_conversations, approvals.ids_across_turns),
        approvals.policy_approval,
        *(approvals.deferred, runs.max_calls, runs.tool_budget, runs.model_budget, runs.one_run),
    )
}
GOVERN_SCENARIOS: dict[str, Callable[[Stage], None]] = {
    scenario.__name__: scenario
    for scenario in (
        *(governing.deny, governing.approve_once, governing.edit, governing.limit, governing.audit),
        *(governing.native, governing.failures, governing.once, governing.cut_off),
    )
}


class FrameworkContract(Driver):
    """Runs every scenario through a framework's real agent loop and its own model client.

    Subclass it as `Test...`, at the top level of a test file, and define
    `async def converse(self, scene)`, `def converse_sync(self, scene)` or both. With
    `AA_MATRIX` naming a folder, each scenario that passes leaves a record there.
    """

    def framework_object(self) -> object:
        """An object or class of the framework, by which `attach` should know it."""
        raise NotImplementedError

    def test_attach_finds_it_by_name_and_by_object(self, tmp_path: Path) -> None:
        registry = Shop(tmp_path).registry()
        assert get_integration(self.name).name == self.name
        by_name, by_object = attach(self.name, registry), attach(self.framework_object(), registry)
        assert [type(tool).__module__ for tool in by_name] == [
            type(t).__module__ for t in by_object
        ]
        assert len(by_name) == len(registry)

    @pytest.mark.parametrize("scenario", SCENARIOS)
    def test_scenario(self, scenario: str, tmp_path: Path) -> None:
        assert set(self.unsupported) <= set(SCENARIOS)
        reason = self._reason(scenario)
        with ScriptedServer([]) as server:
            stage = Stage(self, tmp_path, server.url)
            stage.server, stage.is_supported = server, not reason
            SCENARIOS[scenario](stage)
        refusals = [request.refusal for request in server.requests if request.refusal]
        assert stage.may_be_refused or refusals == []
        self._leave_record(scenario, reason)

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        """Run each test once for each of the suite's drivers.

        Args:
            metafunc: pytest's view of the test.
        """
        if "governs" in metafunc.fixturenames:
            metafunc.parametrize("governs", self.governs or [""])

    @pytest.mark.parametrize("scenario", GOVERN_SCENARIOS)
    def test_govern(self, governs: str, scenario: str, tmp_path: Path) -> None:
        if not governs:
            with pytest.raises(IntegrationError, match="cannot govern"):
                govern([self.framework_object()], Executor(), framework=self.name)
            return
        with ScriptedServer([]) as server:
            stage = Stage(self, tmp_path, server.url)
            stage.server = server
            governing.set_up(stage, governs)
            GOVERN_SCENARIOS[scenario](stage)
        assert stage.may_be_refused or not any(request.refusal for request in server.requests)
        self._leave_record(f"govern-{governs}-{scenario}", "")

    def _leave_record(self, scenario: str, reason: str) -> None:
        if folder := os.environ.get("AA_MATRIX"):
            record = {
                "package": self.package,
                "version": version(self.package),
                "reason": reason,
                "scenarios": {name: play.__doc__ for name, play in SCENARIOS.items()},
                "govern": {name: play.__doc__ for name, play in GOVERN_SCENARIOS.items()},
                "governs": self.governs,
                "features": self.features,
            }
            Path(folder, f"{self.name}.{scenario}.json").write_text(json.dumps(record), "utf-8")

    def _reason(self, scenario: str) -> str:
        implied = {
            "forged_approval": "" if self.has_gate else "It has no approval gate.",
            "resumed_twice": "" if self.pauses else "It saves no approved state to resume.",
        }
        return self.unsupported.get(scenario) or implied.get(scenario, "")
