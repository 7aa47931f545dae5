"""`agent-adapter optimise`."""

from __future__ import annotations

from typing import Any

import click

from agent_adapter import run_sync
from agent_adapter.cli import json_option, load_model_option, load_reference, say, say_json

from ._config import OptimiserBudget, OptimiserConfig
from ._hosts import Host, NullModel
from ._optimise import optimise, split_cases

_positive = click.FloatRange(0, min_open=True)


@click.command("optimise")
@click.option("--host", required=True, metavar="MODULE:NAME", help="A host, or its factory.")
@click.option("--proposer", metavar="MODEL", help="As openai:gpt-5.4, or MODULE:NAME.")
@click.option("--model", metavar="MODEL", help="The agent's, unless it has its own.")
@click.option("--k", type=click.IntRange(1), default=1, show_default=True, help="Rounds.")
@click.option("--mode", type=click.Choice(["parallel", "sequential"]), default="parallel")
@click.option("--compose-mode", type=click.Choice(["greedy", "llm"]), default="greedy")
@click.option("--min-gain", type=click.FloatRange(0), default=0.0)
@click.option("--show-scores", "show_scores_to_proposer", is_flag=True, help="To the proposer.")
@click.option("--max-usd", type=_positive)
@click.option("--max-case-runs", type=click.IntRange(1))
@click.option("--max-wall-s", type=_positive)
@click.option("--out", "out_dir", default="runs/opt", show_default=True, metavar="FOLDER")
@click.option("--dry-run", is_flag=True, help="Show the plan; call no model and write nothing.")
@json_option
def command(
    host: str, proposer: str | None, model: str | None, dry_run: bool, as_json: bool, **given: Any
) -> None:
    """Look for edits that raise a host's score, and write them as a patch. Nothing is applied."""
    budget = OptimiserBudget(**{name: given.pop(name) for name in OptimiserBudget.model_fields})
    config, found = OptimiserConfig(budget=budget, **given), load_reference(host)
    built = found() if callable(found) and not isinstance(found, Host) else found
    tuning, held_out = split_cases(built, config)
    if dry_run:
        plan = {
            "paths": sorted(built.surface().files),
            "cases_to_tune_on": len(tuning),
            "cases_held_out": len(held_out),
            "most_case_runs": (1 + 3 * config.k) * len(tuning) + 2 * len(held_out),
            "proposals": 2 * config.k,
        }
        lines = (f"{name.replace('_', ' ')}: {value}" for name, value in plan.items())
        return say_json(plan) if as_json else say("\n".join(lines))
    if (writer := proposer or model) is None:
        raise click.UsageError("Name the model that writes the edits with --proposer.")
    agent = NullModel() if model is None else load_model_option(model)
    result = run_sync(optimise(built, config, proposer=load_model_option(writer), model=agent))
    if as_json:
        return say_json(result)
    return say(f"{result.report_md}\nThe patch and this report are in {config.out_dir}.")
