import json

import pytest

import agent_adapter as aa
from agent_adapter.agents import Agent, Custom, Sequential
from agent_adapter.errors import ConfigError
from agent_adapter.evals import EvalCase, cases_from_runs, load_cases, write_cases
from agent_adapter.runs import record
from agent_adapter.testing import ScriptedModel

ROWS = [
    {"id": "007", "input": 'Say "hi",\nÅse; now', "expected": "hi", "tags": ["a", "b"]},
    {"id": "2", "input": "x\u2028y"},
]
FILES = [
    ("jsonl", "\n".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)),
    ("json", json.dumps(ROWS, indent=1)),
    ("JSON", json.dumps({"cases": ROWS})),
    ("csv", 'id,input,expected,tags\n007,"Say ""hi"",\nÅse; now",hi,"a, b"\n,,,\n2,x\u2028y\n'),
    (
        "CSV",
        'Our cases;;\n\nID; Input ;Expected;TAGS\n007;"Say ""hi"",\nÅse; now";hi;a|b\n2;x\u2028y;;',
    ),
    (
        "csv",
        '```csv\nid,input,expected,tags\n007,"Say ""hi"",\nÅse; now",hi,a|b\n2,x\u2028y\n```\n',
    ),
    ("tsv", 'Tags\tId\tInput\tExpected\na;b\t007\t"Say ""hi"",\nÅse; now"\thi\n\t2\tx\u2028y\t\n'),
]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("kind", "text"), FILES)
def test_each_form_gives_the_same_cases(tmp_path, kind, text, encoding):
    (path := tmp_path / f"cases.{kind}").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert load_cases(path) == tuple(EvalCase(**row) for row in ROWS)


def test_files_that_each_begin_with_a_byte_order_mark_can_be_joined(tmp_path):
    parts = [f'{{"input": "{word}"}}\n'.encode("utf-8-sig") for word in "ab"]
    (path := tmp_path / "cases.jsonl").write_bytes(b"".join(parts))
    assert [case.input for case in load_cases(path)] == ["a", "b"]


@pytest.mark.parametrize(
    ("kind", "text", "says"),
    [
        ("jsonl", '{"id": 1, "input": "a"}\n\n{"id": "1", "input": "b"}', "line 3.*'1'.*line 1"),
        ("jsonl", '{"input": "a"}\n{"input": "b"\n{"input": "c"}', "line 2: this is not JSON"),
        ("json", '{"cases": [\n  {"input": "a"},\n  {"input" "b"}]}', "line 3: this is not JSON"),
        ("json", '[{"input": "a"},\n]', "remove the last comma"),
        ("json", '// ours\n[{"input": "a"}]', "line 1.*remove the comment"),
        ("json", '```json\n[{"input": "a"}]\n```', "remove the Markdown fence"),
        ("jsonl", '{"inptu": "a"}', "did you mean 'inptu'"),
        ("jsonl", '{"input": 1, "input": 2}', "given twice"),
        ("jsonl", '{"input": null}', "is null"),
        ("json", '[{"id": 1, "input": 1}, {"input": 2}]', "case 2: this case has no 'id'"),
        ("json", "[]", "no cases"),
        ("csv", "id,question\n1,a", "input_field="),
        ("csv", 'id,input\n1,"a\nb"\n2,b,c', "line 4: it has more cells"),
        ("csv", 'id,input\n1,"a\n2,b', "line 2: a quote is not closed"),
        ("xlsx", "", "ends in .jsonl"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, kind, text, says):
    (path := tmp_path / f"cases.{kind}").write_text(text)
    with pytest.raises(ConfigError, match=says):
        load_cases(path)


async def test_recorded_runs_become_cases_once(tmp_path):
    executor, runs, file = aa.Executor(), tmp_path / "runs", tmp_path / "cases.jsonl"
    for asked, answer, content in [("a", "A", True), ("b", None, True), ("c", "C", False)]:
        model = ScriptedModel([answer]) if answer else aa.CallableModel(lambda request: 1 / 0)
        said = [aa.Message(role="user", content=asked)]
        with record(executor, folder=runs, capture_content=content):
            loop = aa.run_tool_loop(model, aa.Registry(), said, executor=executor)
            await executor.parallel(loop, on_error="collect")
    failed, everything = cases_from_runs(runs, status="failed"), cases_from_runs(runs)
    assert [skipped.reason for skipped in everything.skipped] == ["it was recorded without content"]
    assert write_cases(file, failed.cases) == (1, [])
    assert write_cases(file, everything.cases) == (1, [failed.cases[0].case.id])
    assert [(case.input, case.expected) for case in load_cases(file)] == [("b", None), ("a", "A")]


async def test_a_workflows_case_has_its_own_input_and_answer_and_not_a_members(tmp_path):
    executor, writer = aa.Executor(), Agent("writer", model=ScriptedModel(["a draft"]))
    steps = [Custom("brief", lambda *_: "a brief"), writer, Custom("edit", lambda *_: "the end")]
    with record(executor, folder=tmp_path, capture_content=True):
        await Sequential("desk", steps).run("the order", executor=executor)
    (made,) = cases_from_runs(tmp_path).cases
    assert (made.case.input, made.case.expected) == ("the order", "the end")
