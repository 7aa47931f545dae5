"""`agent-adapter policy`."""

from __future__ import annotations

import click

from agent_adapter.cli import FAILED, json_option, load_executor, say, say_json
from agent_adapter.hooks import CallableGuard
from agent_adapter.hooks.builtin.budgets import MemoryBudgetStore

from ._errors import PolicyError
from ._loading import load_policy
from ._spec import policy_schema


@click.group()
def policy() -> None:
    """Check a policy file."""


@policy.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@click.option("--env", help="The environment; by default, AA_ENV.")
@click.option("--tools", metavar="MODULE:REGISTRY", help="Fail if a rule matches none of these.")
@click.option("--explain", multiple=True, metavar="TOOL", help="Show only this tool's rules.")
@click.option(
    "--given", multiple=True, metavar="NAME", help="A guard or store that the host passes."
)
@click.option("--allow-relax", is_flag=True, help="Accept its `relax` list.")
@json_option
def check(
    file: str,
    env: str | None,
    tools: str | None,
    explain: tuple[str, ...],
    given: tuple[str, ...],
    allow_relax: bool,
    as_json: bool,
) -> None:
    """Validate FILE, and print the rules that it sets."""
    executor, lines = None if tools is None else load_executor(tools), list[str]()
    try:
        loaded = load_policy(
            file,
            env=env,
            allow_relax=allow_relax,
            guards={name: CallableGuard(lambda stage, payload: False) for name in given},
            stores={name: MemoryBudgetStore() for name in given},
        )
        problems = [] if executor is None else loaded.unmatched(executor.registry)
        if executor is not None:
            loaded.limited(executor.limits)
        specs = {} if executor is None else {spec.name: spec for spec in executor.registry}
        lines = [str(loaded.explain(specs.get(t, t))) for t in explain] or loaded.describe()
    except PolicyError as error:
        problems = list(error.problems or [str(error)])
    if as_json:
        say_json({"ok": not problems, "problems": problems, "rules": lines})
    else:
        for line in lines:
            say(line)
        for problem in problems:
            say(f"{file}: {problem}", err=True)
    raise click.exceptions.Exit(FAILED if problems else 0)


@policy.command()
def schema() -> None:
    """Print the JSON Schema of a policy file."""
    say_json(policy_schema())
