import re
import sys
import tomllib
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parent.parent / "docs"
EXAMPLES = sorted(DOCS.glob("examples/*.py"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda file: file.stem)
def test_an_example_runs_and_prints_what_its_page_says(example, run, tmp_path):
    printed = run(sys.executable, "-W", "error", example, cwd=tmp_path)
    if (expected := example.with_suffix(".out")).exists():
        assert printed == expected.read_text()


def test_the_pages_show_every_example_and_no_python_that_is_not_run():
    pages = "".join(page.read_text() for page in DOCS.rglob("*.md"))
    blocks = re.findall(r"^ *```python[^\n]*\n(.*?)^ *```", pages, re.S | re.M)
    assert [block for block in blocks if "--8<--" not in block] == []
    shown = set(re.findall(r'--8<-- "docs/(examples/[\w/-]+\.py)', pages))
    assert shown == {file.relative_to(DOCS).as_posix() for file in DOCS.glob("examples/**/*.py")}


def test_each_page_names_the_extras_that_its_examples_import(root):
    """Python's own error for a missing module cannot name the extra."""
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    homes = {
        ".".join(file.relative_to(root).parts[3:-1]): file.relative_to(root).parts[1]
        for file in root.glob("packages/*/src/**/__init__.py")
    }
    unnamed = {}
    for page in DOCS.rglob("*.md"):
        parts = (text := page.read_text()).split("\n\n")
        advice = " ".join(part for part in parts if re.search("extra|pip install", part))
        needs = list(project["dependencies"])
        for extra, brought in project["optional-dependencies"].items():
            needs += brought if re.search(rf"[`\[,]{extra}[`\],]", advice) else []
        code = "".join((root / f).read_text() for f in re.findall(r'--8<-- "(.+\.py)"', text))
        used = set(map(homes.get, re.findall(r"(?:from|import) (agent_adapter[\w.]*)", code)))
        if missing := used - {None, *(need.rpartition("/")[2] for need in needs)}:
            unnamed[page.name] = missing
    assert unnamed == {}


def test_the_readme_shows_tested_examples(root):
    line, tool = re.findall(r"```python\n(.*?)```", (root / "README.md").read_text(), re.S)
    assert line in (DOCS / "examples/govern_agent.py").read_text()
    assert tool == (DOCS / "examples/first_tool.py").read_text()


def test_nothing_says_to_install_by_bare_name(root, run):
    bare = re.compile(r"""(pip install|uv add) +(-\w+ +)*["']?agent-adapter(?![\w\[\],-]* @ )""")
    files = [root / name for name in run("git", "ls-files", cwd=root).splitlines()]
    texts = {file: file.read_text(errors="ignore") for file in files if file.is_file()}
    assert [file for file, text in texts.items() if bare.search(text)] == []


def test_each_task_of_the_cookbook_has_a_test():
    tables = re.findall(r"In `(\w+\.py)`:\n\n((?:\|.*\n)+)", (DOCS / "cookbook.md").read_text())
    tests = {
        file.name: len(re.findall(r"^(?:async )?def test_", file.read_text(), re.M))
        for file in Path(__file__).with_name("cookbook").glob("test_*.py")
    }
    assert {file: len(table.splitlines()) - 2 for file, table in tables} == tests
