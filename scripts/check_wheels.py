"""Install each distribution's wheel alone in a fresh environment, import it, and have it work.

Its work is its example in the docs, or else its own tests. Arguments name the distributions.
"""

import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from workspace import ROOT, distributions, with_siblings

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
EXAMPLES = {
    "agents": "agents_first",
    "context": "compression_loop",
    "core": "first_tool",
    "dbos": "engines_dbos",
    "flows": "flows_order",
    "handlers": "queues_consumer",
    "otel": "tracing_otel",
    "sqlalchemy": "stores_ledger",
}
ALSO_TESTED_WITH = {
    "cli": ("audit", "policy", "viewer"),
    "gateway": ("apprise", "redis", "retrieval", "slack", "sqlalchemy"),
    "nemo": ("policy",),
    "presidio": ("policy",),
}
TESTS = {"temporal": ("tests-integration/test_engines.py", "-k", "temporal")}


def run(*command, cwd=ROOT):
    given = list(map(str, command))
    return subprocess.run(given, cwd=cwd, check=True, capture_output=True, text=True).stdout


def uv(*arguments):
    return run(ROOT / "scripts/uv", "--quiet", "--no-config", *arguments)


def example_of(name):
    stem, folder = name.replace("-", "_"), ROOT / "docs/examples"
    patterns = (f"{EXAMPLES.get(name)}.out", f"frameworks/with_{stem}.out", f"{stem}_*.out")
    return next((file for pattern in patterns for file in sorted(folder.glob(pattern))), None)


def wheel_of(name, wheels):
    pattern = f"agent_adapter_{name.replace('-', '_')}-*.whl"
    if not any(wheels.glob(pattern)):
        uv("build", "--wheel", distributions()[name].folder, "--out-dir", wheels)
    return next(wheels.glob(pattern))


def check(name, wheels, scratch):
    own, python = distributions()[name], scratch / "env/bin/python"
    cutoff = PROJECT["tool"]["uv"]["exclude-newer"]
    install = ("pip", "install", "--python", python, f"--exclude-newer={cutoff}")
    uv("venv", "--python", sys.executable, scratch / "env")
    uv(*install, *(wheel_of(each, wheels) for each in with_siblings(name)))
    offline = (python, "-P", ROOT / "scripts/offline.py")
    (scratch / "imports.py").write_text(f"import {', '.join(own.public_modules)}")
    run(*offline, "imports.py", cwd=scratch)
    needed = (name, "testing", *ALSO_TESTED_WITH.get(name, ()))
    ours = {wheel_of(each, wheels) for wanted in needed for each in with_siblings(wanted)}
    clients = [client for each in needed for client in distributions()[each].clients]
    if (expected := example_of(name)) is None:
        uv(*install, *ours, *clients, *PROJECT["dependency-groups"]["test"])
        return run(python, "-m", "pytest", "-q", *TESTS.get(name, [own.folder])).splitlines()[-1]
    uv(*install, *ours, *clients)
    printed = run(*offline, example := expected.with_suffix(".py"), cwd=scratch)
    if printed != expected.read_text("utf-8"):
        raise subprocess.CalledProcessError(1, example, f"{example.name} printed:\n{printed}", "")
    return example.name


def main(*names):
    failed = []
    with tempfile.TemporaryDirectory() as wheels:
        for name in names or distributions():
            with tempfile.TemporaryDirectory() as scratch:
                try:
                    print(f"{name}: {check(name, Path(wheels), Path(scratch))}", flush=True)
                except subprocess.CalledProcessError as error:
                    print(f"{name} FAILED\n{(error.stdout + error.stderr)[-3000:]}", flush=True)
                    failed.append(name)
    return f"failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
