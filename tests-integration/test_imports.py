import re
import shutil
import sys

import pytest


@pytest.mark.parametrize(
    ("module", "planted", "complaint"),
    [
        ("core/src/agent_adapter/cost/_planted.py", "import agent_adapter.exec", "BROKEN"),
        ("core/src/agent_adapter/exec/_planted.py", "import httpx", "only pydantic"),
        (
            "openai/src/agent_adapter/models/openai/_planted.py",
            "from agent_adapter._digest import digest\nimport agent_adapter.testing",
            "private to core\n.*does not declare testing",
        ),
        (
            "core/src/agent_adapter/_printing.py",
            "from typing import TYPE_CHECKING\n"
            "if TYPE_CHECKING:\n    from agent_adapter.authoring import Record",
            "import cycle: .*_printing",
        ),
        (
            "policy/src/agent_adapter/policy/_errors.py",
            "def later():\n    from ._policy import Policy",
            "import cycle: .*policy._errors",
        ),
        (
            "core/src/agent_adapter/_planted.py",
            "from agent_adapter._digest import _encode",
            "private to its module",
        ),
        (
            "opa/src/agent_adapter/backends/opa/_planted.py",
            "from agent_adapter import BudgetHook",
            "does not declare controls",
        ),
    ],
)
def test_the_import_check_catches_a_planted_import(module, planted, complaint, root, run, tmp_path):
    for source in root.glob("packages/*/src"):
        target = tmp_path / source.relative_to(root)
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "packages" / module).write_text(planted)
    printed = run(sys.executable, root / "scripts/check_imports.py", tmp_path, expect=1)
    assert re.search(complaint, printed)


def test_the_linter_catches_a_use_of_a_private_attribute(root, run, tmp_path):
    planted = tmp_path / "planted.py"
    planted.write_text("def peek(spec):\n    return spec._secrets\n")
    lint = (
        sys.executable,
        "-m",
        "ruff",
        "check",
        "--no-cache",
        "--config",
        root / "pyproject.toml",
    )
    assert "SLF001" in run(*lint, planted, cwd=tmp_path, expect=1)


def test_a_first_call_loads_no_plugin_and_no_stage_that_it_does_not_use(run):
    source = """
import sys
import agent_adapter as aa
aa.wrap(lambda: 1, name="one", description="One.")
aa.call("one")
print(*sys.modules)
"""
    unused = {
        "sqlite3",
        "openai",
        "agent_adapter._plugins",
        "agent_adapter.approval",
        "agent_adapter.cost",
    }
    assert unused.isdisjoint(run(sys.executable, "-c", source).split())
