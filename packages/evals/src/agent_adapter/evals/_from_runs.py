"""Recorded runs as cases."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from agent_adapter.authoring import checks_types, require_type, to_jsonable
from agent_adapter.errors import ConfigError
from agent_adapter.files import read_text, write_private
from agent_adapter.runs import RunFolder

from ._case_files import load_cases
from ._cases import EvalCase
from ._trial import CASE_EVENT, VERDICT_EVENT

_STATUSES = ("ok", "failed", "denied", "pending", "running", "interrupted")


@dataclass(frozen=True, slots=True)
class RecordedRun:
    """A run as its file has it."""

    key: str
    """Its name in the folder."""
    run_id: str
    """The id of the run."""
    status: str
    """How it ended."""
    capture_content: bool
    """Whether arguments, results and replies were recorded."""
    events: tuple[dict[str, Any], ...]
    """Its events, as JSON data."""
    tags: tuple[str, ...] = ()
    """The tags that it was given in the viewer."""


@dataclass(frozen=True, slots=True)
class RunCase:
    """A case that was made from a recorded run."""

    case: EvalCase
    """The case."""
    source_run: str
    """The run's id."""
    run_key: str
    """The run's name in its folder."""


@dataclass(frozen=True, slots=True)
class SkippedRun:
    """A run that gave no case."""

    run_key: str
    """The run's name in its folder."""
    run_id: str
    """The id of the run."""
    reason: str
    """Why it gave none."""


@dataclass(frozen=True, slots=True)
class RunCases:
    """What came of a folder of runs."""

    cases: tuple[RunCase, ...]
    """The cases that were made."""
    skipped: tuple[SkippedRun, ...]
    """The runs that gave none."""


ExpectedFrom = Literal["output", "none"] | Callable[[RecordedRun], Any]


@checks_types
def cases_from_runs(
    folder: str | os.PathLike[str],
    *,
    run_keys: Collection[str] | None = None,
    status: str | Collection[str] | None = None,
    tags: Collection[str] = (),
    expected_from: ExpectedFrom = "output",
) -> RunCases:
    """A case for each recorded tool loop, chat turn or agent run, oldest first.

    Args:
        folder: A folder of runs, or a run file.
        run_keys: Only the runs with these keys or ids.
        status: Only those with this status, or one of these.
        tags: Only those with all of these tags.
        expected_from: "output" takes the answer of a run that ended well, or what an eval expected
            of it; or a function of the run.

    Raises:
        ConfigError: The folder does not exist, or a filter is invalid.
    """
    statuses = {status} if isinstance(status, str) else set(status or _STATUSES)
    if unknown := statuses.difference(_STATUSES):
        raise ConfigError(f"a run's status is one of {', '.join(_STATUSES)}; got {unknown.pop()!r}")
    if not callable(expected_from) and expected_from not in ("output", "none"):
        raise ConfigError("expected_from is 'output', 'none' or a function of the run")
    if not Path(folder).exists():
        raise ConfigError(f"there is no folder or file {folder}: record runs with viewer.record")
    runs, cases, skipped = RunFolder(Path(folder)), [], []
    for found in reversed(runs.refresh()):
        is_named = run_keys is None or found.key in run_keys or found.run_id in run_keys
        has_tags = ({tags} if isinstance(tags, str) else set(tags)) <= set(found.tags)
        if not (is_named and has_tags and found.status in statuses):
            continue
        events = tuple(runs.events(found.key))
        run = RecordedRun(
            found.key, found.run_id, found.status, found.capture_content, events, found.tags
        )
        told = [*_ending_agent(run), *(event["data"] for event in events)]
        asked = next((data["input"] for data in told if data.get("input")), None)
        if asked is None:
            why = (
                "it has no user's message"
                if run.capture_content
                else "it was recorded without content"
            )
            skipped.append(SkippedRun(run.key, run.run_id, why))
            continue
        expected = expected_from(run) if callable(expected_from) else _answer(run, expected_from)
        case = EvalCase(id=f"run-{run.key}", input=asked, expected=expected, tags=run.tags)
        cases.append(RunCase(case, run.run_id, run.key))
    return RunCases(tuple(cases), tuple(skipped))


def _ending_agent(run: RecordedRun) -> list[dict[str, Any]]:
    """What the outermost agent was asked and answered, which no model inside need have seen."""
    ends = [event for event in run.events if event["type"] in ("agent.run", "loop.finish")]
    return [event["data"] for event in ends[-1:] if event["type"] == "agent.run"]


def _answer(run: RecordedRun, source: str) -> Any:
    if source == "output" and any(event["type"] == CASE_EVENT for event in run.events):
        verdicts = [event["data"] for event in run.events if event["type"] == VERDICT_EVENT]
        verdict = verdicts[0] if verdicts else {}
        if verdict.get("result") is not None or not verdict.get("passed"):
            return verdict.get("result")
    loops = (e["data"] for e in reversed(run.events) if e["type"] in ("loop.finish", "llm.finish"))
    ends = _ending_agent(run) or loops
    answers = (data["text"] for data in ends if data.get("text") and data.get("stage") != "memory")
    return next(answers, None) if source == "output" and run.status == "ok" else None


@checks_types
def write_cases(path: str | os.PathLike[str], cases: Iterable[RunCase]) -> tuple[int, list[str]]:
    """Add cases to a `.jsonl` file; returns how many were new, and the ids that it already had.

    Args:
        path: The file, which is created if need be.
        cases: What `cases_from_runs` gave.

    Raises:
        ConfigError: The file's name does not end in `.jsonl`.
    """
    if Path(path).suffix.lower() != ".jsonl":
        raise ConfigError(f"cases are written to a .jsonl file, got {path}")
    text = read_text(path).rstrip() if Path(path).exists() else ""
    known, lines, had = {case.id for case in load_cases(path)} if text else set(), [], []
    for made in cases:
        require_type("each of cases, as cases_from_runs gives them,", made, RunCase)
        if made.case.id in known:
            had.append(made.case.id)
            continue
        known.add(made.case.id)
        row = to_jsonable({**dict(made.case), "source_run": made.source_run})
        lines.append(json.dumps(row, ensure_ascii=False))
    if lines:
        write_private(path, "".join(f"{line}\n" for line in [text, *lines] if line).encode())
    return len(lines), had
