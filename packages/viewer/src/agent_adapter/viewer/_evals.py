"""Saved eval reports."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from agent_adapter.errors import ConfigError
from agent_adapter.files import read_text
from agent_adapter.runs import RunFolder

_VERSION = 1
_MAX_REPORTS = 100


class EvalFolder:
    """The reports that `save_report` has written in a folder; other files are left out.

    Args:
        path: The folder.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().absolute()
        self.runs = RunFolder(self.path / "runs")

    def reports(self) -> list[dict[str, Any]]:
        """The totals of the latest reports, the latest first."""
        found = []
        for file in sorted(self.path.glob("*.json"), reverse=True)[:_MAX_REPORTS]:
            if (report := self.report(file.stem)) is not None:
                passed = sum(case.get("passed") is True for case in report["cases"])
                cases = len(report["cases"]) + len(report["not_run"])
                counts = {"cases": cases, "passed": passed, "not_run": len(report["not_run"])}
                found.append(report | counts)
        return found

    def report(self, key: str) -> dict[str, Any] | None:
        """The report with this key, as JSON.

        Args:
            key: The report's name in the folder.
        """
        try:
            report = json.loads(read_text(self.path / f"{Path(key).name}.json"))
            is_ours = report["v"] == _VERSION and all(isinstance(c, dict) for c in report["cases"])
            report["not_run"] = list(map(str, report.get("not_run", ())))
        except (ConfigError, KeyError, TypeError, ValueError, RecursionError):
            return None
        return {**report, "key": key} if is_ours else None
