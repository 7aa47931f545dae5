import json
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from collections import Counter

import pytest

pytestmark = pytest.mark.timeout(900)
USER_CODE = """
import agent_adapter as aa
from agent_adapter.models import OpenAIModel

@aa.tool
def double(n: int) -> int:
    "Double a number."
    return 2 * n

model: aa.FallbackModel = aa.FallbackModel([OpenAIModel("gpt-5.4")])
wrong: str = double(2)
"""


@pytest.fixture(scope="module")
def clone(root, run, tmp_path_factory):
    """A repository of the working tree's files, as a user's fresh clone would have them."""
    folder = tmp_path_factory.mktemp("clone")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=root).splitlines():
        if (root / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(root / name, folder / name)
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    for step in (("init", "-q"), ("add", "-A"), (*author, "commit", "-qm", "Snapshot")):
        run("git", *step, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def uv(root, run):
    return lambda *arguments: run(root / "scripts/uv", "--quiet", *arguments, installs=True)


@pytest.fixture(scope="module")
def wheels(clone, uv, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    for project in clone.glob("packages/*/pyproject.toml"):
        # Through the sdist, which is how a missing file shows.
        uv("build", project.parent, "--out-dir", folder)
    return {
        wheel.name.split("-")[0].removeprefix("agent_adapter_"): wheel
        for wheel in folder.glob("*.whl")
    }


@pytest.fixture
def python(uv, tmp_path):
    """The interpreter of an empty environment outside the checkout."""
    uv("venv", "--python", sys.executable, tmp_path / "env")
    return tmp_path / "env/bin/python"


def standard(wheels):
    """Those that the top-level package brings, but for the command line."""
    return [
        wheels[name]
        for name in ("core", "controls", "flows", "integrations", "models", "telemetry")
    ]


def run_example(run, python, clone, tmp_path):
    example = shutil.copy(clone / "examples/order_support.py", tmp_path)
    assert "Refunds paid: 1" in run(python, example, cwd=tmp_path)
    where = run(python, "-c", "import agent_adapter; print(agent_adapter.__path__)", cwd=tmp_path)
    assert (str(tmp_path) in where, str(clone) in where) == (True, False)


def test_no_file_is_in_two_wheels_and_each_is_typed_and_licensed(wheels):
    owners = Counter()
    for wheel in wheels.values():
        with zipfile.ZipFile(wheel) as archive:
            names = archive.namelist()
        owners.update(names)
        assert {"py.typed", "LICENSE"} <= {name.rpartition("/")[2] for name in names}, wheel
    assert [name for name, count in owners.items() if count > 1] == []
    assert not {
        f"agent_adapter/{space}/__init__.py" for space in ("integrations", "stores", "backends")
    } & set(owners)


def test_core_alone_runs_a_tool_and_names_what_else_to_install(
    wheels, uv, run, python, clone, tmp_path
):
    uv("pip", "install", "--python", python, wheels["core"])
    first = clone / "docs/examples/first_tool.py"
    assert run(python, first, cwd=tmp_path) == first.with_suffix(".out").read_text()
    for extra, use in {
        "controls": "aa.BudgetHook",
        "flows": "aa.Flow",
        "integrations": "aa.attach",
        "models": "aa.CallableModel",
        "telemetry": "aa.Ledger",
    }.items():
        printed = run(python, "-c", f"import agent_adapter as aa; {use}", cwd=tmp_path, expect=1)
        assert re.search(rf'MissingDependency: .*pip install ".\[{extra}\]"', printed)


def test_the_example_runs_on_the_standard_wheels(wheels, uv, run, python, clone, tmp_path):
    uv("pip", "install", "--python", python, *standard(wheels))
    run_example(run, python, clone, tmp_path)
    for use in (
        "from agent_adapter.models import OpenAIModel",
        "import agent_adapter as aa; aa.attach('openai')",
    ):
        assert 'pip install ".[openai]"' in run(python, "-c", use, cwd=tmp_path, expect=1)


def test_a_type_checker_reads_the_installed_wheels(wheels, uv, run, python, tmp_path):
    uv("pip", "install", "--python", python, *standard(wheels), wheels["openai"])
    (tmp_path / "app.py").write_text(USER_CODE)
    mypy = (sys.executable, "-m", "mypy", "--strict", "--python-executable", python, "app.py")
    found = run(*mypy, cwd=tmp_path, expect=1)
    assert ("app.py:11: error: Incompatible types" in found, "Found 1 error" in found) == (
        True,
        True,
    ), found


MISSPELT = """\
import agent_adapter as aa
from agent_adapter.agents import Agent

aa.tool(confirm=True, tags=["money"], effects="write", timeout=5)
aa.tool(confrim=True)
aa.Registry().wrap(len, efects="read")
aa.Executor(stat="state.db")
Agent("helper", model="openai:gpt-5", instruction="Help.")
aa.govern([], polcy="policy.yaml")
"""


def test_a_type_checker_flags_a_misspelt_option(wheels, uv, run, python, node, tmp_path):
    agents = wheels["agents"], wheels["documents"]
    uv("pip", "install", "--python", python, *standard(wheels), *agents)
    (tmp_path / "app.py").write_text(MISSPELT)
    mypy = (sys.executable, "-m", "mypy", "--python-executable", python, "app.py")
    found = run(*mypy, cwd=tmp_path, expect=1)
    flagged = re.findall(r"app.py:(\d): error: (?:Unexpected keyword|No overload)", found)
    assert set(flagged) == set("56789"), found

    pyright = (node.program, node.modules / "pyright/index.js", "--pythonpath", python)
    found = run(*pyright, "app.py", cwd=tmp_path, expect=1)
    assert set(re.findall(r"app.py:(\d):\d+ - error: No (?:parameter|overloads)", found)) == set(
        "56789"
    ), found
    assert "app.py:4:" not in found


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_the_example_runs_from_a_git_url(installer, uv, run, python, clone, tmp_path):
    requirement = f"agent-adapter[openai] @ git+{clone.as_uri()}"
    if installer == "uv":
        uv("pip", "install", "--no-config", "--python", python, requirement)
    else:
        uv("pip", "install", "--python", python, "pip")
        run(
            python, "-m", "pip", "install", "--no-compile", requirement, cwd=tmp_path, installs=True
        )
    run_example(run, python, clone, tmp_path)
    assert run(python, "-c", "import agent_adapter as aa; print(aa.attach('openai'))") == "[]\n"


@pytest.mark.parametrize("template", ["fastapi", "pydantic-ai", "adk", "agno", "strands", "crewai"])
def test_a_starter_project_installs_and_passes_its_own_test(
    template, wheels, uv, run, python, root, tmp_path
):
    uv("pip", "install", "--python", python, *standard(wheels), wheels["cli"])
    command, project = python.with_name("agent-adapter"), tmp_path / "project"
    run(command, "init", template, project)
    cutoff = tomllib.loads((root / "pyproject.toml").read_text())["tool"]["uv"]["exclude-newer"]
    needs = ("--exclude-newer", cutoff, "--requirements", project / "requirements.txt")
    uv("pip", "install", "--no-config", "--python", python, *needs)
    assert " passed" in run(python.with_name("pytest"), cwd=project)
    assert "import agent_adapter" in run(command, "guide", "--section", "start")
    (tmp_path / "old.py").write_text("from agno.tools import tool\n@tool\ndef look(): 'Look.'\n")
    assert "+import agent_adapter" in run(command, "migrate", "old.py", "--diff", cwd=tmp_path)


def test_the_viewer_records_imports_and_chats_from_its_wheel(
    wheels, uv, run, python, root, tmp_path, page
):
    needed = [wheels[name] for name in ("cli", "inbox", "viewer")]
    uv("pip", "install", "--python", python, *standard(wheels), *needed)
    run(python, root / "docs/examples/viewer_record.py", cwd=tmp_path)
    span = {"traceId": "t", "spanId": "s", "name": "from_elsewhere", "startTimeUnixNano": "1"}
    traces = {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}
    (tmp_path / "traces.json").write_text(json.dumps(traces))
    (tmp_path / "app.py").write_text("def chat(message, session): return message.text[::-1]")
    options = ["--import=traces.json", "--agent=app:chat", "--port=0", "--no-browser"]
    command = [python.with_name("agent-adapter"), "ui", *options]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            page.goto(next(line for line in viewer.stdout if "http" in line).split()[-1])
            page.get_by_label("Message").fill("stressed")
            page.keyboard.press("Enter")
            page.get_by_text("desserts").wait_for()
            page.get_by_role("link", name="Runs", exact=True).click()
            for name in ("order_status", "from_elsewhere"):
                page.get_by_role("link", name=name).wait_for()
        finally:
            viewer.terminate()


def test_the_quickstart_runs_on_a_fresh_clone(clone, run):
    assert "Refunds paid: 1" in run(clone / "scripts/quickstart", installs=True)
    assert run("git", "status", "--porcelain", cwd=clone) == ""


def test_a_third_partys_plugin_is_found_and_passes_the_suite(
    wheels, uv, run, python, clone, tmp_path
):
    plugin = shutil.copytree(clone / "examples/plugin", tmp_path / "plugin")
    uv(
        "pip",
        "install",
        "--python",
        python,
        *standard(wheels),
        wheels["testing"],
        wheels["documents"],
        plugin,
    )
    # Without AA_MATRIX: the support matrix is of our own integrations.
    printed = run("env", "-u", "AA_MATRIX", python, "-m", "pytest", "-q", cwd=plugin)
    assert re.search(r"\b3\d passed in", printed), printed
