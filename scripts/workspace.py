"""What the monorepo holds, and the parts of the root pyproject.toml that follow from it.

Run it after adding a distribution; `--check` changes nothing and fails when the file is stale.
"""

from __future__ import annotations

import re
import shutil
import sys
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PREFIX = "agent-adapter-"
# What the top-level package always brings, with `cli`.
STANDARD = ("core", "controls", "flows", "integrations", "models", "telemetry")
# Their pins exclude each other's, and those of the current vendor SDKs.
LONERS = ("crewai", "camel", "semantic-kernel")
# These bring no vendor SDK, framework or server, so they fit every environment.
NEUTRAL = (
    *STANDARD,
    "testing",
    "context",
    "documents",
    "policy",
    "audit",
    "cli",
    "hook",
    "inbox",
    "viewer",
)
WSGI = "a2wsgi>=1.10,<2"


@dataclass(frozen=True)
class Distribution:
    name: str
    siblings: tuple[str, ...]
    optional_siblings: tuple[str, ...]
    requirements: tuple[str, ...]
    clients: tuple[str, ...]
    """What its tests need to drive the framework against a model server."""
    is_framework: bool

    @property
    def folder(self) -> Path:
        return ROOT / "packages" / self.name

    @property
    def public_modules(self) -> list[str]:
        source = self.folder / "src"
        found = sorted(
            file.parent.relative_to(source).parts for file in source.rglob("__init__.py")
        )
        return [".".join(parts) for parts in found if not any(p.startswith("_") for p in parts)]


def merge_sources(root: Path, into: Path, names: str = "*") -> None:
    """Copy distributions' sources into one ordinary package, for tools that need one."""
    for source in root.glob(f"packages/{names}/src/agent_adapter"):
        only_code = shutil.ignore_patterns("__pycache__")
        shutil.copytree(source, into / source.name, ignore=only_code, dirs_exist_ok=True)
    for file in list(into.rglob("*.py")):
        for folder in file.relative_to(into).parents[:-1]:
            (into / folder / "__init__.py").touch()


@cache
def distributions() -> dict[str, Distribution]:
    found = {}
    for file in sorted(ROOT.glob("packages/*/pyproject.toml")):
        settings, name = tomllib.loads(file.read_text("utf-8")), file.parent.name
        project, groups = settings["project"], settings.get("dependency-groups", {})
        needs = project["dependencies"]
        extras = [n for extra in project.get("optional-dependencies", {}).values() for n in extra]
        others = tuple(need for need in needs if not need.startswith(PREFIX))
        found[name] = Distribution(
            name=name,
            siblings=_ours(needs),
            optional_siblings=_ours(extras),
            requirements=others,
            clients=tuple(groups.get("clients", ())),
            is_framework=(file.parent / "tests" / "test_conformance.py").exists(),
        )
    return found


def _ours(requirements: list[str]) -> tuple[str, ...]:
    names = (re.split(r"[\[=]", requirement)[0] for requirement in requirements)
    return tuple(name.removeprefix(PREFIX) for name in names if name.startswith(PREFIX))


def with_siblings(name: str) -> list[str]:
    """`name` and every distribution of ours that it needs, directly or not."""
    known = distributions()
    needed = [name]
    for current in needed:
        needed += [sibling for sibling in known[current].siblings if sibling not in needed]
    return needed


def environments() -> dict[str, list[str]]:
    """The fewest environments that cover every distribution, with what each one holds."""
    names = list(distributions())
    neutral = [name for name in names if name in NEUTRAL]
    alone = {name: [*neutral, name] for name in LONERS if name in names}
    return {"main": [name for name in names if name not in LONERS], **alone}


def _extra(name: str, members: list[str], *others: str) -> str:
    # Every sibling is named by path: an installer would look for a bare name on the public index.
    lines = [f'    "{PREFIX}{m} @ {{root:uri}}/packages/{m}",\n' for m in members if m != "core"]
    lines += [f'    "{other}",\n' for other in others]
    return f"{name} = [\n{''.join(lines)}]\n"


def _generated_blocks() -> dict[str, str]:
    names = list(distributions())
    extras = [_extra(name, with_siblings(name)) for name in names if name != "core"]
    extras.append(_extra("server-wsgi", with_siblings("server"), WSGI))
    loners = [name for name in LONERS if name in names]
    offered = (*names, "server-wsgi", "all")
    rivals = [f'extra = "{n}"' for n in offered if n not in (*NEUTRAL, *LONERS)]
    rivals += ['group = "clients"', 'group = "bench"']
    apart = [f'extra = "{name}"' for name in loners]
    sets = [", ".join(f"{{ {item} }}" for item in (rival, *apart)) for rival in rivals]
    clients = sorted({c for n in environments()["main"] for c in distributions()[n].clients})
    return {
        "extras": "".join([*extras, _extra("all", environments()["main"], WSGI)]),
        "clients": "clients = [\n" + "".join(f'    "{c}",\n' for c in clients) + "]\n",
        "conflicts": "conflicts = [\n" + "".join(f"    [{s}],\n" for s in sets) + "]\n",
        "sources": "".join(
            f'{PREFIX}{n} = {{ path = "packages/{n}", editable = true }}\n' for n in names
        ),
        "mypy_path": "mypy_path = [\n"
        + "".join(f'    "packages/{n}/src",\n' for n in names)
        + "]\n",
    }


def main() -> int:
    file = ROOT / "pyproject.toml"
    current = file.read_text("utf-8")
    blocks = _generated_blocks()
    wanted = re.sub(
        r"(# begin generated: (\w+)\n).*?(# end generated)",
        lambda found: found[1] + blocks[found[2]] + found[3],
        current,
        flags=re.S,
    )
    if "--check" not in sys.argv:
        file.write_text(wanted, "utf-8")
    elif wanted != current:
        print("pyproject.toml is stale: run `python scripts/workspace.py`", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
