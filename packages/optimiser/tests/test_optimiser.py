import asyncio
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.cache import PromptLayout
from agent_adapter.errors import OptimiserError
from agent_adapter.flow import node_prompt
from agent_adapter.optimiser import (
    CallableHost,
    EvalCase,
    FlowHost,
    LessonsStore,
    NullModel,
    OptimiserBudget,
    OptimiserConfig,
    RegistryHost,
    load_harness,
    optimise,
)
from agent_adapter.testing import ScriptedModel

SURFACE = {"prompt/system": "Be brief. Know 0.", "notes/my facts": "", "prompt/secret": "hidden"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cases(count=4):
    return [
        EvalCase(id=str(n), input=f"q{n} {n % 4}", expected=f"gold{n % 4}") for n in range(count)
    ]


def agent(request):
    """It answers the questions whose number its prompt mentions."""
    prompt, kind = request.messages[0].content, request.messages[-1].content[-1]
    text = f"gold{kind}" if kind in prompt else "no idea"
    return {"text": text, "usage": {"input_tokens": 1_000_000, "output_tokens": 0}}


async def run_case(tree, case, model):
    assert case.expected is None
    said = [("system", " ".join(tree.files.values())), ("user", case.input)]
    messages = [aa.Message(role=role, content=text) for role, text in said]
    return (await model.generate(aa.LLMRequest(messages=messages))).text


def edit(path, content):
    return json.dumps({"edits": [{"path": path, "content": content, "reason": f"try {content}"}]})


async def run(replies, host=None, ledger=None, **config):
    proposer = ScriptedModel(replies)
    host = host or CallableHost(run_case, surface=SURFACE, cases=cases(), withhold=["*/secret"])
    model = aa.CallableModel(agent, model="agent")
    options = {"proposer": proposer, "model": model, "ledger": ledger}
    return await optimise(host, OptimiserConfig(**config), **options), proposer


async def test_it_keeps_an_edit_that_helps_and_rejects_one_that_hurts():
    replies = [edit("prompt/system", "Know 0\r\nand 1"), edit("prompt/system", "Guess.")]
    result, proposer = await run(replies, show_scores_to_proposer=True)
    assert [(d.label, d.gain, d.accepted) for d in result.decisions] == [
        ("procedure-1", 0.25, True),
        ("knowledge-1", -0.25, False),
    ]
    assert not any(secret in repr(proposer.requests) for secret in ("gold1", "gold2", "hidden"))
    assert "only on the cases" in result.report_md and SURFACE["prompt/system"].startswith("Be")
    _, later = await run(['{"edits": []}'] * 2)
    assert "try Guess.: editing prompt/system hurt" in later.requests[0].messages[1].content
    assert '"score"' not in later.requests[0].messages[1].content


@pytest.mark.parametrize("mode", ["greedy", "llm"])
async def test_edits_are_composed_and_the_patch_applies(mode):
    replies = [edit("notes/new", "1"), edit("notes/my facts", "2\n"), "no", "JSON"]
    result, _ = await run(replies, compose_mode=mode)
    assert result.chosen == "compose-1" and result.candidates["compose-1"].fell_back == (
        mode == "llm"
    )
    subprocess.run(["git", "apply", "../patch.diff"], cwd="runs/opt/harness", check=True)
    for path, text in load_harness("runs/opt").files.items():
        assert Path("runs/opt/harness", path).read_text() == text + "\n"


async def test_rounds_build_on_each_other_and_the_gain_is_measured_on_unseen_cases():
    host, nothing = CallableHost(run_case, surface=SURFACE, cases=cases(20)), '{"edits": []}'
    replies = [edit("notes/a", "1"), nothing, edit("notes/b", "2 3"), nothing]
    result, proposer = await run(replies, host, k=2, mode="sequential")
    assert result.probes[result.chosen].mean_score == 1 and result.holdout_gain > 0
    tuned = {run.case_id for run in result.base.runs}
    assert {str(n) for n in range(20) if f"q{n} " in repr(proposer.requests)} == tuned
    assert len(tuned) == 14 and "On 6 cases" in result.report_md


@pytest.mark.parametrize(
    "bad",
    [
        edit("../x", "1"),
        edit("prompt/secret", "1"),
        edit("code/x", "1"),
        edit("notes/x", "1" * 9000),
    ],
)
async def test_an_edit_outside_the_surface_is_sent_back_once_and_never_run(bad):
    result, _ = await run([bad, bad, bad, edit("notes/x", "1")])
    assert result.chosen == "knowledge-1" and len(result.errors) == 1
    assert (result.budget.proposer_calls, result.budget.case_runs) == (4, 8)


@pytest.mark.parametrize(("limit", "runs"), [({"max_case_runs": 11}, 8), ({"max_usd": 9.5}, 10)])
async def test_it_stops_at_a_budget_and_keeps_what_it_has_measured(limit, runs):
    ledger = aa.Ledger(prices=aa.Prices({"models": {"agent": {"input": 1, "output": 1}}}))
    replies = [edit("notes/a", "1"), edit("notes/a", "1 2 3")]
    options = {"budget": OptimiserBudget(**limit), "rollout_concurrency": 1}
    result, _ = await run(replies, ledger=ledger, **options)
    assert ([result.budget.stopped], result.budget.case_runs) == (list(limit), runs)
    assert result.chosen == "procedure-1"


async def test_it_stops_at_its_time_even_inside_a_case():
    async def hang(tree, case, model):
        await asyncio.Future()

    host = CallableHost(hang, surface=SURFACE, cases=cases())
    result, _ = await run([], host, budget=OptimiserBudget(max_wall_s=0.05))
    assert (result.budget.stopped, result.chosen, result.patch) == ("max_wall_s", None, "")


class Settings(BaseModel):
    limit: int = 1


class Limiter(aa.Hook):
    def __init__(self, config=None):
        self.config = config or Settings()

    def with_config(self, config):
        return type(self)(config)

    def after_llm(self, inv, response):
        return "gold0 gold1 gold2 gold3" if self.config.limit > 1 else None


@pytest.mark.parametrize("allowed", [False, True])
async def test_a_safety_hook_is_tuned_only_if_that_is_allowed(allowed):
    registry = aa.Registry(
        [aa.build_spec(lambda: 1, name="look", description="Look.", confirm=True)]
    )
    options = {"hooks": [Limiter()], "allow_safety_tuning": allowed}
    host = RegistryHost(registry, layout=PromptLayout("Know 0."), cases=cases(), **options)
    loosen = edit("hooks/Limiter", '{"limit": 9}')
    result, _ = await run([edit("tools/look/hint", "1"), loosen, loosen], host)
    assert result.chosen == ("knowledge-1" if allowed else "procedure-1")
    assert ("hooks/Limiter" in result.patch) == allowed and registry.get("look").prompt_hint is None


async def test_a_flows_prompts_are_tuned():
    class State(BaseModel):
        text: str = ""

    flow = aa.Flow("f", state=State).node(
        "say", lambda state, ctx: {"text": node_prompt(ctx)}, prompt="?"
    )
    ends = {"initial_state": lambda case: State(), "output": lambda state: state.text}
    host = FlowHost(flow.end("say"), cases=cases(), **ends)
    result, _ = await run([edit("nodes/say/prompt", "gold1"), '{"edits": []}'], host)
    assert result.patch.endswith("-?\n+gold1\n")


async def test_a_host_that_cannot_run_is_refused():
    host = CallableHost(run_case, surface=SURFACE, cases=cases())
    with pytest.raises(OptimiserError, match="pass a real one"):
        await optimise(host, OptimiserConfig(), proposer=NullModel(), model=NullModel())


def test_format_1_opens():
    kept = shutil.copytree(Path(__file__).with_name("format_1"), "kept")
    assert load_harness(kept)["prompt/system"] == "Know 1"
    assert LessonsStore("kept/lessons.json").load("default")[0].adopted


def test_a_dry_run_calls_and_writes_nothing():
    Path("app.py").write_text("""
from agent_adapter.optimiser import CallableHost, EvalCase
def build():
    return CallableHost(str, surface={"p": ""}, cases=[EvalCase(id=n, input=n) for n in range(10)])
""")
    command = [sys.executable, "-m", "agent_adapter.optimiser", "--host", "app:build", "--dry-run"]
    assert json.loads(subprocess.check_output([*command, "--json"]))["most_case_runs"] == 34
    assert not Path("runs").exists()
