"""Write docs/support-matrix.md from the records that the conformance suite leaves.

Arguments are folders of records. With `--check` nothing is written, and it fails unless the page
has the results in them. Versions are left out of that check, since they vary by machine.
"""

from __future__ import annotations

import json
import re
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from workspace import ROOT

PAGE = ROOT / "docs" / "support-matrix.md"
INTRODUCTION = """# Support matrix

These are the results of the [conformance suite](frameworks.md#writing-an-integration), run through
each framework's own agent loop and model client against a scripted server. No hosted model was
called. `scripts/test -s matrix` writes this page. A framework passes every scenario that its row
does not name; each one that it names was run too, and fails closed.
"""
GOVERN = """## Govern

Here the tools are the framework's own, under [`aa.govern`](govern.md). Where it takes both a list
and an agent, each column was run for both.
"""
KINDS = {"tools": "a list", "agent": "an agent"}


@dataclass
class Framework:
    package: str = ""
    versions: set[str] = field(default_factory=set)
    reasons: dict[str, str] = field(default_factory=dict)
    governs: list[str] = field(default_factory=list)
    """What `govern` takes. Each of them has passed every one of its scenarios."""
    governed: list[str] = field(default_factory=list)
    features: str = ""


def read(folders: list[str]) -> dict[str, Framework]:
    frameworks: dict[str, Framework] = defaultdict(Framework)
    for folder in folders:
        runs: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
        for file in sorted(Path(folder).glob("*.json")):
            name, scenario = file.stem.split(".")
            runs[name][scenario] = json.loads(file.read_text("utf-8"))
        for name, records in runs.items():
            first = next(iter(records.values()))
            governed = [f"govern-{kind}-{s}" for kind in first["governs"] for s in first["govern"]]
            if missing := {*first["scenarios"], *governed} - set(records):
                sys.exit(f"{name} did not pass {sorted(missing)} in {folder}")
            framework = frameworks[name]
            framework.package = first["package"]
            framework.versions.add(first["version"])
            framework.governs, framework.features = first["governs"], first["features"]
            framework.governed = [s for s in first["govern"] if first["governs"]]
            framework.reasons = {
                scenario: records[scenario]["reason"] for scenario in first["scenarios"]
            }
    return dict(sorted(frameworks.items()))


def scenarios(folders: list[str], kind: str) -> dict[str, str]:
    file = next(file for folder in folders for file in Path(folder).glob("*.json"))
    return json.loads(file.read_text("utf-8"))[kind]


def results(framework: Framework) -> str:
    unsupported = [f"`{scenario}`: {why}" for scenario, why in framework.reasons.items() if why]
    passed = f"{len(framework.reasons) - len(unsupported)} of {len(framework.reasons)}"
    return f"| {passed} | {'<br>'.join(unsupported)} |"


def govern_row(name: str, framework: Framework) -> str:
    takes = " and ".join(KINDS[kind] for kind in framework.governs) or "nothing"
    cells = dict.fromkeys(framework.governed, "yes") | {"native": framework.features}
    return f"{link(name)} {' | '.join([takes, *(cells[s] for s in framework.governed)])} |"


def link(name: str) -> str:
    return f"| [{name}](frameworks/{name.replace('_', '-')}.md) |"


def page(
    frameworks: dict[str, Framework], described: dict[str, str], govern: dict[str, str]
) -> str:
    lines = [
        INTRODUCTION,
        "| Framework | Versions run | Passed | Unsupported |",
        "|---|---|---|---|",
    ]
    for name, framework in frameworks.items():
        in_order = sorted(framework.versions, key=lambda v: list(map(int, re.findall(r"\d+", v))))
        lines.append(f"{link(name)} {framework.package} {', '.join(in_order)} {results(framework)}")
    lines += ["", GOVERN, f"| Framework | Takes | {' | '.join(f'`{s}`' for s in govern)} |"]
    lines += ["|---" * (2 + len(govern)) + "|"]
    lines += [govern_row(name, framework) for name, framework in frameworks.items()]
    lines += ["", "| Column | Shows |", "|---|---|"]
    lines += [f"| `{scenario}` | {claim} |" for scenario, claim in govern.items()]
    lines += ["", "## Scenarios", "", "| Scenario | Shows |", "|---|---|"]
    lines += [f"| `{scenario}` | {claim} |" for scenario, claim in described.items()]
    return "\n".join(lines) + "\n"


def main() -> int:
    folders = [argument for argument in sys.argv[1:] if argument != "--check"]
    if not (frameworks := read(folders)):
        sys.exit("no records: run `scripts/test -s tests` first")
    if "--check" not in sys.argv:
        PAGE.write_text(
            page(frameworks, scenarios(folders, "scenarios"), scenarios(folders, "govern")), "utf-8"
        )
        return 0
    rows = PAGE.read_text("utf-8").splitlines()
    stale = [
        name
        for name, framework in frameworks.items()
        if not any(r.startswith(link(name)) and r.endswith(results(framework)) for r in rows)
        or govern_row(name, framework) not in rows
    ]
    if stale:
        print(f"{PAGE.name} is stale for {stale}: run `scripts/test -s matrix`", file=sys.stderr)
    return int(bool(stale))


if __name__ == "__main__":
    sys.exit(main())
