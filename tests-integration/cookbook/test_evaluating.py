"""Scoring an agent, and making it better or cheaper."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import agent_adapter as aa
from agent_adapter import optimiser
from agent_adapter.evals import (
    ToolLoopTarget,
    cases_from_runs,
    load_cases,
    run_eval_sync,
    write_cases,
)
from agent_adapter.evals.advisor import advise_sync, apply_mapping
from agent_adapter.evals.graders import contains, max_cost
from agent_adapter.testing import ScriptedModel
from agent_adapter.viewer import record


@pytest.fixture(autouse=True)
def cases_file(in_a_scratch_folder):
    cases = [
        {"id": "fare", "input": "What is the fare?", "expected": "2 euros"},
        {"id": "hours", "input": "When do you open?", "expected": "at 6"},
    ]
    Path("cases.jsonl").write_text("".join(f"{json.dumps(case)}\n" for case in cases))


def test_an_agent_is_scored_and_reported_for_ci(executor):
    async def guide(question, ctx):
        return f"It is 2 euros; {await executor.run('free_bikes', {'dock': 'pier'}, ctx)}."

    graders = [contains(), max_cost(0.01)]
    report = run_eval_sync(guide, load_cases("cases.jsonl"), graders, save_to="reports")
    assert (report.n_passed, report.mean_score) == (1, 0.75)
    failed = ElementTree.fromstring(report.to_junit()).findall(".//testcase[failure]")
    assert [case.get("name") for case in failed] == ["hours"]
    assert len(list(Path("reports").rglob("*.json"))) == 1


async def test_a_better_prompt_comes_back_as_a_patch():
    def run_case(texts, case, model):
        return "2 euros, at 6" if "timetable" in texts.get("prompt/system") else "No idea."

    surface, cases = {"prompt/system": "Help riders."}, optimiser.load_cases("cases.jsonl")
    host = optimiser.CallableHost(run_case, surface=surface, cases=cases)
    edit = {"path": "prompt/system", "content": "Use the timetable.", "reason": "it guessed"}
    model = ScriptedModel([json.dumps({"edits": [edit]}), '{"edits": []}'])
    config = optimiser.OptimiserConfig()
    result = await optimiser.optimise(host, config, proposer=model, model=model)
    assert "-Help riders." in result.patch and "+Use the timetable." in result.patch
    assert surface == {"prompt/system": "Help riders."}


async def test_a_failed_run_becomes_a_case(registry, executor, question):
    for content, reply in [
        (True, lambda _: 1 / 0),
        (True, lambda _: "Yes"),
        (False, lambda _: 1 / 0),
    ]:
        with record(executor, capture_content=content):
            loop = aa.run_tool_loop(aa.CallableModel(reply), registry, question, executor=executor)
            await executor.parallel(loop, on_error="collect")
    found = cases_from_runs(".agent_adapter/runs", status="failed")
    write_cases("failures.jsonl", found.cases)
    assert [case.input for case in load_cases("failures.jsonl")] == ["Any bikes at the pier?"]
    assert ["without content" in skipped.reason for skipped in found.skipped] == [True]


def test_a_cheaper_model_that_keeps_the_score_is_advised(registry):
    def model(name, text):
        reply = {"text": text, "usage": {"input_tokens": 10, "output_tokens": 5}}
        return aa.CallableModel(lambda request: reply, provider="shop", model=name)

    def target(chosen):
        return ToolLoopTarget(chosen, registry)

    offers = {"large": (0.1, "2 euros, at 6"), "mid": (0.01, "at 6, 2 euros"), "tiny": (0.001, "?")}
    models = {name: model(name, text) for name, (_, text) in offers.items()}
    table = {name: {"provider": "shop", "per_call": usd} for name, (usd, _) in offers.items()}
    prices = aa.Prices.load({"version": "1", "models": table})
    cases = load_cases("cases.jsonl")
    report = advise_sync(
        target, cases, [contains()], candidates=models, baseline="large", prices=prices
    )
    assert list(report.mapping.values()) == ["mid"] and "mid" in report.to_markdown()
    cheaper = apply_mapping(models["large"], report.mapping, models)
    outputs = {case.output for case in run_eval_sync(target(cheaper), cases, [contains()]).cases}
    assert outputs == {"at 6, 2 euros"}
