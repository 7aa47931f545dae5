"""What a run leaves for a person to review."""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path

from agent_adapter.authoring import checks_types
from agent_adapter.documents import read_stored
from agent_adapter.errors import OptimiserError
from agent_adapter.evals import markdown_table
from agent_adapter.files import write_private

from ._records import OptimiseResult
from ._tree import HarnessTree

_BEFORE, _AFTER, _FILES = "harness.before.json", "harness.after.json", "harness"
_VERSION = 1


def report(result: OptimiseResult, held_out: int) -> str:
    used, chosen = result.budget, result.chosen
    lines = [f"Chosen: {chosen or 'nothing; no proposal beat the original'}. Nothing was applied."]
    lines.append(
        f"The original scores {result.base.mean_score:.3f} on {len(result.base.runs)} cases."
    )
    if (gain := result.holdout_gain) is not None:
        warning = " That is no gain, so the edit may only fit the cases it saw." * (gain <= 0)
        lines.append(
            f"On {held_out} cases that it was not tuned on, it gains {gain:+.3f}.{warning}"
        )
    elif chosen is not None:
        lines.append(
            "Its gain was measured only on the cases that it was tuned on, so it may be less."
        )
    stopped = f" It was stopped by {used.stopped}." * bool(used.stopped)
    lines.append(
        f"It used {used.case_runs} case runs, ${used.usd:.4f} and {used.wall_s:.0f} s.{stopped}"
    )
    decisions = (
        [d.label, "" if d.gain is None else f"{d.gain:+.3f}", d.reason] for d in result.decisions
    )
    edits = ([c.label, e.path, e.reason] for c in result.candidates.values() for e in c.edits)
    tables = [
        markdown_table(["Candidate", "Gain", "Decision"], decisions),
        markdown_table(["Candidate", "Edit", "Why"], edits),
        *[markdown_table(["Problem"], zip(result.errors))] * bool(result.errors),
    ]
    return "\n\n".join(["# Optimiser report", "\n".join(lines), *tables]) + "\n"


def prepare(folder: Path) -> None:
    """Fail before anything is spent."""
    if (folder / _FILES).exists() and not (folder / _BEFORE).exists():
        raise OptimiserError(f"{folder / _FILES} is not the optimiser's own: set another out_dir")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OptimiserError(f"cannot write to {folder}: {error.strerror}") from error


def write(folder: Path, result: OptimiseResult) -> None:
    before, after = (result.candidates[label].tree for label in ("base", result.chosen or "base"))
    stored = {
        n: json.dumps({"v": _VERSION, "files": t.files}, indent=2)
        for n, t in ((_BEFORE, before), (_AFTER, after))
    }
    originals = {f"{_FILES}/{path}": f"{text}\n" for path, text in before.files.items()}
    shutil.rmtree(folder / _FILES, ignore_errors=True)
    for name, text in {
        **stored,
        **originals,
        "patch.diff": result.patch,
        "report.md": result.report_md,
    }.items():
        write_private(folder / name, text.encode(errors="replace"))


@checks_types
def load_harness(out_dir: str | os.PathLike[str]) -> HarnessTree:
    """The tree that a run chose, or the original if it chose none.

    Args:
        out_dir: Where the run wrote its results.

    Raises:
        OptimiserError: They are damaged, or of a newer format.
    """
    return read_stored(
        Path(out_dir, _AFTER),
        lambda stored: HarnessTree(files=stored["files"]),
        version=("v", _VERSION),
        fix="run the optimiser again",
        error=OptimiserError,
    )
