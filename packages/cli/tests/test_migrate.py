import ast
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import pytest

FUNCTION = 'def add(a: int, b: int) -> int:\n    """Add, på norsk."""\n    return a + b\n'
CASES = {  # the extra -> the lines before the function, and code that uses the tool afterwards
    "langchain": (
        'from langchain_core.tools import tool as t\n\n@t(\n    "sum",\n)',
        "assert add.name == 'sum' and str(add.invoke(dict(a=1, b=2))) == '3'",
    ),
    "crewai": (
        'from crewai.tools import tool\n@tool("Add Numbers")',
        "assert str(add.run(a=1, b=2)) == '3'",
    ),
    "pydantic-ai": (
        "from pydantic_ai import Agent\nagent = Agent('test')\n@agent.tool_plain",
        "assert 'add' in agent.run_sync('go').output",
    ),
    "openai-agents": (
        "import agents as a\n@a.function_tool(name_override='sum', needs_approval=True)",
        "assert add.name == 'sum' and add.needs_approval",
    ),
    "agno": (
        "import agno.tools\n@agno.tools.tool(requires_confirmation=True)",
        "assert add.requires_confirmation",
    ),
    "strands": ("from strands import tool\n@tool", "assert add.tool_name == 'add'"),
}


def apply(cli, *paths):
    subprocess.run(["git", "init", "-q"], check=True)
    patch = cli("migrate", *paths, "--diff").raw
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch, check=True)


@pytest.mark.parametrize("extra", CASES)
def test_a_migrated_tool_still_works_in_its_framework(cli, extra):
    before, use = CASES[extra]
    Path("app.py").write_text(f"{before}\n{FUNCTION}{use}\n")
    (found,) = cli("migrate", ".", "--json").json["tools"]
    assert (found["framework"], found["automatic"]) == (extra.replace("-", "_"), True)
    apply(cli, ".")
    assert cli("migrate", ".", "--json").json["tools"] == []
    if any(distributions(name=f"agent-adapter-{extra}")):
        subprocess.run([sys.executable, "app.py"], check=True)


SOURCE = f"from strands import tool\nregistry = 1\n@tool\n{FUNCTION}"
SOURCE += f"@tool\n{FUNCTION.replace('add', 'b')}"


@pytest.mark.parametrize(
    "saved",
    [
        SOURCE.replace("\n", "\r\n").encode("utf-8-sig"),
        f"# coding: latin-1\n{SOURCE}".encode("latin-1"),
        SOURCE.rstrip().encode(),
    ],
    ids=["windows", "latin-1", "unended"],
)
def test_the_patch_applies_however_the_file_is_saved(cli, saved):
    Path("my src").mkdir()
    (file := Path("my src/é.py")).write_bytes(saved)
    apply(cli, Path("my src").absolute())
    moved = ast.unparse(ast.parse(file.read_bytes()))
    assert moved.count("@aa_registry.tool") == 2 and "på norsk" in moved
    assert moved.index("add = strands_tool") < moved.index("def b(")


def test_what_cannot_be_moved_safely_is_explained_and_nothing_is_run(cli):
    Path("a.py").write_text("""
from langchain.tools import tool, ToolRuntime
open("ran", "w")
@tool(return_direct=True)
def a(x: int): "A."
@tool
def b(runtime: ToolRuntime): "B."
class C:
    @tool
    def c(self): pass
""")
    Path("b.py").write_text("def (")
    Path("c.py").write_text("from mine import tool\n@tool\ndef d(): 'D.'")
    told = cli("migrate", ".", "--diff")
    assert told.out == "" and not Path("ran").exists()
    for said in ("skipped b.py", "return_direct", "context", "registry.wrap", "0 of 3 tools"):
        assert said in told.err
