import asyncio
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.agents import Agent
from agent_adapter.evals import (
    EvalCase,
    EvalRun,
    FlowTarget,
    ToolLoopTarget,
    assert_eval,
    graders,
    load_report,
    run_eval,
    run_eval_sync,
    write_cases,
)
from agent_adapter.evals.advisor import advise_sync, apply_mapping
from agent_adapter.flow import node_model
from agent_adapter.testing import Call, Reply, ScriptedModel

PRICES = aa.Prices(
    {"models": {n: {"input": p, "output": p} for n, p in [("big", 9), ("small", 1)]}}
)
USAGE = {"input_tokens": 1000, "output_tokens": 0}


def cases(*inputs):
    return [EvalCase(id=text, input=text, expected=text.upper(), tags=["t"]) for text in inputs]


@pytest.mark.parametrize(
    ("grader", "expected", "output", "value"),
    [
        (graders.exact(), "Yes", " Yes\n", 1),
        (graders.exact(), "Yes", "yes", 0),
        (graders.exact(), {"b": 1, "a": 2.0}, '{"a": 2, "b": 1}', 1),
        (graders.exact(), 1, True, 0),
        (graders.contains(), ["OSLO", "rain"], "Oslo: sun", 0.5),
        (graders.contains(), 0, "0 left", 1),
        (graders.contains(), "", "anything", None),
        (graders.regex(), r"\d+ C", "21 C", 1),
        (graders.regex(), "(", "(", None),
        (graders.code_check(lambda case, run: 0.25), None, "", 0.25),
        (graders.code_check(lambda case, run: "no"), None, "", None),
        (graders.code_check(lambda case, run: 7), None, "", None),
        (graders.all_of(graders.exact(), graders.max_latency(1)), "a", "a", 0.5),
        (graders.all_of(graders.exact(), graders.max_cost(1)), "a", "a", None),
        (graders.tools_called("b", "a"), None, "", 1),
        (graders.tools_called("b", "a", in_order=True), None, "", 0),
        (graders.tools_called(never="b"), None, "", 0),
    ],
)
async def test_graders(grader, expected, output, value):
    run = EvalRun("1", output, tool_calls=("a", "b"), cost_usd=None, latency_s=2)
    score = await grader(EvalCase(id="1", input="", expected=expected), run)
    assert (score and score.value) == value


async def test_a_judge_that_gives_no_score_passes_nothing():
    judge = ScriptedModel(
        ['```json\n{"score": 0.8, "reason": "ok"}\n```', "Great!", '{"score": 8}']
    )
    grader = graders.llm_judge(judge, "Is it polite?", show_expected=False)
    report = await run_eval(str.lower, cases("a", "b", "c"), grader, concurrency=1, pass_at=0.7)
    assert [(c.passed, c.score) for c in report.cases] == [
        (True, 0.8),
        (False, None),
        (False, None),
    ]
    assert "expected" not in judge.requests[0].messages[1].content


async def test_a_case_that_crashes_or_hangs_fails_alone():
    async def agent(text):
        if text == "hang":
            await asyncio.Future()
        return sys.exit() if text == "exit" else {"ok": "OK"}[text]

    report = await run_eval(
        agent, cases("hang", "hunter2", "exit", "ok"), graders.exact(), timeout_s=1
    )
    errors = [case.error.partition(",")[0] for case in report.cases]
    assert errors == [
        "it timed out after 1 s",
        "KeyError in test_evals.py",
        "SystemExit in test_evals.py",
        "",
    ]
    assert (report.n_passed, report.mean_score, report.by_tag["t"].n) == (1, 0.25, 4)


def test_cost_and_tools_are_measured_where_they_can_be_seen():
    registry = aa.Registry([aa.build_spec(lambda: "A", name="look", description="Look.")])
    model = ScriptedModel([Reply("", [Call("look")], usage=aa.Usage(**USAGE)), "A"], model="big")
    checks = [graders.contains(), graders.tools_called("look"), graders.max_cost(0.05)]
    executor, (case,) = aa.Executor(ledger=aa.Ledger(prices=PRICES)), cases("a")
    assert (
        assert_eval(ToolLoopTarget(model, registry), case, checks, executor=executor).cost_usd
        >= 0.009
    )

    async def own_executor(text):
        return await aa.Executor(registry).run("look")

    async def chat(message, session):
        yield await own_executor(message.text)

    for target in (own_executor, chat):
        assert assert_eval(target, case, checks).tool_calls == ("look",)
    unpriced = ToolLoopTarget(ScriptedModel(["A"]), registry)
    for target in (lambda text: "A", unpriced):
        with pytest.raises(AssertionError, match="max_cost: it could not grade"):
            assert_eval(target, case, checks)


def test_model_output_stays_text_in_every_report():
    nasty = "]]></x>\0\x1b | <b>*a* `c` [l](http://x.example) www.x.example\n# h \ud800"
    report = run_eval_sync(lambda text: nasty, cases("<a>"), graders.exact(), name="# <i>")
    (test,) = ElementTree.fromstring(report.to_junit().encode()).iter("testcase")
    assert test.get("name") == "<a>" and test.find("system-out").text.startswith("]]></x>\\x00")
    tokens = MarkdownIt().enable("table").parse(report.to_markdown())
    assert {child.type for token in tokens for child in token.children or ()} == {"text"}
    assert any("| <b>*a* `c` [l]" in child.content for t in tokens for child in t.children or ())


def test_a_report_of_format_1_is_a_baseline():
    before = load_report(Path(__file__).with_name("report_v1.json"))
    after = run_eval_sync(lambda text: "B", cases("a", "b", "d"), graders.exact())
    change = after.compare(before)
    moved = [[case.case_id for case in some] for some in (change.regressions, change.improvements)]
    assert (moved, change.added, change.removed) == ([["a"], ["b"]], ("d",), ("c",))


APP = """
import time
def agent(text):
    if text == "hang":
        time.sleep(600)
    return open("answer").read()
"""


def test_the_command_fails_below_a_score_or_on_a_regression_and_keeps_results_on_ctrl_c(tmp_path):
    (tmp_path / "app.py").write_text(APP)
    (tmp_path / "c.csv").write_text("input,expected\nq,a\nq,b\n")
    command = [sys.executable, "-m", "agent_adapter", "eval", "app:agent", "c.csv"]

    def code(answer, *flags):
        (tmp_path / "answer").write_text(answer)
        return subprocess.run([*command, *flags], cwd=tmp_path, capture_output=True).returncode

    assert code("a", "--min-score", "0.5", "--report", "base.json", "--save") == 0
    assert [code("a", "--min-score", "0.6"), code("b", "--baseline", "base.json")] == [1, 1]
    assert len(list(tmp_path.glob(".agent_adapter/evals/*.json"))) == 1

    (tmp_path / "c.csv").write_text("input,expected\nq,b\nhang,b\n")
    interruptible = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "text": True, **interruptible}
    with subprocess.Popen([*command, "--report", "cut.json"], **options) as running:
        assert running.stderr.readline() == "[1/2] 1: pass\n"
        running.send_signal(signal.SIGINT)
        assert running.wait() == 130
    cut = load_report(tmp_path / "cut.json")
    assert (cut.n_passed, cut.not_run) == (1, ("2",))


class State(BaseModel):
    text: str


def test_the_advisor_picks_the_cheap_model_only_where_the_score_holds():
    def model(name, can):
        def reply(request):
            text = request.messages[0].content
            return {"text": text.upper() if request.stage in can else "?", "usage": USAGE}

        return aa.CallableModel(reply, model=name)

    async def step(state, ctx):
        request = aa.LLMRequest(messages=[aa.Message(role="user", content=state.text)])
        return {"text": (await node_model(ctx).generate(request)).text}

    flow = aa.Flow("f", state=State).node("easy", step).node("hard", step).edge("easy", "hard")

    def target(chosen):
        start = {"initial_state": lambda case: {"text": case.input}, "output": lambda s: s.text}
        return FlowTarget(flow.end("hard"), model=chosen, **start)

    both = ("easy", "hard")
    models = {
        "big": model("big", both),
        "small": model("small", ["easy"]),
        "new": model("new", both),
    }
    options = {"candidates": models, "baseline": "big", "prices": PRICES}
    report = advise_sync(target, cases("a", "b"), [graders.exact()], **options)
    assert report.mapping == {"easy": "small"} and report.advised.cost_usd == pytest.approx(0.02)
    assert (
        "2 of the cases would fail" in report.to_markdown() and "no price" in report.to_markdown()
    )
    cheaper = apply_mapping(models["big"], report.mapping, models)
    assert run_eval_sync(target(cheaper), cases("c"), graders.exact()).passed


def test_an_agent_is_a_target_whose_calls_are_seen():
    def order_status() -> str:
        """Say where the order is."""
        return "shipped"

    model = ScriptedModel([Call("order_status", {}), "It has shipped."])
    agent = Agent("support", model=model, tools=[order_status])
    checks = [graders.contains(), graders.tools_called("order_status")]
    report = run_eval_sync(agent, [EvalCase(id="a", input="Where?", expected="shipped")], checks)
    assert (report.name, report.n_passed) == ("support", 1)


def test_an_agent_that_never_answers_fails_its_case():
    look = aa.build_spec(lambda: "nothing", name="look", description="Look.")
    agent = Agent("lost", model=ScriptedModel(lambda _: Call("look")), tools=[look], max_steps=2)
    assert run_eval_sync(agent, cases("a"), graders.tools_called("look")).n_passed == 0


def test_a_mistake_in_the_set_up_is_named_before_any_case_runs(tmp_path):
    for mistake, says in [
        (lambda: run_eval_sync(pytest.fail, cases("a"), [graders.exact]), "write exact"),
        (lambda: ToolLoopTarget(ScriptedModel([]), [len]), "must be a Registry"),
        (lambda: write_cases(tmp_path / "new.jsonl", cases("a")), "cases_from_runs"),
    ]:
        with pytest.raises(aa.errors.ConfigError, match=says):
            mistake()
