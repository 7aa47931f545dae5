import os

import pytest

import agent_adapter as aa
from agent_adapter.coding import CodingAgent, _search, coding_tools
from agent_adapter.errors import ApprovalDenied, ConfigError, ToolError
from agent_adapter.sandbox import BubblewrapSandbox
from agent_adapter.testing import Call, ScriptedModel

TEST = """import unittest
from calc import add

class TestAdd(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
"""


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    (folder / "test_calc.py").write_text(TEST)
    return folder


@pytest.fixture
def call(project):
    executor = aa.Executor(aa.Registry(coding_tools(project)), approval=aa.AutoApprove())
    return lambda name, **arguments: executor.run_sync(name, arguments)


@pytest.fixture
def outside(project):
    (folder := project.with_name("project-2")).mkdir()
    (folder / "secret").write_text("private")
    (project / "to_folder").symlink_to(folder)
    (project / "to_file").symlink_to(folder / "secret")
    (project / "dangling").symlink_to(folder / "new")
    yield folder
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"secret": "private"}


@pytest.mark.usefixtures("bubblewrap")
async def test_a_scripted_coding_agent_fixes_a_failing_test(project):
    run_tests = Call("shell", {"code": "python3 -m unittest"})
    model = ScriptedModel(
        [
            Call("todo_list", {"items": [{"text": "Fix add"}]}),
            run_tests,
            Call("grep", {"pattern": "def add"}),
            Call("read_file", {"path": "calc.py"}),
            Call("edit_file", {"path": "calc.py", "old": "a - b", "new": "a + b"}),
            run_tests,
            Call("todo_list", {}),
            "Fixed.",
        ]
    )
    agent = CodingAgent("coder", model=model, folder=project)
    executor = aa.Executor(approval=aa.DeferredApproval(aa.MemoryApprovalStore()))
    result, asked = await agent.run("Make the tests pass.", executor=executor), []
    while result.pending:
        asked.append((result.pending[0].tool, "a + b" in (project / "calc.py").read_text()))
        result = await agent.resume(True, executor=executor, thread=result.thread)
    assert asked == [("shell", False), ("edit_file", False), ("shell", True)]
    _, failed, found, read, _, passed, todos = (
        m.content for m in result.messages if m.role == "tool"
    )
    assert "FAILED (failures=1)" in failed
    assert (found, read) == ("calc.py:1:def add(a, b):", "1\tdef add(a, b):\n2\t    return a - b")
    assert "Ran 1 test" in passed
    assert "\\nOK" in passed
    assert (todos, result.output) == ("[open] Fix add", "Fixed.")


def test_writes_and_commands_need_approval_and_reads_do_not(project):
    executor = aa.Executor(aa.Registry(coding_tools(project)))
    for name, arguments in {
        "write_file": {"path": "new", "content": ""},
        "edit_file": {"path": "calc.py", "old": "-", "new": "+"},
        "shell": {"code": "touch new"},
    }.items():
        with pytest.raises(ApprovalDenied):
            executor.run_sync(name, arguments)
    assert executor.run_sync("glob", {"pattern": "*"}) == "calc.py\ntest_calc.py"


@pytest.mark.parametrize(
    "path", ["../project-2/secret", "{}/secret", "to_file", "to_folder/secret", "dangling", "a\0"]
)
def test_no_tool_leaves_the_folder(call, outside, path):
    for name, arguments in {
        "read_file": {},
        "write_file": {"content": "x"},
        "edit_file": {"old": "private", "new": "x"},
        "glob": {"pattern": "*"},
        "grep": {"pattern": "."},
    }.items():
        with pytest.raises(ToolError, match="outside"):
            call(name, path=path.format(outside), **arguments)


def test_searches_and_hard_links_do_not_lead_outside(call, project, outside):
    assert call("grep", pattern="private") == "no matches"
    assert call("glob", pattern="**") == "calc.py\ntest_calc.py"
    with pytest.raises(ToolError, match="outside"):
        call("glob", pattern="../*")
    os.link(outside / "secret", project / "hard")
    call("write_file", path="hard", content="x")


@pytest.mark.usefixtures("bubblewrap")
def test_the_shell_stays_in_the_folder(call, outside):
    result = call("shell", code="cat to_file ../project-2/secret; echo x > dangling")
    assert result["stderr"].count("No such file") == 3


def test_an_edit_is_exact_and_keeps_line_ends_the_mode_and_links(call, project):
    (file := project / "run.sh").write_bytes(b"a\r\nb\r\nb\r\n")
    file.chmod(0o750)
    (project / "alias").symlink_to("run.sh")
    for old, words in (("b", "occurs 2 times"), ("c", "not in the file"), ("", "write_file")):
        with pytest.raises(ToolError, match=words):
            call("edit_file", path="run.sh", old=old, new="x")
    call("edit_file", path="alias", old="a\nb", new="é\nb")
    call("edit_file", path="run.sh", old="b", new="c", replace_all=True)
    assert (file.read_bytes().decode(), file.stat().st_mode & 0o777) == ("é\r\nc\r\nc\r\n", 0o750)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_byte_order_mark_and_line_ends_are_hidden_and_kept(call, project, codec, end):
    def saved(text):
        return ("\ufeff" + text.replace("\n", end)).encode(codec)

    (file := project / "a.txt").write_bytes(saved("one\ntwo"))
    assert call("read_file", path="a.txt") == "1\tone\n2\ttwo"
    assert call("grep", pattern="^one$") == "a.txt:1:one"
    call("edit_file", path="a.txt", old="two", new="é\nthree")
    assert file.read_bytes() == saved("one\né\nthree")
    call("write_file", path="a.txt", content="new\ntext\n")
    assert file.read_bytes() == saved("new\ntext\n")


def test_an_edit_matches_across_mixed_line_ends_and_leaves_the_others(call, project):
    (file := project / "a.txt").write_bytes(b"a\nb\r\nc\nd\r\n")
    call("edit_file", path="a.txt", old="b\nc", new="x\n\\1")
    assert file.read_bytes() == b"a\nx\r\n\\1\nd\r\n"


def test_occurrences_that_overlap_are_not_one(call, project):
    (project / "a.txt").write_text("}\n}\n}\n")
    with pytest.raises(ToolError, match="occurs 2 times"):
        call("edit_file", path="a.txt", old="}\n}", new="x")


def test_grep_searches_other_encodings_and_names_what_it_left_out(call, project):
    (project / "old.txt").write_bytes("café needle".encode("latin-1"))
    (project / "image").write_bytes(b"\0needle")
    (project / "log").write_text("needle\n" * 700_000)
    assert call("grep", pattern="needle") == (
        "old.txt:1:caf\ufffd needle\n[not searched, being over 4 MiB or unreadable: log]"
    )
    with pytest.raises(ToolError, match="not UTF-8"):
        call("edit_file", path="old.txt", old="needle", new="x")


def test_a_read_only_file_is_not_replaced(call, project):
    (project / "calc.py").chmod(0o444)
    for name, more in {
        "write_file": {"content": ""},
        "edit_file": {"old": "-", "new": "+"},
    }.items():
        with pytest.raises(ToolError, match="read-only"):
            call(name, path="calc.py", **more)
    assert sorted(path.name for path in project.iterdir()) == ["calc.py", "test_calc.py"]


def test_what_is_written_belongs_to_the_folders_owner_as_whom_the_shell_runs(call, project):
    owner = (65534, 65534) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    for path in (project, project / "calc.py"):
        os.chown(path, *owner)
    call("edit_file", path="calc.py", old="-", new="+")
    call("write_file", path="new/a.py", content="")
    found = [(project / name).stat() for name in ("calc.py", "new", "new/a.py")]
    assert {(each.st_uid, each.st_gid) for each in found} == {owner}


def test_a_glob_may_have_alternatives(call):
    for name in ("src/a.js", "src/b.md", "docs/c.js", "{{x}}/d.txt"):
        call("write_file", path=name, content="x")
    assert call("glob", pattern="{src,docs}/*.{js,ts}") == "docs/c.js\nsrc/a.js"
    assert call("glob", pattern="{{x}}/*") == "{{x}}/d.txt"
    with pytest.raises(ToolError, match="alternatives"):
        call("glob", pattern="{a,b}" * 40)


def test_a_search_that_would_fill_the_memory_is_refused(call):
    for pattern in ("a{1000000}", "(a{1000}){1000}"):
        with pytest.raises(ToolError, match="repeat counts"):
            call("grep", pattern=pattern)
    assert call("grep", pattern=r"(\d{1,3}\.){3}.{200}.{200}.{200}") == "no matches"


def test_a_path_that_cannot_be_searched_gets_a_clear_error(call):
    with pytest.raises(ToolError, match="name too long"):
        call("glob", pattern="*", path="a" * 300)


def test_long_files_are_paged_and_globs_follow_folders(call):
    call("write_file", path="src/deep/a.py", content="x\n" * 300)
    call("write_file", path=".git/b.py", content="x")
    page = call("read_file", path="src/deep/a.py", start=7, limit=1)
    assert page == "7\tx\n[cut: the file has 300 lines; pass start for more]"
    assert call("grep", pattern="^x", files="*.py").endswith("a.py:200:x\n[cut: narrow the search]")
    assert call("glob", pattern="*.py") == "calc.py\ntest_calc.py\nsrc/deep/a.py"
    assert call("glob", pattern="src/*.py") == "no files"
    assert call("glob", pattern="deep/*", path="src") == "src/deep/a.py"


def test_what_is_no_text_file_gets_a_clear_error(call, project):
    (project / "binary").write_bytes(b"\xff\0")
    os.mkfifo(project / "pipe")
    for path, words in {"binary": "UTF-8", "pipe": "plain", ".": "glob", "no": "No such"}.items():
        with pytest.raises(ToolError, match=words):
            call("read_file", path=path)
    found, note = call("grep", pattern="a - b").split("\n")
    assert (found, note[-6:]) == ("calc.py:2:    return a - b", " pipe]")


def test_a_bad_or_endless_search_is_an_error(call, project, monkeypatch):
    with pytest.raises(ToolError, match="no regular expression"):
        call("grep", pattern="(")
    monkeypatch.setattr(_search, "_SEARCH_S", 0.2)
    (project / "slow").write_text("a" * 80 + "!")
    with pytest.raises(ToolError, match="too long"):
        call("grep", pattern="^(a|aa)+$", path="slow")


def test_the_folder_and_the_sandbox_must_fit(project):
    with pytest.raises(ConfigError, match="folder that exists"):
        coding_tools(project / "absent")
    with pytest.raises(ConfigError, match="workspace=folder"):
        coding_tools(project, sandbox=BubblewrapSandbox(languages=["bash"]))
    assert "shell" not in [tool.name for tool in coding_tools(project, sandbox=False)]
